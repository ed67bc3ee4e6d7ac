#include "static/ltl/program/variables.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "base/error.hpp"
#include "static/go/instructions.hpp"

namespace chanwatch::data {
namespace {

constexpr std::uint64_t widest_input = 1 << 16;
constexpr std::string_view marker = "chanwatch:input";

// Where a line's // comment begins.
std::size_t comment_in(const std::string& line) {
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (quote == 0 && line.compare(at, 2, "//") == 0) {
      return at;
    }
    if (quote == 0 && line.compare(at, 2, "/*") == 0) {
      at = std::min(line.find("*/", at + 2), line.size()) + 1;
    } else if (quote == 0) {
      quote = std::string_view("\"`'").find(line[at]) != std::string_view::npos ? line[at] : '\0';
    } else if (line[at] == quote) {
      quote = 0;
    } else if (line[at] == '\\' && quote != '`') {
      ++at;
    }
  }
  return std::string::npos;
}

std::string package_name(const ir::Program& program, const ir::Package& package) {
  const bool is_main =
      program.main != ir::none && &package == &program.packages[program.functions[program.main].package];
  return is_main ? "main" : package.path.substr(package.path.rfind('/') + 1);
}

// example.org/shop.(*Cart).Add becomes shop.Cart.Add. The body of a loop over a function counts as its function.
std::string plain_name(std::string name) {
  name.erase(0, name.rfind('/') + 1);
  std::erase_if(name, [](char letter) { return letter == '(' || letter == ')' || letter == '*'; });
  for (std::size_t at = name.find("-range"); at != std::string::npos; at = name.find("-range")) {
    name.erase(at, name.find('.', at) - at);
  }
  return name;
}

std::string backwards(std::string_view path) { return std::string(path.rbegin(), path.rend()) + '.'; }

std::pair<Word, Word> parse_range(const Types& types, const Variable& variable, const std::string& text,
                                  const std::string& place) {
  const bool is_boolean = types.is_boolean(variable.type);
  const std::optional<Integer> integer = is_boolean ? Integer{1, false} : types.integer(variable.type);
  if (!integer || variable.constant) {
    throw Error(fmt::format("{}: {} cannot be an input", place, variable.name),
                "an input is an integer or a bool variable");
  }
  if (is_boolean && text.empty()) {
    return {0, 1};
  }
  const std::size_t dots = text.find("..");
  const auto bound = [&](const std::string& digits) {
    const std::optional<Word> value = parse_constant(digits);
    const bool fits =
        value && integer->wrap(*value) == *value &&
        (integer->is_signed ? (*value < 0) == digits.starts_with('-') || *value == 0 : !digits.starts_with('-'));
    if (!fits) {
      throw Error(fmt::format("{}: \"{}\" is not a range of {}, the type of {}", place, text, types.name(variable.type),
                              variable.name),
                  "write it as LOW..HIGH, such as 0..3");
    }
    return *value;
  };
  const Word low = bound(text.substr(0, dots));
  const Word high = dots == std::string::npos ? low : bound(text.substr(dots + 2));
  if (apply(Operator::Less, *integer, high, low) != 0 || static_cast<std::uint64_t>(high) - low >= widest_input) {
    throw Error(fmt::format("{}: the range {} must hold 1 to {} values", place, text, widest_input));
  }
  return {low, high};
}

}  // namespace

Variables::Variables(const ir::Program& program, const Types& types, const std::vector<Input>& inputs) {
  for (const ir::Package& package : program.packages) {
    if (package.origin != ir::Origin::Standard) {
      add_members(program, package);
    }
  }
  add_locals(program);
  by_ending_.reserve(all_.size());
  for (std::size_t index = 0; index < all_.size(); ++index) {
    by_ending_.emplace_back(backwards(all_[index].path), index);
  }
  std::ranges::sort(by_ending_);
  for (Variable& variable : all_) {
    const std::string brief = variable.path.starts_with("main.") ? variable.path.substr(5) : variable.path;
    const auto is_enough = [&](const std::string& name) {
      return matches(name) == std::vector<const Variable*>{&variable};
    };
    variable.name = is_enough(brief)           ? brief
                    : is_enough(variable.path) ? variable.path
                                               : fmt::format("{}@{}", brief, variable.line);
    if (const std::vector<const Variable*> alike = matches(variable.name); alike.size() > 1) {
      variable.name += fmt::format("@{}", std::ranges::find(alike, &variable) - alike.begin() + 1);
    }
  }
  for (const Input& input : inputs) {
    mark(program, types, input);
  }
}

void Variables::add_members(const ir::Program& program, const ir::Package& package) {
  const std::string prefix = package_name(program, package) + ".";
  for (const ir::Value& value : program.functions[package.init].values) {
    if (const auto constant = as_if<ir::Const>(value); constant && !constant->name.empty()) {
      all_.push_back(
          {.path = prefix + std::string(constant->name), .type = value.type, .constant = std::string(constant->text)});
    } else if (const auto address = as_if<ir::GlobalAddress>(value)) {
      const ir::Global& global = program.globals[address->global];
      if (&program.packages[global.package] == &package && global.line != 0 && global.name != "_") {
        all_.push_back({prefix + global.name, {}, global.type, global.file, global.line, address->global});
      }
    }
  }
}

