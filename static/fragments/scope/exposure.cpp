#include "static/fragments/scope/exposure.hpp"

#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/scope/heap.hpp"

namespace chanwatch::fragments {

void Exposure::lose_function(ir::FunctionId function) {
  lost_functions_.insert(function);
  expose(function);
}

// Code that the scope does not enter can reach a package-level variable only by naming it.
void Exposure::expose(ir::FunctionId first) {
  if (!heap_.tree().request().whole_program || !exposed_.insert(first).second) {
    return;
  }
  for (std::vector<ir::FunctionId> open{first}; !open.empty();) {
    const ir::Function& function = heap_.catalog().function(open.back());
    open.pop_back();
    if (function.link != ir::none) {
      expose(function.link);
    }
    for (const ir::Value& value : function.values) {
      if (value.op == ir::Op::Global) {
        heap_.escape({Atom::Kind::Inside, heap_.global(global_of(value))}, {}, Reach::Lost);
      } else if (const auto named = as_if<ir::FunctionValue>(value); named && exposed_.insert(named->function).second) {
        open.push_back(named->function);
      } else if (value.op == ir::Op::MakeInterface) {
        heap_.add_late_check([this, boxed = boxed_in(function, value)] { expose_methods(boxed); });
      }
    }
  }
}

void Exposure::expose_methods(ir::TypeId id) {
  if (!heap_.tree().request().whole_program || id == ir::none || !exposed_types_.insert(id).second) {
    return;
  }
  const ir::Type& type = heap_.catalog().type(id);
  for (const auto& [selector, method] : type.methods) {
    if (method != ir::none) {
      expose(method);
    }
  }
  // Reflection can go on from there.
  for (const ir::TypeId part : {type.elem, type.key, type.pointer}) {
    expose_methods(part);
  }
  for (const ir::Field& field : type.fields) {
    expose_methods(field.open ? field.type : ir::none);
  }
}

}  // namespace chanwatch::fragments
