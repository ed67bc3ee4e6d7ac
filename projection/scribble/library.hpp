#pragma once

#include <filesystem>
#include <map>

#include "projection/scribble/syntax.hpp"

namespace chanwatch::protocol {

// A file, with all that its names stand for.
struct Unit {
  struct Member {
    const Unit* unit = nullptr;
    const syntax::Protocol* protocol = nullptr;  // One of these two.
    const syntax::Declaration* declaration = nullptr;
  };

  const syntax::Declaration* declaration_named(const std::string& name) const;  // Null if there is none.
  Member protocol_named(const syntax::Name& name) const;                        // Throws IllFormed.

  syntax::Module module;
  // Protocols and declarations have names of their own.
  std::map<std::string, Member> protocols;
  std::map<std::string, Member> declarations;
  std::map<std::string, const Unit*> modules;
};

// A file and those that it imports, with every name checked. Throws IllFormed or Error.
class Library {
 public:
  Library(const std::shared_ptr<const Source>& source, std::vector<std::filesystem::path> import_paths);

  const Unit& main() const { return *units_.front(); }

 private:
  Unit& add(const std::shared_ptr<const Source>& source);
  const Unit& find(const syntax::Name& module, const Unit& importer);
  void resolve_imports(Unit& unit);

  std::vector<std::filesystem::path> import_paths_;
  std::vector<std::unique_ptr<Unit>> units_;
  std::map<std::filesystem::path, const Unit*> by_file_;
};

std::shared_ptr<const Source> read_source(const std::string& path);  // Throws Error.

void check_names(const Unit& unit);  // Throws IllFormed.

// The Go type of a name that needs no declaration in either dialect, or nothing.
std::string_view built_in_type(std::string_view name);

}  // namespace chanwatch::protocol
