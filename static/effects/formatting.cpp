#include "static/effects/formatting.hpp"

#include <algorithm>
#include <array>

#include "base/components.hpp"
#include "static/go/control_flow.hpp"
#include "static/go/library.hpp"
#include "static/go/types.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::effects {
namespace {

using ir::TypeKind;

// The ways in which fmt prints a value, a bit each.
constexpr std::uint8_t as_text = 1;   // By its Error or String method, if it has one.
constexpr std::uint8_t as_parts = 2;  // Whether or not it has.
constexpr std::uint8_t at_top = 4;    // It is the argument itself, so a pointer is followed.
constexpr std::uint8_t unexported = 8;
constexpr std::uint8_t any_verb = as_text | as_parts;

// For each argument. Empty if the format is not plain, and then any verb may meet any argument.
std::vector<std::uint8_t> verbs_of(const ir::Value& format) {
  if (format.op != ir::Op::Const) {
    return {};
  }
  // A model with data has its strings in hexadecimal. In a quoted one, no escape spells a percent sign.
  const std::string_view spelled = as<ir::Const>(format).text;
  const std::string text = spelled.starts_with('"') ? std::string(spelled) : ir::bytes_of_string(spelled);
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
  const std::string& name = program.selectors[selector].name;
  return (name == "Error" || name == "String") && signature.fields.empty() && signature.results.size() == 1 &&
         program.types[signature.results[0]].name == "string";
}

bool is_local(const ir::Program& program, const ir::Function& function, ir::ValueId address) {
  return function.values[root_of(program, function, address)].op == ir::Op::Alloc;
}

// The function gets nothing through which it could run or change anything of the program's.
bool is_inert(const ir::Program& program, const ir::Function& function, ir::ValueId argument) {
  const ir::Value& value = function.values[argument];
  const ir::Type& type = program.types[value.type];
  if (value.op == ir::Op::MakeInterface || value.op == ir::Op::ChangeInterface) {
    const ir::ValueId boxed = as<ir::Conversion>(value).x;
    return program.types[function.values[boxed].type].kind != TypeKind::Basic && is_inert(program, function, boxed);
  }
  if (type.kind == TypeKind::Pointer) {
    const stdlib::Type target = stdlib::type_of(program, type.elem);
    return target == stdlib::Type::File || ((target == stdlib::Type::StringBuilder || target == stdlib::Type::Buffer) &&
                                            is_local(program, function, argument));
  }
  const stdlib::Type known = stdlib::type_of(program, value.type);
  return type.kind == TypeKind::Basic || known == stdlib::Type::Time || known == stdlib::Type::FormatState ||
         (type.kind == TypeKind::Slice && program.types[type.elem].name == "string");
}

bool all_loops_end(const ir::Program& program, ir::FunctionId function) {
  const ir::ControlFlow flow(program.functions[function]);
  return std::ranges::all_of(flow.loops(), [&](const ir::Loop& loop) {
    return termination::judge_loop(program, function, loop.header).verdict == termination::Verdict::Terminates;
  });
}

bool changes_nothing(const ir::Program& program, const ir::Function& function, const ir::Value& value) {
  switch (value.op) {
    case ir::Op::Store:
      return is_local(program, function, as<ir::Store>(value).address);
    case ir::Op::Builtin: {
      using enum ir::BuiltinName;
      return std::ranges::count(std::array{Len, Cap, Min, Max, DeferStack, CheckReceiver},
                                as<ir::Builtin>(value).name) != 0;
    }
    case ir::Op::Panic: {  // fmt prints its value, and passes on a panic that comes of that.
      const ir::Value& boxed = function.values[as<ir::Panic>(value).value];
      return boxed.op == ir::Op::MakeInterface &&
             program.types[function.values[as<ir::Conversion>(boxed).x].type].name == "string";
    }
    default:
      return value.op != ir::Op::Send && value.op != ir::Op::Receive && value.op != ir::Op::Select &&
             value.op != ir::Op::MapUpdate && value.op != ir::Op::MakeChan && !is_call(value, ir::CallMode::Go);
  }
}

}  // namespace

bool formats(const ir::Program& program, const ir::Function& function) {
  const stdlib::Function known = stdlib::lookup(program, function);
  // The model follows no call of the others that never return.
  const bool is_followed =
      !known.never_returns() || (known.is(stdlib::Operation::Fatal) && known.receiver == stdlib::Type::None);
  return function.kind == ir::FunctionKind::External && known.has(stdlib::Formats) && is_followed;
}

