#pragma once

#include "report/suppressions.hpp"

namespace chanwatch {

// What a TOML file says. Which options there are is for the command line to know.
struct Config {
  struct Setting {
    std::string command;  // Empty for every command that has the option.
    std::string option;
    std::vector<std::string> values;
    std::string place;  // "file:line".
  };

  std::vector<Setting> settings;
  std::vector<std::pair<std::string, std::string>> commands;  // The name and place of each table.
  std::vector<Suppression> suppressions;
};

Config read_config(const std::string& path);  // Throws Error, with the line.

}  // namespace chanwatch
