#include "static/futures/conformance/cuts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "static/go/data_flow.hpp"

namespace chanwatch::futures {
namespace {

constexpr std::size_t most_cuts = 200;
constexpr std::size_t most_terms = 150;
constexpr std::size_t most_constants = 10;

template <typename Visit>
void for_each_root(Path& path, Visit visit) {
  std::ranges::for_each(path.locked, visit);
  for (Frame& frame : path.frames) {
    for (auto& [id, datum] : frame.values) {
      visit(datum);
    }
    for (Invocation& deferred : frame.deferred) {
      visit(deferred.callee);
      std::ranges::for_each(deferred.arguments, visit);
    }
  }
}

// Copies what the datum reaches to the new heap, in the order met.
void evacuate(Datum& datum, std::vector<Object>& old, std::vector<std::int32_t>& places, std::vector<Object>& heap) {
  for (Datum& part : datum.parts) {
    evacuate(part, old, places, heap);
  }
  if (datum.object != no_object && places[datum.object] == no_object) {
    places[datum.object] = static_cast<std::int32_t>(heap.size());
    heap.emplace_back();
    evacuate(old[datum.object].content, old, places, heap);
    heap[places[datum.object]] = std::move(old[datum.object]);
  }
  datum.object = datum.object == no_object ? no_object : places[datum.object];
}

}  // namespace

bool Cuts::is_live(const Frame& frame, ir::ValueId value) {
  const auto [known, is_new] = live_values_.try_emplace({frame.function, frame.next, value});
  if (is_new) {
    known->second = ir::is_live_at(program_.functions[frame.function], frame.next, value);
  }
  return known->second;
}

void Cuts::drop_garbage(Path& path) {
  for (Frame& frame : path.frames) {
    std::erase_if(frame.values, [&](const auto& each) { return !is_live(frame, each.first); });
  }
  std::vector<Object> old = std::exchange(path.heap, {});
  std::vector<std::int32_t> places(old.size(), no_object);
  for_each_root(path, [&](Datum& datum) { evacuate(datum, old, places, path.heap); });
}

void Cuts::describe(Datum& datum, Shape& shape) const {
  shape.key += fmt::format("({} {} {} {} {} {} {}", static_cast<int>(datum.kind), datum.type, datum.terms.size(),
                           datum.object, fmt::join(datum.fields, "."), datum.function, datum.is_harmless);
  for (std::size_t i = 0; i < datum.terms.size(); ++i) {
    const bool is_scalar = datum.kind == Datum::Kind::Scalar;
    const bool is_number = is_scalar ? memory_.types.is_integer(datum.type) && !datum.terms[i].is_array() : i == 1;
    shape.terms.push_back({&datum.terms[i], is_number || (datum.kind == Datum::Kind::Slice && i == 0),
                           is_scalar && !datum.terms[i].is_array() ? datum.type : ir::none});
  }
  for (Datum& part : datum.parts) {
    describe(part, shape);
  }
  shape.key += ')';
}

Cuts::Shape Cuts::shape_of(Path& path) {
  Shape shape{fmt::format("{} {} {} {} {}", path.locked.size(), path.locked_to_read, path.is_paired, path.has_guessed,
                          path.has_sampled),
              {{&path.last_made_group, false}, {&path.last_declared_group, false}}};
  for (const auto& [function, header] : path.quiet_loops) {
    shape.key += fmt::format(" quiet {} {}", function, header);
  }
  for (const Frame& frame : path.frames) {
    shape.key += fmt::format(" frame {} {} {}", frame.function, frame.next, frame.result);
    for (const auto& each : frame.values) {
      shape.key += fmt::format(" {}", each.first);
    }
    for (const Invocation& deferred : frame.deferred) {
      shape.key += fmt::format(" defer {}", deferred.call);
    }
  }
  for_each_root(path, [&](Datum& datum) { describe(datum, shape); });
  for (Object& object : path.heap) {
    shape.key += fmt::format(" object {} {} {}", static_cast<int>(object.state), object.label, object.type);
    describe(object.content, shape);
  }
  for (FutureFrame& frame : path.future) {
    const Future& future = spec_.futures[frame.future];
    shape.key += fmt::format(" future {} {}", frame.future, frame.at);
    const auto [live, is_new] = live_slots_.try_emplace({frame.future, frame.at});
    if (is_new) {
      live->second = live_slots(future, frame.at);
    }
    for (SlotId slot = 0; slot < frame.slots.size(); ++slot) {
      const Leaf& leaf = future.slots[slot];
      if (live->second[slot]) {
        shape.terms.push_back({&frame.slots[slot], leaf.sort == Sort::Int && !leaf.is_array, ir::none, &leaf});
      }
    }
  }
  return shape;
}

std::vector<std::int64_t> Cuts::constants_of(const Path& path) const {
  std::vector<std::int64_t> constants{-1, 0, 1};
  const auto add = [&](std::int64_t value) {
    if (constants.size() < most_constants && std::ranges::count(constants, value) == 0) {
      constants.push_back(value);
    }
  };
  for (const ir::Value& value : program_.functions[path.frames.back().function].values) {
    if (const std::optional<std::int64_t> number = ir::integer_constant(value);
        number && memory_.types.is_integer(value.type)) {
      add(*number);
    }
  }
  for (const Node& node : follower_.future_of(path).nodes) {
    for (const Operand operand : node.operands) {
      add(operand.constant);
    }
  }
  return constants;
}

void Cuts::arrive(Path path) {
  drop_garbage(path);
  const Shape shape = shape_of(path);
  if (shape.terms.size() > most_terms || (cuts_.size() == most_cuts && !cuts_.contains(shape.key))) {
    throw Unsupported{"this loop holds too much, or what it holds keeps growing"};
  }
  std::vector<expr> terms;
  std::vector<bool> is_number;
  for (const Term& term : shape.terms) {
    terms.push_back(*term.place);
    is_number.push_back(term.is_number);
  }
  auto known = cuts_.find(shape.key);
  if (known == cuts_.end()) {
    known = cuts_
                .emplace(shape.key,
                         Cut{cuts_.size(), path, std::make_unique<Invariant>(logic_, is_number, constants_of(path))})
                .first;
  }
  Cut& cut = known->second;
  if (cut.invariant->admit(path, terms) && std::ranges::count(changed_, &cut) == 0) {
    changed_.push_back(&cut);
  }
}

std::optional<Path> Cuts::next() {
  if (changed_.empty()) {
    return std::nullopt;
  }
  // The oldest cut goes first, so that a loop has settled before what follows it is looked at.
  const auto oldest = std::ranges::min_element(changed_, {}, &Cut::number);
  const Cut& cut = **oldest;
  changed_.erase(oldest);
  Path path = cut.path;
  const auto [terms, invariant] = cut.invariant->instance();
  path.conditions.assign(1, invariant);
  path.facts.clear();
  path.inputs.clear();
  path.steps.clear();
  path.has_acted = false;
  for (std::size_t i = 0; const Term& term : shape_of(path).terms) {
    *term.place = terms[i++];
    if (term.type != ir::none) {
      path.facts.push_back(memory_.in_range(*term.place, term.type));
    } else if (term.leaf != nullptr) {
      path.facts.push_back(follower_.is_in_range(*term.place, *term.leaf));
    } else if (term.is_number) {
      path.facts.push_back(*term.place >= 0 && *term.place < logic_.power_of_two(63));  // A length or an index.
    }
  }
  return path;
}

}  // namespace chanwatch::futures
