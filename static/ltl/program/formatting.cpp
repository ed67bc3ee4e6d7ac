#include "static/ltl/program/formatting.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "static/ltl/program/names.hpp"
#include "static/ltl/program/types.hpp"
#include "static/termination/loops.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::data {
namespace {

using ir::Op;
using ir::TypeKind;

// The ways in which fmt prints a value, a bit each.
constexpr std::uint8_t as_text = 1;   // By its Error or String method, if it has one.
constexpr std::uint8_t as_parts = 2;  // Whether or not it has.
constexpr std::uint8_t at_top = 4;    // It is the argument itself, so a pointer is followed.
constexpr std::uint8_t unexported = 8;
constexpr std::uint8_t any_verb = as_text | as_parts;

// For each argument. Empty if the format is not plain, and then any verb may meet any argument.
std::vector<std::uint8_t> verbs_of(const ir::Value& format) {
  if (format.op != Op::Const || format.texts.empty()) {
    return {};
  }
  // A model with data has its strings in hexadecimal. In a quoted one, no escape spells a percent sign.
  const std::string text = format.texts[0].starts_with('"') ? format.texts[0] : parse_string_constant(format.texts[0]);
  std::vector<std::uint8_t> verbs;
  for (std::size_t at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1)) {
    const std::size_t flags = at + 1;
    at = text.find_first_not_of("+-# 0123456789.", flags);
    if (at == std::string::npos || text[at] == '*' || text[at] == '[') {
      return {};
    }
    if (text[at] != '%') {
      const bool is_text = std::string_view("vsxXqw").find(text[at]) != std::string_view::npos;
      verbs.push_back(text[at] == 'T' ? 0 : !is_text ? as_parts : text.find('#', flags) < at ? any_verb : as_text);
    }
  }
  return verbs;
}

bool gives_text(const ir::Program& program, ir::SelectorId selector) {
  const ir::Type& signature = program.types[program.selectors[selector].signature];
  return is_among(program.selectors[selector].name, {"Error", "String"}) && signature.fields.empty() &&
         signature.results.size() == 1 && program.types[signature.results[0]].name == "string";
}

bool is_local(const ir::Program& program, const ir::Function& function, ir::ValueId address) {
  return function.values[root_of(program, function, address)].op == Op::Alloc;
}

// The function gets nothing through which it could run or change anything of the program's.
bool is_inert(const ir::Program& program, const ir::Function& function, ir::ValueId argument) {
  const ir::Value& value = function.values[argument];
  const ir::Type& type = program.types[value.type];
  if (value.op == Op::MakeInterface || value.op == Op::ChangeInterface) {
    const ir::TypeId boxed = function.values[value.operands[0]].type;
    return program.types[boxed].kind != TypeKind::Basic && is_inert(program, function, value.operands[0]);
  }
  if (type.kind == TypeKind::Pointer) {
    const std::string& target = program.types[type.elem].name;
    return target == "os.File" ||
           (is_among(target, {"strings.Builder", "bytes.Buffer"}) && is_local(program, function, argument));
  }
  return type.kind == TypeKind::Basic || is_among(type.name, {"time.Time", "fmt.State"}) ||
         (type.kind == TypeKind::Slice && program.types[type.elem].name == "string");
}

bool all_loops_end(const ir::Program& program, ir::FunctionId function) {
  const termination::LoopNest nest(program.functions[function]);
  return std::ranges::all_of(nest.loops(), [&](const termination::Loop& loop) {
    return termination::judge_loop(program, function, loop.header).verdict == termination::Verdict::Terminates;
  });
}

