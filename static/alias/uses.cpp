#include "static/alias/uses.hpp"

#include <absl/container/flat_hash_set.h>
#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "static/go/control_flow.hpp"
#include "static/go/library.hpp"
#include "static/go/types.hpp"

namespace chanwatch::alias {
namespace {

using ir::as;
using ir::Op;
using ir::TypeKind;
using ir::ValueId;

ValueId whole_of(const ir::Function& function, ValueId address) {
  while (selects_part(function.values[address])) {
    address = as<ir::Part>(function.values[address]).base;
  }
  return address;
}

bool publishes(const ir::Function& function, const ir::Value& user, ValueId variable) {
  return std::ranges::any_of(ir::uses_in(user), [&](const ir::Use& use) {
    return passes_on(user, use) && whole_of(function, use.value) == variable;
  });
}

bool is_arithmetic(const ir::Value& value) {
  return value.op == Op::BinOp || value.op == Op::Convert || value.op == Op::ChangeType ||
         ir::is_builtin(value, ir::BuiltinName::UnsafeAdd);
}

// Whatever can wait or call leaves time for a proof while an address is only an integer. So may another block.
ValueId last_wait_before(const ir::Function& function, ValueId instruction) {
  for (const ValueId start = function.blocks[ir::block_of(function, instruction)].first; instruction > start;) {
    const Op op = function.values[--instruction].op;
    if (op == Op::Call || op == Op::Invoke || op == Op::Send || op == Op::Receive || op == Op::Select) {
      break;
    }
  }
  return instruction;
}

bool compares(const ir::Value& value) { return value.op == Op::BinOp && ir::is_comparison(as<ir::BinOp>(value).op); }

// Go orders initialisers by the names that they mention, so a call through an interface can come too early.
class EarlyUses {
 public:
  EarlyUses(const ir::Program& program, std::int32_t global) : program_(program), global_(global) {}

  bool come_before(const ir::Function& initializer, ValueId store) {
    // Blocks are not numbered in the order that they run.
    const ValueId end = initializer.blocks[ir::block_of(initializer, store)].end;
    for (ValueId at = initializer.blocks.front().first; at < initializer.blocks.back().end; ++at) {
      if (at >= store && at < end) {
        continue;
      }
      for (const ValueId operand : initializer.values[at].uses()) {
        if (operand != ir::none) {
          follow(initializer, initializer.values[operand]);
        }
      }
    }
    while (!open_.empty()) {
      const ir::Function& function = program_.functions[open_.back()];
      open_.pop_back();
      for (const ir::Value& value : function.values) {
        if (value.op == Op::Global && as<ir::GlobalAddress>(value).global == global_) {
          return true;
        }
        follow(function, value);
      }
    }
    return false;
  }

 private:
  void follow(const ir::Function& function, const ir::Value& value) {
    if (value.op == Op::Function) {
      add_function(as<ir::FunctionValue>(value).function);
    } else if (value.op == Op::MakeInterface) {
      add_type(function.values[as<ir::Conversion>(value).x].type);
    }
  }

  void add_function(ir::FunctionId id) {
    if (id == ir::none) {
      return;
    }
    // An imported package cannot name the variable, or any type with a method that does.
    const ir::Function& function = program_.functions[id];
    const bool is_imported = function.package != ir::none && function.package != program_.globals[global_].package &&
                             function.kind == ir::FunctionKind::Source && function.parent == ir::none &&
                             function.type_arguments.empty();
    if (!is_imported && function.kind != ir::FunctionKind::Initializer && functions_.insert(id).second) {
      open_.push_back(id);
    }
  }

  void add_type(ir::TypeId id) {
    if (id == ir::none || !types_.insert(id).second) {
      return;
    }
    const ir::Type& type = program_.types[id];
    for (const auto& [selector, method] : type.methods) {
      add_function(method);
    }
    for (const ir::TypeId part : {type.elem, type.key, type.pointer}) {
      add_type(part);
    }
    for (const ir::Field& field : type.fields) {
      add_type(field.type);
    }
  }

