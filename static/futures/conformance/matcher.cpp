#include "static/futures/conformance/matcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace chanwatch::futures {
namespace {

constexpr int most_silent_rounds = 100;
constexpr int cost_of_a_fork = 12;  // In rounds. Each makes every later question harder.
constexpr std::int64_t widest_tried_range = 16;

template <typename Item>
void move_into(std::vector<Item>& target, std::vector<Item>& source) {
  std::ranges::move(source, std::back_inserter(target));
}

void gather_numbers(const Path& path, const GoTypes& types, const Datum& datum, bool looks_through_pointers,
                    std::vector<expr>& numbers) {
  if (datum.kind == Datum::Kind::Scalar && types.is_integer(datum.type) && !datum.terms[0].is_array()) {
    numbers.push_back(datum.terms[0]);
  } else if (datum.kind == Datum::Kind::Pointer && datum.object != no_object && looks_through_pointers) {
    gather_numbers(path, types, path.heap[datum.object].content, false, numbers);
  }
  for (const Datum& part : datum.parts) {
    gather_numbers(path, types, part, looks_through_pointers, numbers);
  }
}

}  // namespace

Matching Matcher::find_matches(Path path, const CodeAction& action) {
  Matching found;
  find_matches(std::move(path), action, 0, found);
  for (Match& match : found.matches) {
    match.path.is_choosing = match.path.is_paired = false;
    match.path.has_acted = true;
    match.path.quiet_loops.clear();
    match.path.turn = {};
  }
  return found;
}

void Matcher::find_matches(Path path, const CodeAction& action, int rounds, Matching& found) {
  const Node& node = follower_.node_of(path);
  if (is_action(node.op) || (node.op == Op::Call && action.op == Op::Call && node.target == action.target)) {
    return compare(std::move(path), action, found);
  }
  if (rounds >= most_silent_rounds) {
    throw Unsupported{
        fmt::format("its future repeats line {} without an action, and no loop of the code keeps step", node.line)};
  }
  if (node.op == Op::Either || node.op == Op::Any) {
    return choose(path, action, rounds + 1, found);
  }
  std::vector<Path> settled = follower_.settle(std::move(path), true);
  for (Path& next : settled) {
    find_matches(std::move(next), action, rounds + (settled.size() > 1 ? cost_of_a_fork : 1), found);
  }
}

// The values that an Any might have, for the action to follow.
std::vector<expr> Matcher::witnesses(const Path& path, const CodeAction& action) {
  std::vector<expr> values;
  std::ranges::copy_if(action.view.terms, std::back_inserter(values),
                       [](const expr& term) { return !term.is_array(); });
  for (const Offer& offer : action.offers) {
    gather_numbers(path, memory_.types, offer.message, true, values);
  }
  const Node& node = follower_.node_of(path);
  const expr low = node.operands.empty() ? logic_.number(0) : follower_.value_of(path, node.operands[0]);
  if (!is_shown_at_once(follower_.future_of(path), path.future.back().at)) {
    values.insert(values.begin(), path.inputs.rbegin(), path.inputs.rend());
    std::int64_t width = 0;
    if (!node.operands.empty() && (follower_.value_of(path, node.operands[1]) - low).simplify().is_numeral_i64(width)) {
      for (int offset = 1; offset <= std::min(width, widest_tried_range); ++offset) {
        values.push_back((low + offset).simplify());
      }
    }
  }
  values.push_back(low);
  return values;
}

// `way` is the value of an Any, or the number of a branch of an Either.
Matching Matcher::try_way(Path path, const CodeAction& action, int rounds, const expr& way) {
  Matching found;
  const Node& node = follower_.node_of(path);
  const Future& future = follower_.future_of(path);
  path.is_choosing = true;
  if (node.op == Op::Any) {
    // Whatever number the code picks is taken to be in a future's range, unless it cannot be.
    const expr allowed = node.operands.empty() ? logic_.always(logic_.may(path, follower_.is_in_range(way, {})))
                                               : way >= follower_.value_of(path, node.operands[0]) &&
                                                     way <= follower_.value_of(path, node.operands[1]);
    if (logic_.may(path, !allowed)) {
      found.mismatches.push_back({path, action.phrase});
      found.mismatches.back().path.conditions.push_back(!allowed);
      if (node.operands.empty()) {
        found.mismatches.back().expected = {"pick a number within 1<<60"};
      }
      if (!logic_.may(path, allowed)) {
        return found;
      }
      path.conditions.push_back(allowed);
    }
    path.has_sampled |= node.operands.empty();
    path.has_guessed |= !is_shown_at_once(future, path.future.back().at);
    path.future.back().slots[node.results[0]] = way;
  }
  path.future.back().at = node.next[node.op == Op::Any ? 0 : way.get_numeral_int()];
  for (Path& next : follower_.settle(std::move(path))) {
    find_matches(std::move(next), action, rounds, found);
  }
  return found;
}

