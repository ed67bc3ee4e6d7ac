// The Hanoi Omega-Automata format (Babiak et al., CAV 2015). An automaton that lacks a part accepts less, and so hides
// violations. Whatever looks like an omission is therefore refused, even where the format allows it.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "base/scanner.hpp"
#include "base/source_text.hpp"
#include "static/ltl/formula/graph.hpp"

namespace chanwatch::ltl {
namespace {

using lex::Token;

constexpr std::size_t longest_automaton = 16 << 20;

const lex::Lexicon& hoa_lexicon() {
  constexpr std::size_t deepest = 200;
  static const lex::Lexicon lexicon{
      .comments = {{"/*", "*/", true}},
      .open_comment = {"this comment is never closed", "end it, and each comment inside it, with */"},
      .starts_word = [](char byte) { return lex::is_ascii_letter(byte) || byte == '@'; },
      .in_word = [](char byte) { return lex::is_ascii_letter(byte) || byte == '-' || byte == '.'; },
      .in_number = [](char byte) { return absl::ascii_isdigit(byte); },
      .long_symbols = {"--BODY--", "--END--", "--ABORT--"},
      .escaping_quotes = "\"",
      .open_string = {"this quote is never closed", "end the string with a double quote"},
      .deepest = deepest,
      .too_deep = {fmt::format("this expression is nested more than {} deep", deepest), "flatten it"}};
  return lexicon;
}

// A word is a header, with its colon; an alias, with its @; or a name.
class HoaTokens : public lex::TokenCursor {
 protected:
  HoaTokens(std::string_view text, std::string path) : TokenCursor(text, hoa_lexicon()), path_(std::move(path)) {
    scan_ahead(1);
  }

  bool sees_header() const { return sees(Token::Kind::Word) && peek().text.ends_with(':'); }
  bool sees_alias() const { return peek().text.starts_with('@'); }
  bool sees_name() const { return sees(Token::Kind::Word) && !sees_header() && !sees_alias(); }

  std::string shown() const {
    constexpr std::size_t longest = 40;
    return fmt::format("`{}{}`", printable(peek().text.substr(0, longest)), peek().text.size() > longest ? "..." : "");
  }

  [[noreturn]] void refuse_line(std::uint32_t line, const std::string& cause, const std::string& remedy) const {
    refuse_at({.line = line}, cause, remedy);
  }

 private:
  void inspect(Token& token) const final {
    if (token.kind == Token::Kind::Word && token.text[0] != '@' && rest().substr(token.text.size()).starts_with(':')) {
      token.text = rest().substr(0, token.text.size() + 1);
    } else if (token.text == "--ABORT--") {
      refuse_at(token, "the tool that wrote this automaton gave it up, with --ABORT--", "write it again");
    }
  }

  void throw_error(const Token& place, const std::string& cause, const std::string& remedy) const final {
    throw Error(fmt::format("{}:{}: {}", path_, place.line, cause), remedy);
  }

  void throw_unexpected(std::string_view wanted) const final {
    if (sees(Token::Kind::End)) {
      refuse(fmt::format("expected {}, but the file ends", wanted), "check that the file is whole");
    }
    refuse(fmt::format("expected {}, but found {}", wanted, shown()), "write the automaton in HOA, version 1");
  }

  std::string path_;
};

class HoaReader final : HoaTokens {
 public:
  HoaReader(std::string_view text, const std::string& path)
      : HoaTokens(text, path),
        budget_(path + ": the automaton", "simplify it, or split the property"),
        guards_(budget_) {}

  Automaton read() {
    header();
    body();
    Automaton automaton =
        small_automaton(with_buchi_acceptance(graph_, condition_, guards_, budget_), guards_, budget_);
    automaton.atoms = std::move(atoms_);
    automaton.stutter_invariant = stutter_invariant_;
    return automaton;
  }

