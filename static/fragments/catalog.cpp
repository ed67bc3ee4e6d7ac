#include "static/fragments/catalog.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/components.hpp"
#include "static/fragments/call_graph.hpp"
#include "static/fragments/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;

// Sizes count SSA values.
constexpr std::size_t heaviest_light = 160;
constexpr std::size_t largest_constructor = 250;
constexpr std::size_t most_invokers = 12;

}  // namespace

ir::FunctionId static_callee(const ir::Function& caller, const ir::Value& call) {
  if (call.op != Op::Call) {
    return ir::none;
  }
  const ir::Value* callee = &caller.values[call.operands[0]];
  callee = callee->op == Op::MakeClosure ? &caller.values[callee->operands[0]] : callee;
  return callee->op == Op::Function ? callee->numbers[0] : ir::none;
}

bool is_builtin(const ir::Value& value, std::string_view name) {
  return value.op == Op::Builtin && value.texts[0] == name;
}

std::optional<std::int64_t> integer_of(const ir::Value& value) {
  if (value.op != Op::Const) {
    return {};
  }
  std::int64_t number = 0;
  if (!value.texts.empty()) {
    const char* end = value.texts[0].data() + value.texts[0].size();
    if (const auto parsed = std::from_chars(value.texts[0].data(), end, number);
        parsed.ec != std::errc() || parsed.ptr != end) {
      return {};
    }
  }
  return number;
}

bool is_freshly_made(const ir::Function& function, ir::ValueId address) {
  return function.values[base_of(function, address)].op == Op::Alloc;
}

bool is_assigned_at_once(const ir::Function& function, ir::ValueId variable) {
  for (ir::ValueId at = variable + 1; at < std::ssize(function.values); ++at) {
    const ir::Value& value = function.values[at];
    if (std::ranges::find(value.operands, variable) != value.operands.end()) {
      return value.op == Op::Store && value.operands[0] == variable;
    }
    if (value.op == Op::If || value.op == Op::Jump || value.op == Op::Return || value.op == Op::Panic) {
      break;
    }
  }
  return false;
}

Catalog::Catalog(const ir::Program& program, bool dependencies)
    : program_(program),
      dependencies_(dependencies),
      shapes_(program),
      facts_(program.functions.size()),
      invokers_(program.selectors.size()) {
  for (ir::FunctionId id = 0; id < std::ssize(facts_); ++id) {
    const ir::Function& read = function(id);
    if (is_standard(id) && read.kind != ir::FunctionKind::Wrapper && read.parent == ir::none &&
        !read.name.ends_with("$bound") && !read.name.ends_with("$thunk")) {
      facts_[id].intrinsic = intrinsic_named(read.name);
    }
    for (ir::ValueId at = 0; at < std::ssize(read.values); ++at) {
      if (read.values[at].op == Op::MakeClosure) {
        closures_[read.values[read.values[at].operands[0]].numbers[0]] = {id, at};
      }
    }
  }
  for (ir::FunctionId id = 0; id < std::ssize(facts_); ++id) {
    read_function(id);
  }
  for (ir::TypeId id = 0; id < std::ssize(program.types); ++id) {
    if (!type(id).name.empty()) {
      type_names_.try_emplace(type(id).underlying, id);
    }
    for (const auto& [selector, method] : type(id).methods) {
      if (method != ir::none) {
        facts_[method].selectors.push_back(selector);
      }
    }
  }
  for (const ir::FunctionId id : program.exported) {
    facts_[id].exported = true;
  }
  find_catchers();
  for_each_component(
      facts_.size(), [&](std::uint32_t id) -> const auto& { return facts_[id].named; },
      [&](std::span<const std::uint32_t> component) {
        for (auto id = component.rbegin(); id != component.rend(); ++id) {
          summarise(*id);
          facts_[*id].weight += component.size() > 1 ? heaviest_light : 0;
          callees_first_.push_back(*id);
        }
        const bool concurrent = std::ranges::any_of(component, [&](std::uint32_t id) { return is_concurrent(id); });
        for (const std::uint32_t id : component) {
          facts_[id].concurrent = concurrent;
        }
      });
}

Catalog::~Catalog() = default;

const CallGraph& Catalog::call_graph() const {
  std::call_once(call_graph_made_, [&] { call_graph_ = std::make_unique<CallGraph>(*this); });
  return *call_graph_;
}

