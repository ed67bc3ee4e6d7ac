#include "static/ltl/program/effects.hpp"

#include <algorithm>

#include "static/ltl/program/names.hpp"

namespace chanwatch::data {
namespace {

using ir::Op;
using ir::TypeKind;

constexpr std::string_view element_mark = "[]";
constexpr std::string_view variable_mark = "var";

bool dereferences(const ir::Value& user, std::size_t operand) {
  return operand == 0 &&
         (user.op == Op::Load || user.op == Op::Store || user.op == Op::FieldAddr || user.op == Op::IndexAddr);
}

bool is_of_sync(std::string_view name) { return name.starts_with("sync.") || name.starts_with("sync/"); }

bool has_parts(const ir::Type& type) { return type.kind == TypeKind::Struct || type.kind == TypeKind::Array; }

bool starts_goroutine(const ir::Value& value) { return value.is_call() && value.mode() == ir::CallMode::Go; }

bool communicates(const ir::Value& value) {
  return value.op == Op::Send || value.op == Op::Receive || value.op == Op::Select ||
         (value.op == Op::Builtin && value.texts[0] == "close");
}

}  // namespace

ir::ValueId root_of(const ir::Program& program, const ir::Function& function, ir::ValueId address) {
  const ir::Value& value = function.values[address];
  const bool is_part = (value.op == Op::FieldAddr || value.op == Op::IndexAddr) &&
                       program.types[function.values[value.operands[0]].type].kind == TypeKind::Pointer;
  return is_part ? root_of(program, function, value.operands[0]) : address;
}

// A variable may have one of these names too, and then has a number that says so.
bool is_literal(const ir::Value& value) {
  return value.op == Op::Alloc && (value.numbers.empty() || value.numbers[0] == 0) && !value.texts.empty() &&
         is_among(value.texts[0], {"complit", "slicelit", "varargs", "new"});
}

const ir::Function* static_callee(const ir::Program& program, const ir::Function& function, const ir::Value& call) {
  const bool is_static = call.op == Op::Call && function.values[call.operands[0]].op == Op::Function;
  return is_static ? &program.functions[function.values[call.operands[0]].numbers[0]] : nullptr;
}

Effects::Effects(const ir::Program& program) : program_(program), escaping_globals_(program.globals.size()) {
  for (const ir::Function& function : program.functions) {
    note_uses(function);
  }
  for (const ir::Value* variable : std::vector(escaping_.begin(), escaping_.end())) {
    escaping_.insert(declaration_of(variable));
  }
  for (const ir::Type& type : program.types) {
    for (const auto& [selector, function] : type.methods) {
      if (function != ir::none) {
        methods_[selector].insert(function);
      }
    }
  }
}

void Effects::note_uses(const ir::Function& function) {
  for (const ir::Value& user : function.values) {
    for (std::size_t i = 0; i < user.operands.size(); ++i) {
      if (user.operands[i] == ir::none || dereferences(user, i) || (user.op == Op::Call && i == 0)) {
        continue;
      }
      const ir::Value& used = function.values[user.operands[i]];
      const ir::Value& root = function.values[root_of(program_, function, user.operands[i])];
      const ir::Function* closure =
          user.op == Op::MakeClosure ? &program_.functions[function.values[user.operands[0]].numbers[0]] : nullptr;
      if (used.op == Op::Function) {
        const ir::TypeId type = closure != nullptr && i == 0 ? user.type : used.type;
        values_[program_.types[type].underlying].insert(used.numbers[0]);
      } else if (closure != nullptr && closure->parent != ir::none && &root == &used) {
        bindings_[&closure->values[closure->params + i - 1]] = &used;
      } else if (root.op == Op::Global) {
        escaping_globals_[root.numbers[0]] = true;
      } else if (root.op == Op::Alloc || root.op == Op::Capture) {
        escaping_.insert(&root);
      }
    }
  }
}

const ir::Value* Effects::declaration_of(const ir::Value* variable) const {
  const auto bound = bindings_.find(variable);
  return bound == bindings_.end() ? variable : declaration_of(bound->second);
}

// A pointer can be converted between types that are alike, so only what lies beneath their names counts.
std::uint32_t Effects::kinds_in(ir::TypeId type) const {
  constexpr int first_basic = 12;
  const ir::Type& described = program_.types[type];
  if (described.kind == TypeKind::Basic) {
    return 1U << (first_basic + described.underlying % (32 - first_basic));
  }
  if (described.kind == TypeKind::Array) {
    return kinds_in(described.elem);
  }
  if (described.kind != TypeKind::Struct || is_of_sync(described.name)) {
    return 1U << static_cast<int>(described.kind);
  }
  std::uint32_t kinds = 0;
  for (const ir::Field& field : described.fields) {
    kinds |= kinds_in(field.type);
  }
  return kinds;
}

Place Effects::place_of(const ir::Function& function, ir::ValueId address) const {
  const ir::Value& value = function.values[address];
  const ir::TypeId type = program_.types[value.type].elem;
  const ir::Value* root = declaration_of(&function.values[root_of(program_, function, address)]);
  Place place{.kinds = kinds_in(type)};
  if (root->op == Op::Global && !escaping_globals_[root->numbers[0]]) {
    place.variable = 1 + root->numbers[0];
  } else if (root->op == Op::Alloc && !escaping_.contains(root)) {
    place.variable = numbers_.try_emplace(root, -1 - static_cast<std::int32_t>(numbers_.size())).first->second;
  }
  if (has_parts(program_.types[type])) {
    return place;
  }
  if (value.op == Op::FieldAddr) {
    const ir::TypeId owner = program_.types[function.values[value.operands[0]].type].elem;
    place.part = program_.types[owner].fields[value.numbers[0]].name;
  } else if (value.op == Op::IndexAddr) {
    place.part = element_mark;
  } else if (root->op == Op::Global || root->op == Op::Alloc) {
    place.part = variable_mark;
  }
  return place;
}

std::vector<ir::FunctionId> Effects::callees(const ir::Function& function, const ir::Value& call) const {
  const auto listed = [](const auto& table, std::int32_t key) {
    const auto found = table.find(key);
    return found == table.end() ? std::vector<ir::FunctionId>()
                                : std::vector(found->second.begin(), found->second.end());
  };
  if (call.op != Op::Call) {
    return call.op == Op::Invoke ? listed(methods_, call.numbers[1]) : std::vector<ir::FunctionId>();
  }
  const ir::Value& callee = function.values[call.operands[0]];
  if (callee.op == Op::Function || callee.op == Op::MakeClosure) {
    return {(callee.op == Op::Function ? callee : function.values[callee.operands[0]]).numbers[0]};
  }
  return listed(values_, program_.types[callee.type].underlying);
}

std::optional<Place> Effects::written_by(const ir::Function& function, const ir::Value& value) const {
  if (value.op == Op::Store) {
    return place_of(function, value.operands[0]);
  }
  if (value.op != Op::Builtin ||
      (value.texts[0] != "append" && value.texts[0] != "copy" && value.texts[0] != "clear")) {
    return std::nullopt;
  }
  const ir::TypeId element = program_.types[function.values[value.operands[1]].type].elem;
  return Place{0, has_parts(program_.types[element]) ? "" : element_mark, kinds_in(element)};
}

// What a function of sync or sync/atomic is given first.
std::optional<Place> Effects::written_inside(const ir::Function& function) const {
  if (!is_of_sync(function.name) || function.params == 0 || function.name.find(".Load") != std::string::npos ||
      program_.types[function.values[0].type].kind != TypeKind::Pointer) {
    return std::nullopt;
  }
  return Place{.kinds = kinds_in(program_.types[function.values[0].type].elem)};
}

const Effects::Summary& Effects::summary_of(ir::FunctionId first) {
  const auto [entry, is_new] = summaries_.try_emplace(first);
  Summary& summary = entry->second;
  for (std::vector<ir::FunctionId> work(is_new ? 1 : 0, first); !work.empty();) {
    const ir::FunctionId id = work.back();
    work.pop_back();
    if (!summary.functions.insert(id).second) {
      continue;
    }
    const ir::Function& function = program_.functions[id];
    summary.synchronises |= is_of_sync(function.name);
    if (const std::optional<Place> place = written_inside(function)) {
      summary.writes.insert(*place);
    }
    for (const ir::Value& value : function.values) {
      summary.synchronises |= communicates(value);
      summary.starts_goroutines |= starts_goroutine(value);
      if (value.op == Op::Global) {
        summary.globals.insert(value.numbers[0]);
      }
      // Its caller cannot have the address of a variable that it has yet to make.
      const bool is_own =
          value.op == Op::Store && function.values[root_of(program_, function, value.operands[0])].op == Op::Alloc;
      if (const std::optional<Place> place = is_own ? std::nullopt : written_by(function, value)) {
        summary.writes.insert(*place);
      }
      std::ranges::copy(callees(function, value), std::back_inserter(work));
    }
  }
  return summary;
}

void Effects::add_later_writes(const ir::Function& function, bool runs_alone) {
  if (const std::optional<Place> place = written_inside(function)) {
    later_writes_->push_back({*place, &function, false});
  }
  for (const ir::Block& block : function.blocks) {
    std::set<ir::ValueId> unshared;
    for (ir::ValueId id = block.first; id < block.end; ++id) {
      const ir::Value& value = function.values[id];
      for (std::size_t i = 0; i < value.operands.size(); ++i) {
        if (value.operands[i] != ir::none && !dereferences(value, i)) {
          unshared.erase(root_of(program_, function, value.operands[i]));
        }
      }
      if (value.op == Op::Alloc) {
        unshared.insert(id);
      }
      const ir::ValueId root = value.op == Op::Store ? root_of(program_, function, value.operands[0]) : id;
      // Only where every variable is kept does a later statement not name the literal itself.
      const bool fills = is_literal(function.values[root]) && !function.values[root].numbers.empty();
      const bool is_first = unshared.contains(root) || fills || (runs_alone && function.values[root].op == Op::Global);
      if (const std::optional<Place> place = is_first ? std::nullopt : written_by(function, value)) {
        later_writes_->push_back({*place, &function, function.values[root].op == Op::Alloc});
      }
    }
  }
}

const std::vector<Effects::Write>& Effects::later_writes() {
  if (later_writes_) {
    return *later_writes_;
  }
  later_writes_.emplace();
  if (program_.main == ir::none) {
    for (const ir::Function& function : program_.functions) {
      add_later_writes(function, function.kind == ir::FunctionKind::Initializer);
    }
    return *later_writes_;
  }
  const Summary& start = summary_of(program_.packages[program_.functions[program_.main].package].init);
  std::set<ir::FunctionId> reached = summary_of(program_.main).functions;
  reached.insert(start.functions.begin(), start.functions.end());
  for (const ir::FunctionId id : reached) {
    const ir::Function& function = program_.functions[id];
    add_later_writes(function, function.kind == ir::FunctionKind::Initializer && !start.starts_goroutines);
    for (const ir::Value& value : function.values) {
      for (const ir::FunctionId started :
           starts_goroutine(value) ? callees(function, value) : std::vector<ir::FunctionId>()) {
        for (const ir::FunctionId each : summary_of(started).functions) {
          beside_main_.insert(&program_.functions[each]);
        }
      }
    }
  }
  return *later_writes_;
}

bool Effects::is_written_again(const ir::Function& function, ir::ValueId address) {
  const Place place = place_of(function, address);
  return std::ranges::any_of(later_writes(), [&](const Write& write) { return write.place.overlaps(place); });
}

bool Effects::may_others_write(const ir::Function& function, ir::ValueId address) {
  const Place place = place_of(function, address);
  const bool is_own = function.values[root_of(program_, function, address)].op == Op::Alloc;
  const std::vector<Write>& writes = later_writes();
  const bool is_beside_main = program_.main == ir::none || beside_main_.contains(&function);
  return std::ranges::any_of(writes, [&](const Write& write) {
    return write.place.overlaps(place) && (is_beside_main || beside_main_.contains(write.function)) &&
           !(is_own && write.is_own && write.function == &function);
  });
}

bool Effects::may_call_change(const ir::Function& function, ir::ValueId call, ir::ValueId address) {
  const Place place = place_of(function, address);
  const std::optional<Place> written = written_by(function, function.values[call]);
  return (written && written->overlaps(place)) ||
         std::ranges::any_of(callees(function, function.values[call]), [&](ir::FunctionId callee) {
           return std::ranges::any_of(summary_of(callee).writes,
                                      [&](const Place& each) { return each.overlaps(place); });
         });
}

bool Effects::synchronises(const ir::Function& function, ir::ValueId instruction) {
  const ir::Value& value = function.values[instruction];
  return communicates(value) ||
         std::ranges::any_of(callees(function, value), [&](ir::FunctionId id) { return summary_of(id).synchronises; });
}

bool Effects::may_change(const ir::Function& function, ir::ValueId event, ir::ValueId address) {
  return may_call_change(function, event, address) ||
         (synchronises(function, event) && may_others_write(function, address));
}

}  // namespace chanwatch::data
