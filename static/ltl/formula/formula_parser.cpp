// Spot's LTL syntax. What a letter means depends on its place: `Ub` is an atom where an operand is due, and `U b`
// after one. So the parser reads characters, not tokens.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "base/scanner.hpp"
#include "base/source_text.hpp"
#include "static/ltl/formula/formula.hpp"

namespace chanwatch::ltl {
namespace {

using lex::Token;

constexpr std::size_t longest_formula = 64 << 10;
constexpr std::size_t most_formula_nodes = 4000;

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

enum Binding : std::uint8_t { implication, disjunction, exclusion, conjunction, temporal, prefix_binding };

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

const lex::Lexicon& formula_lexicon() {
  constexpr std::size_t deepest = 200;
  constexpr auto in_word = [](char byte) { return lex::is_ascii_letter(byte) || byte == '.'; };
  static const lex::Lexicon lexicon{
      .comments = {{"/*", "*/"}},
      .open_comment = {"this comment is never closed", "end it with */"},
      .starts_word = in_word,
      .in_word = in_word,
      .escaping_quotes = "\"",
      .open_string = {"this quote is never closed", "end the atom with a double quote"},
      .deepest = deepest,
      .too_deep = {fmt::format("the formula is nested more than {} deep", deepest), "flatten it"}};
  return lexicon;
}

class FormulaParser final : lex::Scanner {
 public:
  explicit FormulaParser(std::string_view text) : Scanner(text, formula_lexicon()) {}

