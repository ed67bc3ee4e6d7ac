#include "static/fragments/facts/callee_sets.hpp"

#include <algorithm>

#include "static/fragments/facts/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;
using ir::TypeKind;
using stdlib::Hooks;
using stdlib::Operation;
using stdlib::Package;
using stdlib::registry_of;

bool is_logger(stdlib::Type type) {
  return type == stdlib::Type::Logger || type == stdlib::Type::SlogLogger || type == stdlib::Type::SlogHandler;
}

bool has_methods(const ir::Type& type) {
  return type.kind == TypeKind::Interface && !type.methods.empty() && type.name != "error";
}

}  // namespace

CalleeSets::CalleeSets(const Catalog& catalog) : catalog_(catalog), successors_(catalog.program().functions.size()) {
  for (const ir::Package& package : catalog.program().packages) {
    if (package.origin == ir::Origin::Standard) {
      standard_packages_.insert(package.path);
    }
  }
  users_ = node_for(Set::Users, ir::none, 0, [&](std::vector<Node>& members) {
    members.assign(catalog.program().exported.begin(), catalog.program().exported.end());
  });
  std::vector<Site> calls;
  for (ir::FunctionId id = 0; id < std::ssize(catalog.program().functions); ++id) {
    const ir::Function& function = catalog.function(id);
    if (!catalog_.is_followed(id)) {
      continue;
    }
    if (catalog.is_value(id)) {
      function_values_.emplace(catalog.type(function.signature).underlying, id);
    }
    for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
      const ir::Value& value = function.values[at];
      if (value.op == Op::MakeInterface) {
        boxed_.insert(boxed_in(function, value));
      } else if (value.op == Op::Call || value.op == Op::Invoke) {
        calls.push_back({id, at});
      }
      if (const ir::FunctionId callee = static_callee(function, value);
          callee != ir::none && !catalog_.is_followed(callee)) {
        note_kept({id, at}, callee);
      }
    }
  }
  for (const Site call : calls) {
    const Callees& callees = calls_[{call.function, call.value}] = resolve(call);
    if (!is_call(catalog.value(call), ir::CallMode::Go)) {
      std::vector<Node>& next = successors_[call.function];
      next.insert(next.end(), callees.others.begin(), callees.others.end());
      if (callees.named != ir::none) {
        next.push_back(callees.named);
      }
    }
  }
  for (const auto& [key, node] : sets_) {
    const auto hooks = static_cast<Hooks>(std::get<2>(key));
    if (std::get<0>(key) == Set::Hooks &&
        (hooks == Hooks::Printing || hooks == Hooks::Logging || hooks == Hooks::All)) {
      formatting_.push_back(node);
    }
  }
  for (const auto& [package, registered] : registrations_) {
    if (std::ranges::any_of(registered, [&](Site call) {
          return catalog.library(catalog.callee(call)).is(Operation::AddTemplateFuncs);
        })) {
      formatting_.push_back(registered_node(package));
    }
  }
}

// What a call is given may end up behind the interface or function that it returns, or in its package. What ends up in
// a struct is found by the types of its fields, which say nothing of what reflection will call.
void CalleeSets::note_kept(Site call, ir::FunctionId callee) {
  const ir::Function& function = catalog_.function(callee);
  const ir::Type& signature = catalog_.type(function.signature);
  const stdlib::Function library = catalog_.library(callee);
  for (const ir::TypeId result : signature.results) {
    if (const ir::Type& type = catalog_.type(result);
        (type.kind == TypeKind::Func || has_methods(type)) &&
        stdlib::package_of(catalog_.program(), result) != Package::Context && library.package != Package::Testing) {
      wrappers_.emplace_back(result, call);
    }
  }
  if (library.is(Operation::ValueInterface)) {
    reflecting_.insert(catalog_.function(call.function).package);
  }
  const bool takes_callback = std::ranges::any_of(signature.fields, [&](const ir::Field& parameter) {
    const ir::Type& type = catalog_.type(parameter.type);
    return type.kind == TypeKind::Func ||
           (has_methods(type) && stdlib::type_of(catalog_.program(), parameter.type) != stdlib::Type::Context);
  });
  const bool sets = signature.results.empty() && function.params == std::ssize(signature.fields);
  if ((takes_callback && (sets || library.has(stdlib::Logs)) && !library.has(stdlib::NoHooks)) ||
      library.is(Operation::ValueOf, Operation::AddTemplateFuncs)) {
    registrations_[registry_of(function.name)].push_back(call);
  }
}