bool changes_nothing(const ir::Program& program, const ir::Function& function, const ir::Value& value) {
  switch (value.op) {
    case Op::Store:
      return is_local(program, function, value.operands[0]);
    case Op::Builtin:
      return is_among(value.texts[0], {"len", "cap", "min", "max", "ssa:deferstack", "ssa:wrapnilchk"});
    case Op::Panic: {  // fmt prints its value, and passes on a panic that comes of that.
      const ir::Value& boxed = function.values[value.operands[0]];
      return boxed.op == Op::MakeInterface && program.types[function.values[boxed.operands[0]].type].name == "string";
    }
    default:
      return value.op != Op::Send && value.op != Op::Receive && value.op != Op::Select && value.op != Op::MapUpdate &&
             value.op != Op::MakeChan && !(value.is_call() && value.mode() == ir::CallMode::Go);
  }
}

}  // namespace

bool formats(const ir::Function& function) {
  return function.kind == ir::FunctionKind::External &&
         starts_with_any(function.name, {"fmt.Print", "fmt.Sprint", "fmt.Fprint", "fmt.Errorf", "log.Print",
                                         "log.Fatal", "log.(*Logger).Print"});
}

bool Formatting::lists_arguments(const ir::Function& function, const ir::Value& call) {
  const ir::Value& list = function.values[call.operands.back()];
  return list.op == Op::Const || (list.op == Op::Slice && is_literal(function.values[list.operands[0]]) &&
                                  function.values[list.operands[0]].texts[0] == "varargs");
}

bool Formatting::is_harmless(const ir::Function& function, const ir::Value& call) {
  Node node;
  add_arguments(function, call, node);
  return leads_to_no_harm(node);
}

bool Formatting::is_harmless_for_any_value() {
  return leads_to_no_harm({false, {{node_of({ir::none, any_verb | at_top})}}});
}

bool Formatting::is_harmless_as_panic(ir::TypeId type) {
  Node node;
  for (const auto& [selector, function] : program_.types[type].methods) {
    if (gives_text(program_, selector)) {
      node.edges.push_back({node_of({function, 0})});
    }
  }
  return leads_to_no_harm(node);
}

std::uint32_t Formatting::node_of(Task task) {
  const auto [known, is_new] = ids_.try_emplace(task, tasks_.size());
  if (is_new) {
    tasks_.push_back(task);
  }
  return known->second;
}

bool Formatting::leads_to_no_harm(const Node& first) {
  std::vector<const Node*> reached{&first};
  std::vector<std::vector<std::uint32_t>> successors;
  std::map<std::uint32_t, std::uint32_t> indexes;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    if (reached[next]->is_harmful) {
      return false;
    }
    successors.emplace_back();
    for (const Edge& edge : reached[next]->edges) {
      const auto [node, is_new] = nodes_.try_emplace(edge.to);
      if (const auto [subject, way] = tasks_[edge.to]; is_new) {
        way == 0 ? add_function(subject, node->second) : add_type(subject, way, node->second);
      }
      if (indexes.try_emplace(edge.to, reached.size()).second) {
        reached.push_back(&node->second);
      }
      successors.back().push_back(indexes[edge.to]);
    }
  }
  bool ends = true;
  for_each_component(
      reached.size(), [&](std::uint32_t index) -> const auto& { return successors[index]; },
      [&](std::span<const std::uint32_t> members) {
        for (const std::uint32_t member : members) {
          ends &= std::ranges::none_of(reached[member]->edges, [&](const Edge& edge) {
            return edge.may_repeat && std::ranges::count(members, indexes[edge.to]) != 0;
          });
        }
      });
  return ends;
}

const std::set<ir::TypeId>& Formatting::boxed_types() {
  if (!boxed_) {
    boxed_.emplace();
    for (const ir::Function& function : program_.functions) {
      for (const ir::Value& value : function.values) {
        if (value.op == Op::MakeInterface &&
            (program_.origin_of(function) != ir::Origin::Standard || !function.type_arguments.empty())) {
          boxed_->insert(function.values[value.operands[0]].type);
        }
      }
    }
  }
  return *boxed_;
}

