#include "collector/tracer.hpp"

#include <poll.h>

#include <algorithm>
#include <bit>

#include "collector/event_queue.hpp"
#include "collector/process.hpp"
#include "collector/quiet_thread.hpp"
#include "collector/trace/probe_set.hpp"
#include "collector/trace/ring.hpp"
#include "probes/objects.hpp"

namespace chanwatch {
namespace {

constexpr int drain_interval_ms = 10;
constexpr std::size_t fault_ring_bytes = std::size_t{2} << 20;
constexpr std::size_t fault_capacity = fault_ring_bytes / sizeof(cw_fault);

std::size_t ring_size(std::size_t wanted) {
  return std::bit_ceil(std::clamp<std::size_t>(wanted, ::getpagesize(), std::size_t{1} << 30));
}

ProbeSet attach(const Process& process, const Tracer::Options& options) {
  const RuntimeLayout layout = read_runtime_layout(process.binary());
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
                         .channel_closed = layout.channel.closed};
  const ProbeSet::Program program{.object = channels_object(),
                                  .constants = std::as_bytes(std::span(&target, 1)),
                                  .rings = {{"events", ring_size(options.ring_bytes)}, {"faults", fault_ring_bytes}}};
  return {process, program, find_probe_points(process.binary(), layout), options.multi_link};
}

}  // namespace

struct Tracer::Parts {
  Parts(const Process& process, const Options& options)
      : binary(process.binary()),
        events(EventQueue::default_capacity, options.drop_one_in),
        probes(attach(process, options)),
        event_ring(probes.map("events"), ring_size(options.ring_bytes)),
        fault_ring(probes.map("faults"), fault_ring_bytes),
        kernel_losses(probes.map("losses"), 0, sizeof(cw_losses), PROT_READ),
        drainer(start_quiet_thread([this](const std::stop_token& stop) { drain_until(stop); })) {}

  void drain_until(const std::stop_token& stop) {
    pollfd fault_written{.fd = probes.map("faults"), .events = POLLIN};
    while (!stop.stop_requested()) {
      ::poll(&fault_written, 1, drain_interval_ms);
      drain();
    }
  }

  void drain() {
    // Taken first, so that the events which led to each of these faults are in the other ring by now.
    const std::uint64_t faults_end = fault_ring.end();
    event_ring.read_until<cw_event>(event_ring.end(), [&](const cw_event& event) { events.push(event); });
    fault_ring.read_until<cw_fault_record>(faults_end, [&](const cw_fault_record& record) { queue_fault(record); });
  }

  void queue_fault(const cw_fault_record& record) {
    cw_fault fault = record.fault;
    if (fault.kind == CW_ALL_ASLEEP && owner_of(binary, record.start_pc) != Owner::Program) return;
    fault.lost += static_cast<std::uint32_t>(events.lost());
    std::fill(fault.pcs + fault.depth, std::end(fault.pcs), 0);
    if (!faults.push(fault)) ++unqueued_faults;
  }

  const GoBinary& binary;
  EventQueue events;
  boost::lockfree::spsc_queue<cw_fault> faults{fault_capacity};
  std::atomic<std::uint64_t> unqueued_faults = 0;
  ProbeSet probes;
  Ring event_ring;
  Ring fault_ring;
  Mapping kernel_losses;
  std::jthread drainer;
};

Tracer::Tracer(const Process& process, const Options& options) : parts_(std::make_unique<Parts>(process, options)) {}

Tracer::~Tracer() = default;

std::size_t Tracer::pop_events(std::span<cw_event> events) { return parts_->events.pop(events); }

std::optional<cw_fault> Tracer::pop_fault() {
  cw_fault fault;
  if (!parts_->faults.pop(fault)) return std::nullopt;
  return fault;
}

std::uint64_t Tracer::lost() const {
  return __atomic_load_n(&parts_->kernel_losses.at<cw_losses>()->events, __ATOMIC_RELAXED) + parts_->events.lost();
}

std::uint64_t Tracer::lost_faults() const {
  return __atomic_load_n(&parts_->kernel_losses.at<cw_losses>()->faults, __ATOMIC_RELAXED) + parts_->unqueued_faults;
}

void Tracer::finish() {
  if (!parts_->drainer.joinable()) return;
  parts_->probes.detach();
  parts_->drainer.request_stop();
  parts_->drainer.join();
  parts_->drain();
}

}  // namespace chanwatch
