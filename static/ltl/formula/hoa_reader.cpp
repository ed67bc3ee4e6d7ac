// The Hanoi Omega-Automata format (Babiak et al., CAV 2015). An automaton that lacks a part accepts less, and so hides
// violations. Whatever looks like an omission is therefore refused, even where the format allows it.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "static/ltl/formula/graph.hpp"
#include "static/ltl/formula/hoa_scanner.hpp"

namespace chanwatch::ltl {
namespace {

using Kind = HoaScanner::Kind;

constexpr std::size_t longest_text = 16 << 20;
constexpr int deepest = 200;

class Reader {
 public:
  Reader(std::string_view text, const std::string& path)
      : in_(text, path), budget_(path + ": the automaton", "simplify it, or split the property"), guards_(budget_) {}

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
    std::size_t line;
  };

  Use use(std::string_view wanted) {
    const std::size_t line = in_.line();
    return {in_.number(wanted), line};
  }

  std::uint32_t count(std::size_t most, std::string_view things) {
    const Use given = use(fmt::format("the number of {}", things));
    if (given.number > most) {
      in_.fail(given.line, fmt::format("an automaton may have at most {} {}", most, things), "simplify it");
    }
    return given.number;
  }

  void check_declared(Use used, std::size_t declared, std::string_view thing, std::string_view header) const {
    if (used.number >= declared) {
      in_.fail(used.line, fmt::format("there is no {} {}, as `{}` declares {}", thing, used.number, header, declared),
               "numbers start from 0");
    }
  }

  void header() {
    if (!in_.take("HOA:")) {
      in_.fail(in_.line(),
               in_.sees("never") ? "never claims are not supported" : "this is not HOA, which starts with `HOA: v1`",
               "give an automaton in HOA; Spot's autfilt converts other formats");
    }
    if (!in_.take("v1") && !in_.take("v1.1")) {
      in_.fail(in_.line(), fmt::format("HOA version {} is not supported", in_.shown()), "write version v1");
    }
    std::set<std::string_view> seen;
    while (in_.sees(Kind::Header) && !in_.sees("State:")) {
      const bool is_single = in_.sees("States:") || in_.sees("AP:") || in_.sees("Acceptance:");
      if (is_single && !seen.insert(in_.token()).second) {
        in_.fail(in_.line(), fmt::format("{} is given twice", in_.shown()), "remove one");
      }
      header_item();
    }
    const std::size_t line = in_.line();
    in_.expect("--BODY--");
    if (!seen.contains("Acceptance:")) {
      in_.fail(line, "the header has no `Acceptance:`", "for a Buchi automaton, add `Acceptance: 1 Inf(0)`");
    }
    if (starts_.empty() && state_count_ != 0) {
      in_.fail(line, "the header has no `Start:`", "name the initial state, as in `Start: 0`");
    }
    // Header items come in any order, so these could not be checked sooner.
    for (const Use& start : starts_) {
      graph_.initial.push_back(state(start));
    }
    check_atoms();
  }

  void header_item() {
    if (in_.take("States:")) {
      state_count_ = count(max_states, "states");
    } else if (in_.take("Start:")) {
      starts_.push_back(destination());
    } else if (in_.take("AP:")) {
      atoms();
    } else if (in_.take("Alias:")) {
      alias();
    } else if (in_.take("Acceptance:")) {
      graph_.sets = count(max_acceptance_sets, "acceptance sets");
      condition_ = disjunction(&Reader::recurrence, 0);
    } else if (absl::ascii_isupper(in_.token().front())) {
      // By the format's rule, only a header in lower case leaves the meaning alone.
      in_.fail(in_.line(), fmt::format("the header {} is not supported", in_.shown()),
               "write the automaton without it");
    } else {
      remarks();
    }
  }

  void remarks() {
    const bool are_properties = in_.sees("properties:");
    in_.advance();
    while (in_.sees(Kind::Name) || in_.sees(Kind::Number) || in_.sees(Kind::String) || in_.sees("!")) {
      const bool denied = in_.take("!");
      if (denied && !in_.sees(Kind::Name)) {
        in_.unexpected("a property's name");
      }
      stutter_invariant_ = are_properties && in_.sees("stutter-invariant") ? !denied : stutter_invariant_;
      in_.advance();
    }
  }

  void atoms() {
    const std::size_t line = in_.line();
    const std::uint32_t declared = count(max_atoms, "atoms");
    while (in_.sees(Kind::String) && atoms_.size() <= declared) {
      if (const std::string shown = in_.shown(); std::ranges::count(atoms_, atoms_.emplace_back(in_.string())) > 1) {
        in_.fail(line, fmt::format("the atom {} is named twice", shown), "name each once");
      }
    }
    if (atoms_.size() != declared) {
      in_.fail(line,
               fmt::format("`AP:` declares {}, but names {}", counted(declared, "atom"),
                           atoms_.size() < declared ? "fewer" : "more"),
               "give their number, then each in double quotes");
    }
  }

  void alias() {
    if (!in_.sees(Kind::Alias)) {
      in_.unexpected("a name that starts with @");
    }
    const std::string_view name = in_.token();
    if (aliases_.contains(name)) {
      in_.fail(in_.line(), fmt::format("the alias {} is defined twice", in_.shown()), "rename one");
    }
    in_.advance();
    const Guard meaning = disjunction(&Reader::literal, 0);
    aliases_[name] = meaning;
  }