const CalleeSets::Callees& CalleeSets::callees(Site call) const {
  static const Callees nothing;
  const auto found = calls_.find(std::pair(call.function, call.value));
  return found == calls_.end() ? nothing : found->second;
}

template <typename Fill>
CalleeSets::Node CalleeSets::node_for(Set set, ir::TypeId type, std::int32_t detail, const Fill& fill) {
  const auto [known, added] = sets_.try_emplace({set, type, detail}, successors_.size());
  if (added) {
    successors_.emplace_back();
    std::vector<Node> members;
    fill(members);
    successors_[known->second] = std::move(members);
  }
  return known->second;
}

CalleeSets::Node CalleeSets::interface_node(ir::TypeId interface, ir::SelectorId only) {
  return node_for(Set::Interface, interface, only, [&](std::vector<Node>& members) {
    for (const ir::TypeId type : boxed_) {
      if (!implements(catalog_.program(), type, interface)) {
        continue;
      }
      for (const auto& [selector, none] : catalog_.type(interface).methods) {
        if (only == ir::none || only == selector) {
          const ir::FunctionId method = method_of(catalog_.program(), type, selector);
          members.push_back(catalog_.is_followed(method) ? method : retained_node(type));
        }
      }
    }
    for (const auto& [result, call] : wrappers_) {
      if (std::ranges::any_of(catalog_.type(result).methods, [&](const auto& method) {
            return (only == ir::none || only == method.first) &&
                   std::ranges::count(catalog_.type(interface).methods, method) != 0;
          })) {
        members.push_back(given_node(call));
      }
    }
    if (!catalog_.type(interface).methods.empty() &&
        (only == ir::none || catalog_.program().selectors[only].exported)) {
      add_users(interface, members);
    }
  });
}

// Reflection can put a type in an interface that the source never does, such as a field's.
CalleeSets::Node CalleeSets::reflected_node(ir::TypeId interface, ir::SelectorId selector) {
  return node_for(Set::Reflected, interface, selector, [&](std::vector<Node>& members) {
    for (ir::TypeId type = 0; type < std::ssize(catalog_.program().types); ++type) {
      if (implements(catalog_.program(), type, interface)) {
        members.push_back(method_of(catalog_.program(), type, selector));
      }
    }
  });
}

