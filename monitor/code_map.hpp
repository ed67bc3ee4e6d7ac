#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "collector/fingerprint/fingerprint.hpp"
#include "collector/probing/event.hpp"
#include "collector/snapshot/snapshot.hpp"
#include "report/finding.hpp"
#include "static/model/model.hpp"

namespace chanwatch {

// What the monitor knows of the program. The references outlive it.
struct Subject {
  const Symbols& symbols;
  std::string standard_prefix;  // What precedes "runtime/proc.go" in the binary's file names.
  const Model* model = nullptr;
  CodeMatch match;
};

// Says what a frame of the binary is: in the source, and in the model.
class CodeMap {
 public:
  enum class Role : std::uint8_t {
    Modelled,     // Its routines say what it does.
    Wrapper,      // The compiler made it, to call one function.
    BuiltIn,      // The model accounts for it at the statement that calls it.
    Helper,       // The compiler calls it where it likes, to allocate, copy, check or preempt.
    Initializer,  // A package's variable initialisers.
    Unknown,
  };

  explicit CodeMap(const Subject& subject);

  const Subject& subject() const { return subject_; }
  std::vector<SourceFrame> frames_of(StackFrame frame) const;
  std::vector<SourceFrame> frames_of(Pc return_address) const { return frames_of(StackFrame{return_address}); }
  std::vector<SourceFrame> frames_of(const Stack& stack) const;
  std::vector<SourceFrame> frames_of(const Fault& fault) const;
  Position position(const SourceFrame& frame) const;
  std::vector<Position> positions(const std::vector<SourceFrame>& frames) const;  // No wrapper, unless it is the site.
  bool is_standard(const SourceFrame& frame) const;
  // The innermost frame outside the standard library, or else outside the runtime.
  SourceFrame site_of(const std::vector<SourceFrame>& frames) const;
  Position site(const auto& where) const { return position(site_of(frames_of(where))); }

  // These need a model.
  Role role(const SourceFrame& frame) const;
  std::span<const std::uint32_t> functions(const SourceFrame& frame) const;  // Those that start where it does.
  bool is_displaced(const SourceFrame& frame) const;  // A //line comment puts it in another file than its function.
  std::vector<RoutineId> routines(const SourceFrame& frame) const;      // Sorted.
  bool always_acts(const SourceFrame& frame) const;                     // As ModelFunction::always_acts.
  std::vector<PointId> points_on_line(const SourceFrame& frame) const;  // In any routine of its file. Sorted.
  Position position(PointId point) const;
  Position position(const Object& object) const;

 private:
  std::string_view model_name(std::string_view file) const;
  std::uint32_t model_file(std::string_view file) const;
  bool is_built_in_file(const SourceFrame& frame) const;

  const Subject& subject_;
  absl::flat_hash_map<std::string, std::uint32_t> files_;
  absl::flat_hash_set<std::string> built_in_packages_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::uint32_t>> functions_by_start_;
  std::vector<std::vector<RoutineId>> routines_by_function_;
  std::vector<std::vector<RoutineId>> routines_by_file_;
};

}  // namespace chanwatch
