#pragma once

#include "monitor/proof/placement.hpp"

namespace chanwatch {

using ActionSet = std::uint32_t;
constexpr ActionSet only(Action action) { return ActionSet{1} << static_cast<unsigned>(action); }

// One way in which a blocked goroutine can be released.
struct Need {
  PointId point;       // Its own operation, or one case of its select.
  ActionSet releases;  // Any of these, on an object that the point may name.
};

// What a blocked goroutine waits for, in the model's terms.
struct Needs {
  std::vector<Need> any_of;
  std::string unknown;  // Why the model cannot say.
  // The object that it certainly waits on, if there is one, and the actions that would queue up behind it.
  ObjectId certain = no_id;
  ActionSet holds_up = 0;
};

Needs needs_of(const Model& model, const Placement& placement, Wait wait, std::size_t objects);

// On a nil channel, or in a select with no case that can proceed. Nothing can release it, whatever the model says.
bool waits_on_nothing(const Goroutine& goroutine);

inline bool is_main(const Goroutine& goroutine) { return goroutine.created_at == 0 && !goroutine.system; }
inline bool is_parked_main(const Goroutine& goroutine) {
  return is_main(goroutine) && goroutine.wait == Wait::EmptySelect;
}

std::string_view operation_name(Wait wait);
std::vector<Address> addresses_of(const Goroutine& goroutine);  // Of what it waits on, where they are known.

}  // namespace chanwatch
