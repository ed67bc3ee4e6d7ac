#include "static/checker/reducer.hpp"

namespace chanwatch::checker {

void Reducer::spread(const State& state, std::uint32_t goroutine, ObjectIndex object, Use use) {
  Use& known = uses_[object * goroutines_ + goroutine];
  const Use old = known;
  known |= use;
  if (known == old) {
    return;
  }
  users_[object] |= only(goroutine);
  const Node node = state.objects[object];
  // Whoever looks at a context looks at those above it, but cannot cancel them.
  const Use inner =
      node.shape->kind == Kind::Context ? Use{access::hold | access::observe, 0} : Use{known.deep, known.deep};
  for (const ObjectIndex held : state.slots_of(node)) {
    spread(state, goroutine, held, inner);
  }
}

void Reducer::analyse(const State& state, const MoveFinder& finder) {
  goroutines_ = state.goroutines.size();
  all_ = goroutines_ == most_goroutines ? ~GoroutineSet{0} : only(goroutines_) - 1;
  enabled_ = finder.enabled;
  uses_.assign(state.objects.size() * goroutines_, {});
  users_.assign(state.objects.size(), 0);
  for (std::uint32_t goroutine = 0; goroutine < goroutines_; ++goroutine) {
    const Node node = state.goroutines[goroutine];
    needs_[goroutine] = holders_[goroutine] = 0;
    if (!node.shape->shared.dead()) {
      spread(state, goroutine, shared_record, node.shape->shared);
    }
    for (std::uint32_t slot = 0; slot < node.shape->slots; ++slot) {
      spread(state, goroutine, state.slots_of(node)[slot], node.shape->uses[slot]);
    }
  }
  for (const Dependency& dependency : finder.dependencies) {
    holders_[dependency.goroutine] |= users_[dependency.object];
    for_each_member(users_[dependency.object], [&](std::uint32_t user) {
      const bool conflicts = (uses_[dependency.object * goroutines_ + user].direct & dependency.conflicts) != 0;
      needs_[dependency.goroutine] |= GoroutineSet{conflicts} << user;
    });
  }
}

GoroutineSet Reducer::released(const Relation Reducer::* by) const {
  GoroutineSet live = enabled_;
  for (GoroutineSet before = 0; live != before;) {
    before = live;
    for_each_member(all_ & ~live, [&](std::uint32_t goroutine) {
      live |= ((this->*by)[goroutine] & live) != 0 ? only(goroutine) : 0;
    });
  }
  return live;
}

GoroutineSet Reducer::persistent(GoroutineSet seeds, GoroutineSet barred) const {
  GoroutineSet best = all_;
  int fewest = std::popcount(enabled_);
  for (seeds &= ~barred; seeds != 0 && fewest > 1; seeds &= seeds - 1) {
    const GoroutineSet seed = only(std::countr_zero(seeds));
    GoroutineSet set = seed;
    for (GoroutineSet done = 0; set != done && (set & barred) == 0;) {
      const std::uint32_t member = std::countr_zero(set & ~done);
      done |= only(member);
      set |= needs_[member];
    }
    if ((set & barred) == 0 && std::popcount(set & enabled_) < fewest) {
      best = set;
      fewest = std::popcount(set & enabled_);
    }
    barred |= seed;  // A set that contains this seed contains its closure, and so is no better.
  }
  return best;
}

Access Reducer::access_by(GoroutineSet goroutines, ObjectIndex object) const {
  Access access = 0;
  for_each_member(goroutines & users_[object],
                  [&](std::uint32_t user) { access |= uses_[object * goroutines_ + user].direct; });
  return access;
}

}  // namespace chanwatch::checker
