#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <optional>

#include "collector/dump.hpp"

namespace chanwatch::dump {

// One goroutine, as printed. Its views are of Dump::names.
struct Printed {
  GoroutineId id = 0;
  std::string_view state;
  std::uint32_t minutes = 0;
  std::size_t line = 0;
  std::vector<SourceFrame> frames;
  std::optional<SourceFrame> creator;
  bool has_hole = false;  // Frames were elided, or a line is lost.
};

// Gathers printed goroutines into the snapshot that a look would have given.
class Traceback {
 public:
  explicit Traceback(std::shared_ptr<absl::node_hash_set<std::string>> names);

  void add(Printed printed);
  bool has(GoroutineId id) const { return ids_.contains(id); }
  std::size_t size() const { return ids_.size(); }
  bool is_of_all() const { return has(1) && (size() > 1 || all_asleep); }
  Dump finish() &&;

  bool all_asleep = false;
  bool awaits_registers = false;  // They end what a signal prints.

 private:
  Pc address_of(const SourceFrame& frame);
  std::uint32_t index_of(Stack stack);
  std::uint16_t index_of(std::string_view state);
  void learn_standard_prefix(const SourceFrame& frame);

  Dump dump_;
  absl::flat_hash_set<GoroutineId> ids_;
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::uint32_t>, Pc> addresses_;
  absl::flat_hash_map<std::pair<std::vector<Pc>, bool>, std::uint32_t> stacks_;
  std::optional<std::string> standard_prefix_;
};

}  // namespace chanwatch::dump
