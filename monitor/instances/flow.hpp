#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "monitor/instances/agenda.hpp"
#include "static/model/slice.hpp"

namespace chanwatch::instances {

// The control flow of one function of a slice, and where its registers are live.
class Flow {
 public:
  Flow(const slice::Slice& code, const slice::Function& function, Agenda& agenda);

  bool is_join(slice::Step step) const { return joins_[step - function_.first]; }  // Every loop has one.
  bool is_live(slice::Operand each, slice::Step step);                             // Just before the step.
  slice::Step only_definition(slice::Operand each);      // slice::none if there are several, or none.
  std::vector<bool> leading_to(slice::Step step) const;  // By step from the function's first.

 private:
  void index_registers();
  template <typename Stops>
  std::vector<bool> walk_back(std::vector<slice::Step> open, Stops stops) const;

  const slice::Slice& code_;
  const slice::Function& function_;
  Agenda& agenda_;
  std::vector<std::uint32_t> first_source_;
  std::vector<slice::Step> sources_;
  std::vector<bool> joins_;
  struct Register {
    std::vector<slice::Step> users;
    std::uint32_t definitions = 0;
    slice::Step definition = slice::none;
    std::vector<bool> live;
  };
  std::vector<Register> registers_;
};

}  // namespace chanwatch::instances
