#include "tools/cli/config.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/small_file.hpp"

namespace chanwatch {
namespace {

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {}

  Config read(const toml::table& top) && {
    for (const auto& [key, node] : top) {
      if (key == "suppress") {
        read_suppressions(node);
      } else if (const toml::table* table = node.as_table()) {
        config_.commands.emplace_back(key.str(), place(key.source()));
        for (const auto& [option, value] : *table) {
          read_setting(key.str(), option, value);
        }
      } else {
        read_setting("", key, node);
      }
    }
    return std::move(config_);
  }

  std::string place(const toml::source_region& region) const { return fmt::format("{}:{}", path_, region.begin.line); }

 private:
  std::string text_of(const toml::key& key, const toml::node& node) const {
    if (node.is_string()) {
      return node.ref<std::string>();
    }
    if (node.is_boolean() || node.is_number()) {
      return node.is_boolean()   ? fmt::to_string(node.ref<bool>())
             : node.is_integer() ? fmt::to_string(node.ref<std::int64_t>())
                                 : fmt::to_string(node.ref<double>());
    }
    throw Error(fmt::format("{}: {} has a value that no option takes", place(key.source()), key.str()),
                "write a string, a number, true or false, or a list of those");
  }

  void read_setting(std::string_view command, const toml::key& key, const toml::node& node) {
    Config::Setting setting{std::string(command), std::string(key.str()), {}, place(key.source())};
    if (const toml::array* list = node.as_array()) {
      for (const toml::node& item : *list) {
        setting.values.push_back(text_of(key, item));
      }
    } else {
      setting.values = {text_of(key, node)};
    }
    config_.settings.push_back(std::move(setting));
  }

  void read_suppressions(const toml::node& node) {
    if (!node.is_array_of_tables()) {
      throw Error(place(node.source()) + ": suppress is not a list of tables", "start each with [[suppress]]");
    }
    for (const toml::node& table : *node.as_array()) {
      config_.suppressions.push_back(read_suppression(*table.as_table()));
    }
  }

  Suppression read_suppression(const toml::table& table) const {
    Suppression rule;
    std::string kind;
    const std::map<std::string_view, std::string*> fields{{"function", &rule.function},
                                                          {"creator", &rule.creator},
                                                          {"package", &rule.package},
                                                          {"kind", &kind},
                                                          {"reason", &rule.reason}};
    for (const auto& [key, value] : table) {
      const auto field = fields.find(key.str());
      if (field == fields.end() || !value.is_string()) {
        throw Error(fmt::format("{}: {} {}", place(key.source()), key.str(),
                                field == fields.end() ? "is an unknown key" : "is not a string"),
                    "a suppression has the strings function, creator, package, kind and reason");
      }
      *field->second = value.ref<std::string>();
      rule.kind = kind_named(kind);
      if (key == "kind" && !rule.kind) {
        throw Error(fmt::format("{}: {} is not a kind of finding", place(key.source()), kind),
                    fmt::format("choose among {}", fmt::join(kind_names(), ", ")));
      }
    }
    if (rule.function.empty() && rule.creator.empty() && rule.package.empty()) {
      throw Error(place(table.source()) + ": this suppression names no code",
                  "give it a function, a creator or a package");
    }
    if (rule.reason.find_first_not_of(" \t\r\n") == std::string::npos) {
      throw Error(place(table.source()) + ": this suppression has no reason",
                  "add one, as in reason = \"fixed in v2\"");
    }
    return rule;
  }

  const std::string& path_;
  Config config_;
};

}  // namespace

Config read_config(const std::string& path) {
  const std::string text = read_small_file(path, "give --config a TOML file");
  try {
    return Reader(path).read(toml::parse(text));
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}: {}", Reader(path).place(error.source()), error.description()), "write it as TOML");
  }
}

}  // namespace chanwatch