void Formatting::add_boxed_types(ir::TypeId interface, std::uint8_t way, Node& node) {
  // An expvar.Func is printed by calling it.
  node.is_harmful = std::ranges::count(program_.packages, "expvar", &ir::Package::path) != 0;
  const auto selector = [](const auto& method) { return method.first; };
  for (const ir::TypeId type : boxed_types()) {
    if (interface == ir::none || std::ranges::includes(program_.types[type].methods, program_.types[interface].methods,
                                                       {}, selector, selector)) {
      node.edges.push_back({node_of({type, way}), false});
    }
  }
}

void Formatting::add_type(ir::TypeId id, std::uint8_t way, Node& node) {
  if (id == ir::none || program_.types[id].kind == TypeKind::Interface) {
    return add_boxed_types(id, way, node);
  }
  const ir::Type& type = program_.types[id];
  node.is_harmful = type.name == "reflect.Value" || type.name.starts_with("expvar.");
  bool shows_parts = true;
  for (const auto& [selector, function] : type.methods) {
    const std::string& name = program_.selectors[selector].name;
    const ir::Type& signature = program_.types[program_.selectors[selector].signature];
    const bool is_text = gives_text(program_, selector);
    const bool is_called = is_text              ? (way & as_text) != 0
                           : name == "GoString" ? (way & any_verb) == any_verb
                                                : name == "Format" && signature.fields.size() == 2;
    if (is_called && (way & unexported) == 0) {
      node.edges.push_back({node_of({function, 0}), false});
      shows_parts &= !is_text || (way & as_parts) != 0;
    }
  }
  const auto add_part = [&](ir::TypeId part, bool may_repeat, std::uint8_t more = 0) {
    if (shows_parts && part != ir::none) {
      node.edges.push_back({node_of({part, (way & ~at_top) | more}), may_repeat});
    }
  };
  if (type.kind == TypeKind::Struct) {
    for (const ir::Field& field : type.fields) {
      add_part(field.type, false, field.open ? 0 : unexported);
    }
  } else if (type.kind != TypeKind::Chan && (type.kind != TypeKind::Pointer || (way & at_top) != 0)) {
    add_part(type.key, true);
    add_part(type.elem, type.kind != TypeKind::Array);  // A slice or a map may hold itself.
  }
}

void Formatting::add_function(ir::FunctionId id, Node& node) {
  const ir::Function& function = program_.functions[id];
  const bool is_standard = program_.origin_of(function) == ir::Origin::Standard;
  const std::string_view method = std::string_view(function.name).substr(function.name.rfind('.') + 1);
  if (is_standard && function.kind != ir::FunctionKind::Wrapper &&
      is_among(method, {"Error", "String", "GoString", "Format"})) {
    node.is_harmful = function.name.starts_with("expvar.");
    return;
  }
  node.is_harmful = function.blocks.empty() || starts_with_any(function.name, {"sync.", "sync/"});
  for (const ir::Value& value : function.values) {
    node.is_harmful |= !changes_nothing(program_, function, value);
    if (value.op == Op::Call || value.op == Op::Invoke) {
      add_call(function, value, node);
    }
  }
  node.is_harmful = node.is_harmful || !all_loops_end(program_, id);
}

