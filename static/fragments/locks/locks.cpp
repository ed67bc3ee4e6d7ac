#include "static/fragments/locks/locks.hpp"

#include "static/fragments/examine/searcher.hpp"
#include "static/fragments/explain.hpp"
#include "static/fragments/facts/lock_uses.hpp"
#include "static/fragments/locks/lock_order.hpp"

namespace chanwatch::fragments {
namespace {

using checker::FailureKind;
using checker::Property;
using checker::Verdict;

constexpr std::size_t budget = 40'000;       // Lanes.
constexpr std::size_t most_states = 40'000;  // For each function.

class LockExaminer {
 public:
  LockExaminer(const Catalog& catalog, FieldKey field, const LockUsers& users, const Settings& settings,
               Searches& searches, Fragment& fragment)
      : catalog_(catalog), field_(field), users_(users), settings_(settings), searches_(searches), fragment_(fragment) {
    std::vector<ir::FunctionId> open(users.takers.begin(), users.takers.end());
    open.insert(open.end(), users.releasers.begin(), users.releasers.end());
    reaching_ = catalog.with_users(std::move(open));
  }

  void examine() {
    if (!users_.doubt.empty()) {
      fragment_.answers.doubt(users_.doubt);
    }
    for (const ir::FunctionId taker : users_.takers) {
      examine_root(taker, false);
    }
    for (const ir::FunctionId releaser : users_.releasers) {
      if (!users_.takers.contains(releaser)) {
        examine_callers(releaser);
      }
    }
    for (const ir::FunctionId borrower : std::set(borrowers_)) {
      examine_callers(borrower);
    }
    for (const ir::FunctionId helper : std::set(helpers_)) {
      examine_callers(helper);
    }
  }

 private:
  struct Run {
    Translation translation;
    checker::Result result;
    bool gives_back = false;                  // On some path.
    const checker::Failure* keeps = nullptr;  // Likewise.
    bool releases_first = false;
    std::vector<const checker::Failure*> waits;  // For itself.
  };

  // The instructions that may run while the function holds the lock, or a Once runs.
  std::vector<bool> critical_section(ir::FunctionId id) const {
    const ir::Function& function = catalog_.function(id);
    std::vector<bool> inside(function.values.size());
    for (bool grown = true; std::exchange(grown, false);) {
      for (const ir::Block& block : function.blocks) {
        bool held = inside[block.first];
        for (ir::ValueId at = block.first; at < block.end; ++at) {
          const LockUse lock = lock_use_at(catalog_, {id, at});
          const Intrinsic use = lock.field == field_ ? lock.intrinsic : Intrinsic::None;
          inside[at] = held || use == Intrinsic::OnceDo;
          if (use != Intrinsic::None && use != Intrinsic::OnceDo && is_call(function.values[at], ir::CallMode::Call)) {
            held = !releases_lock(use);
          }
        }
        for (const BlockId next : block.next) {
          if (held && !inside[function.blocks[next].first]) {
            grown = inside[function.blocks[next].first] = true;
          }
        }
      }
    }
    return inside;
  }

  // The function takes the lock for its callers or needs them to hold it, so each of them must be checked with it.
  void examine_callers(ir::FunctionId id) {
    bool seen = !catalog_.is_invoked(id) && !catalog_.is_value(id) && !catalog_.is_exported(id);
    bool called = false;
    for (const ir::FunctionId caller : catalog_.users(id)) {
      if (catalog_.function(caller).kind == ir::FunctionKind::Wrapper) {
        seen = seen && !catalog_.is_invoked(caller) && catalog_.users(caller).empty();
        continue;
      }
      called = true;
      if (catalog_.is_checked(caller) && examined_calls_.emplace(caller, id).second) {
        examine_root(caller, true);
        if (borrowers_.contains(caller)) {
          examine_callers(caller);
        }
      }
    }
    const bool is_dead = !catalog_.has_unseen_callers(id) && !catalog_.function(id).name.starts_with("main.main") &&
                         catalog_.function(id).kind != ir::FunctionKind::Initializer;
    if (!seen || (!called && !is_dead)) {
      fragment_.answers.doubt("a function leaves the lock to callers that are not in view: " +
                              catalog_.function(id).name);
    }
  }

