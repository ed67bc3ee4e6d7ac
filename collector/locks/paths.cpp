#include "collector/locks/paths.hpp"

#include <algorithm>

namespace chanwatch::locks {
namespace {

constexpr std::size_t most_paths_at_a_block = 12;
constexpr std::size_t most_changes = 8;

// Returns whether `known` has changed.
bool absorb(Changes& known, const Changes& more) {
  bool has_changed = false;
  for (std::size_t index = 0; index < known.size(); ++index) {
    Change& change = known[index];
    const Change& other = more[index];
    if (change.alias != other.alias && change.alias != Value{}) {
      change.alias = {};
      has_changed = true;
    }
    has_changed = has_changed || (other.is_doubted && !change.is_doubted);
    change.is_doubted = change.is_doubted || other.is_doubted;
    for (const Pc site : other.sites) {
      if (std::ranges::count(change.sites, site) == 0) {
        change.sites.push_back(site);
        has_changed = true;
      }
    }
  }
  return has_changed;
}

}  // namespace

Paths::Paths(Routines& routines, const Flow& flow, Options options)
    : routines_(routines),
      terms_(routines.terms()),
      flow_(flow),
      options_(std::move(options)),
      paths_(flow.blocks.size()) {}

void Paths::run_from_entry(Path path) {
  enter(0, std::move(path));
  settle();
}

void Paths::run_from(Flow::Position position, Path path) {
  const Block& block = flow_.blocks[position.block];
  if (!position.is_in_call || block.meaning == CallMeaning::RunDefers || block.next.empty()) {
    finish(position.block, std::move(path));
  } else {
    pass(position.block, block.next[0], std::move(path));
  }
  settle();
}

void Paths::run_defers(Path path) { after_defers(std::move(path)); }

void Paths::settle() {
  while (!due_.empty()) {
    const BlockId id = flow_.in_order[due_.extract(due_.begin()).value()];
    for (Path& path : std::vector(paths_[id])) finish(id, std::move(path));
  }
}

void Paths::finish(BlockId id, Path path) {
  const Block& block = flow_.blocks[id];
  routines_.spend(2);
  if (block.end == End::Return) return add_exit(block, std::move(path));
  if (block.end == End::Acquire || block.end == End::Release) {
    const Change change{block.subject, {}, block.reads, block.end == End::Release, false, {block.after}};
    if (!apply(change, path)) return;
  }
  if (block.end == End::Call && block.next.empty()) {
    may_go_on_for_ever_ |= block.meaning == CallMeaning::NeverReturns && path.changes.empty();
  } else if (block.end == End::Call) {
    Outcomes outcomes;
    if (block.meaning == CallMeaning::RunDefers) {
      outcomes = after_defers(std::move(path));
    } else {
      if (block.meaning == CallMeaning::DeferRecord || block.meaning == CallMeaning::DeferClosure) defer(block, path);
      perform(Call(routines_, flow_, block), std::move(path), outcomes);
    }
    for (Path& outcome : outcomes) pass(id, block.next[0], std::move(outcome));
  } else if (block.end == End::Branch) {
    // A loop waits for memory to change, and an assertion may be of a store that is yet to come.
    const Future* future = options_.future;
    const bool reads_memory = future != nullptr && !block.is_in_loop &&
                              flow_.blocks[block.next[0]].can_return == flow_.blocks[block.next[1]].can_return;
    const auto known = terms_.evaluate(block.subject, path.facts, reads_memory ? future->flags : ReadMemory());
    if (known) return pass(id, block.next[*known != 0 ? 0 : 1], std::move(path));
    Path other = path;
    terms_.assume(block.subject, 0, false, path.facts);
    terms_.assume(block.subject, 0, true, other.facts);
    pass(id, block.next[0], std::move(path));
    pass(id, block.next[1], std::move(other));
  } else if (!block.next.empty()) {
    if (block.next.size() > 1) pass(id, block.next[1], path);
    pass(id, block.next[0], std::move(path));
  }
}

// The block's terms are about to stand for new values. What its merges take in is worked out before that.
void Paths::pass(BlockId from, BlockId to, Path path) {
  const Block& block = flow_.blocks[to];
  const std::size_t way = std::ranges::find(block.previous, from) - block.previous.begin();
  may_go_on_for_ever_ |= block.order <= flow_.blocks[from].order && !block.can_return && path.changes.empty();
  absl::InlinedVector<Fact, 8> taken_in;
  for (const Block::Merge& merge : block.merges) {
    if (const std::optional<std::uint64_t> known = terms_.evaluate(merge.inputs[way], path.facts)) {
      taken_in.push_back({merge.term, true, *known});
    } else if (terms_.cannot_be(merge.inputs[way], 0, path.facts)) {
      taken_in.push_back({merge.term, false, 0});
    }
  }
  const auto is_stale = [&](TermId id) {
    return block.is_in_loop && terms_.has_part(id, [&](const Term& term) {
      return term.kind != Term::Kind::Frame && term.origin.function == flow_.function.entry &&
             term.origin.operation >= block.first && term.origin.operation <= block.last;
    });
  };
  for (Change& change : path.changes) {
    Value alias = is_stale(change.alias.term) ? Value{} : change.alias;
    for (const Block::Merge& merge : block.merges) {
      const Value input = merge.inputs[way];
      for (const Value name : {change.alias, change.lock}) {
        if (name.term > unknown_term ? name.term == input.term : name.term == image_term && name == input) {
          alias = {merge.term, name.offset - input.offset};
        }
      }
    }
    if (is_stale(change.lock.term)) {
      const Value shape = terms_.shape_of(change.lock);
      change.lock = alias.term != unknown_term ? alias
                    : is_stale(shape.term)     ? Value{unknown_term, shape.offset}
                                               : shape;
    }
    change.alias = alias;
  }
  // One stands for all that earlier rounds have left without a name.
  for (auto change = path.changes.begin(); change != path.changes.end();) {
    const bool is_repeat =
        change->lock.term == unknown_term &&
        std::any_of(path.changes.begin(), change, [&](const Change& each) { return is_alike({each}, {*change}); });
    change = is_repeat ? path.changes.erase(change) : std::next(change);
  }
  if (block.is_in_loop) path.facts.erase_if(is_stale);
  for (const Fact& fact : taken_in) path.facts.set(fact);
  enter(to, std::move(path));
}

bool Paths::is_alike(const Changes& one, const Changes& other) const {
  return std::ranges::equal(one, other, [&](const Change& left, const Change& right) {
    return left.reads == right.reads && left.releases == right.releases && left.lock == right.lock;
  });
}

void Paths::enter(BlockId id, Path path) {
  std::vector<Path>& known = paths_[id];
  const auto alike = std::ranges::find_if(
      known, [&](const Path& each) { return each.deferred == path.deferred && is_alike(each.changes, path.changes); });
  if (alike != known.end()) {
    const bool has_lost_facts = alike->facts.keep_common(path.facts);
    const bool is_newly_doubted = path.is_doubted && !std::exchange(alike->is_doubted, true);
    if (!absorb(alike->changes, path.changes) && !has_lost_facts && !is_newly_doubted) return;
  } else if (known.size() < most_paths_at_a_block) {
    known.push_back(std::move(path));
  } else {
    is_complete_ = false;
    return;
  }
  due_.insert(flow_.blocks[id].order);
}

void Paths::add_exit(const Block& block, Path path) {
  Exit exit{.changes = std::move(path.changes), .after = block.after};
  for (std::size_t index = 0; index < followed_results; ++index) {
    const std::optional<std::uint64_t> known = terms_.evaluate(block.arguments[index], path.facts);
    exit.results[index] = known ? constant(*known) : block.arguments[index];
    exit.is_not_zero[index] = terms_.cannot_be(block.arguments[index], 0, path.facts);
  }
  path.facts.erase_if([&](TermId id) {
    return options_.future != nullptr || terms_.has_part(id, [](const Term& term) {
      return term.kind != Term::Kind::Argument && term.kind != Term::Kind::Computed;
    });
  });
  exit.facts = std::move(path.facts);
  const auto alike =
      std::ranges::find_if(exits_, [&](const Exit& each) { return is_alike(each.changes, exit.changes); });
  if (alike == exits_.end()) return exits_.push_back(std::move(exit));
  absorb(alike->changes, exit.changes);
  alike->facts.keep_common(exit.facts);
  for (std::size_t index = 0; index < followed_results; ++index) {
    if (alike->results[index] != exit.results[index]) alike->results[index] = {};
    alike->is_not_zero[index] = alike->is_not_zero[index] && exit.is_not_zero[index];
  }
}

bool Paths::is_same_lock(const Change& one, const Change& other) const {
  for (const Value name : {one.lock, one.alias}) {
    for (const Value theirs : {other.lock, other.alias}) {
      if (name.term != unknown_term && terms_.shape_of(name) == terms_.shape_of(theirs)) return true;
    }
  }
  return false;
}

// Two addresses that come from the arguments are left for a real frame to compare.
bool Paths::may_be_same_field(Value one, Value other) const {
  const auto is_made_here = [&](Value value) {
    return value.term == unknown_term || terms_.has_part(value.term, [](const Term& term) {
      return term.kind != Term::Kind::Argument && term.kind < Term::Kind::Load;
    });
  };
  return one.offset == other.offset && (is_made_here(one) || is_made_here(other));
}

void Paths::doubt(Path& path) {
  for (Change& change : path.changes) change.is_doubted = true;
  path.is_doubted = is_opaque_ = true;
}

bool Paths::has_released(const Change& held) const {
  return std::ranges::count(released_, terms_.shape_of(held.lock)) > 0;
}

bool Paths::apply(Change change, Path& path) {
  if (const Future* future = options_.future) {
    std::optional<std::uint64_t> address = terms_.evaluate(change.lock, path.facts, future->memory);
    if (!address) address = terms_.evaluate(change.alias, path.facts, future->memory);
    if (address != future->lock.value() || change.reads != future->reads) return true;
    change = {.lock = constant(*address), .reads = change.reads, .releases = change.releases};
    (change.releases ? unlocks_first_ : locks_first_) |= path.changes.empty();
    if (change.releases && path.changes.empty() && options_.nesting == 0) return false;
  }
  const auto last_held = [&](auto is_it) {
    const auto found = std::find_if(path.changes.rbegin(), path.changes.rend(), [&](const Change& held) {
      return !held.releases && held.reads == change.reads && is_it(held);
    });
    return found == path.changes.rend() ? path.changes.end() : std::prev(found.base());
  };
  auto held = last_held([&](const Change& each) { return is_same_lock(each, change); });
  if (change.releases && held == path.changes.end()) {
    held = last_held([&](const Change& each) { return may_be_same_field(each.lock, change.lock); });
    if (held != path.changes.end()) doubt(path);
  }
  if (held != path.changes.end() && (change.releases || (!change.reads && options_.future == nullptr))) {
    if (change.releases && !has_released(*held)) released_.push_back(terms_.shape_of(held->lock));
    path.changes.erase(held);
    if (change.releases) return true;
  }
  if (change.releases) change.sites.clear();
  // A loop may repeat it without end.
  const auto repeats = [&](const Change& each) { return is_alike({each}, {change}); };
  const bool counts_twice = !change.releases && change.lock.term != unknown_term;
  if (std::ranges::count_if(path.changes, repeats) < (counts_twice ? 2 : 1)) path.changes.push_back(std::move(change));
  is_complete_ = is_complete_ && path.changes.size() <= most_changes;
  return path.changes.size() <= most_changes;
}

}  // namespace chanwatch::locks
