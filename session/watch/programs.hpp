#pragma once

#include <mutex>

#include "collector/probing/tracer.hpp"
#include "collector/recording/recorder.hpp"
#include "monitor/monitor.hpp"
#include "session/watch/model_library.hpp"

namespace chanwatch {

// All the work on one binary, which its processes share.
struct Program {
  // Throws Error. `with_trace`: it is to be recorded.
  Program(std::shared_ptr<const GoBinary> executable, ModelLibrary::Found found, bool with_trace);

  std::shared_ptr<const GoBinary> binary;
  std::string model_path;
  Knowledge knowledge;
  std::shared_ptr<const Monitor::Indexes> indexes;
  std::shared_ptr<const Tracer::Plan> probes;
  std::shared_ptr<const Recorder::Preamble> preamble;
};

// The programs of the processes that `watch` follows, and of those that have just ended. Safe on any thread.
class Programs {
 public:
  Programs(const std::string& model_directory, bool with_traces)
      : models_(model_directory), with_traces_(with_traces) {}

  // Opens the executable of a process, unless it is open already. Throws Error if it cannot be monitored.
  std::shared_ptr<const GoBinary> open(const std::string& path, const std::string& name);
  std::shared_ptr<const Program> program_of(const std::shared_ptr<const GoBinary>& binary);  // Throws Error.

  void forget_unused(std::uint64_t now);

 private:
  struct Entry {
    std::shared_ptr<const GoBinary> binary;
    std::shared_ptr<const Program> program;
    std::uint64_t edition = 0;  // Of the models, when one was last looked for.
    std::uint64_t last_used = 0;
  };

  std::mutex entries_mutex_;
  std::map<FileIdentity, Entry> entries_;
  std::mutex work_mutex_;  // Held for long, so that the work is done once.
  ModelLibrary models_;
  bool with_traces_;
};

}  // namespace chanwatch
