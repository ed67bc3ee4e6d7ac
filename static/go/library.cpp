#include "static/go/library.hpp"

#include <algorithm>
#include <cassert>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "static/go/instructions.hpp"
#include "static/go/library_table.hpp"
#include "static/go/types.hpp"

namespace chanwatch::stdlib {
namespace {

std::vector<std::string_view> words_of(std::string_view list) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; at < list.size(); at += words.back().size() + 1) {
    words.push_back(list.substr(at, list.find(' ', at) - at));
  }
  return words;
}

// Finds the entry of a name, or else of its longest prefix that ends in a star.
template <typename Entry>
class Names {
 public:
  void add(std::string_view list, Entry entry) {
    for (const std::string_view name : words_of(list)) {
      if (name.ends_with('*')) {
        prefixes_.emplace_back(name.substr(0, name.size() - 1), entry);
      } else {
        [[maybe_unused]] const bool added = exact_.emplace(name, entry).second;
        assert(added);
      }
    }
    std::ranges::sort(prefixes_, std::greater(), [](const auto& each) { return each.first.size(); });
  }

  Entry exactly(std::string_view name) const {
    const auto found = exact_.find(name);
    return found == exact_.end() ? Entry{} : found->second;
  }

  Entry by_prefix(std::string_view name) const {
    const auto found = std::ranges::find_if(prefixes_, [&](const auto& each) { return name.starts_with(each.first); });
    return found == prefixes_.end() ? Entry{} : found->second;
  }

  Entry find(std::string_view name) const {
    const Entry entry = exactly(name);
    return entry != Entry{} ? entry : by_prefix(name);
  }

 private:
  std::unordered_map<std::string_view, Entry> exact_;
  std::vector<std::pair<std::string_view, Entry>> prefixes_;
};

struct Index {
  Index() {
    for (const FunctionRow& row : function_rows()) {
      for (const std::string_view owner : words_of(row.owners)) {
        members[owner].add(row.names, &row);
      }
    }
    for (const PackageRow& row : package_rows()) {
      packages.add(row.paths, &row);
    }
    for (const VerbRow& row : verb_rows()) {
      for (const std::string_view path : words_of(row.paths)) {
        for (const std::string_view verb : words_of(row.verbs)) {
          verbs[path].emplace_back(verb, row.trait);
        }
      }
    }
    for (const auto& [names, type] : type_rows()) {
      types.add(names, type);
    }
    for (const auto& [names, variable] : variable_rows()) {
      variables.add(names, variable);
    }
  }

  const Names<const FunctionRow*>& members_of(std::string_view owner) const {
    static const Names<const FunctionRow*> nothing;
    const auto found = members.find(owner);
    return found == members.end() ? nothing : found->second;
  }

  std::unordered_map<std::string_view, Names<const FunctionRow*>> members;                      // By owner.
  std::unordered_map<std::string_view, std::vector<std::pair<std::string_view, Trait>>> verbs;  // By package.
  Names<const PackageRow*> packages;
  Names<Type> types;
  Names<Variable> variables;
};

const Index& the_index() {
  static const Index index;
  return index;
}

// The linker escapes a dot in the last part of a path.
std::string_view path_in(std::string_view name) { return name.substr(0, name.find('.', name.rfind('/') + 1)); }
std::string_view member_in(std::string_view name) { return name.substr(name.rfind('.') + 1); }

// Nobody else can publish under golang.org/x.
bool is_of_go(const ir::Package& package) {
  return package.origin == ir::Origin::Standard || package.path.starts_with("golang.org/x/");
}

bool is_declared_by_go(const ir::Program& program, ir::TypeId type) {
  const ir::Package* package = ir::package_of(program, type);
  return package == nullptr || is_of_go(*package);
}

Function with_package(std::string_view path) {
  const PackageRow* row = the_index().packages.find(path);
  return row == nullptr ? Function{} : Function{.package = row->package, .hooks = row->hooks, .traits = row->traits};
}

Function with_row(Function function, const FunctionRow* row) {
  if (row != nullptr) {
    function.is_listed = true;
    function.operation = row->operation;
    function.traits |= row->traits;
  }
  if (function.has(CallsNow)) {
    function.traits &= ~std::uint64_t{NoCallback};
  }
  return function;
}

Function added_by_cgo(std::string_view name) {
  const std::string_view member = member_in(name);
  return member.starts_with('_') ? with_row({}, the_index().members_of("C").find(member)) : Function{};
}

