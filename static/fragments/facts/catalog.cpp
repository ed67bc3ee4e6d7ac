#include "static/fragments/facts/catalog.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "static/fragments/facts/call_graph.hpp"
#include "static/fragments/facts/patterns.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;

// Sizes count SSA values.
constexpr std::size_t largest_short = 160;
constexpr std::size_t largest_constructor = 250;
constexpr std::size_t most_invokers = 12;

}  // namespace

Catalog::Catalog(const ir::Program& program, bool dependencies)
    : program_(program),
      dependencies_(dependencies),
      shapes_(program),
      calls_(program),
      facts_(program.functions.size()) {
  for (ir::FunctionId id = 0; id < std::ssize(facts_); ++id) {
    facts_[id].library = stdlib::lookup(program, id);
    facts_[id].intrinsic = intrinsic_of(facts_[id].library);
    const stdlib::Function& known = facts_[id].library;
    redirects_log_ |= known.has(stdlib::Logs) && known.has(stdlib::Installs) && !known.has(stdlib::NeverNil) &&
                      known.receiver == stdlib::Type::None && !calls_.users(id).empty();
  }
  for (ir::FunctionId id = 0; id < std::ssize(facts_); ++id) {
    read_function(id);
  }
  for (ir::TypeId id = 0; id < std::ssize(program.types); ++id) {
    if (!type(id).name.empty()) {
      type_names_.try_emplace(type(id).underlying, id);
    }
  }
  for (const ir::FunctionId id : program.exported) {
    facts_[id].exported = true;
  }
  find_catchers();
  for_each_component(
      facts_.size(), [&](std::uint32_t id) -> const auto& { return calls_.named_by(id); },
      [&](std::span<const std::uint32_t> component) {
        for (auto id = component.rbegin(); id != component.rend(); ++id) {
          summarise(*id);
          facts_[*id].total_size += component.size() > 1 ? largest_short : 0;
          callees_first_.push_back(*id);
        }
        const bool concurrent = std::ranges::any_of(component, [&](std::uint32_t id) { return is_concurrent(id); });
        for (const std::uint32_t id : component) {
          facts_[id].concurrent = concurrent;
        }
      });
}

Catalog::~Catalog() = default;

bool Catalog::never_panics(ir::FunctionId id) const {
  return library(id).has(stdlib::NeverPanics | stdlib::PanicsOnlyOnNil) &&
         !(redirects_log_ && library(id).has(stdlib::Logs));
}

const CallGraph& Catalog::call_graph() const {
  std::call_once(call_graph_made_, [&] { call_graph_ = std::make_unique<CallGraph>(*this); });
  return *call_graph_;
}

void Catalog::read_function(ir::FunctionId id) {
  const ir::Function& read = function(id);
  facts_[id].recovers = calls_.recovers(id);
  for (const ir::Value& value : read.values) {
    if (const auto store = as_if<ir::Store>(value);
        store && !is_freshly_made(read, store->address) && read.kind != ir::FunctionKind::Initializer) {
      for (const Lane& lane : shapes_.lanes(read.values[store->value].type)) {
        changing_.insert(lane.field);  // A whole struct is overwritten.
      }
    }
    const Intrinsic called = intrinsic(read, value);
    facts_[id].operates |= communicates(value) || acts_on_receiver(called) || called == Intrinsic::CondWait;
    if (value.op != Op::Load && value.op != Op::FieldAddr && value.op != Op::IndexAddr) {
      for (const ir::Use& use : uses_in(value)) {
        note_use({id, use.value}, value, use.usage);
      }
    }
  }
}

