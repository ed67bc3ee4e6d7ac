#include "static/alias/built_ins.hpp"

#include <algorithm>

namespace chanwatch::alias {
namespace {

using ir::TypeKind;
using Names = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view name, Names names) { return std::ranges::find(names, name) != names.end(); }

bool starts_with_any(std::string_view name, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

std::string_view last_word(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool is_lock_method(std::string_view name) {
  return starts_with_any(name, {"sync.(*Mutex).", "sync.(*RWMutex).", "sync.(*WaitGroup).", "sync.(*Cond)."}) &&
         !starts_with_any(last_word(name), {"RLocker", "Go", "func"});
}

bool is_container_method(std::string_view name) {
  return starts_with_any(name, {"sync.(*Pool).", "sync.(*Map).", "sync/atomic.(*Value)."});
}

bool is_timer_method(std::string_view name) {
  return is_one_of(name, {"time.(*Timer).Stop", "time.(*Timer).Reset", "time.(*Ticker).Stop", "time.(*Ticker).Reset"});
}

}  // namespace

bool BuiltIns::covers(const ir::Function& function) {
  return function.blocks.empty() ||
         (function.kind == ir::FunctionKind::Source &&
          (is_lock_method(function.name) || is_container_method(function.name) || is_timer_method(function.name)));
}

void BuiltIns::call_opaque_method(Analysis& analysis, Analysis::Call& call, ir::SelectorId selector) {
  call.targets->optional = true;
  analysis.escapes_.conjure(call.result.node, call.result.type);
  if (analysis.program_.selectors[selector].name.starts_with("Method")) {
    analysis.allow_reflective_calls(true);
  }
}

BuiltIns::BuiltIns(Analysis& analysis, Analysis::Call& call, ir::FunctionId function, std::optional<Operand> receiver)
    : analysis_(analysis),
      graph_(analysis.graph_),
      escapes_(analysis.escapes_),
      program_(analysis.program_),
      function_(program_.functions[function]),
      targets_(*call.targets),
      caller_(call.caller),
      result_(call.result) {
  if (receiver) {
    arguments_.push_back(*receiver);
  }
  arguments_.insert(arguments_.end(), call.arguments.begin(), call.arguments.end());
  while (std::ssize(arguments_) < function_.params) {
    const ir::TypeId type = function_.values[arguments_.size()].type;
    arguments_.push_back({graph_.add_nodes(analysis.layout_.width(type)), type});
    escapes_.conjure(arguments_.back().node, type);
  }
  const std::vector<ir::TypeId>& results = program_.types[function_.signature].results;
  if (call.conjured && !results.empty()) {
    result_ = {graph_.add_nodes(analysis.layout_.width(results[0])), results[0]};
    escapes_.escape(result_.node, result_.type);
  }
}

void BuiltIns::apply() {
  if (apply_lock()) {
    return;
  }
  targets_.optional = true;
  const bool only_looks = function_.name.starts_with("internal/race.") ||
                          is_one_of(function_.name, {"runtime.KeepAlive", "reflect.DeepEqual", "reflect.Swapper",
                                                     "internal/reflectlite.Swapper", "internal/abi.TypeOf"});
  if (only_looks || apply_container() || apply_timer()) {
    return;
  }
  if (is_one_of(function_.name, {"internal/abi.Escape", "internal/abi.NoEscape"})) {
    graph_.copy(result_.node, arguments_[0].node, analysis_.layout_.width(result_.type));
  } else if (starts_with_any(function_.name, {"reflect.", "internal/reflectlite."})) {
    apply_reflect(last_word(function_.name));
  } else {
    apply_unknown();
  }
}

void BuiltIns::perform(Action action, NodeId objects, bool indirect) {
  const Effect effect{action, objects, indirect};
  if (std::ranges::find(targets_.effects, effect) == targets_.effects.end()) {
    targets_.effects.push_back(effect);
  }
}

Analysis::Call& BuiltIns::nested_call(Targets* targets, std::vector<Operand> arguments, Operand result) {
  targets->optional = targets->repeats = true;
  return analysis_.add_call(
      {.targets = targets, .caller = caller_, .at = 0, .arguments = std::move(arguments), .result = result});
}

BuiltIns::Operand BuiltIns::load_field(Operand pointer, std::string_view name) {
  const ir::TypeId whole = program_.types[pointer.type].elem;
  const std::vector<ir::Field>& fields = program_.types[whole].fields;
  const auto index = static_cast<std::size_t>(std::ranges::find(fields, name, &ir::Field::name) - fields.begin());
  const Operand field{graph_.add_nodes(1), fields.at(index).type};
  graph_.load(field.node, pointer.node, analysis_.layout_.field_offset(whole, index), 1);
  return field;
}

bool BuiltIns::apply_lock() {
  if (!is_lock_method(function_.name)) {
    return false;
  }
  const std::string_view method = last_word(function_.name);
  const NodeId receiver = arguments_[0].node;
  static const absl::flat_hash_map<std::string_view, Action> actions{
      {"Lock", Action::Lock},          {"Unlock", Action::Unlock},      {"RLock", Action::ReadLock},
      {"RUnlock", Action::ReadUnlock}, {"Add", Action::GroupAdd},       {"Done", Action::GroupAdd},
      {"Signal", Action::CondWake},    {"Broadcast", Action::CondWake}, {"Wait", Action::GroupWait}};
  if (function_.name == "sync.(*Cond).Wait") {
    perform(Action::CondWait, receiver);
    const Operand locker = load_field(arguments_[0], "L");
    for (const auto& [selector, none] : program_.types[locker.type].methods) {
      analysis_.call_method(nested_call(&targets_, {}), locker.node, selector);
    }
  } else if (const auto action = actions.find(method); action != actions.end()) {
    perform(action->second, receiver);
  } else {
    targets_.optional = true;
    // It takes the writers' mutex, and gives it back if there are readers.
    if (function_.name == "sync.(*RWMutex).TryLock") {
      perform(Action::Unlock, receiver);
    }
  }
  return true;
}

// What goes into one of these is kept in its first cell, and may come out of any of its methods.
bool BuiltIns::apply_container() {
  const bool atomic_pointer = function_.name.starts_with("sync/atomic.") && function_.name.ends_with("Pointer");
  if (!atomic_pointer && !is_container_method(function_.name)) {
    return false;
  }
  const NodeId container = arguments_[0].node;
  const std::string_view method = last_word(function_.name);
  graph_.load(result_.node, container, 0, 1);
  if (method == "Range") {
    const Operand entry{graph_.add_nodes(1), program_.types[arguments_[1].type].fields[0].type};
    graph_.load(entry.node, container, 0, 1);
    analysis_.call_value(nested_call(&targets_, {entry, entry}), arguments_[1].node);
  } else if (method == "Get") {
    analysis_.call_value(nested_call(&targets_, {}, result_), load_field(arguments_[0], "New").node);
  } else {
    for (std::size_t index = 1; index < arguments_.size(); ++index) {
      graph_.store(container, 0, arguments_[index].node, 1);
    }
  }
  return true;
}

// A goroutine that waits on an armed timer's channel is not blocked, and nobody can wait on one that is still being
// made. So the only send that a timer can yet owe is the one that a Reset arranges.
bool BuiltIns::apply_timer() {
  if (is_timer_method(function_.name)) {
    if (last_word(function_.name) == "Reset") {
      const NodeId channels = load_field(arguments_[0], "C").node;
      graph_.copy(channels, arguments_[0].node);  // AfterFunc's timer has no channel, and no target means unknown.
      perform(Action::Send, channels, true);
    }
    return true;
  }
  if (!is_one_of(function_.name, {"time.newTimer", "time.startTimer"})) {
    return false;
  }
  const ir::FunctionId caller = analysis_.instances_[caller_].function;
  const ir::Function& maker = caller == ir::none ? function_ : program_.functions[caller];
  const bool sends = is_one_of(maker.name, {"time.NewTimer", "time.NewTicker"});
  if (result_.node != no_node) {
    // NewTicker converts the result, which would otherwise escape.
    const ir::TypeId made = sends ? program_.types[maker.signature].results[0] : result_.type;
    graph_.insert(result_.node, analysis_.heap_.add({.type = program_.types[made].elem}));
  }
  if (!sends) {
    // The runtime gets a function and its argument: in a struct before Go 1.23, as parameters since.
    const auto argument_of = [&](TypeKind kind, std::string_view field) {
      const auto found =
          std::ranges::find(arguments_, kind, [&](Operand argument) { return program_.types[argument.type].kind; });
      return found != arguments_.end() ? *found : load_field(arguments_[0], field);
    };
    analysis_.call_value(
        nested_call(analysis_.root_call(Analysis::Timers).targets, {argument_of(TypeKind::Interface, "arg")}),
        argument_of(TypeKind::Func, "f").node);
  }
  return true;
}

void BuiltIns::hand_over() {
  for (const Operand& argument : arguments_) {
    escapes_.escape(argument.node, argument.type);
  }
  escapes_.conjure(result_.node, result_.type);
  for (const ir::TypeId type : function_.type_arguments) {
    escapes_.reveal_type(type);
  }
}

void BuiltIns::apply_reflect(std::string_view name) {
  if (name == "TypeOf") {
    graph_.watch(arguments_[0].node, [&escapes = escapes_, &heap = analysis_.heap_](Location box) {
      escapes.reveal_type(heap.object_at(box).type);
    });
    return;
  }
  const ir::FunctionId user = analysis_.instances_[caller_].function;
  if (user != ir::none && program_.functions[user].name.starts_with("sort.Slice")) {
    return;  // It only takes the length.
  }
  hand_over();
  if (is_one_of(name, {"Send", "TrySend", "Select"})) {
    perform(Action::Send, escapes_.channels(), true);
  }
  if (is_one_of(name, {"Recv", "TryRecv", "Select", "Seq"})) {
    perform(Action::Receive, escapes_.channels(), true);
  }
  if (name == "Close") {
    perform(Action::Close, escapes_.channels(), true);
  }
  if (starts_with_any(name, {"Call", "MakeFunc", "Method", "Seq"})) {
    analysis_.allow_reflective_calls(name.starts_with("Method"));
    if (name == "MakeFunc" || name.starts_with("Seq") || name == "Methods") {
      escapes_.allow_made_functions();
    }
    if (name.starts_with("Call")) {
      targets_.callees.push_back(Analysis::Reflection);
    }
  }
  if (is_one_of(name, {"NewAt", "SliceAt", "UnsafePointer", "UnsafeAddr", "Pointer"}) && user != ir::none &&
      analysis_.may_pry_anything(caller_) && program_.packages[program_.functions[user].package].imports_unsafe) {
    escapes_.pry_everything();
  }
}

void BuiltIns::apply_unknown() {
  hand_over();
  if (function_.name == "plugin.lastmoduleinit") {
    analysis_.unbounded_ = "the program can load plugins";
  }
  // It may call a function that it is given at once, or keep it for later.
  Analysis::Call& later = analysis_.root_call(Analysis::Background);
  for (const Operand& argument : arguments_) {
    if (program_.types[argument.type].kind == TypeKind::Func) {
      targets_.repeats = true;
      analysis_.call_value(later, argument.node);
      analysis_.call_value(analysis_.conjured_call(&targets_, caller_), argument.node);
    }
  }
  if (function_.name == "runtime.SetFinalizer") {
    graph_.watch(arguments_[1].node, [&analysis = analysis_, &later](Location location) {
      const HeapObject& box = analysis.heap_.object_at(location);
      if (location == Heap::opaque) {
        analysis.allow_reflective_calls(false);
        later.targets->callees.push_back(Analysis::Reflection);
      } else if (analysis.program_.types[box.type].kind == TypeKind::Func) {
        analysis.call_value(later, analysis.graph_.content(location));
      }
    });
  }
  if (function_.link != ir::none) {
    analysis_.call_function(analysis_.conjured_call(&targets_, caller_), function_.link, 0);
  }
  if (program_.origin_of(function_) == ir::Origin::Standard) {
    return;
  }
  // Assembly, C, or a name linked to the runtime's insides: it can do anything with what it is given.
  targets_.repeats = true;
  targets_.callees.push_back(Analysis::Foreign);
  bool given_anything = false;
  for (const Operand& argument : arguments_) {
    given_anything = given_anything || argument.node != no_node;
    escapes_.pry(argument.type);
    if (program_.types[argument.type].kind == TypeKind::Unsafe) {
      analysis_.lose_pointer(caller_, argument.node);
    }
  }
  if (given_anything) {
    for (const Action action : {Action::Send, Action::Receive, Action::Close}) {
      perform(action, escapes_.channels(), true);
    }
    for (const Action action : {Action::Unlock, Action::ReadUnlock, Action::GroupAdd, Action::CondWake}) {
      perform(action, escapes_.primitives(), true);
    }
  }
}

}  // namespace chanwatch::alias
