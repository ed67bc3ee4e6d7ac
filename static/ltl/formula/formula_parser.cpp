// Spot's LTL syntax. What a letter means depends on its place: `Ub` is an atom where an operand is due, and `U b`
// after one. So the parser reads characters, not tokens.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "static/ltl/formula/formula.hpp"

namespace chanwatch::ltl {
namespace {

constexpr std::size_t longest_text = 64 << 10;
constexpr std::size_t most_nodes = 4000;
constexpr int deepest = 200;

constexpr std::string_view quoting_help = "put each Go expression in double quotes, as in G \"a < 10\"";

struct Spelling {
  Operator op;
  std::string_view text;
};

// A spelling comes before any that it starts with.
constexpr Spelling infixes[] = {
    {Operator::Implies, "->"},
    {Operator::Implies, "-->"},
    {Operator::Implies, "=>"},
    {Operator::Implies, "→"},
    {Operator::Implies, "⟶"},
    {Operator::Implies, "⇒"},
    {Operator::Implies, "⟹"},
    {Operator::Equivalent, "<->"},
    {Operator::Equivalent, "<-->"},
    {Operator::Equivalent, "<=>"},
    {Operator::Equivalent, "↔"},
    {Operator::Equivalent, "⇔"},
    {Operator::Or, "||"},
    {Operator::Or, "|"},
    {Operator::Or, "+"},
    {Operator::Or, "\\/"},
    {Operator::Or, "∨"},
    {Operator::Or, "∪"},
    {Operator::Xor, "xor"},
    {Operator::Xor, "^"},
    {Operator::Xor, "⊕"},
    {Operator::And, "&&"},
    {Operator::And, "&"},
    {Operator::And, "*"},
    {Operator::And, "/\\"},
    {Operator::And, "∧"},
    {Operator::And, "∩"},
    {Operator::Until, "U"},
    {Operator::Release, "R"},
    {Operator::Release, "V"},
    {Operator::WeakUntil, "W"},
    {Operator::StrongRelease, "M"},
};

constexpr Spelling prefixes[] = {
    {Operator::Not, "!"},        {Operator::Not, "~"},        {Operator::Not, "¬"},         {Operator::Next, "X"},
    {Operator::Next, "()"},      {Operator::Next, "○"},       {Operator::Next, "◯"},        {Operator::Next, "Ⓧ"},
    {Operator::Always, "G"},     {Operator::Always, "[]"},    {Operator::Always, "□"},      {Operator::Always, "⬜"},
    {Operator::Always, "◻"},     {Operator::Eventually, "F"}, {Operator::Eventually, "<>"}, {Operator::Eventually, "◇"},
    {Operator::Eventually, "⋄"}, {Operator::Eventually, "♢"},
};

enum Binding : std::uint8_t { implication, disjunction, exclusion, conjunction, temporal };

Binding binding_of(Operator op) {
  switch (op) {
    case Operator::Implies:
    case Operator::Equivalent:
      return implication;
    case Operator::Or:
      return disjunction;
    case Operator::Xor:
      return exclusion;
    case Operator::And:
      return conjunction;
    default:
      return temporal;
  }
}

bool in_word(char letter) { return absl::ascii_isalnum(letter) || letter == '_' || letter == '.'; }
bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
std::size_t width(std::string_view text) { return std::ranges::count_if(text, starts_character); }

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Formula parse() {
    skip_space();
    if (rest().empty()) {
      throw Error("the formula is empty", "write one such as G \"a < 10\"");
    }
    binary(implication, 0);
    if (!rest().empty()) {
      unexpected("an operator");
    }
    return std::move(formula_);
  }

 private:
  using Id = std::uint32_t;

  // The steps from now that a bounded operator covers.
  struct Bounds {
    std::size_t first;
    std::optional<std::size_t> last;
  };

  std::string_view rest() const { return text_.substr(at_); }
  std::string_view word() const { return {rest().begin(), std::ranges::find_if_not(rest(), in_word)}; }

  bool sees(std::initializer_list<std::string_view> choices) const {
    return std::ranges::any_of(choices, [&](std::string_view choice) { return rest().starts_with(choice); });
  }

  void advance(std::size_t bytes) {
    at_ += bytes;
    skip_space();
  }

  bool take(std::string_view text) {
    const bool found = rest().starts_with(text);
    advance(found ? text.size() : 0);
    return found;
  }

  void skip_space() {
    while (!rest().empty()) {
      if (absl::ascii_isspace(text_[at_])) {
        ++at_;
      } else if (sees({"/*"})) {
        const std::size_t end = text_.find("*/", at_ + 2);
        if (end == std::string_view::npos) {
          fail(at_, "this comment is never closed", "end it with */");
        }
        at_ = end + 2;
      } else {
        return;
      }
    }
  }

