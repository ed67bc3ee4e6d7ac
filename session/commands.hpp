#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collector/process/discovery.hpp"
#include "report/suppressions.hpp"

// Each command returns its exit status, or throws Error.
namespace chanwatch {

namespace status {
inline constexpr int clean = 0;
inline constexpr int findings = 1;
inline constexpr int failed = 2;
inline constexpr int inconclusive = 3;
inline constexpr int run_findings = 66;  // As Go's race detector.
inline constexpr int run_failed = 125;
}  // namespace status

inline constexpr double production_budget = 0.02;

struct GateOptions {
  std::string baseline;
  std::vector<std::string> fail_on;
  std::optional<std::uint64_t> least_work;
  std::vector<Suppression> suppressions;
  std::string config;  // The file that has them.
};

// Which code plays a protocol.
struct RoleBindings {
  std::string name;  // Of one of the file's protocols.
  std::vector<std::string> import_paths;
  std::vector<std::string> roles;   // ROLE=FUNCTION.
  std::vector<std::string> labels;  // LABEL=NAME.
  std::vector<std::string> not_messages;
};

struct WatchOptions {
  std::string source;
  std::string model;
  std::string json;
  std::string html;
  std::string pprof;
  std::string record;
  std::size_t record_last = 0;
  std::chrono::nanoseconds stall{0};
  std::chrono::nanoseconds pause_every{0};
  std::chrono::nanoseconds max_pause = std::chrono::milliseconds(100);
  std::size_t max_memory = 0;
  std::optional<double> budget;  // A share of the target's CPU time; 0 is unlimited. Each command has its own default.
  std::uint32_t drop_one_in = 0;
  std::size_t ring_bytes = 0;  // 0 leaves it to the command.
  std::string metrics;
  bool lingering = false;
  bool all = false;
  GateOptions gate;
  std::string protocol;
  RoleBindings bindings;
};

struct DiscoveryOptions {
  Selector selector;
  std::string models;
  std::string record_directory = ".";
  std::chrono::nanoseconds duration{0};
};

struct RunOptions {
  std::vector<std::string> program;
  std::string output_directory;
  std::chrono::nanoseconds settle{0};
  bool no_probes = false;
  bool no_exit_verdict = false;
};

struct ScanOptions {
  std::optional<pid_t> pid;
  std::chrono::nanoseconds duration{0};
  std::string core;
  std::string executable;
  std::string dump;
};

struct ReplayOptions {
  std::string trace;
  std::string until;
  bool goroutines = false;
  std::uint64_t goroutine = 0;
  std::string channel;
  std::string perfetto;
};

struct InferOptions {
  std::string source;
  std::string executable;
  std::string tags;
  std::string output;
  std::chrono::nanoseconds check_time = std::chrono::minutes(1);
  bool no_check = false;
};

struct ProjectOptions {
  std::string input;
  std::string format = "text";
  std::string entry;
  std::string tags;
  std::size_t most_states = 200;
};

struct LtlOptions {
  std::optional<std::string> formula;
  std::string automaton;  // A file.
  std::string format = "text";
  std::uint32_t depth = 64;
  bool fair = false;
  bool list_variables = false;
  bool no_black_boxes = false;
  bool no_reduction = false;
  bool has_time_limit = false;  // If not, it gets longer than a fragment does.
};

struct CheckOptions {
  std::string input;
  std::vector<std::string> others;  // More package patterns.
  std::string tags;
  std::string json;
  std::string sarif;
  std::string html;
  std::string format;  // Of an export. Empty to check.
  std::string fragment;
  std::string future;  // The file of futures, if any.
  std::vector<std::string> parameters;
  std::vector<std::string> properties;  // Whose failures are findings. Empty for the usual ones.
  std::chrono::nanoseconds time_limit = std::chrono::seconds(5);
  std::size_t memory_limit = std::size_t{1} << 30;
  std::size_t state_limit = 0;
  std::uint32_t k = 0;
  unsigned jobs = 0;
  bool classic = false;
  bool strict = false;
  bool lingering = false;
  bool dependencies = false;
  bool list_unknown = false;
  bool no_cache = false;
  LtlOptions ltl;
  GateOptions gate;
};

int run_command(WatchOptions options, const RunOptions& run);
int scan_command(WatchOptions options, const ScanOptions& scan);
int replay_command(const WatchOptions& options, const ReplayOptions& replay);
int attach_command(WatchOptions options, pid_t pid, std::chrono::nanoseconds duration);  // 0: no limit.
int watch_command(WatchOptions options, const DiscoveryOptions& discovery);
int ps_command(const Selector& selector, const std::string& json);
int infer_command(const InferOptions& options);
int project_command(const ProjectOptions& options);
int check_command(const CheckOptions& options, std::string_view version);
int doctor_command(std::optional<pid_t> pid);

}  // namespace chanwatch
