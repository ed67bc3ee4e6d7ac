#include "static/effects/effects.hpp"

#include <algorithm>

#include "static/go/library.hpp"

namespace chanwatch::effects {
namespace {

using ir::TypeKind;

constexpr std::string_view element_mark = "[]";
constexpr std::string_view variable_mark = "var";

bool addresses_a_part(const ir::Value& value) { return value.op == ir::Op::FieldAddr || value.op == ir::Op::IndexAddr; }

bool dereferences(const ir::Value& user, ir::Usage usage) {
  return usage == ir::Usage::LoadedFrom || usage == ir::Usage::StoredTo ||
         (usage == ir::Usage::Base && addresses_a_part(user));
}

bool has_parts(const ir::Type& type) { return type.kind == TypeKind::Struct || type.kind == TypeKind::Array; }

bool communicates(const ir::Value& value) {
  return value.op == ir::Op::Send || value.op == ir::Op::Receive || value.op == ir::Op::Select ||
         is_builtin(value, ir::BuiltinName::Close);
}

}  // namespace

ir::ValueId root_of(const ir::Program& program, const ir::Function& function, ir::ValueId address) {
  const ir::Value& value = function.values[address];
  const ir::ValueId base = addresses_a_part(value) ? as<ir::Part>(value).base : ir::none;
  const bool is_part = base != ir::none && program.types[function.values[base].type].kind == TypeKind::Pointer;
  return is_part ? root_of(program, function, base) : address;
}

ir::ValueId root_stored_to(const ir::Program& program, const ir::Function& function, const ir::Value& value) {
  return value.op == ir::Op::Store ? root_of(program, function, as<ir::Store>(value).address) : ir::none;
}

const ir::Field& field_addressed_by(const ir::Program& program, const ir::Function& function, const ir::Value& value) {
  const auto access = as<ir::FieldAccess>(value);
  return program.types[program.types[function.values[access.base].type].elem].fields[access.field];
}

// A variable may have one of these names too.
bool is_literal(const ir::Value& value) {
  const auto alloc = as_if<ir::Alloc>(value);
  return alloc && alloc->declared == ir::Declaration::Temporary &&
         (alloc->name == "complit" || alloc->name == "slicelit" || alloc->name == "varargs" || alloc->name == "new");
}

Effects::Effects(const ir::Program& program, bool has_data)
    : program_(program), calls_(program), has_data_(has_data), escaping_globals_(program.globals.size()) {
  for (const ir::Function& function : program.functions) {
    note_uses(function);
  }
  for (const ir::Value* variable : std::vector(escaping_.begin(), escaping_.end())) {
    escaping_.insert(declaration_of(variable));
  }
}

void Effects::note_uses(const ir::Function& function) {
  for (ir::ValueId user = 0; user < std::ssize(function.values); ++user) {
    for (const ir::Use& use : ir::uses_in(function.values[user])) {
      if (dereferences(function.values[user], use.usage) || use.usage == ir::Usage::Called) {
        continue;
      }
      const ir::Value& root = function.values[root_of(program_, function, use.value)];
      const ir::Function* closure =
          use.usage == ir::Usage::Bound ? &program_.functions[ir::function_of(function, user)] : nullptr;
      if (closure != nullptr && closure->parent != ir::none && &root == &function.values[use.value]) {
        bindings_[&closure->values[closure->params + use.position]] = &root;
      } else if (const auto address = as_if<ir::GlobalAddress>(root)) {
        escaping_globals_[address->global] = true;
      } else if (root.op == ir::Op::Alloc || root.op == ir::Op::Capture) {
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
  if (described.kind != TypeKind::Struct || stdlib::synchronises(stdlib::package_of(program_, type))) {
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
  if (const auto named = as_if<ir::GlobalAddress>(*root); named && !escaping_globals_[named->global]) {
    place.variable = 1 + named->global;
  } else if (root->op == ir::Op::Alloc && !escaping_.contains(root)) {
    place.variable = numbers_.try_emplace(root, -1 - static_cast<std::int32_t>(numbers_.size())).first->second;
  }
  if (has_parts(program_.types[type])) {
    return place;
  }
  if (value.op == ir::Op::FieldAddr) {
    place.part = field_addressed_by(program_, function, value).name;
  } else if (value.op == ir::Op::IndexAddr) {
    place.part = element_mark;
  } else if (root->op == ir::Op::Global || root->op == ir::Op::Alloc) {
    place.part = variable_mark;
  }
  return place;
}

std::optional<Place> Effects::written_by(const ir::Function& function, const ir::Value& value) const {
  if (value.op == ir::Op::Store) {
    return place_of(function, as<ir::Store>(value).address);
  }
  using enum ir::BuiltinName;
  if (!is_builtin(value, Append) && !is_builtin(value, Copy) && !is_builtin(value, Clear)) {
    return std::nullopt;
  }
  const ir::TypeId element = program_.types[function.values[as<ir::Builtin>(value).arguments[0]].type].elem;
  return Place{0, has_parts(program_.types[element]) ? "" : element_mark, kinds_in(element)};
}

// What a function of sync or sync/atomic is given first.
std::optional<Place> Effects::written_inside(const ir::Function& function) const {
  const stdlib::Function known = stdlib::lookup(program_, function);
  if (!known.has(stdlib::Synchronises) || function.params == 0 || known.is(stdlib::Operation::AtomicLoad) ||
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
    summary.synchronises |= stdlib::lookup(program_, function).has(stdlib::Synchronises);
    if (const std::optional<Place> place = written_inside(function)) {
      summary.writes.insert(*place);
    }
    for (const ir::Value& value : function.values) {
      summary.synchronises |= communicates(value);
      summary.starts_goroutines |= is_call(value, ir::CallMode::Go);
      if (const auto address = as_if<ir::GlobalAddress>(value)) {
        summary.globals.insert(address->global);
      }
      // Its caller cannot have the address of a variable that it has yet to make.
      const bool is_own =
          value.op == ir::Op::Store && function.values[root_stored_to(program_, function, value)].op == ir::Op::Alloc;
      if (const std::optional<Place> place = is_own ? std::nullopt : written_by(function, value)) {
        summary.writes.insert(*place);
      }
      std::ranges::copy(calls_.callees(function, value), std::back_inserter(work));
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
      for (const ir::Use& use : ir::uses_in(value)) {
        if (!dereferences(value, use.usage)) {
          unshared.erase(root_of(program_, function, use.value));
        }
      }
      if (value.op == ir::Op::Alloc) {
        unshared.insert(id);
      }
      const ir::ValueId root = value.op == ir::Op::Store ? root_stored_to(program_, function, value) : id;
      // Only where every variable is kept does a later statement not name the literal itself.
      const bool fills = has_data_ && is_literal(function.values[root]);
      const bool is_first =
          unshared.contains(root) || fills || (runs_alone && function.values[root].op == ir::Op::Global);
      if (const std::optional<Place> place = is_first ? std::nullopt : written_by(function, value)) {
        later_writes_->push_back({*place, &function, function.values[root].op == ir::Op::Alloc});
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
           is_call(value, ir::CallMode::Go) ? calls_.callees(function, value) : std::vector<ir::FunctionId>()) {
        for (const ir::FunctionId each : summary_of(started).functions) {
          concurrent_.insert(&program_.functions[each]);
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
  const bool is_own = function.values[root_of(program_, function, address)].op == ir::Op::Alloc;
  const std::vector<Write>& writes = later_writes();
  const bool is_concurrent = program_.main == ir::none || concurrent_.contains(&function);
  return std::ranges::any_of(writes, [&](const Write& write) {
    return write.place.overlaps(place) && (is_concurrent || concurrent_.contains(write.function)) &&
           !(is_own && write.is_own && write.function == &function);
  });
}

bool Effects::may_call_change(const ir::Function& function, ir::ValueId call, ir::ValueId address) {
  const Place place = place_of(function, address);
  const std::optional<Place> written = written_by(function, function.values[call]);
  return (written && written->overlaps(place)) ||
         std::ranges::any_of(calls_.callees(function, function.values[call]), [&](ir::FunctionId callee) {
           return std::ranges::any_of(summary_of(callee).writes,
                                      [&](const Place& each) { return each.overlaps(place); });
         });
}

bool Effects::synchronises(const ir::Function& function, ir::ValueId instruction) {
  const ir::Value& value = function.values[instruction];
  return communicates(value) || std::ranges::any_of(calls_.callees(function, value),
                                                    [&](ir::FunctionId id) { return summary_of(id).synchronises; });
}

bool Effects::may_change(const ir::Function& function, ir::ValueId event, ir::ValueId address) {
  return may_call_change(function, event, address) ||
         (synchronises(function, event) && may_others_write(function, address));
}

}  // namespace chanwatch::effects