bool Formatting::lists_arguments(const ir::Function& function, const ir::Value& call) {
  const ir::Value& list = function.values[as<ir::AnyCall>(call).arguments.back()];
  const ir::Value& array = list.op == ir::Op::Slice ? function.values[as<ir::Slice>(list).base] : list;
  return list.op == ir::Op::Const || (is_literal(array) && as<ir::Alloc>(array).name == "varargs");
}

bool Formatting::is_harmless(const ir::Function& function, const ir::Value& call) {
  Node node;
  add_arguments(function, call, node);
  return reaches_only_harmless(node);
}

bool Formatting::is_harmless_for_any_value() {
  return reaches_only_harmless({false, {{tasks_.number_of({ir::none, any_verb | at_top})}}});
}

bool Formatting::is_harmless_as_panic(ir::TypeId type) {
  Node node;
  for (const auto& [selector, function] : program_.types[type].methods) {
    if (gives_text(program_, selector)) {
      node.edges.push_back({tasks_.number_of({function, 0})});
    }
  }
  return reaches_only_harmless(node);
}

bool Formatting::reaches_only_harmless(const Node& first) {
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
        if (value.op == ir::Op::MakeInterface &&
            (program_.origin_of(function) != ir::Origin::Standard || !function.type_arguments.empty())) {
          boxed_->insert(function.values[as<ir::Conversion>(value).x].type);
        }
      }
    }
  }
  return *boxed_;
}

void Formatting::add_boxed_types(ir::TypeId interface, std::uint8_t way, Node& node) {
  // An expvar.Func is printed by calling it.
  node.is_harmful = std::ranges::any_of(program_.packages, [](const ir::Package& package) {
    return stdlib::package_of(package) == stdlib::Package::Expvar;
  });

  for (const ir::TypeId type : boxed_types()) {
    if (interface == ir::none || ir::implements(program_, type, interface)) {
      node.edges.push_back({tasks_.number_of({type, way}), false});
    }
  }
}