// It looks no further than the action. One way that serves every run is best. Failing that, each takes what is left.
void Matcher::choose(const Path& path, const CodeAction& action, int rounds, Matching& found) {
  const Node& node = follower_.node_of(path);
  std::vector<expr> ways = node.op == Op::Any ? witnesses(path, action) : std::vector<expr>();
  for (std::int64_t way = 0; node.op == Op::Either && way < std::ssize(node.next); ++way) {
    ways.push_back(logic_.number(way));
  }
  std::optional<Matching> best;
  std::vector<std::string> expected;
  int serving = 0;
  for (std::size_t i = 0; i < ways.size() && (!best || node.op == Op::Either); ++i) {
    Matching tried = try_way(path, action, rounds, ways[i]);
    serving += tried.matches.empty() ? 0 : 1;
    for (const Mismatch& mismatch : tried.mismatches) {
      const std::string text = mismatch.expected.before + mismatch.expected.after;
      if (!text.empty() && std::ranges::count(expected, text) == 0) {
        expected.push_back(text);
      }
    }
    if (!best && tried.mismatches.empty()) {
      best = std::move(tried);
    }
  }
  if (!best) {
    best = Matching{.mismatches = {{path}}};
    for (const expr& way : ways) {
      for (Mismatch& left : std::exchange(best->mismatches, {})) {
        left.path.future = path.future;
        left.path.last_declared_group = path.last_declared_group;
        Matching tried = try_way(std::move(left.path), action, rounds, way);
        move_into(best->matches, tried.matches);
        move_into(best->mismatches, tried.mismatches);
      }
    }
  }
  for (Match& match : best->matches) {
    match.path.has_guessed |= node.op == Op::Either && serving > 1;
  }
  for (Mismatch& mismatch : best->mismatches) {
    mismatch.expected = {fmt::format("{}", fmt::join(expected, ", or "))};
    if (node.op == Op::Any && !node.operands.empty()) {
      mismatch.expected = {fmt::format("{}, with {} in", mismatch.expected.before, node.text),
                           {{.name = ".low"}, {.name = ".high"}},
                           follower_.values_of(path, node.operands, {})};
    }
    mismatch.line = node.line;
  }
  move_into(found.matches, best->matches);
  move_into(found.mismatches, best->mismatches);
}

Phrase Matcher::expectation(const Path& path) {
  const Node& node = follower_.node_of(path);
  switch (node.op) {
    case Op::Make:
      return {fmt::format("make {} with capacity", node.text), {{}}, {follower_.value_of(path, node.operands[0])}};
    case Op::Close:
      return {"close " + node.text};
    case Op::GroupAdd:
      return {"add", {{}}, {follower_.value_of(path, node.operands[1])}, " to " + node.text};
    case Op::Wait:
      return {"wait for " + node.text};
    case Op::Return:
      return {"return"};
    case Op::Select:
      break;
    default: {
      const Future& callee = spec_.futures[node.target];
      const std::vector<Leaf> leaves = parameter_leaves(callee);
      return {(node.op == Op::Call ? "call " : "start ") + callee.name, leaves,
              follower_.values_of(path, node.operands, leaves), node.op == Op::GroupGo ? " through a WaitGroup" : ""};
    }
  }
  if (node.cases.size() == 1 && node.cases[0].kind == Case::Kind::Send) {
    const std::vector<Leaf>& leaves = spec_.types[node.cases[0].message].leaves;
    return {"send", leaves, follower_.values_of(path, node.cases[0].sent, leaves), " on " + node.cases[0].subject};
  }
  std::vector<std::string> cases;
  std::ranges::transform(node.cases, std::back_inserter(cases), case_text<Case>);
  return {cases.size() == 1 ? cases[0] : fmt::format("select among {{{}}}", fmt::join(cases, "; "))};
}

