#include "session/offline/protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "base/printable.hpp"
#include "projection/automata/render.hpp"
#include "projection/conformance/binding.hpp"
#include "projection/scribble/check.hpp"
#include "projection/scribble/print.hpp"
#include "projection/synthesis/go_api.hpp"
#include "projection/synthesis/go_names.hpp"
#include "session/output/console.hpp"
#include "session/output/files.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;
using protocol::Checked;
using protocol::IllFormed;
using Written = std::vector<const protocol::syntax::Protocol*>;

void refuse_misplaced(const ProtocolOptions& options) {
  const RoleBindings& bindings = options.bindings;
  for (const auto& [is_given, option, actions] :
       std::initializer_list<std::tuple<bool, std::string_view, std::vector<std::string_view>>>{
           {!bindings.roles.empty(), "--role", {"project", "verify", "synth"}},
           {!options.format.empty(), "--format", {"project", "synth"}},
           {!options.output.empty(), "--output", {"generate"}},
           {!options.package.empty(), "--package", {"generate"}},
           {!options.source.empty(), "--src", {"verify"}},
           {!options.json.empty(), "--json", {"verify"}},
           {!bindings.labels.empty(), "--label", {"verify"}},
           {!bindings.not_messages.empty(), "--not-message", {"verify"}},
           {!options.tags.empty(), "--tags", {"verify", "synth"}}}) {
    if (is_given && std::ranges::count(actions, options.action) == 0) {
      throw Error(fmt::format("{} is an option of `protocol {}`", option, fmt::join(actions, "`, `")), "leave it out");
    }
  }
  if (options.action == "verify" && options.source.empty()) {
    throw Error("`protocol verify` needs the source", "give --src the program's directory or package");
  }
  if (!options.package.empty() && !protocol::is_go_package_name(options.package)) {
    throw Error(options.package + " cannot name a Go library", "give --package a word such as twobuyer");
  }
}

bool is_only_for_import(const protocol::syntax::Module& module) {
  return (module.name || !module.declarations.empty()) &&
         std::ranges::all_of(module.protocols, &protocol::syntax::Protocol::is_auxiliary);
}

// An auxiliary protocol is a fragment, which is checked where it is used.
Written chosen_in(const protocol::Unit& unit, const ProtocolOptions& options) {
  if (unit.module.protocols.empty()) {
    throw IllFormed(unit.module.end, "this file has no protocol");
  }
  Written chosen;
  std::vector<std::string> names;
  for (const protocol::syntax::Protocol& each : unit.module.protocols) {
    names.push_back(each.name.text);
    if (options.bindings.name.empty() ? !each.is_auxiliary : each.name.text == options.bindings.name) {
      chosen.push_back(&each);
    }
  }
  if (chosen.empty() || (chosen.size() > 1 && options.action != "check")) {
    throw Error(fmt::format("{} has {}", options.file,
                            !chosen.empty()                 ? "several protocols"
                            : options.bindings.name.empty() ? "only auxiliary protocols"
                                                            : "no protocol " + options.bindings.name),
                fmt::format("give --name one of {}", fmt::join(names, ", ")));
  }
  return chosen;
}

std::string undecided(const Checked& checked) {
  return fmt::format("{} is well-formed, but whether it is safe is unknown after {}", checked.protocol.name.text,
                     counted(checked.composition.states, "state"));
}

int check_each(const protocol::Unit& unit, const Written& written, protocol::Bounds bounds) {
  bool failed = false;
  bool is_complete = true;
  for (const protocol::syntax::Protocol* each : written) {
    try {
      const Checked checked = protocol::check(unit, *each, bounds);
      bounds.most_states -= std::min(bounds.most_states, checked.composition.states);
      is_complete = is_complete && checked.is_safe;
      std::cout << (checked.is_safe
                        ? fmt::format("{} is well-formed, and safe at capacity {}: {}, {}", each->name.text,
                                      bounds.capacity, counted(each->roles.size(), "role"),
                                      checked.composition.is_complete ? counted(checked.composition.states, "state")
                                                                      : "by the merge alone")
                        : undecided(checked))
                << '\n';
    } catch (const IllFormed& defect) {
      std::cout << defect.describe();
      failed = true;
    }
  }
  return failed ? status::findings : is_complete ? status::clean : status::inconclusive;
}