  Run run(const Scope& scope, std::optional<checker::Op> held, bool steady, bool one_lock = false) {
    Run run{Translator(scope, {.coarse = true, .lock = field_, .held = held, .one_lock = one_lock})
                .translate({.steady = steady})};
    checker::Options options = settings_.engine;
    options.classic = options.find_loops = false;
    options.state_limit = options.state_limit == 0 ? most_states : options.state_limit;
    run.result = searches_.verify(run.translation.system, options, fragment_);
    for (const checker::Failure& failure : run.result.failures) {
      const bool in_environment = origin_of(run.translation, failure.step).role == Origin::Role::Environment;
      if (failure.kind == FailureKind::CloseOfNil) {
        run.gives_back = true;
      } else if (failure.kind == FailureKind::UnlockOfUnlocked) {
        run.releases_first = true;
      } else if (failure.kind == FailureKind::Stuck && !in_environment) {
        run.waits.push_back(&failure);
      } else if (failure.kind == FailureKind::Stuck && failure.goroutine == 0 &&
                 failure.counterexample.goroutines[0].stack.size() == 1) {
        run.keeps = &failure;
      }
    }
    return run;
  }

  static bool is_clean(const Run& run) { return run.waits.empty() && !run.releases_first && run.keeps == nullptr; }

  void examine_root(ir::FunctionId root, bool calls_helper) {
    const std::vector<bool> critical = critical_section(root);
    const auto enters = [&](Site call, bool from_root, ir::FunctionId callee) {
      const ir::CallMode mode = as<ir::AnyCall>(catalog_.value(call)).mode;
      const bool only_releases =
          (users_.releasers.contains(callee) || borrowers_.contains(callee)) && !users_.takers.contains(callee);
      return only_releases || (mode != ir::CallMode::Go && reaching_.contains(callee) &&
                               (!from_root || calls_helper || mode == ir::CallMode::Defer || critical[call.value]));
    };
    const Scope scope(catalog_, {.roots = {root}, .budget = budget, .enters = enters, .only_these = true});
    const auto doubt = [&](const std::string& reason) {
      fragment_.answers.doubt(reason + ": in " + catalog_.function(root).name);
    };
    Run outcome = run(scope, {}, false);
    if (!is_clean(outcome) && outcome.translation.retests) {
      outcome = run(scope, {}, true);
      doubt("it fails only if data from outside changes between two tests");
    }
    if (!outcome.translation.gap.empty()) {
      fragment_.answers.doubt(outcome.translation.gap);
    }
    if (outcome.translation.shifting_locks) {
      doubt("the pointer to a lock changes between its uses");
    }
    if (outcome.translation.locks > 1 && !run(scope, {}, false, true).waits.empty() && outcome.waits.empty()) {
      doubt("two of these locks are held at once, and may be the same or be taken in both orders");
    }
    if (outcome.releases_first) {
      // One that only releases is judged with its callers.
      if (users_.takers.contains(root) && !is_clean(run(scope, checker::Op::Lock, false)) &&
          !is_clean(run(scope, checker::Op::RLock, false))) {
        doubt("a function takes and releases a lock unevenly");
      }
      borrowers_.insert(root);
      return;
    }
    if (scope.resolver().over_budget()) {
      doubt("too much is called while a lock is held");
    }
    for (const checker::Outcome& each : outcome.result.outcomes) {
      if (each.verdict == Verdict::Unknown) {
        doubt(each.reason);
      }
    }
    const auto is_believed = [&](const checker::Failure& failure) {
      // The model keeps a lock held where the code may have put a new one in its place.
      const bool believed = !catalog_.with_users(users_.overwriters).contains(root) &&
                            !outcome.translation.vague_locks && !is_doubtful(outcome.translation, failure);
      believed ? fragment_.answers[Property::Liveness].weaken({Verdict::Fails})
               : doubt("it fails only on runs that the model cannot tell from impossible ones");
      return believed;
    };
    const Locate locate = locate_in(scope, outcome.translation);
    for (const checker::Failure* wait : outcome.waits) {
      if (is_believed(*wait)) {
        Finding& finding = fragment_.findings.emplace_back(explain(outcome.translation.system, *wait, locate));
        finding.persistence = "abandoned";
        finding.message = finding.operation == "rlock"
                              ? "this goroutine holds the lock already, and a writer may be waiting for it"
                              : "this goroutine holds the lock already";
      }
    }
    if (outcome.keeps == nullptr) {
      return;
    }
    if (std::ranges::any_of(scope.instances(), [&](const Instance& each) { return releases_unseen(each.function); })) {
      doubt("a lock is released by another goroutine, or in a loop over a function");
    } else if (!outcome.gives_back || hands_over(root)) {
      if (!calls_helper) {
        helpers_.insert(root);
      } else if (!helpers_.contains(root)) {
        doubt("a lock is handed on by more than one call");
      }
    } else if (is_believed(*outcome.keeps)) {
      report_kept(outcome, locate);
    }
  }