void Formatting::add_type(ir::TypeId id, std::uint8_t way, Node& node) {
  if (id == ir::none || program_.types[id].kind == TypeKind::Interface) {
    return add_boxed_types(id, way, node);
  }
  const ir::Type& type = program_.types[id];
  node.is_harmful = stdlib::type_of(program_, id) == stdlib::Type::ReflectValue ||
                    stdlib::package_of(program_, id) == stdlib::Package::Expvar;
  bool shows_parts = true;
  for (const auto& [selector, function] : type.methods) {
    const std::string& name = program_.selectors[selector].name;
    const ir::Type& signature = program_.types[program_.selectors[selector].signature];
    const bool is_text = gives_text(program_, selector);
    const bool is_called = is_text              ? (way & as_text) != 0
                           : name == "GoString" ? (way & any_verb) == any_verb
                                                : name == "Format" && signature.fields.size() == 2;
    if (is_called && (way & unexported) == 0) {
      node.edges.push_back({tasks_.number_of({function, 0}), false});
      shows_parts &= !is_text || (way & as_parts) != 0;
    }
  }
  const auto add_part = [&](ir::TypeId part, bool may_repeat, std::uint8_t more = 0) {
    if (shows_parts && part != ir::none) {
      node.edges.push_back({tasks_.number_of({part, (way & ~at_top) | more}), may_repeat});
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
  const stdlib::Function known = stdlib::lookup(program_, function);
  const bool is_standard = program_.origin_of(function) == ir::Origin::Standard;
  const std::string_view method = std::string_view(function.name).substr(function.name.rfind('.') + 1);
  if (is_standard && function.kind != ir::FunctionKind::Wrapper &&
      (method == "Error" || method == "String" || method == "GoString" || method == "Format")) {
    node.is_harmful = known.package == stdlib::Package::Expvar;
    return;
  }
  node.is_harmful = function.blocks.empty() || known.has(stdlib::Synchronises);
  for (const ir::Value& value : function.values) {
    node.is_harmful |= !changes_nothing(program_, function, value);
    if (value.op == ir::Op::Call || value.op == ir::Op::Invoke) {
      add_call(function, value, node);
    }
  }
  node.is_harmful = node.is_harmful || !all_loops_end(program_, id);
}

void Formatting::add_call(const ir::Function& function, const ir::Value& call, Node& node) {
  const auto is_inert_argument = [&](ir::ValueId argument) { return is_inert(program_, function, argument); };
  const auto given = as<ir::AnyCall>(call);
  if (const auto invoke = as_if<ir::Invoke>(call)) {
    if (!is_inert_argument(invoke->callee)) {  // Unless it is of fmt.State.
      // Any other method may be one of the standard library's, which is not read.
      node.is_harmful |= !gives_text(program_, invoke->selector);
      node.edges.push_back({tasks_.number_of({function.values[invoke->callee].type, as_text}),
                            !is_within_receiver(function, invoke->callee)});
    }
    return;
  }
  const auto named = as_if<ir::FunctionValue>(function.values[given.callee]);
  if (!named) {  // So may a function value.
    node.is_harmful = true;
    return;
  }
  const ir::Function& callee = program_.functions[named->function];
  const stdlib::Function known = stdlib::lookup(program_, callee);
  const bool is_wrapper = function.kind == ir::FunctionKind::Wrapper;
  if (formats(program_, callee)) {
    node.is_harmful |=
        known.has(stdlib::Logs) || !std::all_of(given.arguments.begin(), given.arguments.end() - 1, is_inert_argument);
    add_arguments(function, call, node);
  } else if (callee.blocks.empty() && !is_wrapper) {
    node.is_harmful |= !known.has(stdlib::OnlyComputes) || !std::ranges::all_of(given.arguments, is_inert_argument);
  } else {
    const bool goes_deeper =
        is_wrapper || (!given.arguments.empty() && is_within_receiver(function, given.arguments[0]));
    node.edges.push_back({tasks_.number_of({named->function, 0}), !goes_deeper});
  }
}

void Formatting::add_arguments(const ir::Function& function, const ir::Value& call, Node& node) {
  const ir::FunctionId callee = ir::static_callee(function, call);
  if (callee == ir::none || program_.functions[callee].captures != 0 || !lists_arguments(function, call)) {
    node.edges.push_back({tasks_.number_of({ir::none, any_verb | at_top}), true});
    return;
  }
  const std::span<const ir::ValueId> arguments = as<ir::Call>(call).arguments;
  const auto list = as_if<ir::Slice>(function.values[arguments.back()]);
  if (!list) {
    return;
  }
  const bool has_format = stdlib::lookup(program_, callee).has(stdlib::TakesFormat);
  const std::vector<std::uint8_t> verbs =
      has_format ? verbs_of(function.values[arguments[arguments.size() - 2]]) : std::vector<std::uint8_t>();
  for (ir::ValueId id = list->base; id < arguments.back(); ++id) {
    if (root_stored_to(program_, function, function.values[id]) != list->base) {
      continue;
    }
    const auto store = as<ir::Store>(function.values[id]);
    const ir::Value& index = function.values[as<ir::IndexAccess>(function.values[store.address]).index];
    const auto position = static_cast<std::size_t>(ir::integer_constant(index).value_or(0));
    const std::uint8_t way = position < verbs.size() ? verbs[position] : has_format ? any_verb : as_text;
    const ir::Value& stored = function.values[store.value];
    const ir::ValueId printed = stored.op == ir::Op::MakeInterface || stored.op == ir::Op::ChangeInterface
                                    ? as<ir::Conversion>(stored).x
                                    : store.value;
    if (way != 0 && stored.op != ir::Op::Const) {
      node.edges.push_back(
          {tasks_.number_of({function.values[printed].type, way | at_top}), !is_within_receiver(function, printed)});
    }
  }
}

// Whether it is read from the first parameter through fields that never change, and so was made before that was.
bool Formatting::is_within_receiver(const ir::Function& function, ir::ValueId id) {
  bool is_field = false;
  for (;;) {
    const ir::Value& value = function.values[id];
    if (const auto load = as_if<ir::Load>(value)) {
      if (effects_.is_written_again(function, load->address)) {
        return false;
      }
      id = load->address;
    } else if (const auto access = as_if<ir::FieldAccess>(value)) {
      is_field = true;
      id = access->base;
    } else if (is_builtin(value, ir::BuiltinName::CheckReceiver)) {
      id = as<ir::Builtin>(value).arguments[0];
    } else if (value.op != ir::Op::Alloc) {
      return is_field && value.op == ir::Op::Param && id == 0;
    } else {
      const auto sets_it = [&](const ir::Value& store) { return root_stored_to(program_, function, store) == id; };
      return is_field && function.params > 0 && std::ranges::count_if(function.values, sets_it) == 1 &&
             as<ir::Store>(*std::ranges::find_if(function.values, sets_it)).value == 0;
    }
  }
}

}  // namespace chanwatch::effects