void Catalog::read_function(ir::FunctionId id) {
  for (const ir::Value& value : function(id).values) {
    if (value.op == Op::Function) {
      facts_[id].named.push_back(value.numbers[0]);
      facts_[value.numbers[0]].users.push_back(id);
    } else if (value.op == Op::Invoke) {
      if (std::vector<ir::FunctionId>& known = invokers_[value.numbers[1]]; known.empty() || known.back() != id) {
        known.push_back(id);
      }
    }
    facts_[id].recovers |= is_builtin(value, "recover");
    if (value.op == Op::Store && !is_freshly_made(function(id), value.operands[0]) &&
        function(id).kind != ir::FunctionKind::Initializer) {
      for (const Lane& lane : shapes_.lanes(function(id).values[value.operands[1]].type)) {
        changing_.insert(lane.field);  // A whole struct is overwritten.
      }
    }
    const Intrinsic called = intrinsic(function(id), value);
    facts_[id].operates |= value.op == Op::Send || value.op == Op::Receive || value.op == Op::Select ||
                           is_builtin(value, "close") || acts_on_receiver(called) || called == Intrinsic::CondWait;
    for (std::size_t operand = 0; operand < value.operands.size(); ++operand) {
      if (value.operands[operand] != ir::none) {
        note_use(id, value, operand);
      }
    }
  }
}

void Catalog::note_use(ir::FunctionId id, const ir::Value& user, std::size_t operand) {
  const ir::Function& read = function(id);
  const ir::ValueId at = user.operands[operand];
  const ir::Value& used = read.values[at];
  const bool stores = user.op == Op::Store && operand == 0;
  const bool only_reads = user.op == Op::Load || user.op == Op::FieldAddr || user.op == Op::IndexAddr;
  if (used.op == Op::Function) {
    facts_[used.numbers[0]].is_value |= operand != 0 || (user.op != Op::Call && user.op != Op::MakeClosure);
  } else if (used.op == Op::MakeClosure) {
    facts_[read.values[used.operands[0]].numbers[0]].is_value |= operand != 0 || user.op != Op::Call;
  } else if ((used.op == Op::Alloc || used.op == Op::Capture) && !only_reads && user.op != Op::MakeClosure) {
    assignments_[variable_of({id, at})] += stores && used.op == Op::Alloc ? 1 : 2;
  } else if ((used.op == Op::FieldAddr || used.op == Op::Global) && !only_reads) {
    const FieldKey field = field_of(read, at);
    const bool constructing =
        used.op == Op::Global ? read.kind == ir::FunctionKind::Initializer : is_freshly_made(read, at);
    if (!stores || !constructing) {
      changing_.insert(field);
    } else if (used.op == Op::Global) {
      const ir::Value& stored = read.values[user.operands[1]];
      if (intrinsic(read, stored) == Intrinsic::NewError) {
        plain_errors_.insert(used.numbers[0]);
      }
      const auto [known, first] = initialised_.try_emplace(used.numbers[0]);
      known->second = first && stored.op == Op::MakeInterface ? read.values[stored.operands[0]].type : ir::none;
    }
    if (!stores && !acts_on_receiver(intrinsic(read, user)) && read.kind != ir::FunctionKind::Wrapper) {
      lent_.insert(field);
    }
  }
}

void Catalog::summarise(ir::FunctionId id) {
  Facts& facts = facts_[id];
  facts.weight = function(id).values.size();
  facts.concurrent = facts.operates || makes(id) || std::ranges::any_of(facts.named, [&](std::uint32_t callee) {
                       return !is_standard(callee) && is_concurrent(callee);
                     });
  for (const std::uint32_t callee : facts.named) {
    facts.weight = std::min(facts.weight + (is_standard(callee) ? 0 : facts_[callee].weight), 2 * heaviest_light);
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
      crash != end && !catches(id) && facts.weight < heaviest_light &&
      std::ranges::none_of(read.values, has_effect(Flow::Effect::Acts))) {
    facts.crash = effect_of(read, *crash, true) == Flow::Effect::Crashes ? Intrinsic::Fatal : Intrinsic::Panics;
  }
  const auto calls_one = [&](const ir::Value& value) {
    const ir::FunctionId callee = static_callee(read, value);
    return callee != ir::none && value.mode() != ir::CallMode::Go && may_not_return(callee);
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
      if (!value.is_call() || value.op == Op::Builtin || value.mode() != ir::CallMode::Defer) {
        return false;
      }
      const ir::FunctionId callee = static_callee(function(id), value);
      return callee != ir::none ? recovers(callee)
             : value.op == Op::Invoke
                 ? methods.contains(value.numbers[1])
                 : signatures.contains(type(function(id).values[value.operands[0]].type).underlying);
    });
  }
}

