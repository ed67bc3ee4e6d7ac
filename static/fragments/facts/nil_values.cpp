#include "static/fragments/facts/nil_values.hpp"

#include <algorithm>

#include "static/fragments/facts/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;
using ir::TypeKind;

constexpr int deepest = 4;  // Fields and results that a value is followed through.

// Whether the function reads a field through this parameter before it calls anything, and not only in `user`.
bool is_used_at_once(const Catalog& catalog, Site parameter, Site user) {
  const ir::Function& function = catalog.function(parameter.function);
  for (Site site{parameter.function, function.blocks[0].first};
       site.value < function.blocks[0].end && site != user && !catalog.value(site).is_call(); ++site.value) {
    if (catalog.value(site).op == Op::FieldAddr && dereferenced_by(catalog.value(site)) == parameter.value) {
      return true;
    }
  }
  return false;
}

}  // namespace

NilValues::NilValues(const Catalog& catalog) : catalog_(catalog) {
  const ir::Program& program = catalog.program();
  const auto note_zero = [&](ir::TypeId type) {
    if (type != ir::none) {
      zero_types_.insert(catalog.type(type).underlying);
    }
  };
  for (ir::TypeId id = 0; id < std::ssize(program.types); ++id) {
    const ir::Type& type = catalog.type(id);
    note_zero(type.kind == TypeKind::Pointer ? ir::none : type.elem);
    note_zero(program.exported.empty() || type.name.empty() || catalog.is_private(id) ? ir::none : id);
    for (const ir::Field& field : type.fields) {
      note_zero(type.kind == TypeKind::Struct ? field.type : ir::none);
    }
  }
  for (const ir::Global& global : program.globals) {
    note_zero(global.type);
  }
  for (ir::FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    const ir::Function& function = catalog.function(id);
    for (Site site{id, 0}; site.value < std::ssize(function.values); ++site.value) {
      const ir::Value& value = catalog.value(site);
      if (value.op == Op::Const) {
        note_zero(value.type);
      } else if (value.op == Op::Alloc) {
        note_zero_fields(site);
      } else if (const auto store = as_if<ir::Store>(value); store && function.values[store->address].op != Op::Load) {
        const FieldKey field = catalog.field_of(function, store->address);
        stored_[field].push_back({id, store->value});
        if (function.kind == ir::FunctionKind::Initializer) {
          initialised_.insert(field);
        }
      }
    }
  }
}

void NilValues::note_zero_fields(Site variable) {
  const ir::Function& function = catalog_.function(variable.function);
  const ir::TypeId id = catalog_.type(catalog_.type(catalog_.value(variable).type).elem).underlying;
  const auto end = function.values.begin() + function.blocks[block_of(function, variable.value)].end;
  for (FieldKey field{id, 0};
       catalog_.type(id).kind == TypeKind::Struct && field.index < std::ssize(catalog_.type(id).fields);
       ++field.index) {
    if (!starts_as_zero_.contains(field) &&
        std::none_of(function.values.begin() + variable.value, end, [&](const ir::Value& value) {
          const auto store = as_if<ir::Store>(value);
          return store && base_of(function, store->address) == variable.value &&
                 catalog_.field_of(function, store->address) == field;
        })) {
      starts_as_zero_.insert(field);
    }
  }
}

// Reflection, which decoders use, can set an exported field.
bool NilValues::is_always_set(FieldKey field) const {
  return field && !catalog_.is_address_taken(field) && stored_.contains(field) &&
         (field.owner == ir::none ? initialised_.contains(field)
                                  : !zero_types_.contains(field.owner) && !starts_as_zero_.contains(field) &&
                                        !catalog_.type(field.owner).fields[field.index].open);
}

bool NilValues::is_made(Site value, Site user, int depth) const {
  if (catalog_.value(value).op == Op::Param && is_used_at_once(catalog_, value, user)) {
    return true;
  }
  const auto is_made_too = [&](Site each) { return depth < deepest && is_made(each, user, depth + 1); };
  return std::ranges::all_of(sources_of(catalog_, value), [&](Site source) {
    const ir::Function& function = catalog_.function(source.function);
    const ir::Value& made = function.values[source.value];
    const ir::FunctionId callee = static_callee(function, made);
    if (made.op == Op::Load) {
      const FieldKey field = catalog_.field_of(function, source.value);
      const bool is_url = catalog_.library_owner(field) == stdlib::Type::Request &&
                          stdlib::pointee_of(catalog_.program(), made.type) == stdlib::Type::Url;
      return is_url || (is_always_set(field) && std::ranges::all_of(stored_.at(field), is_made_too));
    }
    if (callee != ir::none) {
      return catalog_.has_body(callee) && !catalog_.catches(callee) &&
             std::ranges::all_of(catalog_.function(callee).values, [&](const ir::Value& each) {
               return each.op != Op::Return || is_made_too({callee, as<ir::Return>(each).results[0]});
             });
    }
    if (made.op == Op::Param) {
      return is_used_at_once(catalog_, source, user) ||
             stdlib::pointee_of(catalog_.program(), made.type) == stdlib::Type::Request;
    }
    return made.op == Op::Alloc || made.op == Op::MakeMap || made.op == Op::Global || made.op == Op::Capture ||
           made.op == Op::FieldAddr || made.op == Op::IndexAddr;
  });
}

bool NilValues::may_be_nil(Site user) const {
  return !is_made({user.function, dereferenced_by(catalog_.value(user))}, user, 0);
}

}  // namespace chanwatch::fragments
