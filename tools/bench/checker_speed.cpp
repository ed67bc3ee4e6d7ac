// Measures the model checker beside SPIN's compiled verifier, on the dining philosophers.
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <functional>

#include "base/error.hpp"
#include "static/checker/checker.hpp"
#include "static/checker/migo.hpp"

namespace chanwatch::checker {
namespace {

constexpr double allowed_time_ratio = 1.0 / 5;
constexpr double allowed_memory_ratio = 1.0 / 3;
constexpr int small_systems = 5000;

// Each takes either fork, and then the other or gives up.
System philosophers(int count) {
  std::string text = "def main():\n";
  for (int i = 0; i < count; ++i) {
    text += fmt::format("let f{0} = newchan f, 0; spawn fork(f{0});\n", i);
  }
  for (int i = 0; i < count; ++i) {
    text += fmt::format("spawn philosopher(f{}, f{});\n", i, (i + 1) % count);
  }
  return read_migo(text + R"(
    def fork(f): send f; recv f; call fork(f);
    def philosopher(l, r):
      select
        case recv l; select case recv r; send l; send r; case tau; send l; endselect;
        case recv r; select case recv l; send r; send l; case tau; send r; endselect;
      endselect;
      call philosopher(l, r);)",
                   "philosophers");
}

struct Cost {
  double seconds;
  double cpu_seconds;
  double megabytes;
};

// Runs `work` in a process of its own, so that its peak memory is its own too.
Cost measure(const std::string& title, const std::function<bool()>& work) {
  fmt::print("{}\n", title);
  std::fflush(stdout);
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = ::fork();
  if (child == 0) {
    const bool succeeded = work();
    std::fflush(stdout);
    std::_Exit(succeeded ? 0 : 1);
  }
  int status = 0;
  rusage usage{};
  if (child < 0 || ::wait4(child, &status, 0, &usage) < 0 || status != 0) {
    throw Error(title + " failed", "this benchmark needs spin and a C compiler");
  }
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  const Cost cost{std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                  seconds(usage.ru_utime) + seconds(usage.ru_stime), static_cast<double>(usage.ru_maxrss) / 1024};
  fmt::print("  {:.2f} s, {:.2f} s of CPU, {:.0f} MB\n", cost.seconds, cost.cpu_seconds, cost.megabytes);
  return cost;
}

bool all_hold(const Result& result) {
  return std::ranges::count(result.outcomes, Verdict::Holds, &Outcome::verdict) == property_count;
}

Cost measure_checker(int count, bool reductions = true) {
  return measure(
      fmt::format("chanwatch, {} philosophers, four properties{}", count, reductions ? "" : ", no reductions"), [&] {
        const Result result = verify(philosophers(count), {.reductions = reductions});
        fmt::print("  {} states, {} transitions\n", result.states, result.transitions);
        return all_hold(result);
      });
}

Cost measure_spin(int count) {
  std::string folder = std::filesystem::temp_directory_path() / "chanwatch-bench-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    throw system_error("cannot make " + folder);
  }
  const auto shell = [&](const std::string& command) {
    return [&folder, command] { return ::chdir(folder.c_str()) == 0 && std::system(command.c_str()) == 0; };
  };
  std::filesystem::copy_file(PHILOSOPHERS_PML, folder + "/model.pml");
  measure("SPIN, compiling the verifier (not counted)",
          shell(fmt::format("spin -DN={} -a model.pml && cc -w -O2 -DSAFETY -o pan pan.c", count)));
  // The depth and the hash table are sized to the model, as larger ones would count against SPIN's memory.
  const Cost cost =
      measure(fmt::format("SPIN, {} philosophers, deadlock alone", count),
              shell("./pan -n -m1900000 -w21 >log && grep -q 'errors: 0' log && ! grep 'too small' log && "
                    "grep -E 'states, stored|depth reached' log"));
  std::filesystem::remove_all(folder);
  return cost;
}

int compare() {
  const Cost spin = measure_spin(8);
  const Cost ours = measure_checker(8);
  measure_checker(8, false);
  measure_checker(10);
  measure(fmt::format("chanwatch, 2 philosophers, {} times", small_systems), [] {
    const System system = philosophers(2);
    int held = 0;
    while (held < small_systems && all_hold(verify(system))) {
      ++held;
    }
    return held == small_systems;
  });
  const double time_ratio = ours.seconds / spin.seconds;
  const double memory_ratio = ours.megabytes / spin.megabytes;
  fmt::print("against SPIN: time {:.3f} (CPU {:.3f}; at most {:.3f}), memory {:.3f} (at most {:.3f})\n", time_ratio,
             ours.cpu_seconds / spin.cpu_seconds, allowed_time_ratio, memory_ratio, allowed_memory_ratio);
  return time_ratio <= allowed_time_ratio && memory_ratio <= allowed_memory_ratio ? 0 : 1;
}

}  // namespace
}  // namespace chanwatch::checker

// With a number, it measures only the checker, on that many philosophers.
int main(int argc, char** argv) {
  try {
    if (argc > 1) {
      chanwatch::checker::measure_checker(std::stoi(argv[1]));
      return 0;
    }
    return chanwatch::checker::compare();
  } catch (const std::exception& error) {
    fmt::print(stderr, "checker_speed: {}\n", error.what());
    return 2;
  }
}