  bool releases_unseen(ir::FunctionId id) const {
    const ir::Function& function = catalog_.function(id);
    return std::ranges::any_of(users_.releasers, [&](ir::FunctionId releaser) {
      const auto starts_it = [&](const ir::Value& value) {
        return static_callee(function, value) == releaser && is_call(value, ir::CallMode::Go);
      };
      const ir::Function& body = catalog_.function(releaser);
      return (body.kind == ir::FunctionKind::LoopBody && body.parent == id) ||
             std::ranges::any_of(function.values, starts_it);
    });
  }

  // Whether its callers, a function that it makes, or a closure beside it is meant to release the lock.
  bool hands_over(ir::FunctionId root) const {
    const ir::Function& body = catalog_.function(root);
    return std::ranges::any_of(users_.releasers, [&](ir::FunctionId releaser) {
      const bool calls_it =
          std::ranges::count(catalog_.users(root), releaser) != 0 && !users_.takers.contains(releaser);
      const bool is_paired = body.parent != ir::none && catalog_.function(releaser).parent == body.parent &&
                             !users_.releasers.contains(root) && !users_.takers.contains(releaser);
      return calls_it || is_paired || (catalog_.function(releaser).parent == root && catalog_.is_value(releaser));
    });
  }

  void report_kept(const Run& run, const Locate& locate) {
    checker::Failure failure = *run.keeps;
    const auto is_in_environment = [&](const checker::Event& event) {
      return origin_of(run.translation, event.step).role == Origin::Role::Environment;
    };
    std::erase_if(failure.counterexample.events, is_in_environment);
    for (const checker::Event& event : failure.counterexample.events) {
      const checker::Op op = step_at(run.translation.system, event.step).op;
      failure.step = op == checker::Op::Lock || op == checker::Op::RLock || op == checker::Op::TryLock ||
                             op == checker::Op::TryRLock
                         ? event.step
                         : failure.step;
    }
    if (failure.step != run.keeps->step) {
      Finding& finding = fragment_.findings.emplace_back(explain(run.translation.system, failure, locate));
      finding.persistence = "abandoned";
      finding.message = "one path returns with this lock held, so the next call waits for ever";
      finding.trace.back().action = "returns with the lock still held";
    }
  }

  const Catalog& catalog_;
  FieldKey field_;
  const LockUsers& users_;
  const Settings& settings_;
  Searches& searches_;
  Fragment& fragment_;
  absl::flat_hash_set<ir::FunctionId> reaching_;  // They use the lock, or name a function that is among them.
  std::set<ir::FunctionId> helpers_;              // They take it for their callers.
  std::set<ir::FunctionId> borrowers_;            // They release it before they take it.
  std::set<std::pair<ir::FunctionId, ir::FunctionId>> examined_calls_;
};

}  // namespace

std::map<FieldKey, LockUsers> find_lock_users(const Catalog& catalog) {
  std::map<FieldKey, LockUsers> users;
  for (ir::FunctionId id = 0; id < std::ssize(catalog.program().functions); ++id) {
    const ir::Function& function = catalog.function(id);
    if (!catalog.is_checked(id) || !catalog.operates(id) || function.kind == ir::FunctionKind::Wrapper) {
      continue;
    }
    for (Site site{id, 0}; site.value < std::ssize(function.values); ++site.value) {
      if (const LockUse use = lock_use_at(catalog, site); use.field) {
        (releases_lock(use.intrinsic) ? users[use.field].releasers : users[use.field].takers).insert(id);
      }
    }
  }
  std::map<FieldKey, LockDoubt> doubts = users.empty() ? decltype(doubts)() : find_lock_doubts(catalog);
  for (auto& [field, each] : users) {
    each.doubt = doubts[field].reason;
    each.overwriters = doubts[field].overwriters;
    if (each.takers.empty()) {
      each.takers = each.releasers;
      each.doubt = "a lock is released, and nothing takes it by this name";
    }
  }
  return users;
}

void examine_lock(const Catalog& catalog, FieldKey field, const LockUsers& users, const Settings& settings,
                  Searches& searches, Fragment& fragment) {
  LockExaminer(catalog, field, users, settings, searches, fragment).examine();
  fragment.waits_outside = true;
}

}  // namespace chanwatch::fragments
