#pragma once

#include <string>
#include <vector>

// The man page and the shells' completions, made from what --help shows so that they cannot drift from it.
namespace chanwatch::manual {

struct Option {
  std::vector<std::string> names;  // With their dashes. A positional one has none.
  std::string value;               // Such as FILE. Empty for a flag.
  std::vector<std::string> choices;
  std::string description;

  bool is_positional() const { return !names.front().starts_with('-'); }
};

struct Command {
  std::string name;
  std::string description;
  std::string examples;
  std::vector<Option> options;
};

std::string man_page(const std::vector<Command>& commands, const std::string& version, const std::string& description);
std::string bash_completion(const std::vector<Command>& commands);
std::string zsh_completion(const std::vector<Command>& commands);

}  // namespace chanwatch::manual
