#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <optional>
#include <span>

#include "collector/postmortem/dump.hpp"

namespace chanwatch::dump {

inline constexpr std::size_t most_frames = 1'000;  // Go prints 100.

// Keeps each text once.
class Names {
 public:
  std::string_view keep(std::string_view text);
  std::size_t bytes() const { return bytes_; }
  const std::shared_ptr<absl::node_hash_set<std::string>>& texts() const { return texts_; }

 private:
  std::shared_ptr<absl::node_hash_set<std::string>> texts_ = std::make_shared<absl::node_hash_set<std::string>>();
  std::size_t bytes_ = 0;
};

// One goroutine as printed, or several that a profile counts as alike. Its views are of Names.
struct Printed {
  GoroutineId id;  // The first one's.
  std::uint64_t count = 1;
  std::string_view state;
  std::uint32_t minutes = 0;
  std::size_t line = 0;
  std::vector<SourceFrame> frames;
  std::vector<std::pair<SourceFrame, Address>> receivers;
  std::optional<SourceFrame> creator;
  bool is_elided = false;  // Go left frames out.
  bool is_whole = false;   // Its last line is there, even if it names no creator.
  bool is_cut = false;     // It stops inside a frame.
  bool damaged = false;    // Some of its lines are lost, or are not its own.
};

bool runs(const Printed& printed);
bool reaches_main(const Printed& printed);  // It is the main goroutine, down to its first frame.
std::string_view state_shown_by(std::span<const SourceFrame> frames);  // Nothing for channels, whose frames Go hides.

// Gathers printed goroutines into the snapshot that a look would have given.
class Traceback {
 public:
  explicit Traceback(const Names& names);

  void add(Printed printed);
  void close();  // After the last goroutine.
  void note_defect(std::string defect);
  bool has(GoroutineId id) const { return ids_.contains(id); }
  std::uint64_t size() const { return size_; }
  bool is_of_all() const { return !is_profile && has(main_goroutine) && (size() > 1 || all_asleep); }
  bool is_cut() const { return is_cut_; }
  std::string disorder() const;  // What shows that its lines are not those of one process, in order, if anything does.
  Dump finish() &&;

  std::size_t first_line = 0;
  bool is_profile = false;
  bool all_asleep = false;
  bool awaits_registers = false;  // They end what a signal prints.
  bool follows_dump = false;      // Lines of the one before may be among its own.
  std::size_t headless = 0;       // Goroutines that have lost their headings.
  std::string mixed;              // What shows that it has another's goroutines.

 private:
  void record(Printed printed);
  Pc address_of(const SourceFrame& frame);
  std::uint32_t index_of(Stack stack);
  std::uint16_t index_of(std::string_view state);
  void learn_standard_prefix(const SourceFrame& frame);

  Dump dump_;
  std::optional<Printed> last_;        // Whether it is whole may depend on what follows.
  std::vector<std::uint64_t> counts_;  // For each goroutine of the snapshot, how many it stands for.
  std::uint64_t size_ = 0;
  std::size_t damaged_ = 0;
  bool is_cut_ = false;
  absl::flat_hash_set<GoroutineId> ids_;
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::uint32_t>, Pc> addresses_;
  absl::flat_hash_map<std::pair<std::vector<Pc>, bool>, std::uint32_t> stacks_;
  std::optional<std::string> standard_prefix_;
};

}  // namespace chanwatch::dump