// Of a use that may do more than read through it.
void Catalog::note_use(Site site, const ir::Value& user, ir::Usage usage) {
  const ir::Function& read = function(site.function);
  const ir::Value& used = value(site);
  const bool stores = usage == ir::Usage::StoredTo;
  if ((used.op == Op::Alloc || used.op == Op::Capture) && usage != ir::Usage::Bound) {
    assignments_[variable_of(site)] += stores && used.op == Op::Alloc ? 1 : 2;
  } else if (used.op == Op::FieldAddr || used.op == Op::Global) {
    const FieldKey field = field_of(read, site.value);
    const bool constructing =
        used.op == Op::Global ? read.kind == ir::FunctionKind::Initializer : is_freshly_made(read, site.value);
    if (!stores || !constructing) {
      changing_.insert(field);
    } else if (used.op == Op::Global) {
      const ir::Value& stored = read.values[as<ir::Store>(user).value];
      if (intrinsic(read, stored) == Intrinsic::NewError) {
        plain_errors_.insert(field.index);
      }
      const auto [known, first] = initialised_.try_emplace(field.index);
      known->second = first ? boxed_in(read, stored) : ir::none;
    }
    if (!stores && !acts_on_receiver(intrinsic(read, user)) && read.kind != ir::FunctionKind::Wrapper) {
      address_taken_.insert(field);
    }
  }
}

void Catalog::summarise(ir::FunctionId id) {
  Facts& facts = facts_[id];
  facts.total_size = function(id).values.size();
  facts.concurrent =
      facts.operates || makes(id) || std::ranges::any_of(calls_.named_by(id), [&](ir::FunctionId callee) {
        return !is_standard(callee) && is_concurrent(callee);
      });
  for (const ir::FunctionId callee : calls_.named_by(id)) {
    facts.total_size =
        std::min(facts.total_size + (is_standard(callee) ? 0 : facts_[callee].total_size), 2 * largest_short);
  }
  const ir::Function& read = function(id);
  if (read.blocks.empty()) {
    return;
  }
  // Only a function that starts by crashing is told apart, which is what helpers such as `fatal` do.
  const auto first = read.values.begin() + read.blocks[0].first;
  const auto end = read.values.begin() + read.blocks[0].end;
  const auto has_effect = [&](Flow::Effect effect) {
    return [&, effect](const ir::Value& value) {
      return value.op != Op::Panic && effect_of(read, value, false) == effect;
    };
  };
  if (const auto crash = std::find_if(first, end, has_effect(Flow::Effect::Crashes));
      crash != end && !catches(id) && facts.total_size < largest_short &&
      std::ranges::none_of(read.values, has_effect(Flow::Effect::Acts))) {
    facts.crash = effect_of(read, *crash, true) == Flow::Effect::Crashes ? Intrinsic::Fatal : Intrinsic::Panics;
  }
  const auto calls_one = [&](const ir::Value& value) {
    const ir::FunctionId callee = static_callee(read, value);
    return callee != ir::none && !is_call(value, ir::CallMode::Go) && may_not_return(callee);
  };
  facts.may_not_return =
      !is_standard(id) && (stops_by_itself(*this, id) || std::ranges::any_of(read.values, calls_one));
}

// A deferred function value or interface method may be any that calls recover and has its signature.
void Catalog::find_catchers() {
  std::set<ir::TypeId> signatures;
  std::set<ir::SelectorId> methods;
  std::vector<ir::FunctionId> open;
  for (ir::FunctionId id = 0; id < std::ssize(facts_); ++id) {
    if (recovers(id) && !is_standard(id)) {
      open.push_back(id);
    }
  }
  while (!open.empty()) {
    const ir::FunctionId id = open.back();
    open.pop_back();
    if (is_value(id)) {
      signatures.insert(type(function(id).signature).underlying);
    }
    methods.insert(selectors(id).begin(), selectors(id).end());
    for (const ir::FunctionId user : users(id)) {
      if (function(user).kind == ir::FunctionKind::Wrapper && !std::exchange(facts_[user].recovers, true)) {
        open.push_back(user);  // Go looks through it.
      }
    }
  }
  for (ir::FunctionId id = 0; id < std::ssize(facts_); ++id) {
    facts_[id].catches = std::ranges::any_of(function(id).values, [&](const ir::Value& value) {
      if (!is_call(value, ir::CallMode::Defer) || value.op == Op::Builtin) {
        return false;
      }
      const ir::FunctionId callee = static_callee(function(id), value);
      return callee != ir::none ? recovers(callee)
             : value.op == Op::Invoke
                 ? methods.contains(as<ir::Invoke>(value).selector)
                 : signatures.contains(type(function(id).values[as<ir::Call>(value).callee].type).underlying);
    });
  }
}

