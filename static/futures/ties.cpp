#include "static/futures/ties.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "static/fragments/ignore.hpp"
#include "static/go/instructions.hpp"

namespace chanwatch::futures {
namespace {

constexpr const char* usage = "write //chanwatch:future server, or //chanwatch:future server(len(jobs), s.in, 3)";

class TieReader {
 public:
  TieReader(const ir::Program& program, const Spec& spec, ir::FunctionId function, const Directive& comment)
      : spec_(spec), function_(program.functions[function]), comment_(comment) {
    tie_.function = function;
    tie_.position = {program.files[function_.file], function_.line, function_.name};
    tie_.text = std::string(absl::StripAsciiWhitespace(comment.text.substr(0, comment.text.find("//"))));
  }

  Tie read() {
    std::string text = tie_.text;
    std::erase_if(text, [](char byte) { return byte == ' ' || byte == '\t'; });
    const std::string name = text.substr(0, text.find('('));
    const auto future = std::ranges::find(spec_.futures, name, &Future::name);
    if (future == spec_.futures.end()) {
      refuse(name.empty() ? "this comment names no future" : fmt::format("{} has no future {}", spec_.path, name));
    }
    tie_.future = future - spec_.futures.begin();
    if (name == text) {
      imply(*future);
    } else if (!text.ends_with(')')) {
      refuse("the arguments do not end with `)`");
    } else if (const std::string list = text.substr(name.size() + 1, text.size() - name.size() - 2); !list.empty()) {
      for (const absl::string_view each : absl::StrSplit(list, ',')) {
        tie_.arguments.push_back(argument(std::string(each)));
      }
    }
    if (tie_.arguments.size() != future->parameters.size()) {
      refuse(fmt::format("the future {} takes {} arguments, and gets {}", name, future->parameters.size(),
                         tie_.arguments.size()));
    }
    return tie_;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    throw Error(fmt::format("{}:{}: {}", tie_.position.file, comment_.line, cause), usage);
  }

  ir::ValueId root_named(const std::string& name) const {
    for (ir::ValueId id = 0; id < function_.params + function_.captures; ++id) {
      if (ir::as<ir::Named>(function_.values[id]).name == name) {
        return id;
      }
    }
    return ir::none;
  }

  void imply(const Future& future) {
    const auto missing = std::ranges::find_if(future.parameters,
                                              [&](const Parameter& each) { return root_named(each.name) == ir::none; });
    const bool by_name = missing == future.parameters.end();
    if (!by_name && std::ssize(future.parameters) != function_.params) {
      refuse(fmt::format("{} has no parameter or captured variable {}", function_.name, missing->name));
    }
    for (ir::ValueId id = 0; const Parameter& parameter : future.parameters) {
      tie_.arguments.push_back({by_name ? root_named(parameter.name) : id});
      ++id;
    }
  }

  Argument argument(std::string text) const {
    Argument made;
    if (absl::SimpleAtoi(text, &made.constant) && made.constant >= -largest_number && made.constant <= largest_number) {
      return made;
    }
    made.is_length = text.starts_with("len(") && text.ends_with(')');
    if (made.is_length) {
      text = text.substr(4, text.size() - 5);
    }
    made.fields = absl::StrSplit(text.substr(text.starts_with('&') ? 1 : 0), '.');
    made.root = root_named(made.fields[0]);
    if (made.root == ir::none) {
      refuse(fmt::format("{} has no parameter or captured variable {}", function_.name, made.fields[0]));
    }
    made.fields.erase(made.fields.begin());
    return made;
  }

  const Spec& spec_;
  const ir::Function& function_;
  const Directive& comment_;
  Tie tie_;
};

// The first function that starts on a line. A generic one has several instances.
std::vector<ir::FunctionId> functions_at(const ir::Program& program, const std::vector<ir::FunctionId>& candidates,
                                         std::uint32_t line) {
  std::vector<ir::FunctionId> found;
  for (const ir::FunctionId id : candidates) {
    const ir::Function& function = program.functions[id];
    if (function.line == line && (found.empty() || program.functions[found[0]].name == function.name)) {
      found.push_back(id);
    }
  }
  return found;
}

}  // namespace

Ties find_ties(const ir::Program& program, const Spec& spec) {
  std::map<std::int32_t, std::vector<ir::FunctionId>> by_file;
  for (ir::FunctionId id = 0; const ir::Function& function : program.functions) {
    if (function.kind == ir::FunctionKind::Source && function.file != ir::none &&
        program.origin_of(function) == ir::Origin::Main) {
      by_file[function.file].push_back(id);
    }
    ++id;
  }
  Ties ties;
  for (const auto& [file, functions] : by_file) {
    for (const Directive& comment : read_directives(program.files[file], "chanwatch:future")) {
      const std::vector<ir::FunctionId> found = functions_at(program, functions, comment.covered);
      if (found.empty()) {
        throw Error(fmt::format("{}:{}: no function starts below this comment", program.files[file], comment.line),
                    "put it just above a `func`, with no blank line between them");
      }
      for (const ir::FunctionId id : found) {
        if (!ties.emplace(id, TieReader(program, spec, id, comment).read()).second) {
          throw Error(fmt::format("{}:{}: this function has a future already", program.files[file], comment.line),
                      "keep one of its comments");
        }
      }
    }
  }
  if (ties.empty()) {
    throw Error(fmt::format("no function of {} is tied to a future", program.name),
                "put a comment such as //chanwatch:future server above each function that has one");
  }
  return ties;
}

}  // namespace chanwatch::futures