CalleeSets::Node CalleeSets::hooks_node(ir::TypeId id, stdlib::Hooks hooks) {
  return node_for(Set::Hooks, id, static_cast<std::int32_t>(hooks), [&](std::vector<Node>& members) {
    const ir::Type& type = catalog_.type(id);
    for (const auto& [selector, method] : type.methods) {
      if (const ir::Selector& named = catalog_.program().selectors[selector];
          method != ir::none && named.exported && is_hook(hooks, named.name)) {
        members.push_back(method);
      }
    }
    if (type.kind == TypeKind::Func && hooks == Hooks::All) {
      add_signature(id, members);
    }
    std::vector<ir::TypeId> parts;
    if (type.kind == TypeKind::Interface) {
      std::ranges::copy_if(boxed_, std::back_inserter(parts),
                           [&](ir::TypeId each) { return implements(catalog_.program(), each, id); });
    } else if (hooks != Hooks::Streams && hooks != Hooks::Methods && type.kind != TypeKind::Chan &&
               type.kind != TypeKind::Func) {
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
CalleeSets::Node CalleeSets::retained_node(ir::TypeId id) {
  return node_for(Set::Retained, id, 0, [&](std::vector<Node>& members) {
    const ir::Type& type = catalog_.type(id);
    if (type.kind == TypeKind::Interface) {
      members = {interface_node(id), returned_node(id),
                 hooks_node(id, has_methods(type) ? Hooks::Methods : Hooks::None)};
    } else if (type.kind == TypeKind::Func) {
      add_signature(id, members);
      members.push_back(returned_node(id));
    } else if (is_logger(stdlib::type_of(catalog_.program(), id))) {
      // Its fields are private, so only a call can have set them.
      members.push_back(registered_node(registry_of(type.name)));
    } else if (type.kind == TypeKind::Struct && stdlib::package_of(catalog_.program(), id) != Package::Testing) {
      for (const ir::Field& field : type.fields) {
        members.push_back(retained_node(field.type));
      }
    } else if (type.elem != ir::none && type.kind != TypeKind::Chan) {
      members.push_back(retained_node(type.elem));
    }
  });
}

// The standard library goes on to use what a callback returns, such as the files of a file system.
CalleeSets::Node CalleeSets::returned_node(ir::TypeId id) {
  return node_for(Set::Returned, id, 0, [&](std::vector<Node>& members) {
    const ir::Type& type = catalog_.type(id);
    for (const ir::TypeId result : type.results) {
      if (has_methods(catalog_.type(result)) || catalog_.type(result).kind == TypeKind::Func) {
        members.push_back(retained_node(result));
      }
    }
    if (type.kind == TypeKind::Interface) {
      for (const auto& [selector, none] : type.methods) {
        members.push_back(returned_node(catalog_.program().selectors[selector].signature));
      }
    }
  });
}

CalleeSets::Node CalleeSets::given_node(Site call) {
  return kept_[call] = node_for(Set::Given, call.function, call.value, [&](std::vector<Node>& members) {
           for (const ir::ValueId argument : as<ir::Call>(catalog_.value(call)).arguments) {
             add_callbacks({call.function, argument}, catalog_.library(catalog_.callee(call)), members);
           }
         });
}

CalleeSets::Node CalleeSets::registered_node(std::string_view package) {
  const auto found = registrations_.find(package);
  const auto index = static_cast<std::int32_t>(std::distance(registrations_.begin(), found));
  return node_for(Set::Registered, ir::none, index, [&](std::vector<Node>& members) {
    for (const Site call : found == registrations_.end() ? std::span<const Site>() : found->second) {
      members.push_back(given_node(call));
    }
  });
}

// A library's users may supply the value, and call the library from it.
void CalleeSets::add_users(ir::TypeId type, std::vector<Node>& nodes) {
  if (catalog_.type(type).name != "error" && stdlib::package_of(catalog_.program(), type) != Package::Context) {
    nodes.push_back(users_);
  }
}

void CalleeSets::add_signature(ir::TypeId type, std::vector<Node>& nodes) {
  if (stdlib::type_of(catalog_.program(), type) == stdlib::Type::CancelFunc) {
    return;
  }
  const ir::TypeId signature = catalog_.type(type).underlying;
  nodes.push_back(node_for(Set::Signature, signature, 0, [&](std::vector<Node>& members) {
    for (auto [each, end] = function_values_.equal_range(signature); each != end; ++each) {
      members.push_back(each->second);
    }
    for (const auto& [result, call] : wrappers_) {
      if (catalog_.type(result).underlying == signature) {
        members.push_back(given_node(call));
      }
    }
  }));
}

void CalleeSets::add_function_value(Site value, std::vector<Node>& nodes) {
  for (const Site source : sources_of(catalog_, value)) {
    const ir::Value& made = catalog_.value(source);
    if (const ir::FunctionId named = function_of(catalog_.function(source.function), source.value); named != ir::none) {
      nodes.push_back(named);
    } else if (made.op != Op::Const) {
      add_signature(made.type, nodes);
      // An iterator such as slices.Values is the standard library's own.
      const ir::FunctionId maker = catalog_.callee(source);
      if (maker == ir::none || catalog_.is_followed(maker)) {
        add_users(made.type, nodes);
      }
    }
  }
}

void CalleeSets::add_methods(Site value, ir::SelectorId only, std::vector<Node>& nodes) {
  const ir::TypeId interface = catalog_.value(value).type;
  for (const Site source : sources_of(catalog_, value)) {
    const ir::Value& made = catalog_.value(source);
    if (const ir::TypeId type = boxed_in(catalog_.function(source.function), made); type != ir::none) {
      for (const auto& [selector, none] : catalog_.type(interface).methods) {
        const ir::FunctionId method =
            only == ir::none || only == selector ? method_of(catalog_.program(), type, selector) : ir::none;
        if (method != ir::none) {
          nodes.push_back(catalog_.is_followed(method) ? method : retained_node(type));
        }
      }
    } else if (made.op != Op::Const) {
      nodes.push_back(interface_node(interface, only));
      const ir::Function& function = catalog_.function(source.function);
      if (only != ir::none && reflecting_.contains(function.package) &&
          (made.op == Op::Extract ? function.values[as<ir::Extract>(made).tuple] : made).op == Op::TypeAssert) {
        nodes.push_back(reflected_node(interface, only));
      }
    }
  }
}

void CalleeSets::add_callbacks(Site argument, const stdlib::Function& callee, std::vector<Node>& nodes) {
  const ir::TypeId id = catalog_.value(argument).type;
  const ir::Type& type = catalog_.type(id);
  const ir::TypeId named = type.kind == TypeKind::Pointer ? type.elem : id;
  if (catalog_.value(argument).op == Op::Const) {
    return;
  }
  if (type.kind == TypeKind::Func) {
    if (callee.package != Package::Context) {
      add_function_value(argument, nodes);
      nodes.push_back(returned_node(id));
    }
  } else if (type.kind == TypeKind::Interface) {
    add_methods(argument, ir::none, nodes);
    for (const Site source : sources_of(catalog_, argument)) {
      if (const ir::Value& made = catalog_.value(source); made.op != Op::Const) {
        const ir::TypeId boxed = boxed_in(catalog_.function(source.function), made);
        nodes.push_back(hooks_node(boxed == ir::none ? made.type : boxed, callee.hooks_on(type)));
      }
    }
    if (!callee.has(stdlib::Logs)) {
      nodes.push_back(returned_node(id));
    }
  } else if (stdlib::type_of(catalog_.program(), named) == stdlib::Type::FuncMap) {
    for (const ir::TypeId each : boxed_) {
      if (catalog_.type(each).kind == TypeKind::Func) {
        add_signature(each, nodes);
      }
    }
  } else if (type.kind == TypeKind::Slice) {
    const auto listed = listed_arguments(catalog_.function(argument.function), argument.value);
    for (const ir::ValueId each : listed.value_or(std::vector<ir::ValueId>())) {
      add_callbacks({argument.function, each}, callee, nodes);
    }
    if (const ir::Type& element = catalog_.type(type.elem); !listed) {
      nodes.push_back(hooks_node(type.elem, callee.hooks_on(element)));
      if (has_methods(element) && !callee.has(stdlib::NoHooks)) {
        nodes.push_back(interface_node(type.elem));
      }
    }
  } else if (standard_packages_.contains(registry_of(catalog_.type(named).name)) && !callee.has(stdlib::MovesValues)) {
    nodes.push_back(retained_node(id));
  }
}

CalleeSets::Callees CalleeSets::resolve(Site call) {
  const ir::Value& value = catalog_.value(call);
  const ir::FunctionId callee = catalog_.callee(call);
  Callees callees;
  if (callee == ir::none) {
    const Site operand{call.function, as<ir::AnyCall>(value).callee};
    value.op == Op::Invoke ? add_methods(operand, as<ir::Invoke>(value).selector, callees.others)
                           : add_function_value(operand, callees.others);
    return callees;
  }
  if (catalog_.is_followed(callee)) {
    return {callee};
  }
  const stdlib::Function library = catalog_.library(callee);
  if (library.has(stdlib::NoCallback)) {
    return callees;
  }
  for (const ir::ValueId argument : as<ir::Call>(value).arguments) {
    add_callbacks({call.function, argument}, library, callees.others);
  }
  const std::string_view package = registry_of(catalog_.function(callee).name);
  const bool runs_registered = library.package == Package::Http
                                   ? library.has(stdlib::Serves)
                                   : library.package != Package::Reflect || library.is(Operation::CallValue);
  if (runs_registered && registrations_.contains(package)) {
    callees.others.push_back(registered_node(package));
  }
  return callees;
}

}  // namespace chanwatch::fragments