  const ir::Program& program_;
  std::int32_t global_;
  std::vector<ir::FunctionId> open_;
  absl::flat_hash_set<ir::FunctionId> functions_;
  absl::flat_hash_set<ir::TypeId> types_;
};

}  // namespace

bool passes_on(const ir::Value& user, const ir::Use& use) {
  return use.usage != ir::Usage::LoadedFrom && use.usage != ir::Usage::StoredTo && !selects_part(user);
}

bool initialises(const ir::Program& program, const ir::Function& function, ValueId store) {
  const ValueId variable = whole_of(function, as<ir::Store>(function.values[store]).address);
  if (function.values[variable].op != Op::Alloc) {
    return function.values[variable].op == Op::Global && function.kind == ir::FunctionKind::Initializer &&
           !EarlyUses(program, as<ir::GlobalAddress>(function.values[variable]).global).come_before(function, store);
  }
  // Follows every path from where the variable is made, until it is made anew.
  std::vector<bool> seen(2 * function.blocks.size());
  for (std::vector<std::pair<ValueId, bool>> open{{variable + 1, false}}; !open.empty();) {
    auto [at, published] = open.back();
    open.pop_back();
    const ir::Block& block = function.blocks[ir::block_of(function, at)];
    for (; at < block.end && at != variable; ++at) {
      if (at == store && published) {
        return false;
      }
      published = published || publishes(function, function.values[at], variable);
    }
    for (const std::int32_t next : block.next) {
      if (const std::size_t state = 2 * next + (published ? 1 : 0); at == block.end && !seen[state]) {
        seen[state] = true;
        open.emplace_back(function.blocks[next].first, published);
      }
    }
  }
  return true;
}

bool is_only_compared(const ir::Function& function, ValueId value) {
  return std::ranges::all_of(function.values,
                             [&](const ir::Value& user) { return !ir::uses(user, value) || compares(user); });
}

bool is_only_read_through(const ir::Function& function, ValueId pointer) {
  return std::ranges::none_of(function.values, [&](const ir::Value& user) {
    return publishes(function, user, pointer) ||
           (user.op == Op::Store && whole_of(function, as<ir::Store>(user).address) == pointer);
  });
}

bool is_kept_as_integer(const ir::Program& program, const ir::Function& function, ValueId conversion) {
  std::vector<bool> seen(function.values.size());
  for (std::vector<ValueId> open{conversion}; !open.empty();) {
    const ValueId integer = open.back();
    open.pop_back();
    for (ValueId at = 0; at < std::ssize(function.values); ++at) {
      const ir::Value& user = function.values[at];
      if (seen[at] || !ir::uses(user, integer) || compares(user)) {
        continue;
      }
      if (!is_arithmetic(user)) {
        return true;
      }
      seen[at] = true;
      if (program.types[user.type].kind != TypeKind::Unsafe) {
        open.push_back(at);
      } else if (conversion < last_wait_before(function, at)) {
        return true;
      }
    }
  }
  return false;
}

std::vector<ValueId> origins_of(const ir::Function& function, ValueId value, ValueId first) {
  std::vector<ValueId> origins;
  for (std::vector<ValueId> open{value}; !open.empty();) {
    const ValueId at = open.back();
    open.pop_back();
    if (at < first || std::ranges::count(origins, at) > 0) {
      continue;
    }
    origins.push_back(at);
    if (is_arithmetic(function.values[at])) {
      open.insert(open.end(), function.values[at].uses().begin(), function.values[at].uses().end());
    }
  }
  return origins;
}

bool restores_pointer(const ir::Program& program, const ir::Function& function, ValueId conversion) {
  const ValueId first = last_wait_before(function, conversion);
  const ValueId integer = as<ir::Conversion>(function.values[conversion]).x;
  return std::ranges::any_of(origins_of(function, integer, first), [&](ValueId origin) {
    const ir::Value& value = function.values[origin];
    return value.op == Op::Convert
               ? program.types[function.values[as<ir::Conversion>(value).x].type].kind == TypeKind::Unsafe
               : stdlib::callee(program, function, value).is(stdlib::Operation::GiveAddress);
  });
}

bool points_at_integers(const ir::Program& program, const ir::Function& function, ValueId pointer) {
  return std::ranges::any_of(origins_of(function, pointer), [&](ValueId origin) {
    const ir::Value& value = function.values[origin];
    if (value.type == ir::none || program.types[value.type].kind != TypeKind::Pointer) {
      return false;
    }
    const ir::Type* pointee = &program.types[program.types[value.type].elem];
    // Through one pointer or slice at most, as a type may refer to itself.
    for (bool followed = false;;) {
      const bool refers = pointee->kind == TypeKind::Pointer || pointee->kind == TypeKind::Slice;
      if (pointee->kind == TypeKind::Array || (refers && !std::exchange(followed, true))) {
        pointee = &program.types[pointee->elem];
      } else if (pointee->kind == TypeKind::Struct && !pointee->fields.empty()) {
        pointee = &program.types[pointee->fields[0].type];
      } else {
        break;
      }
    }
    return pointee->kind == TypeKind::Basic &&
           ir::scalar_of(program, pointee->underlying).kind != ir::Scalar::Kind::String;
  });
}

std::uint64_t protection_set_by(const ir::Program& program, const ir::Function& function, const ir::Value& call) {
  const stdlib::Function callee = stdlib::callee(program, function, call);
  if (callee.package != stdlib::Package::Syscall || stdlib::lookup(program, function).package == callee.package) {
    return 0;
  }
  const std::span<const ValueId> arguments = as<ir::Call>(call).arguments;
  ValueId protection = ir::none;
  if (callee.is(stdlib::Operation::Protect)) {
    protection = arguments.back();
  } else if (callee.is(stdlib::Operation::SystemCall) && arguments.size() > 3 &&
             ir::integer_constant(function.values[arguments[0]]) == SYS_mprotect) {
    protection = arguments[3];
  }
  return protection == ir::none ? 0 : ir::integer_constant(function.values[protection]).value_or(-1);
}

}  // namespace chanwatch::alias
