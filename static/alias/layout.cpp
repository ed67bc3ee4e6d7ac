#include "static/alias/layout.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace chanwatch::alias {

using ir::TypeId;
using ir::TypeKind;

Layout::Layout(const ir::Program& program)
    : types_(program.types),
      primitive_(types_.size()),
      opaque_(types_.size()),
      widths_(types_.size()),
      parts_(types_.size()) {
  classify(program);
  active_ = find_tracked(false);
  const std::vector<bool> tracked = find_tracked(true);
  for (TypeId type = 0; type < std::ssize(types_); ++type) {
    measure(type, tracked);
  }
}

void Layout::classify(const ir::Program& program) {
  absl::flat_hash_set<std::string> opaque_packages;
  for (const ir::Package& package : program.packages) {
    if (package.opaque) {
      opaque_packages.insert(package.path);
    }
  }
  for (const ir::Type& type : types_) {
    if (std::ranges::count(primitive_types, type.name) != 0) {
      primitive_[type.underlying] = true;
    } else if (opaque_packages.contains(type.name.substr(0, type.name.rfind('.')))) {
      // With an unexported member, no other package can spell the same underlying type.
      const bool sealed =
          type.kind == TypeKind::Interface
              ? std::ranges::any_of(type.methods,
                                    [&](auto method) { return !program.selectors[method.first].exported; })
              : type.kind == TypeKind::Struct && !std::ranges::all_of(type.fields, &ir::Field::open);
      opaque_[type.underlying] = opaque_[type.underlying] || sealed;
    }
  }
}

std::vector<bool> Layout::find_tracked(bool with_unsafe) const {
  std::vector<std::vector<TypeId>> containers(types_.size());
  std::vector<TypeId> found;
  for (TypeId id = 0; id < std::ssize(types_); ++id) {
    const ir::Type& type = types_[id];
    if (type.underlying != id || opaque_[id]) {
      continue;
    }
    if (primitive_[id] || type.kind == TypeKind::Chan || type.kind == TypeKind::Func ||
        type.kind == TypeKind::Interface || (with_unsafe && type.kind == TypeKind::Unsafe)) {
      found.push_back(id);
      continue;
    }
    for (const TypeId part : {type.elem, type.key}) {
      if (part != ir::none) {
        containers[underlying(part)].push_back(id);
      }
    }
    for (const ir::Field& field : type.fields) {
      containers[underlying(field.type)].push_back(id);
    }
  }
  std::vector<bool> tracked(types_.size());
  while (!found.empty()) {
    const TypeId type = found.back();
    found.pop_back();
    if (!tracked[type]) {
      tracked[type] = true;
      found.insert(found.end(), containers[type].begin(), containers[type].end());
    }
  }
  return tracked;
}

std::uint32_t Layout::measure(TypeId id, const std::vector<bool>& tracked) {
  id = underlying(id);
  if (!tracked[id] || widths_[id] != 0) {
    return widths_[id];
  }
  const ir::Type& type = types_[id];
  std::uint32_t cells = 1;
  if (type.kind == TypeKind::Array) {
    cells = measure(type.elem, tracked);
  } else if (type.kind == TypeKind::Struct || type.kind == TypeKind::Tuple) {
    cells = primitive_[id] ? 1 : 0;
    for (const ir::Field& field : type.fields) {
      cells += !primitive_[id] || field.open ? measure(field.type, tracked) : 0;
    }
  }
  return widths_[id] = cells;
}

std::uint32_t Layout::field_width(TypeId type, std::size_t field) const {
  const ir::Field& found = types_[type].fields[field];
  return is_opaque(type) || (is_primitive(type) && !found.open) ? 0 : width(found.type);
}

std::uint32_t Layout::field_offset(TypeId type, std::size_t field) const {
  std::uint32_t offset = is_primitive(type) ? 1 : 0;
  for (std::size_t earlier = 0; earlier < field; ++earlier) {
    offset += field_width(type, earlier);
  }
  return offset;
}

const std::vector<Layout::Part>& Layout::parts(TypeId type) {
  std::vector<Part>& known = parts_[underlying(type)];
  if (known.empty()) {
    collect_parts(type, 0, false, known);
  }
  return known;
}

void Layout::collect_parts(TypeId id, std::uint32_t offset, bool repeated, std::vector<Part>& parts) const {
  if (width(id) == 0) {
    return;
  }
  parts.push_back({offset, underlying(id), repeated});
  const ir::Type& type = types_[id];
  if (type.kind == TypeKind::Array) {
    collect_parts(type.elem, offset, true, parts);
  } else if (type.kind == TypeKind::Struct) {
    for (std::size_t field = 0; field < type.fields.size(); ++field) {
      if (field_width(id, field) > 0) {
        collect_parts(type.fields[field].type, offset + field_offset(id, field), repeated, parts);
      }
    }
  }
}

TypeId Layout::element(TypeId type) const {
  while (types_[type].kind == TypeKind::Array) {
    type = types_[type].elem;
  }
  return underlying(type);
}

bool Layout::is_reflection(TypeId id) const {
  const ir::Type& type = types_[id];
  const bool points = type.kind == TypeKind::Pointer || type.kind == TypeKind::Slice;
  return types_[points ? type.elem : id].name == "reflect.Value";
}

ir::FunctionId Layout::method(TypeId type, ir::SelectorId selector) const {
  const auto& methods = types_[type].methods;
  const auto found = std::ranges::lower_bound(methods, std::pair(selector, ir::none));
  return found != methods.end() && found->first == selector ? found->second : ir::none;
}

bool Layout::implements(TypeId type, TypeId interface) const {
  return std::ranges::all_of(types_[interface].methods,
                             [&](const auto& wanted) { return method(type, wanted.first) != ir::none; });
}

}  // namespace chanwatch::alias