Flow::Effect Catalog::effect_of(const ir::Function& function, const ir::Value& value, bool recovered) const {
  using enum Flow::Effect;
  if (value.op == Op::Panic) {
    return recovered && value.line != 0 ? Ends : Crashes;
  }
  if (value.op == Op::Send || value.op == Op::Receive || value.op == Op::Select || is_builtin(value, "close") ||
      (value.is_call() && value.mode() != ir::CallMode::Call)) {
    return Acts;
  }
  const ir::FunctionId callee = static_callee(function, value);
  if (callee == ir::none) {
    return value.op == Op::Call ? Acts : None;
  }
  switch (intrinsic(callee)) {
    case Intrinsic::Exit:
      return integer_of(function.values[value.operands[1]]).value_or(0) == 0 ? Ends : Crashes;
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

Intrinsic Catalog::intrinsic(const ir::Function& caller, const ir::Value& call) const {
  const ir::FunctionId callee = static_callee(caller, call);
  return callee == ir::none ? Intrinsic::None : intrinsic(callee);
}

ir::FunctionId Catalog::method(ir::TypeId id, ir::SelectorId selector) const {
  const auto found = std::ranges::lower_bound(type(id).methods, std::pair(selector, ir::none));
  return found != type(id).methods.end() && found->first == selector ? found->second : ir::none;
}

bool Catalog::is_private(ir::TypeId id) const {
  const std::string& name = type(id).name;
  const std::size_t dot = name.rfind('.');
  return dot != std::string::npos && name[dot + 1] >= 'a' && name[dot + 1] <= 'z';
}

bool Catalog::implements(ir::TypeId id, ir::TypeId interface) const {
  return std::ranges::all_of(type(interface).methods,
                             [&](const auto& wanted) { return method(id, wanted.first) != ir::none; });
}

std::vector<ir::FunctionId> Catalog::invokers(ir::FunctionId id) const {
  // A method such as Close is invoked all over a program, nearly always on another type.
  const bool few = !selectors(id).empty() && invokers_[selectors(id).front()].size() <= most_invokers;
  return few ? invokers_[selectors(id).front()] : std::vector<ir::FunctionId>();
}

bool Catalog::is_invoked(ir::FunctionId id) const {
  return std::ranges::any_of(selectors(id), [&](ir::SelectorId selector) { return !invokers_[selector].empty(); });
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

bool Catalog::is_light(ir::FunctionId id) const { return facts_[id].weight < heaviest_light; }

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
  const ir::Value* value = &function.values[address];
  value = value->op == Op::Load ? &function.values[value->operands[0]] : value;
  if (value->op == Op::FieldAddr) {
    return {type(type(function.values[value->operands[0]].type).elem).underlying, value->numbers[0]};
  }
  return value->op == Op::Global ? FieldKey{ir::none, value->numbers[0]} : FieldKey{};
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
    const auto made = closures_.find(address.function);
    if (made == closures_.end()) {
      break;
    }
    address = {made->second.function,
               value(made->second).operands[1 + address.value - function(address.function).params]};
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
  const auto operand = [&](std::size_t index) { return name_of(Site{site.function, named.operands[index]}); };
  const auto last_word = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
  switch (named.op) {
    case Op::Param:
    case Op::Capture:
    case Op::Alloc:
    case Op::Const:
    case Op::MakeChan:
      return named.texts.empty() ? "_" : named.texts[0];
    case Op::Global:
      return program_.globals[named.numbers[0]].name;
    case Op::Function:
      return last_word(function(named.numbers[0]).name);
    case Op::Field:
      return operand(0) + "." + type(value({site.function, named.operands[0]}).type).fields[named.numbers[0]].name;
    case Op::FieldAddr:
      return operand(0) + "." + last_word(name_of(field_of(function(site.function), site.value)));
    case Op::IndexAddr:
    case Op::Lookup:
      return operand(0) + "[_]";
    case Op::Call:
      return operand(0) + "()";
    case Op::Invoke:
      return operand(0) + "." + last_word(program_.selectors[named.numbers[1]].name) + "()";
    case Op::Builtin:
      return named.texts[0] + "(" + (named.operands.size() > 1 ? operand(1) : "") + ")";
    case Op::Load:
    case Op::Extract:
    case Op::Convert:
    case Op::ChangeType:
    case Op::Range:
    case Op::Slice:
    case Op::TypeAssert:
      return operand(0);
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
    file = value(site).op == Op::MakeChan && !value(site).numbers.empty() ? value(site).numbers[0] : file;
  }
  position.file = file == ir::none ? "" : program_.files[file];
  return position;
}

std::string Catalog::place_of(Site site) const {
  const Position position = position_of(site);
  return std::filesystem::path(position.file).filename().string() + ":" + std::to_string(position.line);
}

}  // namespace chanwatch::fragments
