// Measures a hit of our probes against a hit of a bare probe on the same instructions of the same process.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "collector/probing/probe_set.hpp"
#include "collector/probing/tracer.hpp"
#include "collector/process/child.hpp"
#include "collector/process/process.hpp"
#include "probes/objects.hpp"

namespace chanwatch {
namespace {

constexpr int rounds = 41;
constexpr int pairs = 25'000;
constexpr int hits = 2 * pairs;
constexpr double allowed_ratio = 1.3;

// The Go program, which times a burst of channel operations on request.
class Load {
 public:
  Load() {
    std::array<int, 2> ends{};
    if (::pipe(ends.data()) != 0) throw system_error("cannot make a pipe");
    results_ = Descriptor(ends[0]);
    const Descriptor inherited(ends[1]);
    sigset_t none;
    sigemptyset(&none);
    child_.emplace(std::vector<std::string>{PROBE_LOAD, std::to_string(pairs), "/dev/fd/" + std::to_string(ends[1])},
                   none);
    child_->release();
  }
  ~Load() { child_->signal(SIGKILL); }

  pid_t pid() const { return child_->pid(); }

  // Nanoseconds an operation, in the burst last asked for.
  double result() {
    std::array<char, 32> line{};
    if (::read(results_.get(), line.data(), line.size() - 1) <= 0) throw Error("the load program has ended");
    return std::stod(line.data()) / hits;
  }

  double burst() {
    child_->signal(SIGUSR1);
    return result();
  }

 private:
  Descriptor results_;
  std::optional<Child> child_;
};

class Samples {
 public:
  void add(double value) { values_.insert(std::ranges::upper_bound(values_, value), value); }
  double quartile(std::size_t which) const { return values_[(values_.size() - 1) * which / 4]; }

  void print(const char* name, const char* unit) const {
    std::printf("%-24s %8.2f %-2s  (quartiles %.2f to %.2f)\n", name, quartile(2), unit, quartile(1), quartile(3));
  }

 private:
  std::vector<double> values_;
};

template <typename Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double burst_under_bare_probe(Load& load, const Process& process) {
  const auto points = find_probe_points(process.binary(), read_runtime_layout(process.binary()));
  // The ring holds a whole burst, so nothing has to read it.
  const ProbeSet probes(process, {.object = bare_object(), .maps = {{"events", Tracer::Options().ring_bytes}}}, points,
                        true);
  return load.burst();
}

double burst_under_tracer(Load& load, const Process& process, Samples& attach, Samples& detach) {
  std::optional<Tracer> tracer;
  attach.add(milliseconds([&] { tracer.emplace(process, Tracer::Options()); }));
  const double time = load.burst();
  detach.add(milliseconds([&] { tracer->finish(); }));
  std::vector<Event> events(hits);
  if (tracer->pop_events(events) != hits || tracer->lost() != 0) throw Error("the probes missed some operations");
  return time;
}

int run() {
  Load load;
  load.result();
  const Process process(load.pid());
  Samples unprobed, bare, ours, ratio, attach, detach;
  for (int round = 0; round < rounds; ++round) {
    const double base = load.burst();
    double bare_hit = 0;
    double our_hit = 0;
    // Each goes first in every other round, so that drift favours neither.
    for (const int turn : {round, round + 1}) {
      if (turn % 2 == 0) {
        bare_hit = burst_under_bare_probe(load, process) - base;
      } else {
        our_hit = burst_under_tracer(load, process, attach, detach) - base;
      }
    }
    unprobed.add(base);
    bare.add(bare_hit);
    ours.add(our_hit);
    ratio.add(our_hit / bare_hit);
  }
  std::printf("medians of %d rounds of %d channel operations\n", rounds, hits);
  unprobed.print("operation, no probe", "ns");
  bare.print("hit of a bare probe", "ns");
  ours.print("hit of our probe", "ns");
  ratio.print("ours / bare", "x");
  attach.print("attach", "ms");
  detach.print("detach", "ms");
  if (ratio.quartile(2) <= allowed_ratio) return 0;
  std::printf("our probe costs more than %.1f times a bare one\n", allowed_ratio);
  return 1;
}

}  // namespace
}  // namespace chanwatch

int main() {
  try {
    return chanwatch::run();
  } catch (const chanwatch::Error& error) {
    std::fprintf(stderr, "probe_cost: %s\n%s\n", error.what(), error.remedy().c_str());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "probe_cost: %s\n", error.what());
  }
  return 2;
}
