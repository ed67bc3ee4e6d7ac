#include "static/fragments/cache.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <fstream>
#include <nlohmann/json.hpp>

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace chanwatch::checker {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepRef, procedure, step)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, verdict, limit, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Event, goroutine, step, way, other)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Goroutine, spawned_at, stack, stuck)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Counterexample, events, goroutines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, kind, step, way, goroutine, persistence, after_main_returned, made_at,
                                   closed_at, counterexample)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoopDependence, loop, test, waiter)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, outcomes, failures, loops, control, k, states, transitions)

}  // namespace chanwatch::checker

namespace chanwatch::fragments {
namespace {

namespace fs = std::filesystem;

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string this_build() {
  std::error_code unknown;
  return fmt::format("{} {}", fs::file_size("/proc/self/exe", unknown),
                     fs::last_write_time("/proc/self/exe", unknown).time_since_epoch().count());
}

// A file is a line that holds the digest of its key and its content, then the content.
std::optional<std::string> read_entry(const fs::path& file, const std::string& key) {
  std::ifstream in(file, std::ios::binary);
  std::string seal;
  std::getline(in, seal);
  const std::string content(std::istreambuf_iterator<char>(in), {});
  return seal == digest_of(this_build() + key + content) ? std::optional(content) : std::nullopt;
}

void write_entry(const fs::path& file, const std::string& key, const std::string& content) {
  std::error_code failure;
  fs::create_directories(file.parent_path(), failure);
  const fs::path draft = fmt::format("{}.{}", file.string(), getpid());
  std::ofstream(draft, std::ios::binary) << digest_of(this_build() + key + content) << '\n' << content;
  fs::rename(draft, file, failure);
}

// The time limit is left out, as a search that met it is never kept.
std::string key_of(const checker::Options& options) {
  return fmt::format("{} {} {} {} {} {} {}", options.classic, options.memory_limit, options.state_limit,
                     options.goroutine_limit, options.reductions, options.k, options.find_loops);
}

std::string key_of(const checker::System& system) {
  std::string bytes;
  const auto put = [&](auto... numbers) {
    for (const std::int64_t number : {static_cast<std::int64_t>(numbers)...}) {
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
  };
  put(system.entry, system.shared_variables, system.integer_limit);
  for (const checker::Procedure& procedure : system.procedures) {
    put(procedure.parameters, procedure.locals, procedure.steps.size());
    for (const checker::Step& step : procedure.steps) {
      put(step.op, step.callee, step.may_rest, step.loop, step.exits, step.operands.size(), step.results.size(),
          step.next.size(), step.cases.size(), step.note.size());
      std::ranges::for_each(step.operands, [&](checker::Operand operand) { put(operand.kind, operand.number); });
      std::ranges::for_each(step.results, put);
      std::ranges::for_each(step.next, put);
      for (const checker::Case& option : step.cases) {
        put(option.kind, option.channel.kind, option.channel.number, option.message.kind, option.message.number,
            option.received, option.ok, option.next);
      }
      bytes += step.note;
    }
  }
  return bytes;
}

std::string key_of(const std::string& digest, const Settings& settings) {
  std::string key =
      fmt::format("{} {} {} {}", digest, key_of(settings.engine), settings.dependencies, settings.fragment);
  for (const auto& [name, range] : settings.counts) {
    key += fmt::format("\n{}={}..{}", name, range.low, range.high);
  }
  return key;
}

fs::path report_file(const std::string& pattern, const Settings& settings) {
  std::error_code deleted;
  const std::string asked =
      fmt::format("{}\n{}\n{}", fs::current_path(deleted).string(), pattern, settings.engine.classic);
  return settings.cache / "reports" / digest_of(asked);
}

}  // namespace

Searches::Searches(const fs::path& directory, const std::string& package) {
  if (directory.empty()) {
    return;
  }
  file_ = directory / "packages" / digest_of(package);
  if (const auto content = read_entry(file_, {})) {
    nlohmann::json::from_cbor(*content).get_to(earlier_);
  }
}

std::optional<checker::Result> Searches::recall(const std::string& key, Fragment& fragment) {
  const std::lock_guard lock(mutex_);
  if (const auto kept = earlier_.find(key); kept != earlier_.end()) {
    return used_.insert(*kept).first->second;
  }
  fragment.cached = false;
  const auto known = used_.find(key);
  return known == used_.end() ? std::nullopt : std::optional(known->second);
}

checker::Result Searches::verify(const checker::System& system, const checker::Options& options, Fragment& fragment) {
  const std::string key = digest_of(key_of(options) + key_of(system));
  std::optional<checker::Result> result = recall(key, fragment);
  if (!result) {
    result = checker::verify(system, options);
    const bool timed_out = std::ranges::count(result->outcomes, checker::Limit::Time, &checker::Outcome::limit) != 0;
    fragment.timed_out |= timed_out;
    if (!timed_out) {
      const std::lock_guard lock(mutex_);
      used_.emplace(key, *result);
    }
  }
  fragment.states += result->states;
  fragment.control = std::max(fragment.control, result->control);
  return *result;
}

void Searches::save() const {
  if (!file_.empty() &&
      std::ranges::any_of(used_, [&](const auto& entry) { return !earlier_.contains(entry.first); })) {
    std::string content;
    nlohmann::json::to_cbor(used_, content);
    write_entry(file_, {}, content);
  }
}

std::optional<CheckReport> recall_report(const std::string& pattern, const std::string& digest,
                                         const Settings& settings) {
  const auto content =
      settings.cache.empty() ? std::nullopt : read_entry(report_file(pattern, settings), key_of(digest, settings));
  std::optional<CheckReport> report = content ? deserialise(*content) : std::nullopt;
  if (report) {
    report->summary.cached = report->summary.held + report->summary.failed + report->summary.unknown;
  }
  return report;
}

void keep_report(const std::string& pattern, const std::string& digest, const Settings& settings,
                 const CheckReport& report) {
  if (!settings.cache.empty() && !report.summary.timed_out) {
    write_entry(report_file(pattern, settings), key_of(digest, settings), serialise(report));
  }
}

}  // namespace chanwatch::fragments
