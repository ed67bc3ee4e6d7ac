#include "static/futures/library.hpp"

#include <limits>
#include <set>

#include "static/ltl/program/formatting.hpp"
#include "static/ltl/program/names.hpp"

namespace chanwatch::futures {
namespace {

using data::is_among;
using data::starts_with_any;

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

bool is_total_in_strings(std::string_view name) {
  return (starts_with_any(
              name, {"Contains", "Count", "Cut", "Has", "Index", "LastIndex", "Replace", "Split", "To", "Trim"}) &&
          !name.ends_with("Func") && !name.ends_with("Special")) ||
         is_among(name,
                  {"Clone", "Compare", "EqualFold", "Fields", "Join", "Title", "(*Builder).Len", "(*Builder).Reset",
                   "(*Builder).String", "(*Builder).WriteByte", "(*Builder).WriteRune", "(*Builder).WriteString"});
}

// Where these take a *Location, it is not nil.
bool is_total_in_time(std::string_view name) {
  return starts_with_any(name, {"Time.", "Duration.", "Month.", "Weekday.", "Unix", "Parse"}) ||
         is_among(name, {"After", "Date", "Now", "Since", "Sleep", "Until", "FixedZone", "LoadLocation"});
}

bool is_total_in_random(std::string_view name) {
  name.remove_prefix(name.starts_with("(*Rand).") ? name.find('.') + 1 : 0);
  return is_among(name, {"Int", "Int31", "Int32", "Int63", "Int64", "Uint", "Uint32", "Uint64", "Float32", "Float64",
                         "ExpFloat64", "NormFloat64", "Seed", "New", "NewSource", "NewPCG"});
}

bool is_total_in_slog(std::string_view name) {
  name.remove_prefix(name.starts_with("(*Logger).") ? name.find('.') + 1 : 0);
  return is_among(name, {"Debug", "Info", "Warn", "Error", "With", "Default", "Any", "Bool", "Duration", "Float64",
                         "Int", "Int64", "String", "Time", "Uint64"});
}

bool is_total(std::string_view package, std::string_view name) {
  return package == "math" || package == "unicode" ||
         (package == "math/bits" && !starts_with_any(name, {"Div", "Rem"})) ||
         (package == "unicode/utf8" && name != "EncodeRune") || (package == "strings" && is_total_in_strings(name)) ||
         (package == "strconv" && (starts_with_any(name, {"Parse", "Quote", "Unquote", "Is"}) ||
                                   is_among(name, {"Atoi", "Itoa", "FormatBool", "CanBackquote"}))) ||
         (package == "time" && is_total_in_time(name)) ||
         (package.starts_with("math/rand") && is_total_in_random(name)) ||
         (package == "errors" && is_among(name, {"New", "Is", "Join", "Unwrap"})) ||
         (package == "log" &&
          is_among(name, {"Default", "Flags", "New", "Prefix", "SetFlags", "SetOutput", "SetPrefix"})) ||
         (package == "log/slog" && is_total_in_slog(name)) ||
         (package == "sync/atomic" && starts_with_any(name, {"(*Int", "(*Uint", "(*Bool)"})) ||
         (package == "flag" && is_among(name, {"Arg", "NArg"})) ||
         (package == "os" && is_among(name, {"Getenv", "Getpid", "LookupEnv"})) ||
         (package == "runtime" && is_among(name, {"Gosched", "NumCPU"}));
}

// The standard library's own writers, handlers and sources of random numbers.
bool is_standard_part(const ir::Program& program, const ir::Function& function, ir::ValueId id) {
  const ir::Value& value = function.values[id];
  if (value.op == ir::Op::MakeInterface) {
    return is_standard_part(program, function, value.operands[0]);
  }
  if (value.op == ir::Op::Load && function.values[value.operands[0]].op == ir::Op::Global) {
    const ir::Global& global = program.globals[function.values[value.operands[0]].numbers[0]];
    return is_among(program.packages[global.package].path + "." + global.name,
                    {"os.Stdout", "os.Stderr", "io.Discard"});
  }
  const ir::Function* maker = data::static_callee(program, function, value);
  if (maker != nullptr && is_among(maker->name, {"log/slog.NewTextHandler", "log/slog.NewJSONHandler"})) {
    return function.values[value.operands[2]].op == ir::Op::Const &&
           is_standard_part(program, function, value.operands[1]);
  }
  const ir::Type& type = program.types[value.type];
  return (type.kind == ir::TypeKind::Pointer && program.types[type.elem].name == "os.File") ||
         (maker != nullptr &&
          is_among(maker->name, {"math/rand.NewSource", "math/rand/v2.NewPCG", "math/rand/v2.NewChaCha8"}));
}

void add_hook(const ir::Program& program, const ir::Function& function, const ir::Value& user, std::size_t operand,
              std::set<std::string>& flags, std::vector<Hook>& hooks) {
  const ir::Function& named = program.functions[function.values[user.operands[operand]].numbers[0]];
  const bool is_called = user.op == ir::Op::Call && operand == 0;
  const std::size_t part = named.name == "log.(*Logger).SetOutput" ? 2 : 1;
  if (is_among(named.name, {"log.New", "log.SetOutput", "log.(*Logger).SetOutput", "log/slog.New",
                            "log/slog.NewLogLogger", "math/rand.New", "math/rand/v2.New"})) {
    if (!is_called || !is_standard_part(program, function, user.operands[part])) {
      hooks.push_back(
          {named.name.starts_with("log") ? "log" : "math/rand", "may run what " + named.name + " is given"});
    }
  } else if (named.name.starts_with("flag.") &&
             (named.name.ends_with("Func") || named.name.ends_with(".Var") || named.name.ends_with(".TextVar"))) {
    hooks.push_back({"flag", "may run what " + named.name + " is given"});
  } else if (const std::size_t name = named.name.ends_with("Var") ? 2 : 1;
             defines_flag(named) ||
             (named.name.starts_with("flag.") && name == 2 && named.name.find('(') == std::string::npos)) {
    const ir::Value* text = is_called ? &function.values[user.operands[name]] : nullptr;
    if (text == nullptr || text->op != ir::Op::Const || text->texts[0].starts_with("\"-") ||
        text->texts[0].find('=') != std::string::npos || !flags.insert(text->texts[0]).second) {
      hooks.push_back({"flag", "may panic on the name of a flag"});
    }
  }
}

}  // namespace

std::optional<std::vector<Domain>> domains_of(const ir::Program& program, const ir::Function& function) {
  if (function.package == ir::none || program.origin_of(function) != ir::Origin::Standard) {
    return std::nullopt;
  }
  const std::string& package = program.packages[function.package].path;
  const std::string_view name =
      std::string_view(function.name).substr(std::min(package.size() + 1, function.name.size()));
  const auto last = static_cast<std::size_t>(function.params - 1);
  if (is_total(package, name) || data::formats(function) || defines_flag(function)) {
    return std::vector<Domain>();
  }
  if (const std::string_view bare = name.substr(name.starts_with("(*Rand).") ? name.find('.') + 1 : 0);
      package.starts_with("math/rand") && (is_among(bare, {"Intn", "Int31n", "Int63n", "N", "IntN", "Int32N", "Int64N",
                                                           "UintN", "Uint32N", "Uint64N", "Perm"}) ||
                                           bare.starts_with("N["))) {
    return std::vector<Domain>{{last, bare == "Perm" ? 0 : 1, largest}};
  }
  if (is_among(function.name, {"strings.Repeat", "strings.(*Builder).Grow"})) {
    return std::vector<Domain>{{last, 0, largest}};
  }
  if (is_among(function.name, {"strconv.FormatInt", "strconv.FormatUint"})) {
    return std::vector<Domain>{{last, 2, 36}};
  }
  if (function.name == "strconv.FormatFloat") {
    return std::vector<Domain>{{last, 32, 64, true}};
  }
  return std::nullopt;
}

bool defines_flag(const ir::Function& function) {
  return is_among(function.name, {"flag.Bool", "flag.Duration", "flag.Float64", "flag.Int", "flag.Int64", "flag.String",
                                  "flag.Uint", "flag.Uint64"});
}

bool never_gives_nil(const ir::Function& function) {
  return defines_flag(function) || function.name.ends_with(".New") || function.name.ends_with(".Default") ||
         is_among(function.name, {"fmt.Errorf", "log/slog.With", "log/slog.(*Logger).With", "time.FixedZone",
                                  "math/rand.NewSource", "math/rand/v2.NewPCG"});
}

std::vector<Hook> hooks_in(const ir::Program& program) {
  std::vector<Hook> hooks;
  std::set<std::string> flags;
  for (const ir::Function& function : program.functions) {
    for (const ir::Value& user : function.values) {
      for (std::size_t i = 0; i < user.operands.size(); ++i) {
        if (user.operands[i] != ir::none && function.values[user.operands[i]].op == ir::Op::Function) {
          add_hook(program, function, user, i, flags, hooks);
        }
      }
    }
  }
  return hooks;
}

}  // namespace chanwatch::futures