void project(const protocol::Protocol& whole, const ProtocolOptions& options) {
  const std::vector<std::string>& chosen = options.bindings.roles;
  for (const std::string& role : chosen) {
    if (std::ranges::count(whole.roles, role) == 0) {
      throw Error(fmt::format("{} has no role {}", whole.name.text, role),
                  fmt::format("give --role one of {}", fmt::join(whole.roles, ", ")));
    }
  }
  std::vector<NamedEndpoint> endpoints;
  std::vector<std::string> types;
  for (protocol::Role role = 0; role < whole.roles.size(); ++role) {
    if (!chosen.empty() && std::ranges::count(chosen, whole.roles[role]) == 0) {
      continue;
    }
    if (options.format == "dot") {
      endpoints.emplace_back(whole.roles[role], protocol::endpoint_of(whole, role));
    } else {
      types.push_back(protocol::local_type(whole, role));
    }
  }
  if (!endpoints.empty()) {
    write_dot(std::cout, endpoints);
  }
  std::cout << fmt::to_string(fmt::join(types, "\n"));
}

void generate(const protocol::Protocol& whole, const ProtocolOptions& options) {
  const std::string package = options.package.empty() ? protocol::go_package_for(whole.name.text) : options.package;
  const std::string code = protocol::go_api(whole, package, options.capacity);
  if (options.output.empty() || options.output == "-") {
    std::cout << code;
    return;
  }
  const fs::path path =
      options.output.ends_with(".go") ? fs::path(options.output) : fs::path(options.output) / (package + ".go");
  if (std::string first; std::getline(std::ifstream(path), first) && !first.starts_with(protocol::generated_mark)) {
    throw Error(path.string() + " exists, and chanwatch did not generate it",
                "move it away, or choose another --output");
  }
  std::error_code reported_below;
  fs::create_directories(path.parent_path(), reported_below);
  LateFile file({"--output", path});
  file.open() << code;
  file.close();
  console::note("wrote " + path.string());
}

protocol::Library library_of(const ProtocolOptions& options) {
  const std::vector<std::string>& paths = options.bindings.import_paths;
  return {protocol::read_source(options.file), {paths.begin(), paths.end()}};
}

int act(const ProtocolOptions& options) {
  if (options.action == "synth") {
    return synth_command(options);
  }
  const protocol::Library library = library_of(options);
  if (options.action == "check" && options.bindings.name.empty() && is_only_for_import(library.main().module)) {
    std::cout << printable(options.file) << " is well-formed, and has only declarations for other files to import\n";
    return status::clean;
  }
  const Written written = chosen_in(library.main(), options);
  const protocol::Bounds bounds{options.capacity, options.most_states};
  if (options.action == "check") {
    return check_each(library.main(), written, bounds);
  }
  const Checked checked = protocol::check(library.main(), *written.front(), bounds);
  if (!checked.is_safe) {
    console::warning(undecided(checked));
  }
  if (options.action == "verify") {
    const int verdict = verify_command(checked.protocol, options);
    return verdict == status::clean && !checked.is_safe ? status::inconclusive : verdict;
  }
  (options.action == "project" ? project : generate)(checked.protocol, options);
  return checked.is_safe ? status::clean : status::inconclusive;
}

}  // namespace

protocol::Contract bind_contract(const protocol::Protocol& whole, const RoleBindings& bindings) {
  protocol::Contract contract = protocol::contract_of(whole);
  if (bindings.roles.empty()) {
    throw Error("no function is given for any role of " + whole.name.text,
                fmt::format("add --role {}=main.FUNCTION, and likewise for the others", whole.roles.front()));
  }
  std::ranges::for_each(bindings.roles, std::bind_front(protocol::bind_role, std::ref(contract)));
  std::ranges::for_each(bindings.labels, std::bind_front(protocol::map_label, std::ref(contract)));
  std::ranges::for_each(bindings.not_messages, std::bind_front(protocol::exempt, std::ref(contract)));
  return contract;
}

protocol::Contract read_contract(const std::string& file, const RoleBindings& bindings) {
  const ProtocolOptions options{.file = file, .bindings = bindings};
  try {
    const protocol::Library library = library_of(options);
    return bind_contract(protocol::check(library.main(), *chosen_in(library.main(), options).front(), {}).protocol,
                         bindings);
  } catch (const IllFormed& defect) {
    throw Error(defect.what(), "see `chanwatch protocol check " + file + "`");
  }
}

int protocol_command(const ProtocolOptions& options) {
  refuse_misplaced(options);
  int result = status::findings;
  try {
    result = act(options);
  } catch (const IllFormed& defect) {
    (options.action == "check" ? std::cout : std::cerr) << defect.describe();
  }
  if (!std::cout.flush()) {
    throw system_error("cannot write to standard output", "send it somewhere with room");
  }
  return result;
}

}  // namespace chanwatch
