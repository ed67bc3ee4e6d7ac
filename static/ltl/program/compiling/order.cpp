#include "static/ltl/program/compiling/order.hpp"

#include <algorithm>

#include "static/effects/sequences.hpp"

namespace chanwatch::data {
namespace {

using Action = Order::Action;

constexpr std::size_t most_offers = 1 << 14;  // In a sequence.

class Planner {
 public:
  Planner(Compiler& compiler, const ir::Function& function, const Uses& uses, const effects::Sequence& items,
          Order& order)
      : compiler_(compiler), function_(function), uses_(uses), items_(items), order_(order), notes_(items.size()) {}

  void plan() {
    for (std::size_t position = 0; position < items_.size(); ++position) {
      if (!items_[position].events.empty()) {
        events_.push_back(position);
      }
    }
    for (std::size_t position = items_.size(); position-- > 0;) {
      judge(position);
    }
    for (std::size_t position = 0; position < items_.size(); ++position) {
      if (items_[position].floats && uses_.is_needed(items_[position].id)) {
        place(position);
      }
    }
  }

 private:
  struct Note {
    bool may_change = false;
    bool is_open = false;     // Its own time matters.
    bool is_wanted = false;   // It is open, or an open one needs it.
    bool is_delayed = false;  // It is sure to have been evaluated only at its deadline.
  };

  std::span<const std::size_t> events_around(const effects::Item& item) const {
    const auto first = std::ranges::lower_bound(events_, item.earliest);
    return {first, std::lower_bound(first, events_.end(), item.deadline)};
  }

  void judge(std::size_t position) {
    const effects::Item& item = items_[position];
    if (!item.floats || !uses_.is_needed(item.id) || events_around(item).empty()) {
      return;
    }
    const ir::Value& value = function_.values[item.id];
    const auto changes_it = [&](std::size_t event) {
      return std::ranges::any_of(items_[event].events, [&](ir::ValueId each) {
        return compiler_.effects.may_change(function_, each, as<ir::Load>(value).address);
      });
    };
    Note& note = notes_[position];
    note.may_change = value.op == ir::Op::Load && uses_.is_shared(as<ir::Load>(value).address) &&
                      std::ranges::any_of(events_around(item), changes_it);
    const bool may_panic = value.op != ir::Op::Store && value.op != ir::Op::MakeClosure && !uses_.is_pure(item.id);
    note.is_open = note.may_change || may_panic;
    note.is_wanted |= note.is_open;
    for (const std::size_t need : item.needs) {
      notes_[need].is_wanted |= note.is_wanted;
    }
  }

  void place(std::size_t position) {
    const effects::Item& item = items_[position];
    Note& note = notes_[position];
    const std::span<const std::size_t> events = note.is_wanted ? events_around(item) : std::span<const std::size_t>();
    note.is_delayed =
        note.is_open || std::ranges::any_of(item.needs, [&](std::size_t need) { return notes_[need].is_delayed; });
    if (!note.is_delayed) {
      if (!events.empty() && events.front() < position) {
        add(items_[events.front()].id, {Action::Evaluate, item.id});
      }
      return;
    }
    if (!events.empty()) {
      add(items_[events.front()].id, {Action::Open, item.id});
    }
    for (const std::size_t event : events) {
      offer(position, event);
    }
    add(items_[item.deadline].id, {events.empty() ? Action::Evaluate : Action::Finish, item.id});
  }

  void offer(std::size_t position, std::size_t event) {
    Order::Step step{Action::Offer, items_[position].id, notes_[position].may_change};
    for (const std::size_t need : items_[position].needs) {
      if (notes_[need].is_delayed && items_[need].deadline > event) {
        step.needs.push_back(items_[need].id);
      }
    }
    offers_ += items_[event].events.size();
    if (offers_ > most_offers) {
      throw Unsupported{"a statement of " + function_.name + " can be evaluated in too many orders"};
    }
    add(items_[event].id, step);
    for (const ir::ValueId inner : items_[event].events) {
      if (inner != items_[event].id) {
        add(inner, step);
      }
    }
  }

  // Values are placed in the order of the SSA, so each comes after what it needs.
  void add(ir::ValueId before, const Order::Step& step) {
    order_.is_moved[step.value] = true;
    order_.before[before].push_back(step);
  }

  Compiler& compiler_;
  const ir::Function& function_;
  const Uses& uses_;
  const effects::Sequence& items_;
  Order& order_;
  std::vector<Note> notes_;
  std::vector<std::size_t> events_;
  std::size_t offers_ = 0;
};

}  // namespace

Order::Order(Compiler& compiler, const ir::Function& function, const Uses& uses) : is_moved(function.values.size()) {
  const auto matters = [&](ir::ValueId call) { return uses.is_needed(call) && !uses.is_skipped(call); };
  for (const effects::Sequence& items : effects::sequences_of(compiler.program, function, matters)) {
    Planner(compiler, function, uses, items, *this).plan();
  }
}

}  // namespace chanwatch::data
