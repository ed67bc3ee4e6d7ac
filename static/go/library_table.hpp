#pragma once

#include <span>
#include <string_view>

#include "static/go/library.hpp"

// The rows behind static/go/library.hpp. A list is separated by spaces, and a name that ends in a star is a prefix.
namespace chanwatch::stdlib {

// A function has one row: that of its name, or else of its longest prefix, or else its package's bare star.
struct FunctionRow {
  std::string_view owners;  // Packages or receivers.
  std::string_view names;
  std::uint64_t traits = 0;
  Operation operation = Operation::None;
};

// Every function of a package has its traits.
struct PackageRow {
  std::string_view paths;
  Package package = Package::None;
  std::uint64_t traits = 0;
  Hooks hooks = Hooks::All;
};

// So does every function or method of these packages whose name starts with one of the verbs.
struct VerbRow {
  std::string_view paths;
  std::string_view verbs;
  Trait trait;
};

template <typename Meaning>
struct NameRow {
  std::string_view names;
  Meaning meaning;
};

std::span<const FunctionRow> function_rows();
std::span<const PackageRow> package_rows();
std::span<const VerbRow> verb_rows();
std::span<const NameRow<Type>> type_rows();
std::span<const NameRow<Variable>> variable_rows();

}  // namespace chanwatch::stdlib