  // The first boundary between characters from this byte on.
  std::size_t boundary(std::size_t at) const {
    while (at < text_.size() && !starts_character(text_[at])) {
      ++at;
    }
    return std::min(at, text_.size());
  }

  std::string shown(std::size_t from, std::size_t to) const {
    std::string part(text_.substr(from, to - from));
    std::ranges::replace_if(part, absl::ascii_isspace, ' ');
    return printable(part);
  }

  [[noreturn]] void fail(std::size_t at, std::string_view cause, std::string_view remedy) const {
    constexpr std::size_t context = 50;
    const std::size_t from = at > context ? std::min(boundary(at - context), at) : 0;
    const std::size_t to = boundary(at + context);
    const std::string before = (from > 0 ? "..." : "") + shown(from, at);
    throw Error(fmt::format("column {} of the formula: {}\n{}{}{}\n{}^", width(text_.substr(0, at)) + 1, cause, before,
                            shown(at, to), to < text_.size() ? "..." : "", std::string(width(before), ' ')),
                std::string(remedy));
  }

  void refuse_other_logics() const {
    if (sees({"{", ";", "[*", "[+]", "[=", "[->", "[]->", "[]=>", "<>->", "<>=>", "|->", "|=>", "##", "↦", "⤇"})) {
      fail(at_, "PSL and its regular expressions (SERE) are not supported",
           "write the property in LTL, or translate it to an automaton in HOA");
    }
    if (sees({"\\forall", "\\exists", "∀", "∃"})) {
      fail(at_, "quantifiers are not supported", "write the property in LTL, or translate it to an automaton in HOA");
    }
  }

  [[noreturn]] void unexpected(std::string_view wanted, std::string_view remedy = quoting_help) const {
    refuse_other_logics();
    if (rest().empty()) {
      fail(at_, fmt::format("expected {}, but the formula ends", wanted), "complete the formula");
    }
    if (sees({"“", "”", "'", "`"})) {
      remedy = "quote atoms with plain double quotes: \"a < 10\"";
    } else if (sees({")"})) {
      remedy = "check the parentheses, and that each operator has its operands";
    }
    const std::size_t length = std::clamp<std::size_t>(word().size(), 1, 20);
    fail(at_, fmt::format("expected {}, but found `{}`", wanted, shown(at_, boundary(at_ + length))), remedy);
  }

  Id add(Operator op, Id left = 0, Id right = 0) {
    if (formula_.nodes.size() == most_nodes) {
      fail(at_, fmt::format("the formula has over {} operators and atoms, with its bounds spelled out", most_nodes),
           "check its parts one at a time, or use smaller bounds");
    }
    formula_.nodes.push_back({op, left, right});
    return formula_.nodes.size() - 1;
  }

  const Spelling* spelling_among(std::span<const Spelling> spellings) const {
    const auto found = std::ranges::find_if(spellings, [&](const Spelling& each) { return sees({each.text}); });
    return found == spellings.end() ? nullptr : &*found;
  }

  Id binary(int weakest, int depth) {
    Id left = unary(depth);
    while (true) {
      refuse_other_logics();
      const Spelling* infix = spelling_among(infixes);
      if (infix == nullptr || binding_of(infix->op) < weakest || (infix->text == "xor" && word() != "xor")) {
        return left;
      }
      advance(infix->text.size());
      const Binding binding = binding_of(infix->op);
      const bool groups_right = binding == implication || binding == temporal;
      const Id right = groups_right ? binary(binding, depth + 1) : binary(binding + 1, depth);
      left = add(infix->op, left, right);
    }
  }

  // The constant in view, in lower case. No atom starts with a digit or with `False`, so an operator may follow those.
  std::string_view constant() const {
    const std::string_view name = word();
    if (sees({"0", "1"}) && (name.size() == 1 || absl::ascii_isalpha(name[1]))) {
      return name.substr(0, 1);
    }
    const std::string lower = absl::AsciiStrToLower(std::string(name));
    if (lower == "false" || (sees({"F"}) && lower.starts_with("false"))) {
      return "false";
    }
    return lower == "true" ? "true" : "";
  }