  Formula parse() {
    advance(0);
    if (rest().empty()) {
      throw Error("the formula is empty", "write one such as G \"a < 10\"");
    }
    binary(implication);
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

  std::string_view word() const { return {rest().begin(), std::ranges::find_if_not(rest(), lexicon().in_word)}; }

  bool sees(std::initializer_list<std::string_view> choices) const {
    return std::ranges::any_of(choices, [&](std::string_view choice) { return rest().starts_with(choice); });
  }

  void advance(std::size_t bytes) {
    skip(bytes);
    while (skip_gap()) {
    }
  }

  bool accept(std::string_view text) {
    const bool found = rest().starts_with(text);
    advance(found ? text.size() : 0);
    return found;
  }

  // The first boundary between characters from this byte on.
  std::size_t boundary(std::size_t at) const {
    while (at < whole_text().size() && !lex::starts_character(whole_text()[at])) {
      ++at;
    }
    return std::min(at, whole_text().size());
  }

  std::string shown(std::size_t from, std::size_t to) const {
    std::string part(whole_text().substr(from, to - from));
    std::ranges::replace_if(part, absl::ascii_isspace, ' ');
    return printable(part);
  }

  void throw_error(const Token& place, const std::string& cause, const std::string& remedy) const override {
    constexpr std::size_t context = 50;
    const std::size_t at = place.offset;
    const std::size_t from = at > context ? std::min(boundary(at - context), at) : 0;
    const std::size_t to = boundary(at + context);
    const std::string before = (from > 0 ? "..." : "") + shown(from, at);
    throw Error(fmt::format("column {} of the formula: {}\n{}{}{}\n{}^", lex::width_of(whole_text().substr(0, at)) + 1,
                            cause, before, shown(at, to), to < whole_text().size() ? "..." : "",
                            std::string(lex::width_of(before), ' ')),
                remedy);
  }

  [[noreturn]] void refuse(const std::string& cause, std::string_view remedy) const {
    refuse_at(position(), cause, std::string(remedy));
  }

  void refuse_other_logics() const {
    if (sees({"{", ";", "[*", "[+]", "[=", "[->", "[]->", "[]=>", "<>->", "<>=>", "|->", "|=>", "##", "↦", "⤇"})) {
      refuse("PSL and its regular expressions (SERE) are not supported",
             "write the property in LTL, or translate it to an automaton in HOA");
    }
    if (sees({"\\forall", "\\exists", "∀", "∃"})) {
      refuse("quantifiers are not supported", "write the property in LTL, or translate it to an automaton in HOA");
    }
  }

  [[noreturn]] void unexpected(std::string_view wanted, std::string_view remedy = quoting_help) const {
    refuse_other_logics();
    if (rest().empty()) {
      refuse(fmt::format("expected {}, but the formula ends", wanted), "complete the formula");
    }
    if (sees({"“", "”", "'", "`"})) {
      remedy = "quote atoms with plain double quotes: \"a < 10\"";
    } else if (sees({")"})) {
      remedy = "check the parentheses, and that each operator has its operands";
    }
    const std::size_t length = std::clamp<std::size_t>(word().size(), 1, 20);
    refuse(fmt::format("expected {}, but found `{}`", wanted,
                       shown(position().offset, boundary(position().offset + length))),
           remedy);
  }

  Id add(Operator op, Id left = 0, Id right = 0) {
    if (formula_.nodes.size() == most_formula_nodes) {
      refuse(
          fmt::format("the formula has over {} operators and atoms, with its bounds spelled out", most_formula_nodes),
          "check its parts one at a time, or use smaller bounds");
    }
    formula_.nodes.push_back({op, left, right});
    return formula_.nodes.size() - 1;
  }

  const Spelling* spelling_among(std::span<const Spelling> spellings) const {
    const auto found = std::ranges::find_if(spellings, [&](const Spelling& each) { return sees({each.text}); });
    return found == spellings.end() ? nullptr : &*found;
  }

  Id binary(int weakest) {
    Id left = unary();
    while (true) {
      refuse_other_logics();
      const Spelling* infix = spelling_among(infixes);
      if (infix == nullptr || binding_of(infix->op) < weakest || (infix->text == "xor" && word() != "xor")) {
        return left;
      }
      advance(infix->text.size());
      const Binding binding = binding_of(infix->op);
      const bool groups_right = binding == implication || binding == temporal;
      const Id right = groups_right ? nested(binding) : binary(binding + 1);
      left = add(infix->op, left, right);
    }
  }

  Id nested(Binding weakest) {
    const Nesting nesting = nest_at(position());
    return weakest == prefix_binding ? unary() : binary(weakest);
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

  Id unary() {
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
        return bounded(prefix->op, range, nested(prefix_binding));
      }
      return add(prefix->op, nested(prefix_binding));
    }
    const Token start = position();
    if (!accept("(")) {
      return atom();
    }
    const Id inner = nested(implication);
    if (rest().empty()) {
      refuse_at(start, "this parenthesis is never closed", "add a `)`");
    }
    if (!accept(")")) {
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
    if (problem != std::errc() || value > most_formula_nodes) {
      refuse(fmt::format("this bound is over {}", most_formula_nodes), "use a smaller one");
    }
    advance(end - digits.data());
    return value;
  }

  // A `!` before the bracket asks for a next state to exist. In an infinite run, one always does.
  Bounds bounds(Operator op) {
    constexpr std::string_view help = "write bounds as in X[2], F[1:3] or G[2:]";
    accept("[");
    const std::optional<std::size_t> first = number();
    if (!first && !(op == Operator::Next && sees({"!"}))) {
      unexpected("a number", help);
    }
    Bounds range{first.value_or(1), first.value_or(1)};
    if (op != Operator::Next) {
      if (!(accept(":") || accept("..") || accept(",") || accept("to"))) {
        unexpected("`:`", help);
      }
      range.last = accept("$") || accept("inf") ? std::nullopt : number();
    }
    accept("!");
    if (!accept("]")) {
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
    const std::string_view text = token_ahead().text;
    advance(text.size());
    return lex::unescaped(text);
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
    const Token start = position();
    std::string text = sees({"\""}) ? quoted() : bare();
    const auto index = static_cast<Id>(std::ranges::find(formula_.atoms, text) - formula_.atoms.begin());
    if (index == max_atoms) {
      refuse_at(start, fmt::format("the formula has over {} different atoms", max_atoms),
                "join conditions inside one pair of quotes, with && and ||");
    }
    if (index == formula_.atoms.size()) {
      formula_.atoms.push_back(std::move(text));
    }
    const Id plain = add(Operator::Atom, index);
    // `a=0` and an overlined `a` are `!a`, and `a=1` is `a`.
    if (accept("=0") || accept("\u0304") || accept("\u0305")) {
      return add(Operator::Not, plain);
    }
    accept("=1");
    return plain;
  }

  Formula formula_;
};

}  // namespace

Formula parse_formula(std::string_view text) {
  if (text.size() > longest_formula) {
    throw Error(fmt::format("the formula is over {} KiB long", longest_formula >> 10), "check its parts one at a time");
  }
  return FormulaParser(lex::without_byte_order_mark(text)).parse();
}

}  // namespace chanwatch::ltl
