#include "static/go/data_flow.hpp"

#include "static/go/control_flow.hpp"

namespace chanwatch::ir {
namespace {

Usage usage_at(Op op, std::int32_t index) {
  if (AnyCall::views(op) || op == Op::MakeClosure) {
    return index == 0 ? Usage::Called : op == Op::MakeClosure ? Usage::Bound : Usage::Argument;
  }
  if (op == Op::Store) {
    return index == 0 ? Usage::StoredTo : Usage::Stored;
  }
  if ((op == Op::Send || op == Op::Receive || op == Op::Select) && index % 2 == 0) {
    return Usage::Channel;
  }
  return op == Op::Load ? Usage::LoadedFrom : Part::views(op) && index == 0 ? Usage::Base : Usage::Other;
}

}  // namespace

absl::InlinedVector<Use, 4> uses_in(const Value& user) {
  absl::InlinedVector<Use, 4> found;
  for (std::int32_t index = 0; const ValueId value : user.uses()) {
    if (value != none) {
      found.push_back({value, usage_at(user.op, index), index - 1});
    }
    ++index;
  }
  return found;
}

bool uses(const Value& user, ValueId value) { return std::ranges::count(user.uses(), value) != 0; }

std::vector<ValueId> users_of(const Function& function, ValueId value) {
  std::vector<ValueId> users;
  for (ValueId id = 0; id < std::ssize(function.values); ++id) {
    if (uses(function.values[id], value)) {
      users.push_back(id);
    }
  }
  return users;
}

bool is_live_at(const Function& function, ValueId instruction, ValueId value) {
  std::vector<bool> seen(function.blocks.size());
  for (std::vector work{std::pair(block_of(function, instruction), instruction)}; !work.empty();) {
    auto [index, id] = work.back();
    work.pop_back();
    const Block& block = function.blocks[index];
    for (; id < block.end && id != value; ++id) {
      if (function.values[id].op != Op::Phi && uses(function.values[id], value)) {
        return true;
      }
    }
    for (std::size_t way = 0; id == block.end && way < block.next.size(); ++way) {
      const BlockId next = block.next[way];
      for (ValueId phi = function.blocks[next].first; function.values[phi].op == Op::Phi; ++phi) {
        if (as<Phi>(function.values[phi]).from(index) == value) {
          return true;
        }
      }
      if (!seen[next]) {
        seen[next] = true;
        work.emplace_back(next, function.blocks[next].first);
      }
    }
  }
  return false;
}

bool has_defers(const Function& function) {
  return std::ranges::any_of(function.values, [](const Value& value) { return is_call(value, CallMode::Defer); });
}

ValueId range_counter_of(const Function& function, ValueId index) {
  const auto step = as_if<BinOp>(function.values[index]);
  const auto counter = step ? as_if<Phi>(function.values[step->x]) : std::nullopt;
  return step && counter && counter->name == "rangeindex" ? step->x : none;
}

bool only_reads(const Program& program, const Function& function, ValueId user, ValueId address) {
  const Value& value = function.values[user];
  if (value.op != Op::MakeClosure) {
    return value.op == Op::Load;
  }
  const Function& closure = program.functions[function_of(function, user)];
  return !closure.blocks.empty() && std::ranges::all_of(uses_in(value), [&](const Use& use) {
    const ValueId capture = closure.params + use.position;
    return use.value != address || std::ranges::all_of(users_of(closure, capture), [&](ValueId inner) {
             return only_reads(program, closure, inner, capture);
           });
  });
}

bool only_assigns(const Value& user, ValueId address) {
  return user.op == Op::Store && as<Store>(user).value != address;
}

ValueId binding_of(const Program& program, FunctionId closure, ValueId capture) {
  const Function& inner = program.functions[closure];
  if (inner.parent == none) {
    return none;
  }
  const Function& parent = program.functions[inner.parent];
  for (const Value& value : parent.values) {
    if (const auto made = as_if<MakeClosure>(value); made && function_of(parent, made->function) == closure) {
      return made->bindings[capture - inner.params];
    }
  }
  return none;
}

}  // namespace chanwatch::ir
