#include "static/go/types.hpp"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

namespace chanwatch::ir {

Scalar scalar_of(const Program& program, TypeId type) {
  using enum Scalar::Kind;
  constexpr std::string_view untyped = "untyped ";
  static const absl::flat_hash_map<std::string_view, Scalar> scalars{{"bool", {Bool}},
                                                                     {"string", {String}},
                                                                     {"nil", {Nil}},
                                                                     {"int", {Integer, 64, true}},
                                                                     {"int8", {Integer, 8, true}},
                                                                     {"int16", {Integer, 16, true}},
                                                                     {"int32", {Integer, 32, true}},
                                                                     {"int64", {Integer, 64, true}},
                                                                     {"rune", {Integer, 32, true}},
                                                                     {"uint", {Integer, 64}},
                                                                     {"uint8", {Integer, 8}},
                                                                     {"uint16", {Integer, 16}},
                                                                     {"uint32", {Integer, 32}},
                                                                     {"uint64", {Integer, 64}},
                                                                     {"byte", {Integer, 8}},
                                                                     {"uintptr", {Integer, 64}},
                                                                     {"float", {Float, 64}},
                                                                     {"float32", {Float, 32}},
                                                                     {"float64", {Float, 64}},
                                                                     {"complex", {Complex, 128}},
                                                                     {"complex64", {Complex, 64}},
                                                                     {"complex128", {Complex, 128}}};
  if (type == none || program.types[type].kind != TypeKind::Basic) {
    return {};
  }
  const std::string_view name = program.types[program.types[type].underlying].name;
  const auto found = scalars.find(name.substr(name.starts_with(untyped) ? untyped.size() : 0));
  return found == scalars.end() ? Scalar{} : found->second;
}

bool is_comparable(const Program& program, TypeId type) {
  return !holds(program, type, [&](TypeId part) {
    const TypeKind kind = program.types[part].kind;
    return kind == TypeKind::Slice || kind == TypeKind::Map || kind == TypeKind::Func;
  });
}

TypeId innermost_element(const Program& program, TypeId type) {
  while (program.types[type].kind == TypeKind::Array) {
    type = program.types[type].elem;
  }
  return program.types[type].underlying;
}

std::size_t field_named(const Type& type, std::string_view name) {
  return std::ranges::find(type.fields, name, &Field::name) - type.fields.begin();
}

FunctionId method_of(const Program& program, TypeId type, SelectorId selector) {
  const auto& methods = program.types[type].methods;
  const auto found = std::ranges::lower_bound(methods, std::pair(selector, none));
  return found != methods.end() && found->first == selector ? found->second : none;
}

bool implements(const Program& program, TypeId type, TypeId interface) {
  return std::ranges::all_of(program.types[interface].methods,
                             [&](const auto& wanted) { return method_of(program, type, wanted.first) != none; });
}

std::string_view package_path_of(const Type& type) {
  const std::string_view name = type.name;
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? std::string_view() : name.substr(0, dot);
}

const Package* package_of(const Program& program, TypeId type) {
  const auto found = std::ranges::find(program.packages, package_path_of(program.types[type]), &Package::path);
  return found == program.packages.end() ? nullptr : &*found;
}

std::string short_name(const Program& program, TypeId id) {
  const Type& type = program.types[id];
  if (!type.name.empty()) {
    return std::string(type.kind == TypeKind::Chan ? type.name : type.name.substr(type.name.rfind('/') + 1));
  }
  switch (type.kind) {
    case TypeKind::Pointer:
      return "*" + short_name(program, type.elem);
    case TypeKind::Slice:
      return "[]" + short_name(program, type.elem);
    case TypeKind::Array:
      return fmt::format("[{}]{}", type.length, short_name(program, type.elem));
    case TypeKind::Map:
      return fmt::format("map[{}]{}", short_name(program, type.key), short_name(program, type.elem));
    case TypeKind::Func:
      return "func";
    case TypeKind::Interface:
      return "interface";
    default:
      return "struct";
  }
}

}  // namespace chanwatch::ir