Flow::Effect Catalog::effect_of(const ir::Function& function, const ir::Value& value, bool recovered) const {
  using enum Flow::Effect;
  if (value.op == Op::Panic) {
    return recovered && value.line != 0 ? Ends : Crashes;
  }
  if (communicates(value) || is_call(value, ir::CallMode::Go) || is_call(value, ir::CallMode::Defer)) {
    return Acts;
  }
  const ir::FunctionId callee = static_callee(function, value);
  if (callee == ir::none) {
    return value.op == Op::Call ? Acts : None;
  }
  switch (intrinsic(callee)) {
    case Intrinsic::Exit:
      return integer_constant(function.values[as<ir::Call>(value).arguments[0]]).value_or(0) == 0 ? Ends : Crashes;
    case Intrinsic::Fatal:
      return Crashes;
    case Intrinsic::Panics:
      return recovered ? Ends : Crashes;
    case Intrinsic::Goexit:
      return Ends;
    default:
      if (facts_[callee].crash != Intrinsic::None) {
        return recovered && facts_[callee].crash == Intrinsic::Panics ? Ends : Crashes;
      }
      return is_checked(callee) || intrinsic(callee) == Intrinsic::GroupWait ? Acts : None;
  }
}

bool Catalog::is_checked(ir::FunctionId id) const {
  const ir::Origin origin = program_.origin_of(function(id));
  return origin == ir::Origin::Main || (dependencies_ && origin == ir::Origin::Dependency);
}

bool Catalog::is_followed(ir::FunctionId id) const {
  const ir::Function& read = function(id);
  return has_body(id) && (!is_standard(id) || read.kind == ir::FunctionKind::Wrapper || read.name.ends_with("$bound") ||
                          read.name.ends_with("$thunk"));
}

Intrinsic Catalog::intrinsic(const ir::Function& caller, const ir::Value& call) const {
  const ir::FunctionId callee = static_callee(caller, call);
  return callee == ir::none ? Intrinsic::None : intrinsic(callee);
}

bool Catalog::is_private(ir::TypeId id) const {
  const std::string& name = type(id).name;
  const std::size_t dot = name.rfind('.');
  return dot != std::string::npos && name[dot + 1] >= 'a' && name[dot + 1] <= 'z';
}

absl::flat_hash_set<ir::FunctionId> Catalog::with_users(std::vector<ir::FunctionId> functions) const {
  absl::flat_hash_set<ir::FunctionId> all;
  for (std::size_t index = 0; index < functions.size(); ++index) {
    if (const ir::FunctionId id = functions[index]; all.insert(id).second) {
      functions.insert(functions.end(), users(id).begin(), users(id).end());
    }
  }
  return all;
}

std::vector<ir::FunctionId> Catalog::invokers(ir::FunctionId id) const {
  // A method such as Close is invoked all over a program, nearly always on another type.
  const bool few = !selectors(id).empty() && calls_.invokers(selectors(id).front()).size() <= most_invokers;
  return few ? calls_.invokers(selectors(id).front()) : std::vector<ir::FunctionId>();
}

bool Catalog::is_invoked(ir::FunctionId id) const {
  return std::ranges::any_of(selectors(id),
                             [&](ir::SelectorId selector) { return !calls_.invokers(selector).empty(); });
}

bool Catalog::makes(ir::FunctionId id) const {
  return std::ranges::any_of(function(id).values, [&](const ir::Value& value) {
    const ir::FunctionId callee = static_callee(function(id), value);
    if (callee == ir::none) {
      return value.op == Op::MakeChan ||
             ((value.op == Op::Alloc || value.op == Op::MakeSlice) && shapes_.holds_primitive(type(value.type).elem));
    }
    return (intrinsic(callee) >= Intrinsic::NewTimer && intrinsic(callee) <= Intrinsic::WithDeadline) ||
           (!is_checked(callee) && constructs(callee));
  });
}

