#include "static/extract/call_graph.hpp"

#include <algorithm>

#include "static/extract/sources.hpp"

namespace chanwatch::extract {
namespace {

using ir::Op;
using ir::TypeKind;

constexpr std::int32_t deepest_retained = 3;  // Structs, as from a csv.Writer through its bufio.Writer.

}  // namespace

CallGraph::CallGraph(const Catalog& catalog) : catalog_(catalog), successors_(catalog.program().functions.size()) {
  std::vector<Site> calls;
  for (ir::FunctionId id = 0; id < std::ssize(catalog.program().functions); ++id) {
    const ir::Function& function = catalog.function(id);
    if (!is_followed(id)) {
      continue;
    }
    if (catalog.is_value(id)) {
      function_values_.emplace(catalog.type(function.signature).underlying, id);
    }
    for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
      const ir::Value& value = function.values[at];
      if (value.op == Op::MakeInterface) {
        boxed_.insert(function.values[value.operands[0]].type);
      } else if (value.op == Op::Call || value.op == Op::Invoke) {
        calls.push_back({id, at});
      }
      if (const ir::FunctionId callee = static_callee(function, value);
          callee != ir::none && has_prefix(catalog.function(callee).name, {"log.SetOutput", "log/slog.SetDefault"})) {
        log_targets_.push_back({id, value.operands[1]});
      }
    }
  }
  for (const Site call : calls) {
    const Callees& callees = calls_[{call.function, call.value}] = resolve(call);
    if (catalog.value(call).mode() != ir::CallMode::Go) {
      std::vector<Node>& next = successors_[call.function];
      next.insert(next.end(), callees.others.begin(), callees.others.end());
      if (callees.named != ir::none) {
        next.push_back(callees.named);
      }
    }
  }
  find_recovery();
}

bool CallGraph::is_followed(ir::FunctionId id) const {
  const ir::Function& function = catalog_.function(id);
  return catalog_.has_body(id) && (!catalog_.is_standard(id) || function.kind == ir::FunctionKind::Wrapper ||
                                   function.name.ends_with("$bound") || function.name.ends_with("$thunk"));
}

const CallGraph::Callees& CallGraph::callees(Site call) const {
  static const Callees nothing;
  const auto found = calls_.find(std::pair(call.function, call.value));
  return found == calls_.end() ? nothing : found->second;
}

CallGraph::Hooks CallGraph::hooks_of(std::string_view function) {
  return has_prefix(function, {"fmt.", "log.", "errors.", "testing."})                   ? Hooks::Printing
         : has_prefix(function, {"log/slog."})                                           ? Hooks::Logging
         : has_prefix(function, {"encoding/", "database/sql.", "expvar."})               ? Hooks::Encoding
         : has_prefix(function, {"io.", "bufio.", "net/http."})                          ? Hooks::Streams
         : has_prefix(function, {"reflect.ValueOf", "text/template.", "html/template."}) ? Hooks::All
                                                                                         : Hooks::None;
}

bool CallGraph::is_hook(Hooks hooks, std::string_view method) {
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, method) != 0;
  };
  switch (hooks) {
    case Hooks::Printing:
      return is_among({"String", "GoString", "Error", "Format", "Scan", "Is", "As", "Unwrap"});
    case Hooks::Logging:
      return method == "LogValue" || is_hook(Hooks::Printing, method) || is_hook(Hooks::Encoding, method);
    case Hooks::Encoding:
      return has_prefix(method, {"Marshal", "Unmarshal", "Gob"}) ||
             is_among({"AppendText", "AppendBinary", "IsZero", "Value", "Scan"});
    case Hooks::Streams:
      return is_among({"WriteTo", "ReadFrom", "WriteString", "WriteByte", "ReadByte", "Flush", "Close"});
    default:
      return hooks == Hooks::All;
  }
}

template <typename Fill>
CallGraph::Node CallGraph::node_for(Set set, ir::TypeId type, std::int32_t detail, const Fill& fill) {
  const auto [known, added] = sets_.try_emplace({set, type, detail}, successors_.size());
  if (added) {
    successors_.emplace_back();
    std::vector<Node> members;
    fill(members);
    successors_[known->second] = std::move(members);
  }
  return known->second;
}

