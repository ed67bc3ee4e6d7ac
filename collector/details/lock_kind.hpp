#pragma once

#include <set>

#include "collector/details/frames.hpp"

namespace chanwatch::details {

// What the code of a wait says of its object, to recognise others' uses where no frame has the address.
struct LockKind {
  std::optional<locks::Value> value;
  std::string name;
  bool reads = false;
  bool is_once = false;
  std::set<std::string_view> packages;  // That use it.
  std::string_view function;            // That waits.

  // Only a name, an offset or a global's address can tell them apart.
  bool may_be(Code& code, const CompiledFunction& user, const locks::Change& change) const;
  bool seems_to_be(Code& code, const CompiledFunction& user, const locks::Change& change) const;
  bool has_field_of(Code& code, const CompiledFunction& user, const locks::Change& change) const;  // If it seems to be.
};

bool is_in_cond_wait(const Subject& subject, std::uint32_t goroutine);  // It has given up the lock, if not for long.
LockKind kind_waited_on(const Subject& subject, std::uint32_t waiter);

}  // namespace chanwatch::details
