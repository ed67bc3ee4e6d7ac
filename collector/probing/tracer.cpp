#include "collector/probing/tracer.hpp"

#include <poll.h>

#include <algorithm>
#include <bit>
#include <mutex>

#include "base/clock.hpp"
#include "base/quiet_thread.hpp"
#include "collector/arch/call_sites.hpp"
#include "collector/arch/protocol_points.hpp"
#include "collector/probing/event_queue.hpp"
#include "collector/probing/probe_set.hpp"
#include "collector/probing/ring.hpp"
#include "collector/probing/throttle.hpp"
#include "collector/process/process.hpp"
#include "probes/objects.hpp"

namespace chanwatch {
namespace {

constexpr int drain_interval_ms = 10;
constexpr int budgeted_interval_ms = 100;  // Waking is most of what an idle target costs, and hot probes wake us.
constexpr int shared_interval_ms = 500;
constexpr std::size_t most_attempts = 1 << 17;  // Goroutines that wait in a channel operation at once.

std::size_t fault_ring_bytes(const Tracer::Options& options) { return options.one_of_many ? 128 << 10 : 2 << 20; }
std::size_t queue_capacity(const Tracer::Options& options) {
  return options.one_of_many ? 1 << 13 : EventQueue::default_capacity;
}

std::uint64_t load(const __u64& counter) { return __atomic_load_n(&counter, __ATOMIC_RELAXED); }

std::size_t ring_size(std::size_t wanted) {
  return std::bit_ceil(std::clamp<std::size_t>(wanted, ::getpagesize(), std::size_t{1} << 30));
}

// Attaches all of `points`, but for those that a throttle will.
ProbeSet attach(const Process& process, const RuntimeLayout& layout, std::vector<ProbePoint> points,
                const Tracer::Options& options) {
  const bool has_protocol =
      std::ranges::any_of(points, [](const ProbePoint& point) { return point.cookie.probe.action == CW_AT_ROLE; });
  if (options.budget.limited()) std::erase_if(points, Throttle::may_shed);
  const cw_target target{.load_bias = process.load_bias(),
                         .allglen = layout.globals.allglen + process.load_bias(),
                         .allgptr = layout.globals.allgptr + process.load_bias(),
                         .g_id = layout.g.id,
                         .g_parent_id = layout.g.parent_id,
                         .g_go_pc = layout.g.go_pc,
                         .g_start_pc = layout.g.start_pc,
                         .g_status = layout.g.status,
                         .g_saved_pc = layout.g.saved_pc,
                         .g_saved_bp = layout.g.saved_bp,
                         .g_waiting = layout.g.waiting,
                         .sudog_channel = layout.sudog.channel,
                         .sudog_wait_link = layout.sudog.wait_link,
                         .channel_closed = layout.channel.closed,
                         .channel_element_type = has_protocol ? element_type_offset(process.binary()) : 0,
                         .governed = options.budget.limited() ? 1U : 0U};
  const ProbeSet::Program program{.object = channels_object(),
                                  .constants = std::as_bytes(std::span(&target, 1)),
                                  .maps = {{"events", ring_size(options.ring_bytes)},
                                           {"faults", fault_ring_bytes(options)},
                                           {"attempts", has_protocol ? most_attempts : 1}}};
  return {process, program, points, options.multi_link};
}

}  // namespace

struct Tracer::Plan {
  RuntimeLayout layout;
  std::vector<ProbePoint> points;
  std::vector<ProbePoint> call_sites;
};

std::shared_ptr<const Tracer::Plan> Tracer::plan(const GoBinary& binary, bool with_call_sites) {
  auto made = std::make_shared<Plan>(Plan{read_runtime_layout(binary)});
  made->points = find_probe_points(binary, made->layout);
  if (with_call_sites) made->call_sites = find_call_sites(binary);
  return made;
}

std::shared_ptr<const Tracer::Plan> Tracer::plan_with_protocol(const GoBinary& binary, bool with_call_sites,
                                                               std::span<const RoleFunction> roles) {
  auto made = std::make_shared<Plan>(*plan(binary, with_call_sites));
  std::ranges::copy(find_protocol_points(binary, roles), std::back_inserter(made->points));
  return made;
}

struct Tracer::Parts {
  Parts(const Process& process, const Options& options)
      : binary(process.binary()),
        plan(options.plan ? options.plan : Tracer::plan(binary, options.budget.limited())),
        interval_ms(!options.budget.limited() ? drain_interval_ms
                    : options.one_of_many     ? shared_interval_ms
                                              : budgeted_interval_ms),
        events(queue_capacity(options), options.drop_one_in),
        faults(fault_ring_bytes(options) / sizeof(Fault)),
        probes(attach(process, plan->layout, plan->points, options)),
        event_ring(probes.map("events"), ring_size(options.ring_bytes)),
        fault_ring(probes.map("faults"), fault_ring_bytes(options)),
        counter_map(probes.map("counters"), 0, sizeof(cw_counters), PROT_READ),
        counters(*counter_map.at<cw_counters>()),
        throttle(options.budget.limited() ? std::make_unique<Throttle>(process, probes, plan->points, plan->call_sites,
                                                                       counters, options.budget)
                                          : nullptr),
        drainer(start_quiet_thread([this](const std::stop_token& stop) { drain_until(stop); })) {}

