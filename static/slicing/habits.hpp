#pragma once

#include "static/go/control_flow.hpp"
#include "static/slicing/library_calls.hpp"

// What tells an idle worker from a goroutine that waits for an answer, and a shutdown from other events. None of it
// decides whether a goroutine can wake.
namespace chanwatch::slicing {

class Habits {
 public:
  explicit Habits(const Context& context);

  // By value: the flags of an instruction from HeadsLoop on.
  std::vector<std::uint16_t> flags_of(ir::FunctionId id) const;
  bool fetches(ir::FunctionId id) const;  // As slice::Function::Fetches.
  bool only_stop(ListId channels) const;  // As slice::Case::Stops.

  void add_closings();
  ListId signalled_channels();

 private:
  std::vector<bool> callers_of(bool (*does)(const ir::Value&)) const;
  bool is_part_of_stop(std::uint32_t function) const;
  bool is_bare(const ir::Function& function, const ir::Loop& loop) const;
  void add_closings_in(ir::FunctionId id, ir::TypeId owner, int depth);
  bool asks_only_for_ending(const ir::Function& function, ir::ValueId signals) const;

  const Context& context_;
  const ir::Program& program_ = context_.program;
  // By function: it does so, or a function that it names does. The standard library's do not count.
  std::vector<bool> sends_;
  std::vector<bool> starts_;
  std::vector<bool> has_other_use_;  // By object: something other than a stop sends on it or closes it.
};

}  // namespace chanwatch::slicing