void Formatting::add_call(const ir::Function& function, const ir::Value& call, Node& node) {
  const auto is_inert_argument = [&](ir::ValueId argument) { return is_inert(program_, function, argument); };
  const ir::Function* callee = static_callee(program_, function, call);
  if (callee != nullptr && formats(*callee)) {
    node.is_harmful |= callee->name.starts_with("log.") ||
                       !std::all_of(call.operands.begin() + 1, call.operands.end() - 1, is_inert_argument);
    return add_arguments(function, call, node);
  }
  const bool is_wrapper = function.kind == ir::FunctionKind::Wrapper;
  if (callee != nullptr && callee->blocks.empty() && !is_wrapper) {
    node.is_harmful |=
        !starts_with_any(callee->name, {"strconv.", "strings.", "bytes.", "math.", "unicode.", "unicode/", "time.Time.",
                                        "time.Duration.", "time.Now", "time.Since"}) ||
        !std::all_of(call.operands.begin() + 1, call.operands.end(), is_inert_argument);
    return;
  }
  if (call.op == Op::Invoke && is_inert_argument(call.operands[0])) {
    return;  // Of fmt.State.
  }
  // Any other method or function value may be one of the standard library's, which is not read.
  node.is_harmful |= call.op == Op::Invoke ? !gives_text(program_, call.numbers[1]) : callee == nullptr;
  const std::size_t receiver = call.op == Op::Invoke ? 0 : 1;
  const bool goes_deeper = (is_wrapper && call.op == Op::Call) ||
                           (receiver < call.operands.size() && is_within_receiver(function, call.operands[receiver]));
  if (call.op == Op::Invoke) {
    node.edges.push_back({node_of({function.values[call.operands[0]].type, as_text}), !goes_deeper});
  } else if (callee != nullptr) {
    node.edges.push_back({node_of({callee - program_.functions.data(), 0}), !goes_deeper});
  }
}

void Formatting::add_arguments(const ir::Function& function, const ir::Value& call, Node& node) {
  const ir::Function* callee = static_callee(program_, function, call);
  const ir::Value& list = function.values[call.operands.back()];
  if (callee == nullptr || !lists_arguments(function, call)) {
    node.edges.push_back({node_of({ir::none, any_verb | at_top}), true});
    return;
  }
  if (list.op == Op::Const) {
    return;
  }
  const bool has_format = callee->name.ends_with('f');
  const std::vector<std::uint8_t> verbs =
      has_format ? verbs_of(function.values[call.operands[call.operands.size() - 2]]) : std::vector<std::uint8_t>();
  for (ir::ValueId id = list.operands[0]; id < call.operands.back(); ++id) {
    const ir::Value& store = function.values[id];
    if (store.op != Op::Store || root_of(program_, function, store.operands[0]) != list.operands[0]) {
      continue;
    }
    const ir::Value& index = function.values[function.values[store.operands[0]].operands[1]];
    const auto position = static_cast<std::size_t>(parse_constant(index.texts[0]).value_or(0));
    const std::uint8_t way = position < verbs.size() ? verbs[position] : has_format ? any_verb : as_text;
    const ir::Value& stored = function.values[store.operands[1]];
    const ir::ValueId printed =
        stored.op == Op::MakeInterface || stored.op == Op::ChangeInterface ? stored.operands[0] : store.operands[1];
    if (way != 0 && stored.op != Op::Const) {
      node.edges.push_back(
          {node_of({function.values[printed].type, way | at_top}), !is_within_receiver(function, printed)});
    }
  }
}

// Whether it is read from the first parameter through fields that never change, and so was made before that was.
bool Formatting::is_within_receiver(const ir::Function& function, ir::ValueId id) {
  bool is_field = false;
  for (;;) {
    const ir::Value& value = function.values[id];
    is_field |= value.op == Op::Field || value.op == Op::FieldAddr;
    if (value.op == Op::Load && effects_.is_written_again(function, value.operands[0])) {
      return false;
    }
    if (value.op == Op::Load || value.op == Op::Field || value.op == Op::FieldAddr) {
      id = value.operands[0];
    } else if (value.op == Op::Builtin && value.texts[0] == "ssa:wrapnilchk") {
      id = value.operands[1];
    } else if (value.op != Op::Alloc) {
      return is_field && value.op == Op::Param && id == 0;
    } else {
      const auto sets_it = [&](const ir::Value& store) {
        return store.op == Op::Store && root_of(program_, function, store.operands[0]) == id;
      };
      return is_field && function.params > 0 && std::ranges::count_if(function.values, sets_it) == 1 &&
             std::ranges::find_if(function.values, sets_it)->operands[1] == 0;
    }
  }
}

}  // namespace chanwatch::data