bool Catalog::is_short(ir::FunctionId id) const { return facts_[id].total_size < largest_short; }

bool Catalog::constructs(ir::FunctionId id) const {
  const ir::Function& read = function(id);
  return read.values.size() <= largest_constructor && !type(read.signature).results.empty() &&
         std::ranges::any_of(read.values, [&](const ir::Value& value) {
           return value.op == Op::MakeChan || (value.op == Op::Alloc && shapes_.holds_primitive(type(value.type).elem));
         });
}

bool Catalog::has_unseen_callers(ir::FunctionId id) const {
  return is_value(id) || is_exported(id) || is_invoked(id) ||
         std::ranges::any_of(selectors(id), [&](ir::SelectorId each) { return program_.selectors[each].exported; });
}

bool Catalog::panics(ir::FunctionId id) const {
  return std::ranges::any_of(function(id).values,
                             [&](const ir::Value& value) { return is_panic(function(id), value); });
}

bool Catalog::is_panic(const ir::Function& function, const ir::Value& value) const {
  return effect_of(function, value, false) != effect_of(function, value, true);
}

const Flow& Catalog::flow(ir::FunctionId id, bool recovered) const {
  std::unique_ptr<Flow>& known = facts_[id].flows[recovered ? 1 : 0];
  std::call_once(facts_[id].flows_made[recovered ? 1 : 0], [&] {
    known = std::make_unique<Flow>(function(id),
                                   [&](const ir::Value& value) { return effect_of(function(id), value, recovered); });
  });
  return *known;
}

const std::vector<std::uint32_t>& Catalog::lane_starts(ir::FunctionId id) const {
  std::vector<std::uint32_t>& starts = facts_[id].lane_starts;
  std::call_once(facts_[id].lane_starts_made, [&] {
    starts.push_back(0);
    for (const ir::Value& value : function(id).values) {
      starts.push_back(starts.back() + (value.op == Op::Range ? 1 : shapes_.width(value.type)));
    }
  });
  return starts;
}

FieldKey Catalog::field_of(const ir::Function& function, ir::ValueId address) const {
  const auto load = as_if<ir::Load>(function.values[address]);
  const ir::Value& pointer = function.values[load ? load->address : address];
  if (pointer.op == Op::FieldAddr) {
    const auto access = as<ir::FieldAccess>(pointer);
    return {type(type(function.values[access.base].type).elem).underlying, access.field};
  }
  return {ir::none, global_of(pointer)};
}

stdlib::Type Catalog::library_owner(FieldKey field) const {
  const auto named = type_names_.find(field.owner);
  return stdlib::type_of(program_, named == type_names_.end() ? ir::none : named->second);
}

bool Catalog::is_sentinel_error(std::int32_t id) const {
  const ir::Global& global = program_.globals[id];
  return type(global.type).name == "error" && is_constant({ir::none, id}) &&
         (initialised_.contains(id) || program_.packages[global.package].opaque);
}

ir::TypeId Catalog::boxed_type(std::int32_t id) const {
  const auto found = initialised_.find(id);
  const bool standard = program_.packages[program_.globals[id].package].origin == ir::Origin::Standard;
  return standard && found != initialised_.end() && is_constant({ir::none, id}) ? found->second : ir::none;
}

Site Catalog::variable_of(Site address) const {
  while (value(address).op == Op::Capture && function(address.function).parent != ir::none) {
    const auto [maker, closure] = calls_.maker_of(address.function);
    if (maker == ir::none) {
      break;
    }
    address = {
        maker,
        as<ir::MakeClosure>(value({maker, closure})).bindings[address.value - function(address.function).params]};
  }
  return address;
}