  Id unary(int depth) {
    if (depth > deepest) {
      fail(at_, fmt::format("the formula is nested more than {} deep", deepest), "flatten it");
    }
    const std::string_view name = word();
    if (const std::string_view truth = constant(); !truth.empty()) {
      advance(truth.size());
      return add(truth == "1" || truth == "true" ? Operator::True : Operator::False);
    }
    // F1 and X0 are atoms.
    const Spelling* prefix = name.size() > 1 && absl::ascii_isdigit(name[1]) ? nullptr : spelling_among(prefixes);
    if (prefix != nullptr) {
      advance(prefix->text.size());
      if (prefix->op != Operator::Not && sees({"["}) && !sees({"[]"})) {
        const Bounds range = bounds(prefix->op);
        return bounded(prefix->op, range, unary(depth + 1));
      }
      return add(prefix->op, unary(depth + 1));
    }
    const std::size_t start = at_;
    if (!take("(")) {
      return atom();
    }
    const Id inner = binary(implication, depth + 1);
    if (rest().empty()) {
      fail(start, "this parenthesis is never closed", "add a `)`");
    }
    if (!take(")")) {
      unexpected("an operator or `)`");
    }
    return inner;
  }

  std::optional<std::size_t> number() {
    std::size_t value = 0;
    const std::string_view digits = rest();
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (problem == std::errc::invalid_argument) {
      return std::nullopt;
    }
    if (problem != std::errc() || value > most_nodes) {
      fail(at_, fmt::format("this bound is over {}", most_nodes), "use a smaller one");
    }
    advance(end - digits.data());
    return value;
  }

  // A `!` before the bracket asks for a next state to exist. In an infinite run, one always does.
  Bounds bounds(Operator op) {
    constexpr std::string_view help = "write bounds as in X[2], F[1:3] or G[2:]";
    take("[");
    const std::optional<std::size_t> first = number();
    if (!first && !(op == Operator::Next && sees({"!"}))) {
      unexpected("a number", help);
    }
    Bounds range{first.value_or(1), first.value_or(1)};
    if (op != Operator::Next) {
      if (!(take(":") || take("..") || take(",") || take("to"))) {
        unexpected("`:`", help);
      }
      range.last = take("$") || take("inf") ? std::nullopt : number();
    }
    take("!");
    if (!take("]")) {
      unexpected("`]`", help);
    }
    if (range.last && *range.last < range.first) {
      std::swap(range.first, *range.last);
    }
    return range;
  }

  Id bounded(Operator op, const Bounds& range, Id operand) {
    Id whole = range.last ? operand : add(op, operand);
    for (std::size_t step = range.first; step < range.last.value_or(0); ++step) {
      whole = add(op == Operator::Always ? Operator::And : Operator::Or, operand, add(Operator::Next, whole));
    }
    for (std::size_t step = 0; step < range.first; ++step) {
      whole = add(Operator::Next, whole);
    }
    return whole;
  }

  std::string quoted() {
    std::string text;
    for (std::size_t end = at_ + 1; end < text_.size(); ++end) {
      if (text_[end] == '"') {
        advance(end + 1 - at_);
        return text;
      }
      end += text_[end] == '\\' && end + 1 < text_.size() ? 1 : 0;
      text += text_[end];
    }
    fail(at_, "this quote is never closed", "end the atom with a double quote");
  }

  std::string bare() {
    const std::string_view name = word();
    const bool is_infix = std::ranges::any_of(infixes, [&](const Spelling& each) { return each.text == name; });
    if (name.empty() || absl::ascii_isdigit(name[0]) || is_infix) {
      unexpected("an atom or a subformula");
    }
    advance(name.size());
    return std::string(name);
  }

  Id atom() {
    const std::size_t start = at_;
    std::string text = sees({"\""}) ? quoted() : bare();
    const auto index = static_cast<Id>(std::ranges::find(formula_.atoms, text) - formula_.atoms.begin());
    if (index == max_atoms) {
      fail(start, fmt::format("the formula has over {} different atoms", max_atoms),
           "join conditions inside one pair of quotes, with && and ||");
    }
    if (index == formula_.atoms.size()) {
      formula_.atoms.push_back(std::move(text));
    }
    const Id plain = add(Operator::Atom, index);
    // `a=0` and an overlined `a` are `!a`, and `a=1` is `a`.
    if (take("=0") || take("\u0304") || take("\u0305")) {
      return add(Operator::Not, plain);
    }
    take("=1");
    return plain;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  Formula formula_;
};

}  // namespace

Formula parse_formula(std::string_view text) {
  if (text.size() > longest_text) {
    throw Error(fmt::format("the formula is over {} KiB long", longest_text >> 10), "check its parts one at a time");
  }
  return Parser(text.substr(text.starts_with("\ufeff") ? 3 : 0)).parse();
}

}  // namespace chanwatch::ltl
