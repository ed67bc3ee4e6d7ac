#include "static/alias/contexts.hpp"

#include <algorithm>

#include "static/go/instructions.hpp"

namespace chanwatch::alias {
namespace {

// Sizes count SSA values. Past the budget only the families are still cloned, which costs precision, not soundness.
constexpr std::size_t largest_constructor = 250;
constexpr std::size_t largest_helper = 80;
constexpr std::size_t clone_budget = 1'500'000;
constexpr std::uint8_t deepest_context = 4;

}  // namespace

Contexts::Contexts(const ir::Program& program, const std::vector<stdlib::Function>& library, Layout& layout)
    : program_(program),
      library_(library),
      layout_(layout),
      verdicts_(program.functions.size()),
      sizes_(program.functions.size()) {
  for (ir::FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    families_.push_back(family_of(id));
    for (ir::FunctionId outer = id; outer != ir::none; outer = program.functions[outer].parent) {
      sizes_[outer] += program.functions[id].values.size();
    }
  }
}

Contexts::Family Contexts::family_of(ir::FunctionId id) const {
  const ir::Function& function = program_.functions[id];
  if (function.package == ir::none || function.kind == ir::FunctionKind::Initializer) {
    return Family::None;
  }
  using enum stdlib::Operation;
  const stdlib::Package package = stdlib::package_of(program_.packages[function.package]);
  if (package == stdlib::Package::Context) {
    return Family::Context;
  }
  if (stdlib::synchronises(package) || package == stdlib::Package::Errgroup) {
    return Family::Sync;
  }
  while (program_.functions[id].parent != ir::none) {
    id = program_.functions[id].parent;
  }
  if (library_[id].is(NewTimer, NewTicker, After, AfterFunc, Tick, FireTimer)) {
    return Family::Timer;
  }
  return library_[id].is(NewPipe, UsePipe) ? Family::Pipe : Family::None;
}

bool Contexts::constructs(const ir::Function& function) {
  return std::ranges::any_of(function.values, [&](const ir::Value& value) {
    if (value.op == ir::Op::Alloc) {
      return layout_.holds_primitive(program_.types[value.type].elem);
    }
    if (value.op == ir::Op::Function) {
      const ir::FunctionId callee = ir::as<ir::FunctionValue>(value).function;
      return families_[callee] == Family::Context || families_[callee] == Family::Pipe ||
             verdict(callee) == Verdict::Constructor;
    }
    return value.op == ir::Op::MakeChan;
  });
}

Contexts::Verdict Contexts::verdict(ir::FunctionId id) {
  if (verdicts_[id] != Verdict::Undecided) {
    return verdicts_[id];
  }
  verdicts_[id] = Verdict::Shared;  // For recursive calls.
  const ir::Function& function = program_.functions[id];
  const ir::Type& signature = program_.types[function.signature];
  const auto tracked = [&](ir::TypeId type) { return layout_.width(type) > 0; };
  const auto acts = [&](const ir::Field& parameter) {
    const ir::Type& type = program_.types[parameter.type];
    return type.kind == ir::TypeKind::Chan || type.kind == ir::TypeKind::Func ||
           (type.kind == ir::TypeKind::Pointer && layout_.is_primitive(type.elem));
  };
  if (sizes_[id] <= largest_constructor && std::ranges::any_of(signature.results, tracked) && constructs(function)) {
    verdicts_[id] = Verdict::Constructor;
  } else if ((sizes_[id] <= largest_helper && std::ranges::any_of(signature.fields, acts)) ||
             library_[id].is(stdlib::Operation::Fprint, stdlib::Operation::WriteString)) {
    // Shared, printing to one writer would count as a write to every other.
    verdicts_[id] = Verdict::Cloned;
  }
  return verdicts_[id];
}

ContextId Contexts::extend(CallSite site) {
  const ContextId outer = depths_[site.context] < deepest_context ? site.context : 0;
  const auto [found, added] = contexts_.try_emplace({outer, site.caller, site.call}, depths_.size());
  if (added) {
    depths_.push_back(depths_[outer] + 1);
  }
  return found->second;
}

ContextId Contexts::for_call(CallSite site, ir::FunctionId callee) {
  if (site.caller == ir::none) {
    return 0;
  }
  const ir::Function& function = program_.functions[callee];
  if (families_[callee] != Family::None) {
    const bool tracks = std::ranges::any_of(function.values, [&](const ir::Value& value) {
      return layout_.width(value.type) > 0 && value.op != ir::Op::Function;
    });
    // One sync function may use another on a different object, as errgroup uses Once.
    const bool same_object =
        families_[callee] == families_[site.caller] && function.package == program_.functions[site.caller].package;
    return !tracks ? 0 : same_object ? site.context : extend(site);
  }
  if (function.parent != ir::none || verdict(callee) == Verdict::Shared || cloned_size_ > clone_budget) {
    return 0;
  }
  cloned_size_ += sizes_[callee];
  return extend(site);
}

ContextId Contexts::for_method(ContextId box, ir::FunctionId method) const {
  return families_[method] == Family::None ? 0 : box;
}

ContextId Contexts::for_closure(CallSite site, ir::FunctionId function) {
  // A method value's wrapper is one function for all the places that take it.
  return program_.functions[function].kind == ir::FunctionKind::Wrapper ? extend(site) : site.context;
}

ContextId Contexts::for_reference(CallSite site, ir::FunctionId function) const {
  return families_[function] != Family::None && families_[function] == families_[site.caller] ? site.context : 0;
}

}  // namespace chanwatch::alias
