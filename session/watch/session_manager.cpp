#include "session/watch/session_manager.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/quiet_thread.hpp"
#include "collector/probing/helper_process.hpp"
#include "collector/process/host.hpp"
#include "collector/process/procfs.hpp"
#include "session/live/session.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t first_retry = 2'000'000'000;
constexpr int most_attempts = 4;
constexpr std::size_t most_blind_spots = 20;
constexpr std::size_t most_other_programs = 10'000;

void add_up(Summary& total, const Summary& more) {
  total.findings += more.findings;
  total.suspected += more.suspected;
  total.suppressed += more.suppressed;
  total.lingering += more.lingering;
  total.events += more.events;
  total.dropped += more.dropped;
  total.steps += more.steps;
  total.pauses += more.pauses;
  total.goroutines += more.goroutines;
  total.max_pause_ms = std::max(total.max_pause_ms, more.max_pause_ms);
  total.model = more.model == "matches" ? more.model : total.model;
  total.work = *total.work + more.work.value_or(Work{});
  for (const auto& [id, count] : more.gained) {
    total.gained[id] += count;
  }
  total.piling_up.insert(more.piling_up.begin(), more.piling_up.end());
  total.pile_up_doubt = more.pile_up_doubt.empty() ? total.pile_up_doubt : more.pile_up_doubt;
}

std::string trace_name(const Candidate& candidate) {
  constexpr std::size_t longest = 100;
  std::string name = std::filesystem::path(candidate.executable).filename().string().substr(0, longest);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.'; }, '_');
  return fmt::format("{}-{}-{}.trace", name, candidate.pid, read_clock(CLOCK_REALTIME) / 1'000'000'000);
}

}  // namespace

SessionManager::SessionManager(const WatchOptions& options, const DiscoveryOptions& discovery, Output& output)
    : options_(options), discovery_(discovery), output_(output), programs_(discovery.models, options.record_last > 0) {
  total_.work.emplace();
  total_.processes = 0;
}

SessionManager::~SessionManager() { shared_budget_.stop(); }

bool SessionManager::is_there(const Candidate& candidate) {
  const std::optional<FileIdentity> file = identity_of(proc_path(candidate.pid, "exe"));
  return file && !task_is_dead(candidate.pid) &&
         key_of({candidate.pid, start_time(candidate.pid), *file}) == key_of(candidate);
}

void SessionManager::add_blind_spot(pid_t pid, const std::string& why) {
  if (!why.empty() && total_.blind_spots.size() < most_blind_spots) {
    total_.blind_spots.push_back(fmt::format("process {}: {}", pid, why));
  }
}

Summary SessionManager::watch(const Candidate& candidate, Output& output) {
  std::unique_lock turn = shared_budget_.take_turn();
  const std::uint64_t before = thread_and_helper_cpu_time();
  const Process process(candidate.pid, std::bind_front(&Programs::open, &programs_));
  // It must still be the one that was selected.
  if (!is_there(candidate)) {
    throw Error("it has ended");
  }
  WatchOptions options = options_;
  options.record = options.record_last > 0
                       ? (std::filesystem::path(discovery_.record_directory) / trace_name(candidate)).string()
                       : "";
  const std::shared_ptr<const Program> program = programs_.program_of(process.binary_to_share());
  Session session(process, options, output, *program, shared_budget_);
  session.attach_probes();
  shared_budget_.admitted(in_seconds(thread_and_helper_cpu_time() - before));
  turn = {};
  output.write_start(program->model_path);
  session.watch();
  return session.conclude({.abnormal = process.exited() && process.wait_status() != 0, .lists_unproven = false});
}

SessionManager::Outcome SessionManager::follow(const Candidate& candidate, Member& member) {
  const console::Context context(fmt::format("process {}", candidate.pid));
  Output output(output_, {candidate.pid, candidate.executable, container_of(candidate.pid)});
  try {
    member.summary = watch(candidate, output);
    member.output_failed = output.failed();
    return Outcome::Ended;
  } catch (const NotGo&) {
    return is_there(candidate) ? Outcome::NotGo : Outcome::Failed;  // It may be what it has since become.
  } catch (const std::exception& error) {
    member.was_refused = is_there(candidate);
    if (member.was_refused && member.attempts == 1) {
      output.write_failure(error.what());
    }
    return Outcome::Failed;
  }
}

