#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "static/go/ir.hpp"

// What the language says of a type.
namespace chanwatch::ir {

// A predeclared type. An untyped constant's is its default type.
struct Scalar {
  enum class Kind : std::uint8_t { None, Bool, Integer, Float, Complex, String, Nil };

  Kind kind = Kind::None;
  int bits = 0;  // Of a number, on a 64-bit machine.
  bool is_signed = false;

  bool is_integer() const { return kind == Kind::Integer; }
  bool is_unsigned() const { return is_integer() && !is_signed; }
};

Scalar scalar_of(const Program& program, TypeId type);  // Of its underlying type.

// Whether the type, or anything that it holds by value in a field or an element, passes the test.
template <typename Test>
bool holds(const Program& program, TypeId id, const Test& test) {
  const Type& type = program.types[id];
  return test(id) || (type.kind == TypeKind::Array && holds(program, type.elem, test)) ||
         ((type.kind == TypeKind::Struct || type.kind == TypeKind::Tuple) &&
          std::ranges::any_of(type.fields, [&](const Field& field) { return holds(program, field.type, test); }));
}

bool is_comparable(const Program& program, TypeId type);
TypeId innermost_element(const Program& program, TypeId type);     // The underlying type, inside any arrays.
std::size_t field_named(const Type& type, std::string_view name);  // The number of its fields if there is none.

FunctionId method_of(const Program& program, TypeId type, SelectorId selector);  // None if it has no such method.
bool implements(const Program& program, TypeId type, TypeId interface);

std::string_view package_path_of(const Type& type);              // Empty unless a package declares it.
const Package* package_of(const Program& program, TypeId type);  // Null likewise.
std::string short_name(const Program& program, TypeId type);     // For a message, such as "[]*http.Request".

}  // namespace chanwatch::ir