 private:
  // A number, and the line that it stands on.
  struct Use {
    std::uint32_t number;
    std::uint32_t line;
  };

  Use use(std::string_view wanted) {
    if (!sees(Token::Kind::Number)) {
      unexpected(wanted);
    }
    const std::string_view digits = peek().text;
    std::uint32_t number = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
      refuse(fmt::format("the number {} is too large", shown()), "correct it");
    }
    return {number, take().line};
  }

  std::uint32_t count(std::size_t most, std::string_view things) {
    const Use given = use(fmt::format("the number of {}", things));
    if (given.number > most) {
      refuse_line(given.line, fmt::format("an automaton may have at most {} {}", most, things), "simplify it");
    }
    return given.number;
  }

  void check_declared(Use used, std::size_t declared, std::string_view thing, std::string_view header) const {
    if (used.number >= declared) {
      refuse_line(used.line,
                  fmt::format("there is no {} {}, as `{}` declares {}", thing, used.number, header, declared),
                  "numbers start from 0");
    }
  }

  void header() {
    if (!accept("HOA:")) {
      refuse(sees("never") ? "never claims are not supported" : "this is not HOA, which starts with `HOA: v1`",
             "give an automaton in HOA; Spot's autfilt converts other formats");
    }
    if (!accept("v1") && !accept("v1.1")) {
      refuse(fmt::format("HOA version {} is not supported", shown()), "write version v1");
    }
    std::set<std::string_view> seen;
    while (sees_header() && !sees("State:")) {
      const bool is_single = sees("States:") || sees("AP:") || sees("Acceptance:");
      if (is_single && !seen.insert(peek().text).second) {
        refuse(fmt::format("{} is given twice", shown()), "remove one");
      }
      header_item();
    }
    const std::uint32_t line = peek().line;
    expect("--BODY--");
    if (!seen.contains("Acceptance:")) {
      refuse_line(line, "the header has no `Acceptance:`", "for a Buchi automaton, add `Acceptance: 1 Inf(0)`");
    }
    if (starts_.empty() && state_count_ != 0) {
      refuse_line(line, "the header has no `Start:`", "name the initial state, as in `Start: 0`");
    }
    // Header items come in any order, so these could not be checked sooner.
    for (const Use& start : starts_) {
      graph_.initial.push_back(state(start));
    }
    check_atoms();
  }

  void header_item() {
    if (accept("States:")) {
      state_count_ = count(max_states, "states");
    } else if (accept("Start:")) {
      starts_.push_back(destination());
    } else if (accept("AP:")) {
      atoms();
    } else if (accept("Alias:")) {
      alias();
    } else if (accept("Acceptance:")) {
      graph_.sets = count(max_acceptance_sets, "acceptance sets");
      condition_ = disjunction(&HoaReader::recurrence);
    } else if (absl::ascii_isupper(peek().text.front())) {
      // By the format's rule, only a header in lower case leaves the meaning alone.
      refuse(fmt::format("the header {} is not supported", shown()), "write the automaton without it");
    } else {
      remarks();
    }
  }

  void remarks() {
    const bool are_properties = sees("properties:");
    take();
    while (sees_name() || sees(Token::Kind::Number) || sees(Token::Kind::String) || sees("!")) {
      const bool denied = accept("!");
      if (denied && !sees_name()) {
        unexpected("a property's name");
      }
      stutter_invariant_ = are_properties && sees("stutter-invariant") ? !denied : stutter_invariant_;
      take();
    }
  }

  void atoms() {
    const std::uint32_t line = peek().line;
    const std::uint32_t declared = count(max_atoms, "atoms");
    while (sees(Token::Kind::String) && atoms_.size() <= declared) {
      if (const std::string atom = shown();
          std::ranges::count(atoms_, atoms_.emplace_back(lex::unescaped(take().text))) > 1) {
        refuse_line(line, fmt::format("the atom {} is named twice", atom), "name each once");
      }
    }
    if (atoms_.size() != declared) {
      refuse_line(line,
                  fmt::format("`AP:` declares {}, but names {}", counted(declared, "atom"),
                              atoms_.size() < declared ? "fewer" : "more"),
                  "give their number, then each in double quotes");
    }
  }

