#include "projection/scribble/library.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/small_file.hpp"

namespace chanwatch::protocol {
namespace {

namespace fs = std::filesystem;
using Members = std::map<std::string, Unit::Member>;

constexpr std::size_t most_files = 200;

const Place& place_of(const Unit::Member& member) {
  return member.protocol != nullptr ? member.protocol->name.place : member.declaration->name.place;
}

void declare(Members& members, const syntax::Name& name, const Unit::Member& member) {
  if (const auto [first, added] = members.try_emplace(name.text, member); !added) {
    throw IllFormed(name.place, name.text + " is declared twice", {{place_of(first->second), "first here"}});
  }
}

Unit::Member look_up(const Unit& unit, Members Unit::* members, const std::string& name) {
  const std::size_t dot = name.rfind('.');
  const Unit* owner = &unit;
  if (dot != std::string::npos) {
    const auto module = unit.modules.find(name.substr(0, dot));
    if (module == unit.modules.end()) {
      return {};
    }
    owner = module->second;
  }
  const auto member = (owner->*members).find(name.substr(dot + 1));
  return member == (owner->*members).end() ? Unit::Member{} : member->second;
}

fs::path identity_of(const fs::path& file) {
  std::error_code absent;
  return fs::weakly_canonical(file, absent);
}

}  // namespace

const syntax::Declaration* Unit::declaration_named(const std::string& name) const {
  return look_up(*this, &Unit::declarations, name).declaration;
}

Unit::Member Unit::protocol_named(const syntax::Name& name) const {
  const Member member = look_up(*this, &Unit::protocols, name.text);
  if (member.protocol == nullptr) {
    throw IllFormed(name.place, "there is no protocol " + name.text);
  }
  return member;
}

std::shared_ptr<const Source> read_source(const std::string& path) {
  return make_source(path, read_small_file(path, "name a Scribble file"));
}

Library::Library(const std::shared_ptr<const Source>& source, std::vector<fs::path> import_paths)
    : import_paths_(std::move(import_paths)) {
  add(source);
  // The list grows meanwhile.
  for (std::size_t done = 0; done < units_.size();) {
    resolve_imports(*units_[done++]);
  }
  for (const std::unique_ptr<Unit>& unit : units_) {
    check_names(*unit);
  }
}

Unit& Library::add(const std::shared_ptr<const Source>& source) {
  if (units_.size() == most_files) {
    throw Error(fmt::format("{} is imported after {} other files", source->path, most_files), "import fewer");
  }
  Unit& unit = *units_.emplace_back(std::make_unique<Unit>(Unit{syntax::parse(source)}));
  by_file_[identity_of(source->path)] = &unit;
  for (const syntax::Protocol& protocol : unit.module.protocols) {
    declare(unit.protocols, protocol.name, {&unit, &protocol});
  }
  for (const syntax::Declaration& declaration : unit.module.declarations) {
    declare(unit.declarations, declaration.name, {&unit, nullptr, &declaration});
  }
  if (const std::optional<syntax::Name>& name = unit.module.name) {
    unit.modules = {{name->text, &unit}, {name->text.substr(name->text.rfind('.') + 1), &unit}};
  }
  return unit;
}

// Module a.b.C is the file a/b/C.scr, below the folder in which the importer's own name starts.
const Unit& Library::find(const syntax::Name& module, const Unit& importer) {
  const fs::path folder = fs::path(module.place.source->path).parent_path();
  fs::path root = folder;
  for (const char letter : importer.module.name.value_or(syntax::Name{}).text) {
    root = letter == '.' ? (root / "..").lexically_normal() : root;
  }
  std::vector<fs::path> roots{root, folder};
  roots.insert(roots.end(), import_paths_.begin(), import_paths_.end());
  const std::string file = absl::StrReplaceAll(module.text, {{".", "/"}}) + ".scr";
  for (const fs::path& each : roots) {
    if (std::error_code absent; fs::is_regular_file(each / file, absent)) {
      const auto known = by_file_.find(identity_of(each / file));
      return known != by_file_.end() ? *known->second : add(read_source(each / file));
    }
  }
  throw IllFormed(module.place, fmt::format("there is no module {}: {} is neither beside this module nor below any "
                                            "--import-path",
                                            module.text, file));
}

void Library::resolve_imports(Unit& unit) {
  for (const auto& [module, member, alias] : unit.module.imports) {
    const Unit& imported = find(module, unit);
    if (!member) {
      if (unit.modules.try_emplace(alias.text, &imported).first->second != &imported) {
        throw IllFormed(alias.place, alias.text + " names another module already");
      }
      continue;
    }
    bool found = false;
    for (const auto members : {&Unit::protocols, &Unit::declarations}) {
      if (const Unit::Member own = look_up(imported, members, member->text); own.unit == &imported) {
        declare(unit.*members, alias, own);
        found = true;
      }
    }
    if (!found) {
      throw IllFormed(member->place, fmt::format("{} declares no {}", module.text, member->text));
    }
  }
}

}  // namespace chanwatch::protocol