// Slices are compared at one index, which is left open, so this can be false exactly when the values can differ.
expr Matcher::are_same(const std::vector<Leaf>& leaves, const std::vector<expr>& left, const std::vector<expr>& right) {
  std::vector<expr> all;
  std::size_t start = 0;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].sort == Sort::Nil) {
      start = i;
    } else if (leaves[i].is_array) {
      const expr index = logic_.fresh();
      all.push_back(index < 0 || index >= left[start - 1] ||
                    z3::select(left[i], left[start] + index) == z3::select(right[i], right[start] + index));
    } else {
      all.push_back(left[i] == right[i]);
    }
  }
  return logic_.all(all);
}

// The cases must be the same, in any order: with one fewer the code could block where the future does not.
expr Matcher::compare_cases(Match& match, const CodeAction& action, Mismatch& mismatch) {
  Path& path = match.path;
  const std::vector<Case>& cases = follower_.node_of(path).cases;
  std::vector<expr> all{logic_.always(cases.size() == action.offers.size())};
  for (const Offer& offer : action.offers) {
    const auto same_channel = [&](std::size_t way) {
      return offer.has_channel() ? memory_.term_of(offer.channel) == follower_.value_of(path, cases[way].channel)
                                 : logic_.always(true);
    };
    std::optional<std::size_t> chosen;
    bool is_sure = false;
    for (std::size_t way = 0; way < cases.size() && !is_sure; ++way) {
      if (cases[way].kind == offer.kind && std::ranges::count(match.cases, way) == 0) {
        is_sure = logic_.must(path, same_channel(way));
        chosen = is_sure ? way : chosen.value_or(way);
      }
    }
    if (!chosen) {
      return logic_.always(false);
    }
    match.cases.push_back(*chosen);
    all.push_back(same_channel(*chosen));
    if (offer.kind != Case::Kind::Send) {
      continue;
    }
    const Case& option = cases[*chosen];
    View sent;
    try {
      Viewer(spec_, logic_, memory_).view(path, offer.message, option.message, sent);
    } catch (const Unsupported&) {
      if (is_sure) {
        throw;
      }
      return logic_.always(false);  // It is another channel, with another type.
    }
    const std::vector<Leaf>& leaves = spec_.types[option.message].leaves;
    const std::vector<expr> wanted = follower_.values_of(path, option.sent, leaves);
    sent.needs.push_back(are_same(leaves, sent.terms, wanted));
    all.push_back(logic_.all(sent.needs));
    if (action.offers.size() == 1 || (cases.size() == action.offers.size() && logic_.may(path, !all.back()))) {
      mismatch.did = {action.offers.size() == 1 ? "sends" : "offers", leaves, sent.terms, " on " + offer.subject};
      if (is_sure && cases.size() == action.offers.size()) {
        mismatch.expected = {"send", leaves, wanted, " on " + option.subject};
      }
    }
  }
  return logic_.all(all);
}

void Matcher::compare(Path path, const CodeAction& action, Matching& found) {
  const Node& node = follower_.node_of(path);
  Mismatch mismatch{path, action.phrase, expectation(path), node.line};
  Match match{std::move(path)};
  const bool has_callee = node.op == Op::Go || node.op == Op::GroupGo || node.op == Op::Call;
  std::vector<expr> all = action.view.needs;
  if (node.op != action.op || (has_callee && node.target != action.target)) {
    all = {logic_.always(false)};
  } else if (node.op == Op::Select) {
    all.push_back(compare_cases(match, action, mismatch));
  } else {
    std::vector<Leaf> leaves = has_callee ? parameter_leaves(spec_.futures[node.target]) : std::vector<Leaf>();
    leaves.resize(node.operands.size());
    all.push_back(are_same(leaves, action.view.terms, follower_.values_of(match.path, node.operands, leaves)));
  }
  const expr agrees = logic_.all(all).simplify();
  if (logic_.may(match.path, !agrees)) {
    mismatch.path = match.path;
    mismatch.path.conditions.push_back(!agrees);
    found.mismatches.push_back(std::move(mismatch));
    if (!logic_.may(match.path, agrees)) {
      return;
    }
    match.path.conditions.push_back(agrees);
  }
  found.matches.push_back(std::move(match));
}

}  // namespace chanwatch::futures
