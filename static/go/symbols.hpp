#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <span>
#include <string_view>

#include "base/capnp.hpp"
#include "static/go/ir.hpp"

// After base/capnp.hpp, which it needs.
#include "static/go/entry.capnp.h"

// The linker's first step: which rows of which entries are one type, function or variable, and which row defines it.
namespace chanwatch::linking {

struct Unit;

struct Row {
  const Unit* unit = nullptr;
  std::int32_t index = ir::none;
};

struct Symbol {
  Row definition;
  std::int32_t id = ir::none;  // In the linked program.
  bool reached = false;
};

struct TypeSymbol : Symbol {
  Row dynamic;  // The row that has its methods.
};

struct FunctionSymbol : Symbol {
  std::int32_t package = ir::none;
  std::string_view identity;
  FunctionSymbol* link = nullptr;  // The body that go:linkname gives it.
};

// A package's entry, with a symbol for each row.
struct Unit {
  exported::Entry::Reader entry;
  std::vector<std::int32_t> packages;
  std::vector<ir::Op> ops;
  std::vector<TypeSymbol*> types;
  std::vector<FunctionSymbol*> functions;
  std::vector<Symbol*> globals;
};

// These throw std::out_of_range if nothing defines the symbol.
exported::Type::Reader type_row(Row row);
exported::Function::Reader function_row(const FunctionSymbol& function);
exported::Global::Reader global_row(const Symbol& global);

inline std::string_view view_of(capnp::Text::Reader text) { return {text.begin(), text.size()}; }

class Symbols {
 public:
  Symbols(exported::Manifest::Reader manifest, std::span<const exported::Entry::Reader> entries);

  std::deque<Unit> units;
  std::vector<FunctionSymbol*> foreign;  // What assembly can call, then what C can.
  std::vector<Symbol*> exposed;          // Variables that assembly or another name can reach.

 private:
  void add_rows(Unit& unit);
  void resolve_linker_names(exported::Manifest::Reader manifest);

  using Name = std::pair<std::int32_t, std::string_view>;  // In a package.
  absl::node_hash_map<std::string_view, TypeSymbol> types_;
  absl::node_hash_map<Name, FunctionSymbol> functions_;
  std::deque<FunctionSymbol> unique_functions_;
  absl::node_hash_map<Name, Symbol> globals_;
};

}  // namespace chanwatch::linking
