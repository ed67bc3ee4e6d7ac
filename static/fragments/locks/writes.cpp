#include "static/fragments/facts/sources.hpp"
#include "static/fragments/locks/lock_table.hpp"

namespace chanwatch::fragments {
namespace {

using stdlib::Operation;

void doubt_locks_in(const Catalog& catalog, LockTable& table, ir::TypeId type, const char* reason, Site site) {
  for (const Lane& lane : type == ir::none ? std::span<const Lane>() : catalog.shapes().lanes(type)) {
    if (lane.kind != LaneKind::Part) {
      continue;
    }
    if (const std::size_t lock = table.index_of(lane.field); lock != LockTable::unnamed) {
      table.doubt(lock, reason, site);
      if (catalog.value(site).op == ir::Op::Store) {
        table.note_overwrite(lock, site.function);
      }
    } else if (catalog.type(lane.type).kind == ir::TypeKind::Array) {
      doubt_locks_in(catalog, table, catalog.type(lane.type).elem, reason, site);
    }
  }
}

// In what the pointer or slice in an interface refers to. With `any_type`, one of unknown origin may be any.
void doubt_locks_behind(const Catalog& catalog, LockTable& table, Site interface, bool any_type) {
  const auto doubt_boxed = [&](Site site) {
    if (const ir::Value& value = catalog.value(site); value.op == ir::Op::MakeInterface) {
      doubt_locks_in(catalog, table, catalog.type(boxed_in(catalog.function(site.function), value)).elem,
                     "the lock may be overwritten by reflection", interface);
    }
  };
  for (const Site source : sources_of(catalog, interface)) {
    if (catalog.value(source).op == ir::Op::MakeInterface || !any_type) {
      doubt_boxed(source);
    } else {
      catalog.for_each_checked_site(doubt_boxed);
    }
  }
}

void doubt_copies(const Catalog& catalog, LockTable& table, Site site) {
  const ir::Function& function = catalog.function(site.function);
  const ir::Value& value = function.values[site.value];
  if (function.kind == ir::FunctionKind::Initializer ||
      (function.kind == ir::FunctionKind::Wrapper && !catalog.is_invoked(site.function) &&
       catalog.users(site.function).empty())) {
    return;
  }
  const char* reason = value.op == ir::Op::Store ? "the lock is overwritten" : "the lock is copied";
  if (is_builtin(value, ir::BuiltinName::Append) || is_builtin(value, ir::BuiltinName::Copy) ||
      is_builtin(value, ir::BuiltinName::Clear)) {
    doubt_locks_in(catalog, table, catalog.type(function.values[as<ir::Builtin>(value).arguments[0]].type).elem, reason,
                   site);
  }
  if (value.op != ir::Op::Load && value.op != ir::Op::Store) {
    return;
  }
  const ir::Value& address = function.values[dereferenced_by(value)];
  const ir::TypeId type = catalog.type(address.type).elem;
  const std::size_t named = table.index_of(catalog.field_of(function, dereferenced_by(value)));
  const bool is_lock = named != LockTable::unnamed &&
                       (catalog.shapes().is_part(type) || (value.op == ir::Op::Store && address.op != ir::Op::Load));
  if ((is_lock || catalog.shapes().holds_primitive(type)) && !is_still_private(function, site.value)) {
    is_lock ? table.doubt(named, reason, site) : doubt_locks_in(catalog, table, type, reason, site);
  }
}

}  // namespace

void doubt_written_locks(const Catalog& catalog, LockTable& table) {
  std::set<std::int32_t> setting;  // The packages that write by reflection.
  std::vector<Site> reflected;
  for (ir::FunctionId id = 0; id < std::ssize(catalog.program().functions); ++id) {
    const ir::Function& function = catalog.function(id);
    for (Site site{id, 0}; site.value < std::ssize(function.values); ++site.value) {
      doubt_copies(catalog, table, site);
      const ir::Value& value = function.values[site.value];
      const stdlib::Function callee = catalog.library(catalog.is_standard(id) ? ir::none : catalog.callee(site));
      if (callee.is(Operation::ValueOf)) {
        reflected.push_back({id, as<ir::Call>(value).arguments[0]});
      } else if (callee.is(Operation::SortSlice, Operation::Swapper)) {
        doubt_locks_behind(catalog, table, {id, as<ir::Call>(value).arguments[0]}, false);
      } else if (callee.is(Operation::Assign)) {
        setting.insert(function.package);
      } else if (value.op == ir::Op::Convert && catalog.is_checked(id) &&
                 catalog.type(value.type).kind == ir::TypeKind::Unsafe) {
        doubt_locks_in(catalog, table, catalog.type(function.values[as<ir::Conversion>(value).x].type).elem,
                       "the lock is given to unsafe code", site);
      }
    }
  }
  for (const Site value : reflected) {
    if (setting.contains(catalog.function(value.function).package)) {
      doubt_locks_behind(catalog, table, value, catalog.is_checked(value.function));
    }
  }
}

}  // namespace chanwatch::fragments
