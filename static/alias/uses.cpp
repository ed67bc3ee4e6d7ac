#include "static/alias/uses.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>
#include <sys/syscall.h>

#include <algorithm>
#include <optional>

#include "static/alias/meanings.hpp"

namespace chanwatch::alias {
namespace {

using ir::Op;
using ir::TypeKind;
using ir::ValueId;

const ir::Block& block_of(const ir::Function& function, ValueId instruction) {
  return *std::ranges::upper_bound(function.blocks, instruction, {}, &ir::Block::end);
}

ValueId whole_of(const ir::Function& function, ValueId address) {
  while (address != ir::none && selects_part(function.values[address])) {
    address = function.values[address].operands[0];
  }
  return address;
}

bool publishes(const ir::Function& function, const ir::Value& user, ValueId variable) {
  for (std::size_t index = 0; index < user.operands.size(); ++index) {
    if (passes_on(user, index) && whole_of(function, user.operands[index]) == variable) {
      return true;
    }
  }
  return false;
}

bool is_arithmetic(const ir::Value& value) {
  return value.op == Op::BinOp || value.op == Op::Convert || value.op == Op::ChangeType ||
         (value.op == Op::Builtin && value.texts[0] == "Add");
}

// Whatever can wait or call leaves time for a proof while an address is only an integer. So may another block.
ValueId last_wait_before(const ir::Function& function, ValueId instruction) {
  for (const ValueId start = block_of(function, instruction).first; instruction > start;) {
    const Op op = function.values[--instruction].op;
    if (op == Op::Call || op == Op::Invoke || op == Op::Send || op == Op::Receive || op == Op::Select) {
      break;
    }
  }
  return instruction;
}

bool is_comparison(const ir::Value& value) {
  return value.op == Op::BinOp && (value.texts[0] == "<" || value.texts[0] == ">" || value.texts[0].ends_with('='));
}

// Go orders initialisers by the names that they mention, so a call through an interface can come too early.
class EarlyUses {
 public:
  EarlyUses(const ir::Program& program, std::int32_t global) : program_(program), global_(global) {}

  bool come_before(const ir::Function& initializer, ValueId store) {
    // Blocks are not numbered in the order that they run.
    const ValueId end = block_of(initializer, store).end;
    for (ValueId at = initializer.blocks.front().first; at < initializer.blocks.back().end; ++at) {
      if (at >= store && at < end) {
        continue;
      }
      for (const ValueId operand : initializer.values[at].operands) {
        if (operand != ir::none) {
          follow(initializer, initializer.values[operand]);
        }
      }
    }
    while (!open_.empty()) {
      const ir::Function& function = program_.functions[open_.back()];
      open_.pop_back();
      for (const ir::Value& value : function.values) {
        if (value.op == Op::Global && value.numbers[0] == global_) {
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
      add_function(value.numbers[0]);
    } else if (value.op == Op::MakeInterface) {
      add_type(function.values[value.operands[0]].type);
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

std::optional<std::uint64_t> constant_of(const ir::Value& value) {
  std::uint64_t number = 0;
  return value.op == Op::Const && !value.texts.empty() && absl::SimpleAtoi(value.texts[0], &number)
             ? std::optional(number)
             : std::nullopt;
}

}  // namespace

bool passes_on(const ir::Value& user, std::size_t operand) {
  return user.op != Op::Load && !selects_part(user) && (user.op != Op::Store || operand != 0);
}

bool initialises(const ir::Program& program, const ir::Function& function, ValueId store) {
  const ValueId variable = whole_of(function, function.values[store].operands[0]);
  if (function.values[variable].op != Op::Alloc) {
    return function.values[variable].op == Op::Global && function.kind == ir::FunctionKind::Initializer &&
           !EarlyUses(program, function.values[variable].numbers[0]).come_before(function, store);
  }
  // Follows every path from where the variable is made, until it is made anew.
  std::vector<bool> seen(2 * function.blocks.size());
  for (std::vector<std::pair<ValueId, bool>> open{{variable + 1, false}}; !open.empty();) {
    auto [at, published] = open.back();
    open.pop_back();
    const ir::Block& block = block_of(function, at);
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
  return std::ranges::all_of(function.values, [&](const ir::Value& user) {
    return std::ranges::count(user.operands, value) == 0 || is_comparison(user);
  });
}

bool is_only_read_through(const ir::Function& function, ValueId pointer) {
  return std::ranges::none_of(function.values, [&](const ir::Value& user) {
    return publishes(function, user, pointer) ||
           (user.op == Op::Store && whole_of(function, user.operands[0]) == pointer);
  });
}

bool is_kept_as_integer(const ir::Program& program, const ir::Function& function, ValueId conversion) {
  std::vector<bool> seen(function.values.size());
  for (std::vector<ValueId> open{conversion}; !open.empty();) {
    const ValueId integer = open.back();
    open.pop_back();
    for (ValueId at = 0; at < std::ssize(function.values); ++at) {
      const ir::Value& user = function.values[at];
      if (seen[at] || std::ranges::count(user.operands, integer) == 0 || is_comparison(user)) {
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
      open.insert(open.end(), function.values[at].operands.begin(), function.values[at].operands.end());
    }
  }
  return origins;
}

bool restores_pointer(const ir::Program& program, const ir::Function& function, ValueId conversion) {
  const ValueId first = last_wait_before(function, conversion);
  return std::ranges::any_of(origins_of(function, function.values[conversion].operands[0], first), [&](ValueId origin) {
    const ir::Value& value = function.values[origin];
    if (value.op != Op::Call && value.op != Op::Convert) {
      return false;
    }
    const ir::Value& operand = function.values[value.operands[0]];
    return value.op == Op::Convert ? program.types[operand.type].kind == TypeKind::Unsafe
                                   : operand.op == Op::Function &&
                                         meaning_of(program.functions[operand.numbers[0]]) == Meaning::GivesAddress;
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
    return pointee->kind == TypeKind::Basic && program.types[pointee->underlying].name != "string";
  });
}

std::string_view name_of_callee(const ir::Program& program, const ir::Function& function, const ir::Value& call) {
  const ir::Value* callee = call.op == Op::Call ? &function.values[call.operands[0]] : nullptr;
  return callee != nullptr && callee->op == Op::Function ? std::string_view(program.functions[callee->numbers[0]].name)
                                                         : "";
}

std::uint64_t protection_set_by(const ir::Program& program, const ir::Function& function, const ir::Value& call) {
  const auto is_of_system = [](std::string_view name) {
    return name.starts_with("syscall.") || name.starts_with("golang.org/x/sys/unix.");
  };
  const std::string_view callee = name_of_callee(program, function, call);
  if (!is_of_system(callee) || is_of_system(function.name)) {
    return 0;
  }
  ValueId protection = ir::none;
  if (callee.ends_with(".Mprotect")) {
    protection = call.operands.back();
  } else if (callee.find("Syscall") != std::string_view::npos && call.operands.size() > 4 &&
             constant_of(function.values[call.operands[1]]) == SYS_mprotect) {
    protection = call.operands[4];
  }
  return protection == ir::none ? 0 : constant_of(function.values[protection]).value_or(~std::uint64_t{0});
}

}  // namespace chanwatch::alias
