#include "static/futures/symbolic/go_types.hpp"

#include <algorithm>
#include <array>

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

std::optional<Sort> GoTypes::sort(ir::TypeId type) const {
  const ir::Type& shape = (*this)[(*this)[type].underlying];
  if (is_integer(type)) {
    return Sort::Int;
  }
  if (shape.kind == TypeKind::Chan) {
    return Sort::Chan;
  }
  if (is_group(type) || (shape.kind == TypeKind::Pointer && is_group(shape.elem))) {
    return Sort::Group;
  }
  const ir::Scalar::Kind kind = scalar(type).kind;
  return kind == ir::Scalar::Kind::Bool     ? Sort::Bool
         : kind == ir::Scalar::Kind::String ? std::optional(Sort::String)
                                            : std::nullopt;
}

bool GoTypes::holds_sync(ir::TypeId type) const {
  return ir::holds(program_, type, [&](ir::TypeId part) { return is_group(part) || is_mutex(part); });
}

bool GoTypes::holds_pointer(ir::TypeId type) const {
  const ir::Type& shape = (*this)[type];
  return shape.kind == TypeKind::Pointer ||
         (shape.kind == TypeKind::Struct &&
          std::ranges::any_of(shape.fields, [&](const ir::Field& field) { return holds_pointer(field.type); }));
}

bool GoTypes::is_library_struct(ir::TypeId type) const {
  const ir::Package* package = (*this)[type].kind == TypeKind::Struct ? ir::package_of(program_, type) : nullptr;
  return package != nullptr && package->origin == ir::Origin::Standard && !is_group(type);
}

bool GoTypes::is_logger_or_generator(ir::TypeId type) const {
  const stdlib::Type pointee = stdlib::pointee_of(program_, type);
  return pointee == stdlib::Type::Logger || pointee == stdlib::Type::SlogLogger || pointee == stdlib::Type::Rand;
}

bool GoTypes::is_plain(ir::TypeId type) const {
  const ir::Type& shape = (*this)[type];
  return shape.kind == TypeKind::Basic || library_type(type) == stdlib::Type::Time ||
         (shape.kind == TypeKind::Array && is_plain(shape.elem)) ||
         ((shape.kind == TypeKind::Struct || shape.kind == TypeKind::Tuple) &&
          std::ranges::all_of(shape.fields, [&](const ir::Field& field) { return is_plain(field.type); }));
}

bool GoTypes::has_own_methods(ir::TypeId type) const {
  if ((*this)[type].underlying == type || (*this)[type].kind == TypeKind::Interface) {
    return false;
  }
  // Only the main module's functions are all known.
  const ir::Package* package = ir::package_of(program_, type);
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