bool Catalog::is_assigned_once(Site variable) const {
  variable = variable_of(variable);
  const auto found = assignments_.find(variable);
  return value(variable).op == Op::Alloc && found != assignments_.end() && found->second == 1;
}

bool Catalog::is_fixed_reference(Site variable) const {
  if (!is_assigned_once(variable)) {
    return false;
  }
  variable = variable_of(variable);
  const ir::TypeKind content = type(type(value(variable).type).elem).kind;
  return (content == ir::TypeKind::Chan || content == ir::TypeKind::Pointer) &&
         is_assigned_at_once(function(variable.function), variable.value);
}

std::string Catalog::name_of(FieldKey field) const {
  if (field.owner == ir::none) {
    return program_.globals[field.index].name;
  }
  const auto named = type_names_.find(field.owner);
  const std::string owner = named == type_names_.end() ? "struct" : type(named->second).name;
  return owner.substr(owner.rfind('.') + 1) + "." + type(field.owner).fields[field.index].name;
}

std::string Catalog::name_of(Site site) const {
  const ir::Value& named = value(site);
  const auto inner = [&](ir::ValueId id) { return name_of(Site{site.function, id}); };
  const auto or_blank = [](std::string_view name) { return std::string(name.empty() ? "_" : name); };
  const auto last_word = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
  switch (named.op) {
    case Op::Param:
    case Op::Capture:
    case Op::Alloc:
      return std::string(as<ir::Named>(named).name);
    case Op::Const:
      return or_blank(as<ir::Const>(named).text);
    case Op::MakeChan:
      return or_blank(as<ir::MakeChan>(named).name);
    case Op::Global:
      return program_.globals[global_of(named)].name;
    case Op::Function:
      return last_word(function(as<ir::FunctionValue>(named).function).name);
    case Op::Field: {
      const auto access = as<ir::FieldAccess>(named);
      return inner(access.base) + "." + type(value({site.function, access.base}).type).fields[access.field].name;
    }
    case Op::FieldAddr:
      return inner(as<ir::Part>(named).base) + "." + last_word(name_of(field_of(function(site.function), site.value)));
    case Op::IndexAddr:
    case Op::Lookup:
      return inner(as<ir::Part>(named).base) + "[_]";
    case Op::Call:
      return inner(as<ir::Call>(named).callee) + "()";
    case Op::Invoke: {
      const auto call = as<ir::Invoke>(named);
      return inner(call.callee) + "." + last_word(program_.selectors[call.selector].name) + "()";
    }
    case Op::Builtin: {
      const auto call = as<ir::Builtin>(named);
      return std::string(call.spelled) + "(" + (call.arguments.empty() ? "" : inner(call.arguments[0])) + ")";
    }
    case Op::Load:
      return inner(as<ir::Load>(named).address);
    case Op::Extract:
      return inner(as<ir::Extract>(named).tuple);
    case Op::Convert:
    case Op::ChangeType:
      return inner(as<ir::Conversion>(named).x);
    case Op::Range:
      return inner(as<ir::Range>(named).collection);
    case Op::Slice:
      return inner(as<ir::Slice>(named).base);
    case Op::TypeAssert:
      return inner(as<ir::TypeAssert>(named).x);
    default:
      return "_";
  }
}

Position Catalog::position_of(Site site) const {
  const ir::Function& owner = function(site.function);
  Position position{.line = owner.line, .function = owner.name};
  std::int32_t file = owner.file;
  if (site.value != ir::none) {
    // An instruction that the source does not spell out stands with the nearest one before it.
    ir::ValueId at = site.value;
    for (; at > 0 && owner.values[at].line == 0; --at) {
    }
    position.line = owner.values[at].line == 0 ? owner.line : owner.values[at].line;
    file = value(site).op == Op::MakeChan && value(site).file != ir::none ? value(site).file : file;
  }
  position.file = file == ir::none ? "" : program_.files[file];
  return position;
}

std::string Catalog::place_of(Site site) const { return brief(position_of(site)); }

}  // namespace chanwatch::fragments
