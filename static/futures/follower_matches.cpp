// Holds what the code does against what its future does next.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "static/futures/follower.hpp"

namespace chanwatch::futures {
namespace {

constexpr int most_silent_rounds = 100;
constexpr int cost_of_a_fork = 12;  // In rounds. Each makes every later question harder.
constexpr std::int64_t widest_tried_range = 16;

template <typename Item>
void move_into(std::vector<Item>& target, std::vector<Item>& source) {
  std::ranges::move(source, std::back_inserter(target));
}

std::string case_text(const Case& option) {
  return option.kind == Case::Kind::Send      ? "send on " + option.subject
         : option.kind == Case::Kind::Receive ? "receive from " + option.subject
         : option.kind == Case::Kind::Timeout ? "timeout"
                                              : "default";
}

void gather_numbers(const Path& path, const GoTypes& types, const Datum& datum, bool looks_through_pointers,
                    std::vector<expr>& numbers) {
  if (datum.kind == Datum::Kind::Scalar && types.width(datum.type) && !datum.terms[0].is_array()) {
    numbers.push_back(datum.terms[0]);
  } else if (datum.kind == Datum::Kind::Pointer && datum.object != no_object && looks_through_pointers) {
    gather_numbers(path, types, path.heap[datum.object].content, false, numbers);
  }
  for (const Datum& part : datum.parts) {
    gather_numbers(path, types, part, looks_through_pointers, numbers);
  }
}

}  // namespace

Pursuit Follower::pursue(Path path, const Deed& deed) {
  Pursuit found;
  pursue(std::move(path), deed, 0, found);
  for (Match& match : found.matches) {
    match.path.is_choosing = match.path.is_paired = false;
    match.path.has_acted = true;
    match.path.quiet_loops.clear();
    match.path.turn = {};
  }
  return found;
}

void Follower::pursue(Path path, const Deed& deed, int rounds, Pursuit& found) {
  const Node& node = node_of(path);
  if (is_action(node.op) || (node.op == Op::Call && deed.op == Op::Call && node.target == deed.target)) {
    return compare(std::move(path), deed, found);
  }
  if (rounds >= most_silent_rounds) {
    throw Obstacle{
        fmt::format("its future repeats line {} without an action, and no loop of the code keeps step", node.line)};
  }
  if (node.op == Op::Either || node.op == Op::Any) {
    return choose(path, deed, rounds + 1, found);
  }
  std::vector<Path> settled = settle(std::move(path), true);
  for (Path& next : settled) {
    pursue(std::move(next), deed, rounds + (settled.size() > 1 ? cost_of_a_fork : 1), found);
  }
}

// The values that an Any might have, for the deed to follow.
std::vector<expr> Follower::witnesses(const Path& path, const Deed& deed) {
  std::vector<expr> values;
  std::ranges::copy_if(deed.view.terms, std::back_inserter(values), [](const expr& term) { return !term.is_array(); });
  for (const Offer& offer : deed.offers) {
    gather_numbers(path, memory_.types, offer.message, true, values);
  }
  const Node& node = node_of(path);
  const expr low = node.operands.empty() ? logic_.number(0) : value_of(path, node.operands[0]);
  if (!is_shown_at_once(spec_.futures[path.future.back().future], path.future.back().at)) {
    values.insert(values.begin(), path.inputs.rbegin(), path.inputs.rend());
    std::int64_t width = 0;
    if (!node.operands.empty() && (value_of(path, node.operands[1]) - low).simplify().is_numeral_i64(width)) {
      for (int offset = 1; offset <= std::min(width, widest_tried_range); ++offset) {
        values.push_back((low + offset).simplify());
      }
    }
  }
  values.push_back(low);
  return values;
}

// `way` is the value of an Any, or the number of a branch of an Either.
Pursuit Follower::try_way(Path path, const Deed& deed, int rounds, const expr& way) {
  Pursuit found;
  const Node& node = node_of(path);
  const Future& future = spec_.futures[path.future.back().future];
  path.is_choosing = true;
  if (node.op == Op::Any) {
    // Whatever number the code picks is taken to be in a future's range, unless it cannot be.
    const expr allowed = node.operands.empty()
                             ? logic_.always(logic_.may(path, is_sane(way, {})))
                             : way >= value_of(path, node.operands[0]) && way <= value_of(path, node.operands[1]);
    if (logic_.may(path, !allowed)) {
      found.misses.push_back({path, deed.phrase});
      found.misses.back().path.conditions.push_back(!allowed);
      if (node.operands.empty()) {
        found.misses.back().expected = {"pick a number within 1<<60"};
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
  for (Path& next : settle(std::move(path))) {
    pursue(std::move(next), deed, rounds, found);
  }
  return found;
}

// It looks no further than the deed. One way that serves every run is best. Failing that, each takes what is left.
void Follower::choose(const Path& path, const Deed& deed, int rounds, Pursuit& found) {
  const Node& node = node_of(path);
  std::vector<expr> ways = node.op == Op::Any ? witnesses(path, deed) : std::vector<expr>();
  for (std::int64_t way = 0; node.op == Op::Either && way < std::ssize(node.next); ++way) {
    ways.push_back(logic_.number(way));
  }
  std::optional<Pursuit> best;
  std::vector<std::string> expected;
  int serving = 0;
  for (std::size_t i = 0; i < ways.size() && (!best || node.op == Op::Either); ++i) {
    Pursuit tried = try_way(path, deed, rounds, ways[i]);
    serving += tried.matches.empty() ? 0 : 1;
    for (const Miss& miss : tried.misses) {
      const std::string text = miss.expected.before + miss.expected.after;
      if (!text.empty() && std::ranges::count(expected, text) == 0) {
        expected.push_back(text);
      }
    }
    if (!best && tried.misses.empty()) {
      best = std::move(tried);
    }
  }
  if (!best) {
    best = Pursuit{.misses = {{path}}};
    for (const expr& way : ways) {
      for (Miss& left : std::exchange(best->misses, {})) {
        left.path.future = path.future;
        left.path.last_declared_group = path.last_declared_group;
        Pursuit tried = try_way(std::move(left.path), deed, rounds, way);
        move_into(best->matches, tried.matches);
        move_into(best->misses, tried.misses);
      }
    }
  }
  for (Match& match : best->matches) {
    match.path.has_guessed |= node.op == Op::Either && serving > 1;
  }
  for (Miss& miss : best->misses) {
    miss.expected = {fmt::format("{}", fmt::join(expected, ", or "))};
    if (node.op == Op::Any && !node.operands.empty()) {
      miss.expected = {fmt::format("{}, with {} in", miss.expected.before, node.text),
                       {{.name = ".low"}, {.name = ".high"}},
                       values_of(path, node.operands, {})};
    }
    miss.line = node.line;
  }
  move_into(found.matches, best->matches);
  move_into(found.misses, best->misses);
}

Phrase Follower::expectation(const Path& path) {
  const Node& node = node_of(path);
  switch (node.op) {
    case Op::Make:
      return {fmt::format("make {} with capacity", node.text), {{}}, {value_of(path, node.operands[0])}};
    case Op::Close:
      return {"close " + node.text};
    case Op::GroupAdd:
      return {"add", {{}}, {value_of(path, node.operands[1])}, " to " + node.text};
    case Op::Wait:
      return {"wait for " + node.text};
    case Op::Return:
      return {"return"};
    case Op::Select:
      break;
    default: {
      const Future& callee = spec_.futures[node.target];
      const std::vector<Leaf> leaves = parameter_leaves(callee);
      return {(node.op == Op::Call ? "call " : "start ") + callee.name, leaves, values_of(path, node.operands, leaves),
              node.op == Op::GroupGo ? " through a WaitGroup" : ""};
    }
  }
  if (node.cases.size() == 1 && node.cases[0].kind == Case::Kind::Send) {
    const std::vector<Leaf>& leaves = spec_.types[node.cases[0].message].leaves;
    return {"send", leaves, values_of(path, node.cases[0].sent, leaves), " on " + node.cases[0].subject};
  }
  std::vector<std::string> cases;
  std::ranges::transform(node.cases, std::back_inserter(cases), case_text);
  return {cases.size() == 1 ? cases[0] : fmt::format("select among {{{}}}", fmt::join(cases, "; "))};
}

// Slices are compared at one index, which is left open, so this can be false exactly when the values can differ.
expr Follower::are_same(const std::vector<Leaf>& leaves, const std::vector<expr>& left,
                        const std::vector<expr>& right) {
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
expr Follower::compare_cases(Match& match, const Deed& deed, Miss& miss) {
  Path& path = match.path;
  const std::vector<Case>& cases = node_of(path).cases;
  std::vector<expr> all{logic_.always(cases.size() == deed.offers.size())};
  for (const Offer& offer : deed.offers) {
    const bool has_channel = offer.kind == Case::Kind::Send || offer.kind == Case::Kind::Receive;
    const auto same_channel = [&](std::size_t way) {
      return has_channel ? memory_.term_of(offer.channel) == value_of(path, cases[way].channel) : logic_.always(true);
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
    Memory::View sent;
    try {
      memory_.view(path, offer.message, option.message, sent);
    } catch (const Obstacle&) {
      if (is_sure) {
        throw;
      }
      return logic_.always(false);  // It is another channel, with another type.
    }
    const std::vector<Leaf>& leaves = spec_.types[option.message].leaves;
    const std::vector<expr> wanted = values_of(path, option.sent, leaves);
    sent.needs.push_back(are_same(leaves, sent.terms, wanted));
    all.push_back(logic_.all(sent.needs));
    if (deed.offers.size() == 1 || (cases.size() == deed.offers.size() && logic_.may(path, !all.back()))) {
      miss.did = {deed.offers.size() == 1 ? "sends" : "offers", leaves, sent.terms, " on " + offer.subject};
      if (is_sure && cases.size() == deed.offers.size()) {
        miss.expected = {"send", leaves, wanted, " on " + option.subject};
      }
    }
  }
  return logic_.all(all);
}

void Follower::compare(Path path, const Deed& deed, Pursuit& found) {
  const Node& node = node_of(path);
  Miss miss{path, deed.phrase, expectation(path), node.line};
  Match match{std::move(path)};
  const bool has_callee = node.op == Op::Go || node.op == Op::GroupGo || node.op == Op::Call;
  std::vector<expr> all = deed.view.needs;
  if (node.op != deed.op || (has_callee && node.target != deed.target)) {
    all = {logic_.always(false)};
  } else if (node.op == Op::Select) {
    all.push_back(compare_cases(match, deed, miss));
  } else {
    std::vector<Leaf> leaves = has_callee ? parameter_leaves(spec_.futures[node.target]) : std::vector<Leaf>();
    leaves.resize(node.operands.size());
    all.push_back(are_same(leaves, deed.view.terms, values_of(match.path, node.operands, leaves)));
  }
  const expr agrees = logic_.all(all).simplify();
  if (logic_.may(match.path, !agrees)) {
    miss.path = match.path;
    miss.path.conditions.push_back(!agrees);
    found.misses.push_back(std::move(miss));
    if (!logic_.may(match.path, agrees)) {
      return;
    }
    match.path.conditions.push_back(agrees);
  }
  found.matches.push_back(std::move(match));
}

}  // namespace chanwatch::futures