bool is_in(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

Function function_named(std::string_view name) {
  const Index& index = the_index();
  const std::string_view path = path_in(name);
  const std::string_view member = member_in(name);
  if (const Function added = added_by_cgo(name); added.is_listed || path.size() == name.size()) {
    return added;
  }
  Function function = with_package(path);
  std::string_view owner = name.substr(0, name.size() - member.size() - 1);
  if (const std::string_view receiver = owner.substr(path.size()); receiver.starts_with(".(*")) {
    function.receiver = type_named(std::string(path).append(".").append(receiver.substr(3, receiver.size() - 4)));
    // The types behind reflect.Type have its methods.
    if (function.package == Package::Reflect && receiver[3] >= 'a' && receiver[3] <= 'z') {
      owner = "reflect.Type";
    }
  } else {
    function.receiver = type_named(owner);
  }
  // A method value is named as a function of its package, with a suffix.
  const bool is_method_value = member.find('$') != std::string_view::npos;
  const FunctionRow* row =
      is_method_value ? index.members_of(owner).exactly(member) : index.members_of(owner).find(member);
  function = with_row(function, row != nullptr ? row : index.members_of(path).by_prefix(""));
  if (function.has(Formats) && member.ends_with('f')) {
    function.traits |= TakesFormat;
  }
  if (const auto verbs = index.verbs.find(path); verbs != index.verbs.end()) {
    for (const auto& [verb, trait] : verbs->second) {
      function.traits |= member.starts_with(verb) ? trait : std::uint64_t{0};
    }
  }
  return function;
}

Function lookup(const ir::Program& program, const ir::Function& function) {
  if (function.package != ir::none && !is_of_go(program.packages[function.package])) {
    return function.parent == ir::none ? added_by_cgo(function.name) : Function{};
  }
  if (function.parent == ir::none && function.kind != ir::FunctionKind::Wrapper) {
    return function_named(function.name);
  }
  // A wrapper belongs to the package of its method, and is named after its receiver, which may be the program's.
  const std::string_view path = path_in(function.name);
  if (function.package == ir::none || program.packages[function.package].path != path) {
    return {};
  }
  const Function named = function_named(function.name);
  return named.is(Operation::BindLock) ? named : with_package(path);
}

Function lookup(const ir::Program& program, ir::FunctionId function) {
  return function == ir::none ? Function{} : lookup(program, program.functions[function]);
}

Function callee(const ir::Program& program, const ir::Function& caller, const ir::Value& call) {
  return lookup(program, ir::static_callee(caller, call));
}

Function method(Type receiver, std::string_view name) {
  const std::string_view type = words_of(std::ranges::find(type_rows(), receiver, &NameRow<Type>::meaning)->names)[0];
  const Function by_value = function_named(std::string(type).append(".").append(name));
  return by_value.is_listed
             ? by_value
             : function_named(
                   std::string(path_in(type)).append(".(*").append(member_in(type)).append(").").append(name));
}

Function of_unsafe(std::string_view name) { return function_named(std::string("unsafe.").append(name)); }

Type type_named(std::string_view name) { return the_index().types.exactly(name); }

Type type_of(const ir::Program& program, ir::TypeId type) {
  const Type named =
      type == ir::none || program.types[type].name.empty() ? Type::None : type_named(program.types[type].name);
  return named != Type::None && is_declared_by_go(program, type) ? named : Type::None;
}

Type pointee_of(const ir::Program& program, ir::TypeId type) {
  const bool points = type != ir::none && program.types[type].kind == ir::TypeKind::Pointer;
  return points ? type_of(program, program.types[type].elem) : Type::None;
}

Package package_of(const ir::Program& program, ir::TypeId type) {
  const Package named =
      type == ir::none ? Package::None : with_package(ir::package_path_of(program.types[type])).package;
  return named != Package::None && is_declared_by_go(program, type) ? named : Package::None;
}

Package package_of(const ir::Package& package) {
  return is_of_go(package) ? with_package(package.path).package : Package::None;
}

Variable variable_of(const ir::Program& program, const ir::Global& global) {
  if (global.package == ir::none || !is_of_go(program.packages[global.package])) {
    return Variable::None;
  }
  return the_index().variables.exactly(program.packages[global.package].path + "." + global.name);
}

std::string_view registry_of(std::string_view name) {
  const std::string_view path = name.substr(0, name.find('.'));
  return with_package(path).has(Logs) ? "log" : path;
}

std::optional<Bounds> Function::bounds() const {
  if (has(NeedsPositive | NeedsNatural)) {
    return Bounds{has(NeedsPositive) ? 1 : 0, std::numeric_limits<std::int64_t>::max()};
  }
  if (has(NeedsBase | NeedsFloatSize)) {
    return has(NeedsBase) ? Bounds{2, 36} : Bounds{32, 64, true};
  }
  return std::nullopt;
}

Hooks Function::hooks_on(const ir::Type& parameter) const {
  if (has(SeeksMethods)) {
    return Hooks::Methods;
  }
  if (has(NoHooks)) {
    return Hooks::None;
  }
  if (parameter.name == "error") {
    return Hooks::Printing;
  }
  if (parameter.kind != ir::TypeKind::Interface || parameter.methods.empty()) {
    return hooks;
  }
  if (is(Operation::Fprint) || has(Logs) || package == Package::Json) {
    return Hooks::None;
  }
  return package == Package::Io ? Hooks::Streams : Hooks::Methods;
}

bool is_hook(Hooks hooks, std::string_view method) {
  switch (hooks) {
    case Hooks::Printing:
      return is_in(method, {"String", "GoString", "Error", "Format", "Scan", "Is", "As", "Unwrap"});
    case Hooks::Logging:
      return method == "LogValue" || is_hook(Hooks::Printing, method) || is_hook(Hooks::Encoding, method);
    case Hooks::Encoding:
      return method.starts_with("Marshal") || method.starts_with("Unmarshal") || method.starts_with("Gob") ||
             is_in(method, {"AppendText", "AppendBinary", "IsZero", "Value", "Scan"});
    case Hooks::Streams:
      return is_in(method, {"WriteTo", "ReadFrom", "WriteString"});
    default:
      return hooks != Hooks::None;
  }
}

bool is_named_like_an_end(std::string_view method) {
  return std::ranges::any_of(function_rows(), [&](const FunctionRow& row) {
    return Function{.operation = row.operation}.never_returns() && std::ranges::count(words_of(row.names), method) != 0;
  });
}

}  // namespace chanwatch::stdlib
