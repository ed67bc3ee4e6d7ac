#include <absl/container/flat_hash_map.h>

#include "collector/recording/codec.hpp"
#include "collector/recording/column.hpp"

namespace chanwatch::record {
namespace {

// The goroutine and the channel of an event are usually those of the last at its site, or close to them.
struct Site {
  Pc pc;
  std::uint32_t kind = 0;
  std::uint64_t goroutine = 0;
  std::uint64_t object = 0;
};

}  // namespace

void write_events(wire::Events::Builder out, const Events& events) {
  absl::flat_hash_map<std::pair<Pc, std::uint32_t>, std::uint32_t> indices;
  std::vector<Site> sites;
  ColumnWriter site_column, times, goroutines, objects, lost;
  for (const Event& event : events) {
    const auto [index, added] = indices.try_emplace({event.pc, event.kind}, sites.size());
    if (added) sites.push_back({event.pc, event.kind});
    Site& site = sites[index->second];
    site_column.add(index->second);
    times.add_change(event.time);
    goroutines.add_change(event.goroutine.value(), site.goroutine);
    objects.add_change(event.object, site.object);
    lost.add_change(event.lost);
  }
  out.setCount(events.size());
  auto pcs = out.initSitePcs(sites.size());
  auto kinds = out.initSiteKinds(sites.size());
  for (unsigned index = 0; index < sites.size(); ++index) {
    pcs.set(index, sites[index].pc.value());
    kinds.set(index, sites[index].kind);
  }
  out.setSites(site_column.data());
  out.setTimes(times.data());
  out.setGoroutines(goroutines.data());
  out.setObjects(objects.data());
  out.setLost(lost.data());
}

Events read_events(wire::Events::Reader in) {
  ColumnReader site_column(in.getSites()), times(in.getTimes()), goroutines(in.getGoroutines()),
      objects(in.getObjects()), lost(in.getLost());
  const auto pcs = in.getSitePcs();
  const auto kinds = in.getSiteKinds();
  require(in.getCount() <= std::min(most_events_in_a_record, times.most_left()), "it has too many events");
  require(pcs.size() == kinds.size() && pcs.size() <= in.getCount(), "its events' sites are inconsistent");
  std::vector<Site> sites;
  for (unsigned index = 0; index < pcs.size(); ++index) {
    require(kinds[index] < CW_EVENT_KINDS, "an event is of no known kind");
    sites.push_back({Pc(pcs[index]), kinds[index]});
  }
  Events events(in.getCount());
  for (Event& event : events) {
    Site& site = sites[site_column.next_below(sites.size())];
    event = {.time = times.next_change(),
             .goroutine = GoroutineId(goroutines.next_change(site.goroutine)),
             .pc = site.pc,
             .object = objects.next_change(site.object),
             .lost = static_cast<std::uint32_t>(lost.next_change()),
             .kind = site.kind};
  }
  return events;
}

}  // namespace chanwatch::record