  void alias() {
    if (!sees_alias()) {
      unexpected("a name that starts with @");
    }
    const std::string_view name = peek().text;
    if (aliases_.contains(name)) {
      refuse(fmt::format("the alias {} is defined twice", shown()), "rename one");
    }
    take();
    const Guard meaning = disjunction(&HoaReader::literal);
    aliases_[name] = meaning;
  }

  // Labels and acceptance conditions differ only in their leaves.
  using Leaf = Guard (HoaReader::*)();

  Guard disjunction(Leaf leaf) {
    Guard any = no_letter;
    do {
      Guard all = any_letter;
      do {
        all = guards_.both(all, operand(leaf));
      } while (accept("&"));
      any = guards_.either(any, all);
    } while (accept("|"));
    return any;
  }

  Guard operand(Leaf leaf) {
    if (accept("t")) {
      return any_letter;
    }
    if (accept("f")) {
      return no_letter;
    }
    if (!accept("(")) {
      return (this->*leaf)();
    }
    const Nesting nesting = nest();
    const Guard inner = disjunction(leaf);
    expect(")");
    return inner;
  }

  Guard literal() {
    if (accept("!")) {
      const Nesting nesting = nest();
      return guards_.opposite(operand(&HoaReader::literal));
    }
    if (sees_alias()) {
      const auto alias = aliases_.find(peek().text);
      if (alias == aliases_.end()) {
        refuse(fmt::format("the alias {} is not defined", shown()), "define it before its first use");
      }
      take();
      return alias->second;
    }
    const Use atom = use("an atom's number, an alias, `t` or `f`");
    if (!highest_atom_ || atom.number > highest_atom_->number) {
      highest_atom_ = atom;
    }
    return atom.number < max_atoms ? guards_.atom(atom.number) : no_letter;
  }

  void check_atoms() const {
    if (highest_atom_) {
      check_declared(*highest_atom_, atoms_.size(), "atom", "AP:");
    }
  }

  Guard recurrence() {
    const bool is_finite = accept("Fin");
    if (!is_finite && !accept("Inf")) {
      unexpected("`Inf`, `Fin`, `t` or `f`");
    }
    expect("(");
    const std::uint32_t offset = accept("!") ? max_acceptance_sets : 0;
    const Guard recurs = guards_.atom(offset + acceptance_set());
    expect(")");
    return is_finite ? guards_.opposite(recurs) : recurs;
  }

  std::uint32_t acceptance_set() {
    const Use set = use("an acceptance set's number");
    check_declared(set, graph_.sets, "acceptance set", "Acceptance:");
    return set.number;
  }

  Use destination() {
    const Use target = use("a state's number");
    if (sees("&")) {
      refuse("alternating automata, which go to several states at once, are not supported",
             "remove the alternation, as Spot's `autfilt --tgba` does");
    }
    return target;
  }

  std::uint32_t state(Use used) {
    if (state_count_) {
      check_declared(used, *state_count_, "state", "States:");
    } else if (used.number >= max_states) {
      refuse_line(used.line, fmt::format("an automaton may have at most {} states", max_states), "simplify it");
    }
    graph_.arcs.resize(std::max<std::size_t>(graph_.arcs.size(), used.number + 1));
    first_uses_.try_emplace(used.number, used.line);
    return used.number;
  }

  std::optional<Guard> label() {
    if (!accept("[")) {
      return std::nullopt;
    }
    const Guard guard = disjunction(&HoaReader::literal);
    check_atoms();
    expect("]");
    return guard;
  }