CallGraph::Node CallGraph::interface_node(ir::TypeId interface, ir::SelectorId only) {
  return node_for(Set::Interface, interface, only, [&](std::vector<Node>& members) {
    for (const ir::TypeId type : boxed_) {
      if (!catalog_.implements(type, interface)) {
        continue;
      }
      for (const auto& [selector, none] : catalog_.type(interface).methods) {
        if (only == ir::none || only == selector) {
          members.push_back(catalog_.method(type, selector));
        }
      }
    }
    if (!catalog_.type(interface).methods.empty() &&
        (only == ir::none || catalog_.program().selectors[only].exported)) {
      add_users(interface, members);
    }
  });
}

CallGraph::Node CallGraph::hooks_node(ir::TypeId id, Hooks hooks) {
  return node_for(Set::Hooks, id, static_cast<std::int32_t>(hooks), [&](std::vector<Node>& members) {
    const ir::Type& type = catalog_.type(id);
    for (const auto& [selector, method] : type.methods) {
      if (const ir::Selector& named = catalog_.program().selectors[selector];
          method != ir::none && named.exported && is_hook(hooks, named.name)) {
        members.push_back(method);
      }
    }
    std::vector<ir::TypeId> parts;
    if (type.kind == TypeKind::Interface) {
      std::ranges::copy_if(boxed_, std::back_inserter(parts),
                           [&](ir::TypeId each) { return catalog_.implements(each, id); });
    } else if (hooks != Hooks::Streams && type.kind != TypeKind::Chan && type.kind != TypeKind::Func) {
      // fmt never takes an address, and encoders do.
      parts = {type.elem, type.key, hooks == Hooks::Printing ? ir::none : type.pointer};
      for (const ir::Field& field : type.fields) {
        parts.push_back(field.open ? field.type : ir::none);
      }
    }
    for (const ir::TypeId part : parts) {
      if (part != ir::none) {
        members.push_back(hooks_node(part, hooks));
      }
    }
  });
}

// What one of the standard library's structs was given earlier, such as a bufio.Writer's destination.
CallGraph::Node CallGraph::retained_node(ir::TypeId id, std::int32_t depth) {
  return node_for(Set::Retained, id, depth, [&](std::vector<Node>& members) {
    const ir::Type& type = catalog_.type(id);
    if (type.kind == TypeKind::Interface) {
      members.push_back(interface_node(id));
    } else if (type.kind == TypeKind::Func) {
      add_signature(id, members);
    } else if (type.kind == TypeKind::Struct && depth < deepest_retained) {
      for (const ir::Field& field : type.fields) {
        members.push_back(retained_node(field.type, depth + 1));
      }
    } else if (type.elem != ir::none && type.name.empty() && type.kind != TypeKind::Chan) {
      members.push_back(retained_node(type.elem, depth));
    }
  });
}

// A library's users may supply the value, and call the library from it.
void CallGraph::add_users(ir::TypeId type, std::vector<Node>& nodes) {
  if (const std::string& name = catalog_.type(type).name; name != "error" && !name.starts_with("context.")) {
    nodes.push_back(node_for(Set::Users, ir::none, 0, [&](std::vector<Node>& members) {
      members.assign(catalog_.program().exported.begin(), catalog_.program().exported.end());
    }));
  }
}

void CallGraph::add_signature(ir::TypeId type, std::vector<Node>& nodes) {
  if (catalog_.type(type).name.starts_with("context.Cancel")) {
    return;
  }
  const ir::TypeId signature = catalog_.type(type).underlying;
  nodes.push_back(node_for(Set::Signature, signature, 0, [&](std::vector<Node>& members) {
    for (auto [each, end] = function_values_.equal_range(signature); each != end; ++each) {
      members.push_back(each->second);
    }
  }));
}

void CallGraph::add_function_value(Site value, std::vector<Node>& nodes) {
  for (const Site source : sources_of(catalog_, value)) {
    const ir::Value* made = &catalog_.value(source);
    made = made->op == Op::MakeClosure ? &catalog_.value({source.function, made->operands[0]}) : made;
    if (made->op == Op::Function) {
      nodes.push_back(made->numbers[0]);
    } else if (made->op != Op::Const) {
      add_signature(made->type, nodes);
      // An iterator such as slices.Values is the standard library's own.
      const ir::FunctionId maker = static_callee(catalog_.function(source.function), *made);
      if (maker == ir::none || is_followed(maker)) {
        add_users(made->type, nodes);
      }
    }
  }
}

