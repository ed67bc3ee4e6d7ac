#include "static/fragments/facts/lock_uses.hpp"

namespace chanwatch::fragments {

LockUse lock_use_at(const Catalog& catalog, Site site) {
  const ir::Function& function = catalog.function(site.function);
  const ir::Value& value = function.values[site.value];
  if (const auto invoke = as_if<ir::Invoke>(value)) {
    const ir::Selector& selector = catalog.program().selectors[invoke->selector];
    const ir::Type& signature = catalog.type(selector.signature);
    const bool may_lock = selector.name.ends_with("ock") && signature.fields.empty() && signature.results.empty();
    return {may_lock ? intrinsic_of(stdlib::method(stdlib::Type::RWMutex, selector.name)) : Intrinsic::None,
            invoke->callee};
  }
  const Intrinsic intrinsic = catalog.intrinsic(function, value);
  if (!acts_on_lock(intrinsic)) {
    return {};
  }
  const ir::ValueId lock = as<ir::Call>(value).arguments[0];
  return {intrinsic, lock, catalog.field_of(function, lock)};
}

LockUse checked_lock_use_at(const Catalog& catalog, Site site) {
  return catalog.is_checked(site.function) ? lock_use_at(catalog, site) : LockUse{};
}

ir::ValueId lock_bound_at(const Catalog& catalog, Site site) {
  const auto closure = as_if<ir::MakeClosure>(catalog.value(site));
  const ir::FunctionId method = closure ? function_of(catalog.function(site.function), site.value) : ir::none;
  return catalog.library(method).is(stdlib::Operation::BindLock) ? closure->bindings[0] : ir::none;
}

}  // namespace chanwatch::fragments
