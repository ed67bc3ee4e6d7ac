#include "static/futures/go_types.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "static/ltl/program/names.hpp"

namespace chanwatch::futures {

using ir::TypeKind;

GoTypes::GoTypes(const ir::Program& program) : program_(program) {
  for (const ir::Function& function : program.functions) {
    const std::size_t dot = function.name.rfind('.');
    const char first = function.name[dot + 1];
    if (dot != std::string::npos && first != '_' && (first < 'a' || first > 'z')) {
      std::string owner = function.name.substr(0, dot);
      std::erase_if(owner, [](char byte) { return byte == '(' || byte == '*' || byte == ')'; });
      receivers_.insert(std::move(owner));
    }
  }
}

std::optional<Width> GoTypes::width(ir::TypeId type) const {
  static const std::map<std::string_view, Width> widths{
      {"int", {64, true}},      {"int64", {64, true}},       {"int32", {32, true}},       {"rune", {32, true}},
      {"int16", {16, true}},    {"int8", {8, true}},         {"uint", {64, false}},       {"uint64", {64, false}},
      {"uint32", {32, false}},  {"uint16", {16, false}},     {"uint8", {8, false}},       {"byte", {8, false}},
      {"uintptr", {64, false}}, {"untyped int", {64, true}}, {"untyped rune", {32, true}}};
  const auto found = widths.find((*this)[(*this)[type].underlying].name);
  return found == widths.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Sort> GoTypes::sort(ir::TypeId type) const {
  const ir::Type& shape = (*this)[(*this)[type].underlying];
  if (width(type)) {
    return Sort::Int;
  }
  if (shape.kind == TypeKind::Chan) {
    return Sort::Chan;
  }
  if (is_group(type) || (shape.kind == TypeKind::Pointer && is_group(shape.elem))) {
    return Sort::Group;
  }
  if (shape.name == "bool" || shape.name == "untyped bool") {
    return Sort::Bool;
  }
  return shape.name == "string" || shape.name == "untyped string" ? std::optional(Sort::String) : std::nullopt;
}

bool GoTypes::holds_sync(ir::TypeId type) const {
  const ir::Type& shape = (*this)[type];
  return is_group(type) || is_mutex(type) || (shape.kind == TypeKind::Array && holds_sync(shape.elem)) ||
         (shape.kind == TypeKind::Struct &&
          std::ranges::any_of(shape.fields, [&](const ir::Field& field) { return holds_sync(field.type); }));
}

bool GoTypes::holds_pointer(ir::TypeId type) const {
  const ir::Type& shape = (*this)[type];
  return shape.kind == TypeKind::Pointer ||
         (shape.kind == TypeKind::Struct &&
          std::ranges::any_of(shape.fields, [&](const ir::Field& field) { return holds_pointer(field.type); }));
}

const ir::Package* GoTypes::package_of(ir::TypeId type) const {
  const std::string& name = (*this)[type].name;
  const auto found = std::ranges::find(program_.packages, name.substr(0, name.rfind('.')), &ir::Package::path);
  return found == program_.packages.end() || name.find('.') == std::string::npos ? nullptr : &*found;
}

bool GoTypes::is_library_struct(ir::TypeId type) const {
  const ir::Package* package = (*this)[type].kind == TypeKind::Struct ? package_of(type) : nullptr;
  return package != nullptr && package->origin == ir::Origin::Standard && !is_group(type);
}

bool GoTypes::is_service(ir::TypeId type) const {
  return (*this)[type].kind == TypeKind::Pointer &&
         data::is_among((*this)[(*this)[type].elem].name,
                        {"log.Logger", "log/slog.Logger", "math/rand.Rand", "math/rand/v2.Rand"});
}

bool GoTypes::is_plain(ir::TypeId type) const {
  const ir::Type& shape = (*this)[type];
  return shape.kind == TypeKind::Basic || shape.name == "time.Time" ||
         (shape.kind == TypeKind::Array && is_plain(shape.elem)) ||
         ((shape.kind == TypeKind::Struct || shape.kind == TypeKind::Tuple) &&
          std::ranges::all_of(shape.fields, [&](const ir::Field& field) { return is_plain(field.type); }));
}

bool GoTypes::has_own_methods(ir::TypeId type) const {
  if ((*this)[type].underlying == type || (*this)[type].kind == TypeKind::Interface) {
    return false;
  }
  // Only the main module's functions are all known.
  const ir::Package* package = package_of(type);
  return package != nullptr && package->origin != ir::Origin::Main ? package->origin == ir::Origin::Dependency
                                                                   : receivers_.contains((*this)[type].name);
}

std::string GoTypes::name(ir::TypeId type) const {
  constexpr std::array kinds{"value", "pointer", "pointer", "slice",    "array",    "channel",
                             "map",   "struct",  "tuple",   "function", "interface"};
  const ir::Type& shape = (*this)[type];
  return shape.name.empty() ? kinds[static_cast<std::size_t>(shape.kind)] : shape.name;
}

}  // namespace chanwatch::futures
