#include "static/go/symbols.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "static/go/instructions.hpp"

namespace chanwatch::linking {
namespace {

using ir::none;

exported::Entry::Reader entry_of(Row row) {
  if (row.unit == nullptr) {
    throw std::out_of_range("no package defines what one of them names");
  }
  return row.unit->entry;
}

ir::Op op_spelled(std::string_view name) {
  auto op = ir::Op::Param;
  while (ir::spelling(op) != name) {  // It throws after the last.
    op = static_cast<ir::Op>(static_cast<int>(op) + 1);
  }
  return op;
}

void define_once(Row& definition, bool defines, const Unit& unit, std::size_t index) {
  if (defines && definition.unit == nullptr) {
    definition = {&unit, static_cast<std::int32_t>(index)};
  }
}

bool has_body(const FunctionSymbol* function) { return function_row(*function).hasBlocks(); }

// All that has one name for Go's linker. A survey may hold several packages called main.
struct Namesakes {
  std::vector<FunctionSymbol*> functions;
  std::vector<Symbol*> globals;
};

using LinkerNames = absl::flat_hash_map<std::string_view, Namesakes>;

void find_members(const Unit& unit, exported::Package::Reader package, LinkerNames& wanted) {
  for (const std::int32_t index : unit.entry.getDeclared()) {
    FunctionSymbol* const function = unit.functions.at(index);
    if (const auto found = wanted.find(view_of(function_row(*function).getName())); found != wanted.end()) {
      found->second.functions.push_back(function);
    }
  }
  const std::string prefix = (package.getIsProgram() ? "main" : read_text(package.getPath())) + ".";
  for (Symbol* const global : unit.globals) {
    const auto found = wanted.find(prefix + read_text(global_row(*global).getName()));
    if (found != wanted.end() && global->definition.unit == &unit) {
      found->second.globals.push_back(global);
    }
  }
}

}  // namespace

exported::Type::Reader type_row(Row row) { return entry_of(row).getTypes()[row.index]; }

exported::Function::Reader function_row(const FunctionSymbol& function) {
  return entry_of(function.definition).getFunctions()[function.definition.index];
}

exported::Global::Reader global_row(const Symbol& global) {
  return entry_of(global.definition).getGlobals()[global.definition.index];
}

Symbols::Symbols(exported::Manifest::Reader manifest, std::span<const exported::Entry::Reader> entries) {
  absl::flat_hash_map<std::string_view, std::int32_t> packages;
  for (const exported::Entry::Reader entry : entries) {
    packages[view_of(manifest.getPackages()[units.size()].getPath())] = std::ssize(units);
    add_rows(units.emplace_back(
        Unit{.entry = entry,
             .packages = read_each(entry.getPackages(), [&](auto path) { return packages.at(view_of(path)); }),
             .ops = read_each(entry.getOps(), [](auto name) { return op_spelled(view_of(name)); })}));
  }
  resolve_linker_names(manifest);
}

void Symbols::add_rows(Unit& unit) {
  for (const exported::Type::Reader row : unit.entry.getTypes()) {
    TypeSymbol& type = types_[view_of(row.getIdentity())];
    define_once(type.definition, row.getKind() != none || row.getUnderlying() != none, unit, unit.types.size());
    define_once(type.dynamic, row.getDynamic(), unit, unit.types.size());
    unit.types.push_back(&type);
  }
  for (const exported::Function::Reader row : unit.entry.getFunctions()) {
    const Name name(row.getPackage() == none ? none : unit.packages.at(row.getPackage()), view_of(row.getIdentity()));
    FunctionSymbol& function = row.getUnique() ? unique_functions_.emplace_back() : functions_[name];
    std::tie(function.package, function.identity) = name;
    define_once(function.definition, row.getKind() != none, unit, unit.functions.size());
    unit.functions.push_back(&function);
  }
  for (const exported::Global::Reader row : unit.entry.getGlobals()) {
    Symbol& global = globals_[Name(unit.packages.at(row.getPackage()), view_of(row.getName()))];
    define_once(global.definition, row.getType() != none, unit, unit.globals.size());
    unit.globals.push_back(&global);
  }
}

void Symbols::resolve_linker_names(exported::Manifest::Reader manifest) {
  LinkerNames in_assembly;
  LinkerNames renamed;
  for (const Unit& unit : units) {
    for (const capnp::Text::Reader name : unit.entry.getAssembly()) {
      in_assembly[view_of(name)];
    }
    for (const exported::Linkname::Reader local : unit.entry.getLinknames()) {
      Namesakes& names = renamed[view_of(local.getSymbol())];
      local.getGlobal() == none ? names.functions.push_back(unit.functions.at(local.getFunction()))
                                : names.globals.push_back(unit.globals.at(local.getGlobal()));
    }
  }
  for (std::size_t id = 0; id < units.size(); ++id) {
    find_members(units[id], manifest.getPackages()[id], in_assembly);
    find_members(units[id], manifest.getPackages()[id], renamed);
  }
  for (const Unit& unit : units) {
    for (const capnp::Text::Reader name : unit.entry.getAssembly()) {
      const Namesakes& names = in_assembly[view_of(name)];
      std::ranges::copy_if(names.functions, std::back_inserter(foreign), has_body);
      exposed.insert(exposed.end(), names.globals.begin(), names.globals.end());
    }
  }
  for (const Unit& unit : units) {
    for (const exported::Linkname::Reader local : unit.entry.getLinknames()) {
      const Namesakes names = std::exchange(renamed[view_of(local.getSymbol())], {});
      const auto body = std::find_if(names.functions.rbegin(), names.functions.rend(), has_body);
      for (FunctionSymbol* const function : names.functions) {
        function->link = body == names.functions.rend() || has_body(function) ? function->link : *body;
      }
      if (names.functions.size() + names.globals.size() > 1) {
        exposed.insert(exposed.end(), names.globals.begin(), names.globals.end());
      }
    }
  }
  for (const Unit& unit : units) {
    for (const std::int32_t index : unit.entry.getSetElsewhere()) {
      exposed.push_back(unit.globals.at(index));
    }
    for (const std::int32_t index : unit.entry.getCallbacks()) {
      foreign.push_back(unit.functions.at(index));
    }
  }
}

}  // namespace chanwatch::linking
