#include "session/watch/programs.hpp"

#include <fmt/core.h>

#include "base/clock.hpp"
#include "static/model/model_file.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t kept_unused = 30'000'000'000;  // A restart takes less. An open file holds its disk space.

FileIdentity identity_of(const GoBinary& binary) {
  return chanwatch::identity_of(fmt::format("/proc/self/fd/{}", binary.descriptor())).value_or(FileIdentity{});
}

}  // namespace

Program::Program(std::shared_ptr<const GoBinary> executable, ModelLibrary::Found found, bool with_trace)
    : binary(std::move(executable)),
      model_path(std::move(found.path)),
      knowledge(*binary, std::move(found.model), std::move(found.match)),
      indexes(Monitor::index(knowledge.subject)),
      probes(Tracer::plan(*binary)),
      preamble(with_trace ? Recorder::prepare(*binary, knowledge.model ? encode_model(*knowledge.model) : "")
                          : nullptr) {}

std::shared_ptr<const GoBinary> Programs::open(const std::string& path, const std::string& name) {
  // Opening is quick, and only the open file says for sure which it is.
  auto binary = std::make_shared<const GoBinary>(path, name);
  const std::lock_guard lock(entries_mutex_);
  Entry& entry = entries_.try_emplace(identity_of(*binary), Entry{binary}).first->second;
  entry.last_used = monotonic_now();
  return entry.binary;
}

std::shared_ptr<const Program> Programs::program_of(const std::shared_ptr<const GoBinary>& binary) {
  const std::lock_guard working(work_mutex_);
  const std::uint64_t edition = models_.refresh();
  const FileIdentity identity = identity_of(*binary);
  Entry entry;
  {
    const std::lock_guard lock(entries_mutex_);
    entry = entries_[identity];
  }
  if (entry.program && (entry.program->knowledge.model || entry.edition == edition)) {
    return entry.program;
  }
  auto program = std::make_shared<const Program>(binary, models_.find(*binary), with_traces_);
  const std::lock_guard lock(entries_mutex_);
  entries_[identity] = {binary, program, edition, monotonic_now()};
  return program;
}

void Programs::forget_unused(std::uint64_t now) {
  const std::lock_guard lock(entries_mutex_);
  for (auto& [identity, entry] : entries_) {
    entry.last_used = entry.binary.use_count() > (entry.program ? 2 : 1) ? now : entry.last_used;
  }
  std::erase_if(entries_, [&](const auto& entry) { return now > entry.second.last_used + kept_unused; });
}

}  // namespace chanwatch
