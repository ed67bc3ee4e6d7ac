// A test is sure to be able to go either way only if it is of an input on which nothing has depended yet.
#include <algorithm>
#include <array>

#include "static/role/behaviour.hpp"

namespace chanwatch::role {
namespace {

constexpr std::int64_t environment = 1;  // The program's arguments and variables, which are the same at each reading.

// Whether their functions fail is up to the world, if they have one of these verbs.
constexpr auto io_packages = std::to_array<std::string_view>({"database/sql", "net", "net/http", "os", "os/exec"});
constexpr auto io_verbs = std::to_array<std::string_view>(
    {"Accept", "Begin",  "Close", "CombinedOutput", "Commit", "Create", "Dial", "Do",      "Exec",  "Get",
     "Listen", "Lookup", "Mkdir", "Open",           "Output", "Ping",   "Post", "Prepare", "Query", "Read",
     "Remove", "Rename", "Run",   "Scan",           "Start",  "Stat",   "Sync", "Write"});
// What their functions find is up to what they are given, likewise.
constexpr auto parsing_packages = std::to_array<std::string_view>(
    {"bytes", "encoding/hex", "encoding/json", "net", "net/url", "regexp", "strconv", "strings", "unicode/utf8"});
constexpr auto parsing_verbs =
    std::to_array<std::string_view>({"Atoi", "Compile", "Contains", "Cut", "Decode", "Equal", "Has", "Parse", "Split",
                                     "Unmarshal", "Unquote", "Valid"});

bool is_among(const ir::Program& program, const ir::Function& function, std::span<const std::string_view> packages,
              std::span<const std::string_view> verbs) {
  const std::string_view name = std::string_view(function.name).substr(function.name.rfind('.') + 1);
  return std::ranges::count(packages, program.packages[function.package].path) != 0 &&
         std::ranges::any_of(verbs, [&](std::string_view verb) { return name.starts_with(verb); });
}

}  // namespace

std::int64_t Behaviour::input_at(Site site) {
  return inputs_.try_emplace(site, environment + 1 + std::ssize(inputs_)).first->second;
}

Fact Behaviour::from_environment(const Stack& stack, ir::TypeId type) const {
  return calculator_.any(type, stack.front().knows_environment ? 0 : environment);
}

// Of a call that has not been entered.
void Behaviour::take_results(Stack& stack, ir::ValueId call) {
  Frame& frame = stack.back();
  const ir::Program& program = operations_.program();
  const Site site{frame.instance, call};
  const ir::Value& value = flow_[site];
  const ir::Function* callee = flow_.named_callee(site);
  if (value.op == ir::Op::Builtin) {
    frame.facts[{call, 0}] = value.texts[0] == "len" ? Calculator::length_of(fact(frame, value.operands[1])) : Fact{};
    return;
  }
  const bool is_standard =
      callee != nullptr && callee->package != ir::none && program.origin_of(*callee) == ir::Origin::Standard;
  std::int64_t given = 0;
  std::size_t open_operands = 0;  // With another beside the input, a test may be true of every input.
  for (const ir::ValueId operand : value.operands) {
    const Fact argument = fact(frame, operand);
    given = argument.is_fresh() ? argument.input : given;
    const ir::Value& source = flow_[{site.instance, operand}];
    const bool is_fixed =
        source.op == ir::Op::Function || (argument.is_known() && argument != calculator_.zero(source.type));
    open_operands += is_fixed ? 0 : 1;
    if (argument.input != 0 && !is_standard && program.types[source.type].kind != ir::TypeKind::Basic) {
      spend(stack, argument.input);  // It may be changed there.
    }
  }
  if (!is_standard) {
    return;
  }
  const std::int64_t input = is_among(program, *callee, io_packages, io_verbs)             ? input_at(site)
                             : is_among(program, *callee, parsing_packages, parsing_verbs) ? given
                                                                                           : 0;
  for (std::size_t index = 0; const ir::TypeId type : program.types[callee->signature].results) {
    const std::string& name = program.types[type].name;
    Fact& result = frame.facts[{call, index++}];
    if (callee->name == "os.Getenv" || callee->name == "os.LookupEnv") {
      result = from_environment(stack, type);
    } else if (callee->name == "errors.New" || callee->name == "fmt.Errorf") {
      result = {Fact::Kind::NotNil};
    } else if (callee->name == "math/rand.Intn" || callee->name == "math/rand/v2.IntN") {
      if (const Fact limit = fact(frame, value.operands[1]); limit.kind == Fact::Kind::Number && limit.number > 1) {
        result = {.kind = Fact::Kind::Bounded, .input = input_at(site), .low = 0, .high = limit.number - 1};
      }
    } else if (name == "error" || (name == "bool" && input == given && open_operands == 1)) {
      result = calculator_.any(type, input);
    }
  }
}

// A test depends on the input, or with 0 it may depend on any.
void Behaviour::spend(Stack& stack, std::int64_t input) {
  stack.front().knows_environment = stack.front().knows_environment || input == 0 || input == environment;
  for (Frame& frame : stack) {
    for (auto& [key, known] : frame.facts) {
      known.input = input == 0 || known.input == input ? 0 : known.input;
    }
    std::erase_if(frame.facts, [](const auto& each) {
      return each.second.kind == Fact::Kind::Bounded && each.second.input == 0 && !each.second.is_tested;
    });
  }
}

Move Behaviour::unsure(Move move) {
  move.is_sure = false;
  if (move.kind != Move::Kind::Return && move.kind != Move::Kind::Panic && move.kind != Move::Kind::Unknown) {
    Stack next = *stacks_[move.next];
    spend(next, 0);
    move.next = to(std::move(next)).next;
  }
  return move;
}

}  // namespace chanwatch::role
