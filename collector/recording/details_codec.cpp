#include "collector/recording/codec.hpp"

namespace chanwatch::record {
namespace {

using Wire = wire::WaitDetails;
using Details = WaitDetails;

template <typename Number>
std::vector<std::uint64_t> numbers_of(const std::vector<Number>& all) {
  std::vector<std::uint64_t> numbers;
  std::ranges::transform(all, std::back_inserter(numbers), &Number::value);
  return numbers;
}

template <typename Number>
std::vector<Number> read_numbers(capnp::List<std::uint64_t>::Reader in) {
  return read_each(in, [](std::uint64_t each) { return Number(each); });
}

void write_lock(Wire::Lock::Builder out, const Details::Lock& lock) {
  out.setAddress(lock.address.value());
  out.setReaders(lock.readers);
  out.setIsSearched(lock.is_searched);
  write_each(out.initHolders(lock.holders.size()), lock.holders,
             [](Wire::Holder::Builder to, const Details::Holder& holder) {
               to.setEvidence(static_cast<std::uint8_t>(holder.evidence));
               to.setGoroutine(holder.goroutine.value());
               to.setTakenAt(holder.taken_at.value());
               to.setLeftAt(holder.left_at.value());
             });
}

Details::Lock read_lock(Wire::Lock::Reader in) {
  return {Address(in.getAddress()), in.getReaders(), in.getIsSearched(),
          read_each(in.getHolders(), [](Wire::Holder::Reader holder) {
            const auto evidence = static_cast<Details::Holder::Evidence>(holder.getEvidence());
            require(evidence <= Details::Holder::Evidence::Panics, "a holder is of no known kind");
            return Details::Holder{evidence, GoroutineId(holder.getGoroutine()), Pc(holder.getTakenAt()),
                                   Pc(holder.getLeftAt())};
          })};
}

void write_file(Wire::File::Builder out, const Details::File& file) {
  out.setGoroutine(file.goroutine.value());
  out.setUse(static_cast<std::uint8_t>(file.use));
  out.setDescriptor(file.descriptor);
  out.setPeer(file.peer);
  out.setName(file.name);
  out.setState(file.state);
  out.setSendQueue(file.send_queue);
  out.setReceiveQueue(file.receive_queue);
}

Details::File read_file(Wire::File::Reader in) {
  const auto use = static_cast<Details::File::Use>(in.getUse());
  require(use <= Details::File::Use::Connect, "a file is in no known use");
  return {GoroutineId(in.getGoroutine()),
          use,
          in.getDescriptor(),
          read_text(in.getPeer()),
          read_text(in.getName()),
          read_text(in.getState()),
          in.getSendQueue(),
          in.getReceiveQueue()};
}

}  // namespace

void write_details(Wire::Builder out, const Details& details) {
  write_each(out.initLocks(details.locks.size()), details.locks, write_lock);
  write_each(out.initFiles(details.files.size()), details.files, write_file);
  write_each(out.initNames(details.names.size()), details.names, [](Wire::Name::Builder to, const Details::Name& name) {
    to.setObject(name.object.value());
    to.setText(name.text);
  });
  write_each(out.initCounterparts(details.counterparts.size()), details.counterparts,
             [](Wire::Counterpart::Builder to, const Details::Counterpart& counterpart) {
               to.setObject(counterpart.object.value());
               to.setGoroutine(counterpart.goroutine.value());
               to.setAt(counterpart.at.value());
             });
  write_each(out.initHoldings(details.holdings.size()), details.holdings,
             [](Wire::Holding::Builder to, const Details::Holding& holding) {
               to.setExample(holding.example.value());
               to.setTakenAt(holding.taken_at.value());
               to.setName(holding.name);
             });
  write_each(out.initSamples(details.samples.size()), details.samples,
             [](Wire::Sample::Builder to, const Details::Sample& sample) {
               to.setGoroutine(sample.goroutine.value());
               set_each(to.initFrames(sample.frames.size()), numbers_of(sample.frames));
             });
  set_each(out.initLoops(details.loops.size()), numbers_of(details.loops));
  set_each(out.initStayed(details.stayed.size()), numbers_of(details.stayed));
}

std::uint64_t decoded_bytes(Wire::Reader in) {
  std::uint64_t items = std::uint64_t{in.getLocks().size()} + in.getFiles().size() + in.getNames().size() +
                        in.getCounterparts().size() + in.getHoldings().size() + in.getSamples().size() +
                        in.getLoops().size() + in.getStayed().size();
  for (const Wire::Lock::Reader lock : in.getLocks()) items += lock.getHolders().size();
  for (const Wire::Sample::Reader sample : in.getSamples()) items += sample.getFrames().size();
  return items * sizeof(Details::File);
}

Details read_details(Wire::Reader in) {
  Details details{
      .locks = read_each(in.getLocks(), read_lock),
      .names = read_each(
          in.getNames(),
          [](Wire::Name::Reader name) { return Details::Name{Address(name.getObject()), read_text(name.getText())}; }),
      .counterparts = read_each(in.getCounterparts(),
                                [](Wire::Counterpart::Reader each) {
                                  return Details::Counterpart{Address(each.getObject()),
                                                              GoroutineId(each.getGoroutine()), Pc(each.getAt())};
                                }),
      .holdings = read_each(in.getHoldings(),
                            [](Wire::Holding::Reader each) {
                              return Details::Holding{GoroutineId(each.getExample()), Pc(each.getTakenAt()),
                                                      read_text(each.getName())};
                            }),
      .files = read_each(in.getFiles(), read_file),
      .samples = read_each(in.getSamples(),
                           [](Wire::Sample::Reader each) {
                             return Details::Sample{GoroutineId(each.getGoroutine()),
                                                    read_numbers<Pc>(each.getFrames())};
                           }),
      .loops = read_numbers<Pc>(in.getLoops()),
      .stayed = read_numbers<GoroutineId>(in.getStayed()),
      .has_loops = true};
  std::ranges::sort(details.loops);
  std::ranges::sort(details.stayed);
  return details;
}

}  // namespace chanwatch::record
