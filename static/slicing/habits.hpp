#pragma once

#include "static/slicing/library_calls.hpp"

// What tells an idle worker from a goroutine that waits for an answer, and a shutdown from other events. None of it
// decides whether a goroutine can wake.
namespace chanwatch::slicing {

class Habits {
 public:
  explicit Habits(const Context& context);

  // By value: Instruction::HeadsLoop and Instruction::Asks.
  std::vector<std::uint16_t> flags_of(ir::FunctionId id) const;

  void add_closings();
  ListId signalled_channels();

 private:
  bool requests(const ir::Function& function, const ir::Value& value, bool through_calls) const;
  void add_closings_in(ir::FunctionId id, ir::TypeId owner, int depth);
  bool asks_only_for_ending(const ir::Function& function, ir::ValueId signals) const;

  const Context& context_;
  const ir::Program& program_ = context_.program;
  std::vector<bool> requests_;  // By function: it sends, closes or starts something, or a function that it names does.
};

}  // namespace chanwatch::slicing