void CallGraph::add_methods(Site value, ir::SelectorId only, std::vector<Node>& nodes) {
  const ir::TypeId interface = catalog_.value(value).type;
  for (const Site source : sources_of(catalog_, value)) {
    const ir::Value& made = catalog_.value(source);
    if (made.op == Op::MakeInterface) {
      const ir::TypeId type = catalog_.value({source.function, made.operands[0]}).type;
      for (const auto& [selector, none] : catalog_.type(interface).methods) {
        const ir::FunctionId method = only == ir::none || only == selector ? catalog_.method(type, selector) : ir::none;
        if (method != ir::none) {
          nodes.push_back(is_followed(method) ? method : retained_node(type, 0));
        }
      }
    } else if (made.op != Op::Const) {
      nodes.push_back(interface_node(interface, only));
    }
  }
}

void CallGraph::add_callbacks(Site argument, Hooks hooks, std::vector<Node>& nodes) {
  const ir::TypeId id = catalog_.value(argument).type;
  const ir::Type& type = catalog_.type(id);
  if (type.kind == TypeKind::Func) {
    add_function_value(argument, nodes);
  } else if (type.kind == TypeKind::Interface) {
    add_methods(argument, ir::none, nodes);
    for (const Site source : sources_of(catalog_, argument)) {
      const ir::Value& made = catalog_.value(source);
      const bool is_stream = type.methods.size() > 0 && type.name != "error";
      if (made.op != Op::Const && (hooks == Hooks::Streams) == is_stream) {
        nodes.push_back(hooks_node(
            made.op == Op::MakeInterface ? catalog_.value({source.function, made.operands[0]}).type : made.type,
            hooks));
      }
    }
  } else if (type.kind == TypeKind::Slice) {
    const auto listed = listed_arguments(catalog_.function(argument.function), argument.value);
    for (const ir::ValueId each : listed.value_or(std::vector<ir::ValueId>())) {
      add_callbacks({argument.function, each}, hooks, nodes);
    }
    if (!listed) {
      nodes.push_back(hooks_node(type.elem, hooks));
    }
  }
}

CallGraph::Callees CallGraph::resolve(Site call) {
  const ir::Value& value = catalog_.value(call);
  const ir::FunctionId callee = static_callee(catalog_.function(call.function), value);
  Callees callees;
  if (callee == ir::none) {
    const Site operand{call.function, value.operands[0]};
    value.op == Op::Invoke ? add_methods(operand, value.numbers[1], callees.others)
                           : add_function_value(operand, callees.others);
    return callees;
  }
  if (is_followed(callee)) {
    return {callee};
  }
  const std::string& name = catalog_.function(callee).name;
  // These call it in another goroutine, or never.
  if (has_prefix(name, {"time.", "context.", "sync.(*WaitGroup).", "sync.(*Cond).", "sync.NewCond", "sync/atomic."})) {
    return callees;
  }
  for (const ir::ValueId argument : std::span(value.operands).subspan(1)) {
    add_callbacks({call.function, argument}, hooks_of(name), callees.others);
  }
  const bool is_method = name.find(".(*") != std::string::npos;
  if (is_method && value.operands.size() > 1 && !has_prefix(name, {"sync.(*Map)", "container/"})) {
    callees.others.push_back(retained_node(catalog_.value({call.function, value.operands[1]}).type, 0));
  } else if (has_prefix(name, {"log.", "log/slog."})) {
    for (const Site target : log_targets_) {
      const ir::TypeId type = catalog_.value(target).type;
      catalog_.type(type).kind == TypeKind::Interface ? add_methods(target, ir::none, callees.others)
                                                      : callees.others.push_back(retained_node(type, 0));
    }
  }
  return callees;
}

void CallGraph::find_recovery() {
  recovery_.resize(size());
  const auto users = sets_.find({Set::Users, ir::none, 0});
  const auto spread = [&](std::vector<Node> open, Recovery recovery) {
    while (!open.empty()) {
      const Node node = open.back();
      open.pop_back();
      if (recovery_[node] < recovery && (users == sets_.end() || node != users->second)) {
        recovery_[node] = recovery;
        open.insert(open.end(), successors_[node].begin(), successors_[node].end());
      }
    }
  };
  for (ir::FunctionId id = 0; id < std::ssize(catalog_.program().functions); ++id) {
    if (!is_followed(id)) {
      continue;
    }
    const std::vector<ir::Field>& parameters = catalog_.type(catalog_.function(id).signature).fields;
    if (parameters.size() == 2 && catalog_.type(parameters[0].type).name == "net/http.ResponseWriter" &&
        catalog_.has_unseen_callers(id)) {
      spread({static_cast<Node>(id)}, Recovery::Written);
    }
    if (catalog_.catches(id)) {
      spread(successors_[id], Recovery::Any);
    }
  }
}

}  // namespace chanwatch::extract