  WideMarks marks() {
    WideMarks all = 0;
    if (accept("{")) {
      while (sees(Token::Kind::Number)) {
        all |= WideMarks{1} << acceptance_set();
      }
      expect("}");
    }
    return all;
  }

  void body() {
    while (accept("State:")) {
      state_and_edges();
    }
    if (!accept("--END--")) {
      unexpected("an edge, `State:` or `--END--`");
    }
    if (sees("HOA:")) {
      refuse("a second automaton starts here", "keep one automaton in a file");
    }
    if (!sees(Token::Kind::End)) {
      unexpected("nothing after `--END--`");
    }
    for (const auto& [number, line] : first_uses_) {
      if (!defined_.contains(number)) {
        refuse_line(line, fmt::format("state {} is never defined", number),
                    fmt::format("add `State: {}`, even if it has no edges", number));
      }
    }
  }

  void state_and_edges() {
    const std::optional<Guard> state_label = label();
    const Use defined = use("a state's number");
    const std::uint32_t source = state(defined);
    if (!defined_.insert(source).second) {
      refuse_line(defined.line, fmt::format("state {} is defined twice", source), "list all its edges in one place");
    }
    if (sees(Token::Kind::String)) {
      take();
    }
    const WideMarks state_marks = marks();
    const bool are_labelled = !state_label && sees("[");
    std::vector<Arc> arcs;
    while (sees("[") || sees(Token::Kind::Number)) {
      if (sees("[") != are_labelled) {
        refuse(state_label ? "both this edge and its state have a label" : "only some edges of this state have labels",
               "label either the state or all its edges");
      }
      const Guard guard = are_labelled ? *label() : state_label.value_or(any_letter);
      const std::uint32_t target = state(destination());
      arcs.push_back({guard, target, state_marks | marks()});
      budget_.limit(arc_count_ + arcs.size(), max_edges, "edges");
    }
    if (!state_label && !are_labelled && !arcs.empty()) {
      label_implicitly(arcs, defined);
    }
    std::erase_if(arcs, [](const Arc& arc) { return arc.guard == no_letter; });
    arc_count_ += arcs.size();
    graph_.arcs[source] = std::move(arcs);
  }

  // The bits of an edge's place in the list are its letter.
  void label_implicitly(std::vector<Arc>& arcs, Use source) {
    if (atoms_.size() == max_atoms || arcs.size() != Letter{1} << atoms_.size()) {
      refuse_line(source.line,
                  fmt::format("state {} has {} without labels, not one for each of the 2^{} letters", source.number,
                              counted(arcs.size(), "edge"), atoms_.size()),
                  "give its edges labels, such as [t] or [0 & !1]");
    }
    for (Letter letter = 0; letter < arcs.size(); ++letter) {
      Guard& guard = arcs[letter].guard;
      for (std::uint32_t atom = atoms_.size(); atom-- > 0;) {
        const Guard holds = guards_.atom(atom);
        guard = (letter >> atom & 1) != 0 ? guards_.both(guard, holds) : guards_.without(guard, holds);
      }
    }
  }

  Budget budget_;
  Guards guards_;
  Graph graph_;
  Guard condition_ = no_letter;
  std::vector<std::string> atoms_;
  bool stutter_invariant_ = false;
  std::optional<std::uint32_t> state_count_;
  std::vector<Use> starts_;
  std::optional<Use> highest_atom_;
  std::map<std::string_view, Guard> aliases_;
  std::map<std::uint32_t, std::uint32_t> first_uses_;  // Of each state, as a line.
  std::set<std::uint32_t> defined_;
  std::size_t arc_count_ = 0;
};

}  // namespace

Automaton read_hoa(std::string_view text, const std::string& path) {
  if (text.size() > longest_automaton) {
    throw Error(fmt::format("{} is over {} MiB long", path, longest_automaton >> 20), "simplify the automaton");
  }
  return HoaReader(lex::normalised(text), path).read();
}

}  // namespace chanwatch::ltl
