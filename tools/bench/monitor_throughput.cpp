// Measures the queue and the monitor on one core, with the events and the model of a real HTTP worker pool.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>

#include "base/error.hpp"
#include "collector/probing/event_queue.hpp"
#include "collector/probing/tracer.hpp"
#include "collector/process/child.hpp"
#include "collector/process/process.hpp"
#include "monitor/monitor.hpp"
#include "session/models.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t batch_size = 4096;
constexpr std::size_t rounds = 9;
constexpr double wanted_rate = 5e6;

std::vector<Event> record(Child& child, const Process& process) {
  Tracer tracer(process, {.ring_bytes = std::size_t{128} << 20});
  std::vector<Event> events;
  std::vector<Event> batch(batch_size);
  const auto drain = [&] {
    while (const std::size_t count = tracer.pop_events(batch)) {
      events.insert(events.end(), batch.data(), batch.data() + count);
    }
  };
  child.release();
  while (!child.wait_status()) {
    drain();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  tracer.finish();
  drain();
  if (child.wait() != 0 || tracer.lost() != 0) {
    throw Error("the load program failed, or some of its events were lost");
  }
  return events;
}

void feed(std::span<const Event> events, EventQueue& queue, Monitor& monitor) {
  std::array<Event, batch_size> batch{};
  for (std::size_t start = 0; start < events.size(); start += batch_size) {
    for (const Event& event : events.subspan(start, std::min(batch_size, events.size() - start))) {
      queue.push(event);
    }
    monitor.on_events(std::span(batch).first(queue.pop(batch)));
  }
}

// Each round has a new monitor, so the time includes working out every transition.
double events_a_second(const Subject& subject, std::span<const Event> events) {
  EventQueue queue;
  Monitor monitor(subject, {.from_start = true});
  const std::clock_t start = std::clock();
  feed(events, queue, monitor);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const Summary summary = monitor.summary();
  if (summary.events != events.size() || summary.steps < events.size() / 2 || summary.findings != 0) {
    throw Error("the monitor did not follow the events");
  }
  return static_cast<double>(events.size()) / seconds;
}

double heap_mebibytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

void show_memory(const Subject& subject, std::span<const Event> events) {
  constexpr std::size_t parts = 5;
  EventQueue queue;
  const double before = heap_mebibytes();
  Monitor monitor(subject, {.from_start = true});
  std::printf("%10s  %24s  %12s\n", "events", "goroutines and channels", "heap");
  for (std::size_t part = 0, share = events.size() / parts; part < parts; ++part) {
    feed(events.subspan(part * share, share), queue, monitor);
    std::printf("%10zu  %24zu  %8.1f MiB\n", (part + 1) * share, monitor.tracked(), heap_mebibytes() - before);
  }
}

int run() {
  sigset_t none;
  sigemptyset(&none);
  Child child({EVENT_LOAD}, none);
  const Process process(child.pid());
  const Knowledge knowledge({.source = EVENT_LOAD_SOURCE}, process.binary());
  const std::vector<Event> events = record(child, process);

  std::array<double, rounds> rates{};
  std::ranges::generate(rates, [&] { return events_a_second(knowledge.subject, events); });
  std::ranges::sort(rates);
  const double median = rates[rounds / 2];
  std::printf("queue and monitor: %.1f million events a CPU second (median of %zu rounds, %.1f to %.1f)\n",
              median / 1e6, rounds, rates.front() / 1e6, rates.back() / 1e6);
  show_memory(knowledge.subject, events);
  return median >= wanted_rate ? 0 : 1;
}

}  // namespace
}  // namespace chanwatch

int main() {
  try {
    return chanwatch::run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "monitor_throughput: %s\n", error.what());
  }
  return 2;
}