  // Labels and acceptance conditions differ only in their leaves.
  using Leaf = Guard (Reader::*)(int depth);

  Guard disjunction(Leaf leaf, int depth) {
    Guard any = no_letter;
    do {
      Guard all = any_letter;
      do {
        all = guards_.both(all, operand(leaf, depth));
      } while (in_.take("&"));
      any = guards_.either(any, all);
    } while (in_.take("|"));
    return any;
  }

  Guard operand(Leaf leaf, int depth) {
    if (depth > deepest) {
      in_.fail(in_.line(), fmt::format("this expression is nested more than {} deep", deepest), "flatten it");
    }
    if (in_.take("t")) {
      return any_letter;
    }
    if (in_.take("f")) {
      return no_letter;
    }
    if (!in_.take("(")) {
      return (this->*leaf)(depth);
    }
    const Guard inner = disjunction(leaf, depth + 1);
    in_.expect(")");
    return inner;
  }

  Guard literal(int depth) {
    if (in_.take("!")) {
      return guards_.opposite(operand(&Reader::literal, depth + 1));
    }
    if (in_.sees(Kind::Alias)) {
      const auto alias = aliases_.find(in_.token());
      if (alias == aliases_.end()) {
        in_.fail(in_.line(), fmt::format("the alias {} is not defined", in_.shown()), "define it before its first use");
      }
      in_.advance();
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

  Guard recurrence(int /*depth*/) {
    const bool is_finite = in_.take("Fin");
    if (!is_finite && !in_.take("Inf")) {
      in_.unexpected("`Inf`, `Fin`, `t` or `f`");
    }
    in_.expect("(");
    const std::uint32_t offset = in_.take("!") ? max_acceptance_sets : 0;
    const Guard recurs = guards_.atom(offset + acceptance_set());
    in_.expect(")");
    return is_finite ? guards_.opposite(recurs) : recurs;
  }

  std::uint32_t acceptance_set() {
    const Use set = use("an acceptance set's number");
    check_declared(set, graph_.sets, "acceptance set", "Acceptance:");
    return set.number;
  }

  Use destination() {
    const Use target = use("a state's number");
    if (in_.sees("&")) {
      in_.fail(in_.line(), "alternating automata, which go to several states at once, are not supported",
               "remove the alternation, as Spot's `autfilt --tgba` does");
    }
    return target;
  }

  std::uint32_t state(Use used) {
    if (state_count_) {
      check_declared(used, *state_count_, "state", "States:");
    } else if (used.number >= max_states) {
      in_.fail(used.line, fmt::format("an automaton may have at most {} states", max_states), "simplify it");
    }
    graph_.arcs.resize(std::max<std::size_t>(graph_.arcs.size(), used.number + 1));
    first_uses_.try_emplace(used.number, used.line);
    return used.number;
  }

  std::optional<Guard> label() {
    if (!in_.take("[")) {
      return std::nullopt;
    }
    const Guard guard = disjunction(&Reader::literal, 0);
    check_atoms();
    in_.expect("]");
    return guard;
  }

  WideMarks marks() {
    WideMarks all = 0;
    if (in_.take("{")) {
      while (in_.sees(Kind::Number)) {
        all |= WideMarks{1} << acceptance_set();
      }
      in_.expect("}");
    }
    return all;
  }

  void body() {
    while (in_.take("State:")) {
      state_and_edges();
    }
    if (!in_.take("--END--")) {
      in_.unexpected("an edge, `State:` or `--END--`");
    }
    if (in_.sees("HOA:")) {
      in_.fail(in_.line(), "a second automaton starts here", "keep one automaton in a file");
    }
    if (!in_.sees(Kind::End)) {
      in_.unexpected("nothing after `--END--`");
    }
    for (const auto& [number, line] : first_uses_) {
      if (!defined_.contains(number)) {
        in_.fail(line, fmt::format("state {} is never defined", number),
                 fmt::format("add `State: {}`, even if it has no edges", number));
      }
    }
  }

  void state_and_edges() {
    const std::optional<Guard> state_label = label();
    const Use defined = use("a state's number");
    const std::uint32_t source = state(defined);
    if (!defined_.insert(source).second) {
      in_.fail(defined.line, fmt::format("state {} is defined twice", source), "list all its edges in one place");
    }
    if (in_.sees(Kind::String)) {
      in_.advance();
    }
    const WideMarks state_marks = marks();
    const bool are_labelled = !state_label && in_.sees("[");
    std::vector<Arc> arcs;
    while (in_.sees("[") || in_.sees(Kind::Number)) {
      if (in_.sees("[") != are_labelled) {
        in_.fail(
            in_.line(),
            state_label ? "both this edge and its state have a label" : "only some edges of this state have labels",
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
      in_.fail(source.line,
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

  HoaScanner in_;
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
  std::map<std::uint32_t, std::size_t> first_uses_;  // Of each state, as a line.
  std::set<std::uint32_t> defined_;
  std::size_t arc_count_ = 0;
};

}  // namespace

Automaton read_hoa(std::string_view text, const std::string& path) {
  if (text.size() > longest_text) {
    throw Error(fmt::format("{} is over {} MiB long", path, longest_text >> 20), "simplify the automaton");
  }
  return Reader(text, path).read();
}

}  // namespace chanwatch::ltl