  // The throttle runs here, so that neither a long look nor a blocked write keeps it from shedding.
  void drain_until(const std::stop_token& stop) {
    pollfd fault_written{.fd = probes.map("faults"), .events = POLLIN};
    while (!stop.stop_requested()) {
      ::poll(&fault_written, 1, interval_ms);
      const std::scoped_lock lock(throttling);
      drain();
      if (throttle == nullptr) continue;
      throttle->adjust();
      mark_gaps();
    }
  }

  void mark_gaps() { events.mark_gaps_until(throttle->partial_until(), monotonic_now(), load(counters.lost_events)); }

  void drain() {
    // Taken first, so that the events which led to each of these faults are in the other ring by now.
    const std::uint64_t faults_end = fault_ring.end();
    event_ring.read_until<cw_event>(event_ring.end(), [&](const cw_event& record) {
      const auto event = std::bit_cast<Event>(record);
      if (throttle != nullptr) throttle->saw(event);
      events.push(event);
    });
    fault_ring.read_until<cw_fault_record>(faults_end, [&](const cw_fault_record& record) { queue_fault(record); });
  }

  void queue_fault(const cw_fault_record& record) {
    auto fault = std::bit_cast<Fault>(record.fault);
    if (fault.kind == CW_ALL_ASLEEP && owner_of(binary, Pc(record.start_pc)) != Owner::Program) return;
    fault.lost += events.breaks();
    std::ranges::fill(std::span(fault.pcs).subspan(fault.stack().size()), Pc());
    if (!faults.push(fault)) ++unqueued_faults;
  }

  const GoBinary& binary;
  std::shared_ptr<const Plan> plan;
  int interval_ms;
  EventQueue events;
  boost::lockfree::spsc_queue<Fault> faults;
  std::atomic<std::uint64_t> unqueued_faults = 0;
  ProbeSet probes;
  Ring event_ring;
  Ring fault_ring;
  Mapping counter_map;
  const cw_counters& counters;
  std::mutex throttling;  // Also makes whoever holds it the producer of `events`.
  std::unique_ptr<Throttle> throttle;
  std::jthread drainer;
};

Tracer::Tracer(const Process& process, const Options& options) : parts_(std::make_unique<Parts>(process, options)) {}

std::size_t Tracer::buffer_bytes(const Options& options) {
  return ring_size(options.ring_bytes) + queue_capacity(options) * sizeof(Event) + 2 * fault_ring_bytes(options);
}

Tracer::~Tracer() = default;

std::size_t Tracer::pop_events(std::span<Event> events) { return parts_->events.pop(events); }

std::optional<Fault> Tracer::pop_fault() {
  Fault fault;
  if (!parts_->faults.pop(fault)) return std::nullopt;
  return fault;
}

std::uint64_t Tracer::lost() const { return load(parts_->counters.lost_events) + parts_->events.lost(); }

std::uint64_t Tracer::lost_faults() const { return load(parts_->counters.lost_faults) + parts_->unqueued_faults; }

std::uint64_t Tracer::hits() const {
  std::uint64_t hits = load(parts_->counters.fault_hits);
  for (const __u64& counter : parts_->counters.hits) hits += load(counter);
  return hits;
}

std::optional<Tracing> Tracer::tracing() const {
  const std::scoped_lock lock(parts_->throttling);
  return parts_->throttle == nullptr ? std::nullopt : std::optional(parts_->throttle->tracing());
}

std::uint64_t Tracer::throttling_time() const { return parts_->throttle == nullptr ? 0 : parts_->throttle->cpu_time(); }

void Tracer::shed_all() {
  const std::scoped_lock lock(parts_->throttling);
  if (parts_->throttle == nullptr) return;
  parts_->drain();
  parts_->throttle->shed_all();
  parts_->mark_gaps();
}

void Tracer::finish() {
  if (!parts_->drainer.joinable()) return;
  parts_->drainer.request_stop();
  parts_->drainer.join();
  parts_->drain();
  parts_->throttle.reset();
  parts_->probes.detach();
  parts_->drain();
}

}  // namespace chanwatch
