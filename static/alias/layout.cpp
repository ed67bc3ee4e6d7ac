#include "static/alias/layout.hpp"

#include <absl/container/flat_hash_set.h>

#include "base/components.hpp"

namespace chanwatch::alias {

using ir::TypeId;
using ir::TypeKind;

namespace {

std::vector<bool> find_primitives(const ir::Program& program) {
  std::vector<bool> primitive(program.types.size());
  for (TypeId id = 0; id < std::ssize(program.types); ++id) {
    if (is_primitive_type(stdlib::type_of(program, id))) {
      primitive[program.types[id].underlying] = true;
    }
  }
  return primitive;
}

std::vector<bool> find_opaque(const ir::Program& program, const std::vector<bool>& primitive) {
  absl::flat_hash_set<std::string_view> packages;
  for (const ir::Package& package : program.packages) {
    if (package.opaque) {
      packages.insert(package.path);
    }
  }
  // With an unexported member, no other package can spell the same underlying type.
  const auto is_sealed = [&](const ir::Type& type) {
    return type.kind == TypeKind::Interface
               ? std::ranges::any_of(type.methods,
                                     [&](auto method) { return !program.selectors[method.first].exported; })
               : type.kind == TypeKind::Struct && !std::ranges::all_of(type.fields, &ir::Field::open);
  };
  std::vector<bool> opaque(program.types.size());
  for (const ir::Type& type : program.types) {
    if (!primitive[type.underlying] && packages.contains(ir::package_path_of(type)) && is_sealed(type)) {
      opaque[type.underlying] = true;
    }
  }
  return opaque;
}

}  // namespace

bool is_primitive_type(stdlib::Type type) {
  using enum stdlib::Type;
  return stdlib::is_mutex(type) || type == WaitGroup || type == Cond || type == Pool || type == Map ||
         type == AtomicValue;
}

Layout::Layout(const ir::Program& program)
    : program_(program),
      primitive_(find_primitives(program)),
      opaque_(find_opaque(program, primitive_)),
      parts_(program.types.size() + 1) {}

std::vector<bool> Layout::find_tracked(bool with_unsafe) const {
  std::vector<std::vector<TypeId>> containers(program_.types.size());
  std::vector<TypeId> found;
  for (TypeId id = 0; id < std::ssize(program_.types); ++id) {
    const ir::Type& type = program_.types[id];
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
  return reached_from(containers, std::move(found));
}

ir::Layout Layout::lay_out() const {
  using Inside = ir::Layout::Inside;
  const std::vector<bool> tracked = find_tracked(true);
  const auto shape_of = [&](TypeId type) -> ir::Layout::Shape {
    if (!tracked[underlying(type)]) {
      return {0, Inside::Nothing};
    }
    const TypeKind kind = program_.types[type].kind;
    if (kind == TypeKind::Array || kind == TypeKind::Struct || kind == TypeKind::Tuple) {
      return is_primitive(type) ? ir::Layout::Shape{1, Inside::OpenFields} : ir::Layout::Shape{0, Inside::OneElement};
    }
    return {1, Inside::Nothing};
  };
  return {program_, shape_of};
}

const std::vector<Layout::Part>& Layout::parts(TypeId type) {
  std::vector<Part>& known = parts_[type + 1];
  if (known.empty() && width(type) > 0) {
    cells_.for_each_part(type, [&](const ir::Layout::Part& part) {
      known.push_back({static_cast<std::uint32_t>(part.offset), underlying(part.type), part.repeated});
    });
  }
  return known;
}

bool Layout::is_reflection(TypeId id) const {
  const ir::Type& type = program_.types[id];
  const bool points = type.kind == TypeKind::Pointer || type.kind == TypeKind::Slice;
  return stdlib::type_of(program_, points ? type.elem : id) == stdlib::Type::ReflectValue;
}

}  // namespace chanwatch::alias