void SessionManager::admit(const Candidate& candidate, Member& member) {
  member.retry_at = monotonic_now() + (first_retry << 2 * member.attempts);
  ++member.attempts;
  member.file = candidate.file;
  member.outcome = Outcome::Running;
  try {
    member.thread = start_quiet_thread([this, candidate, &member] {
      try {
        member.outcome = follow(candidate, member);
      } catch (const std::exception&) {
        member.outcome = Outcome::Failed;  // There was not even the memory to say so.
      }
    });
  } catch (const std::system_error& error) {
    console::warning(fmt::format("process {} gets no thread: {}", candidate.pid, error.what()));
    member.outcome = Outcome::Failed;
  }
}

void SessionManager::collect(const Key& key, Member& member) {
  member.thread.join();
  if (member.outcome == Outcome::Ended) {
    add_up(total_, member.summary);
    ++*total_.processes;
    if (const std::string& why = member.summary.inconclusive; !why.empty() && total_.inconclusive.empty()) {
      total_.inconclusive = fmt::format("process {}: {}", std::get<pid_t>(key), why);
    } else {
      add_blind_spot(std::get<pid_t>(key), why);
    }
    for (const std::string& why : member.summary.blind_spots) {
      add_blind_spot(std::get<pid_t>(key), why);
    }
    if (member.output_failed) {
      output_.fail();
    }
  } else if (member.outcome == Outcome::NotGo) {
    if (not_go_.size() == most_other_programs) {
      not_go_.clear();
    }
    not_go_.insert(member.file);
  } else if (member.was_refused && member.attempts == 1) {
    add_blind_spot(std::get<pid_t>(key), "it could not be watched");
  }
}

void SessionManager::survey() {
  const std::uint64_t now = monotonic_now();
  const Discovery found = discover(discovery_.selector);
  if (found.unreadable > 0 && !discovery_.selector.cgroups.empty() && !std::exchange(warned_of_unreadable_, true)) {
    console::warning("some selected processes cannot be read, and are left out; " + how_to_read_others());
  }
  std::size_t running = 0;
  for (auto& [key, member] : members_) {
    running += member.outcome == Outcome::Running ? 1 : 0;
    if (member.outcome != Outcome::Running && member.thread.joinable()) {
      collect(key, member);
    }
  }
  // One that is still there has run its own executable again, and is a new process.
  std::erase_if(members_, [](const auto& each) {
    return each.second.outcome == Outcome::Ended && !each.second.thread.joinable();
  });
  std::set<Key> present;
  waiting_ = 0;
  for (const Candidate& candidate : found.candidates) {
    const Key key = *present.insert(key_of(candidate)).first;
    const auto known = members_.find(key);
    const bool is_due =
        known == members_.end() || (known->second.outcome == Outcome::Failed && !known->second.thread.joinable() &&
                                    known->second.attempts < most_attempts && now >= known->second.retry_at);
    if (!is_due || not_go_.contains(candidate.file)) {
      continue;
    }
    if (options_.budget == 0 || shared_budget_.may_admit(in_seconds(now))) {
      shared_budget_.resize(++running);
      admit(candidate, members_[key]);
    } else {
      ++waiting_;
    }
  }
  shared_budget_.resize(running);
  std::erase_if(members_,
                [&](const auto& each) { return !each.second.thread.joinable() && !present.contains(each.first); });
  programs_.forget_unused(now);
}

Summary SessionManager::finish() {
  shared_budget_.stop();
  for (auto& [key, member] : members_) {
    if (member.thread.joinable()) {
      collect(key, member);
    }
  }
  if (waiting_ > 0) {
    total_.blind_spots.push_back(fmt::format("the budget had yet to admit {} of the processes", waiting_));
  }
  return total_;
}

}  // namespace chanwatch