// A loop's variable has two Allocs, and a generic function's has one in each instance. Those of one type are one
// variable.
void Variables::add_locals(const ir::Program& program) {
  std::map<std::tuple<std::string, std::int32_t, std::uint32_t, ir::TypeId>, std::size_t> known;
  for (ir::FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    const ir::Function& function = program.functions[id];
    if (program.origin_of(function) == ir::Origin::Standard) {
      continue;
    }
    const std::string prefix = plain_name(function.name) + ".";
    for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
      const ir::Value& value = function.values[at];
      const auto alloc = as_if<ir::Alloc>(value);
      if (!alloc || alloc->declared == ir::Declaration::Temporary) {
        continue;
      }
      Variable local{prefix + std::string(alloc->name), {}, program.types[value.type].elem, function.file, value.line};
      const auto [same, is_new] = known.try_emplace({local.path, local.file, local.line, local.type}, all_.size());
      (is_new ? all_.emplace_back(std::move(local)) : all_[same->second]).allocs.emplace_back(id, at);
    }
  }
}

std::vector<const Variable*> Variables::matches(std::string_view name) const {
  const std::size_t at = name.find('@');
  if (name.rfind('@') != at) {
    const std::vector<const Variable*> alike = matches(name.substr(0, name.find('@', at + 1)));
    const Word nth = parse_constant(name.substr(name.find('@', at + 1) + 1)).value_or(0);
    return nth < 1 || nth > std::ssize(alike) ? std::vector<const Variable*>{} : std::vector{alike[nth - 1]};
  }
  const std::optional<Word> line = at == std::string_view::npos ? std::nullopt : parse_constant(name.substr(at + 1));
  name = name.substr(0, at);
  const std::string ending = fmt::format(".{}", name);
  std::vector<const Variable*> best;
  int best_rank = 1;
  const std::string key = backwards(name);
  for (auto each = std::ranges::lower_bound(by_ending_, std::pair(key, std::size_t{0}));
       each != by_ending_.end() && each->first.starts_with(key); ++each) {
    const Variable& variable = all_[each->second];
    // The main package's variables hide main's locals, which hide those of other functions.
    const int rank = line && *line != variable.line          ? 0
                     : variable.path == name                 ? 4
                     : variable.path == "main" + ending      ? 3
                     : variable.path == "main.main" + ending ? 2
                                                             : 1;
    if (rank > best_rank) {
      best.clear();
      best_rank = rank;
    }
    if (rank == best_rank) {
      best.push_back(&variable);
    }
  }
  return best;
}

const Variable* Variables::find(std::string_view name) const {
  constexpr std::size_t listed = 6;
  std::vector<const Variable*> found = matches(name);
  if (found.size() > 1) {
    const char* more = found.size() > listed ? " or others" : "";
    found.resize(std::min(found.size(), listed));
    const auto add_name = [](std::string* text, const Variable* each) { *text += each->name; };
    throw Error(fmt::format("{} may mean {}{}", name, absl::StrJoin(found, " or ", add_name), more),
                "write one of the names that --list-variables shows");
  }
  return found.empty() ? nullptr : found.front();
}

void Variables::mark(const ir::Program& program, const Types& types, const Input& input) {
  const bool by_name = input.file.empty();
  const Variable* named = by_name ? find(input.name) : nullptr;
  const std::string place = by_name ? "--param" : fmt::format("{}:{}", input.file, input.line);
  bool found = false;
  for (Variable& variable : all_) {
    if (by_name ? &variable == named : variable.line == input.line && program.files[variable.file] == input.file) {
      variable.input = parse_range(types, variable, input.range, place);
      found = true;
    }
  }
  if (!found && by_name) {
    throw Error(fmt::format("--param: the program has no variable \"{}\"", input.name),
                "write NAME=LOW..HIGH, with a name that --list-variables shows");
  }
  if (!found) {
    throw Error(place + ": //chanwatch:input marks a line that declares no variable",
                "put it on a declaration, or alone on the line above one");
  }
}

std::vector<Input> marked_inputs(const ir::Program& program) {
  std::set<std::int32_t> files;
  for (const ir::Function& function : program.functions) {
    files.insert(program.origin_of(function) == ir::Origin::Main ? function.file : ir::none);
  }
  for (const ir::Global& global : program.globals) {
    files.insert(program.packages[global.package].origin == ir::Origin::Main ? global.file : ir::none);
  }
  files.erase(ir::none);
  std::vector<Input> inputs;
  for (const std::int32_t index : files) {
    std::ifstream file(program.files[index]);
    std::uint32_t line = 1;
    for (std::string text; std::getline(file, text); ++line) {
      // One that is quoted, or that another comment speaks of, marks nothing.
      const std::size_t at = comment_in(text);
      const std::size_t word = at == std::string::npos ? at : text.find_first_not_of(" \t", at + 2);
      if (word == std::string::npos || text.compare(word, marker.size(), marker) != 0) {
        continue;
      }
      std::string range = text.substr(word + marker.size());
      range = range.substr(0, range.find("//"));
      std::erase_if(range, absl::ascii_isspace);
      inputs.push_back({{}, program.files[index], text.find_first_not_of(" \t") == at ? line + 1 : line, range});
    }
  }
  return inputs;
}

}  // namespace chanwatch::data
