#pragma once

#include <algorithm>

#include "projection/conformance/contract.hpp"
#include "static/role/operations.hpp"

namespace chanwatch::protocol {

// Tells which of a protocol's labels an operation in the source has.
class Labeller {
 public:
  struct Reading {
    Labels labels;              // Of a message, or of closing the channel.
    bool is_ambiguous = false;  // It may be on channels whose names say different things.
    std::string text;
  };

  // Also makes the receives expect every type that names a label.
  Labeller(const Contract& contract, role::Operations& operations);

  Reading of_message(const role::Operation& operation, ir::TypeId held) const;
  Reading of_closing(const role::Operation& operation) const;
  bool matters(const role::Operation& operation) const;  // It has a label, or closes a channel of those that have.
  bool has_label(const role::Operation& operation) const;
  const std::vector<const role::Operation*>& sends_of(std::uint32_t label) const { return sends_[label]; }
  // Labels travel in its interface, so any other type there is a wrong label.
  bool is_carrier(const role::Operation& operation) const;

 private:
  template <typename Read>
  Reading by_each_name(const role::Operation& operation, Read read) const;
  bool is_exempt(const role::Operation& operation) const;

  const Contract& contract_;
  const role::Operations& operations_;
  std::set<ir::TypeId> carriers_;
  std::vector<std::vector<const role::Operation*>> sends_;
};

inline std::string brief(const role::Operations& operations, const role::Operation& operation) {
  return brief(operations.position_of(operation.instance, operation.line));
}

template <typename Items>
bool overlap(const Items& some, const Items& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

}  // namespace chanwatch::protocol
