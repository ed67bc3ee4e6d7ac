#include "static/checker/control.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "static/checker/flow.hpp"

namespace chanwatch::checker {
namespace {

using Digraph = std::vector<absl::InlinedVector<std::uint32_t, 2>>;  // Each node's successors.

class Classifier {
 public:
  Classifier(const System& system, const Usage& usage) : system_(system), usage_(usage) {
    for (ProcedureId procedure = 0; procedure < system.procedures.size(); ++procedure) {
      first_step_.push_back(steps_.size());
      for (StepId step = 0; usage.is_reachable(procedure) && step < system.procedures[procedure].steps.size(); ++step) {
        steps_.push_back({procedure, step});
      }
    }
    Digraph flow(steps_.size());
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      for_each_successor(node, [&](std::uint32_t next, bool) { flow[node].push_back(next); });
    }
    cycle_ = number_cycles(flow);
    runs_ = reached_from(flow, steps_.empty() || system.procedures[system.entry].steps.empty()
                                   ? std::vector<std::uint32_t>{}
                                   : std::vector{first_step_[system.entry]});
    std::vector<std::uint32_t> entered_from_cycles;
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      for_each_successor(node, [&](std::uint32_t next, bool is_callee) {
        if (is_callee && runs_[node] && cycle_[node] != 0) {
          entered_from_cycles.push_back(next);
        }
      });
    }
    under_cycle_ = reached_from(flow, std::move(entered_from_cycles));
  }

  ControlFacts facts() const {
    ControlFacts facts;
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      const Op op = step(node).op;
      if (repeats(node) && (op == Op::Spawn || (makes_object(op) && op != Op::NewRecord))) {
        facts.repeated.emplace(steps_[node], facts.repeated.size());
      }
    }
    if (grows_stack() || (!facts.repeated.empty() && shares_without_end())) {
      facts.control = Control::Unfenced;
    } else if (!facts.repeated.empty()) {
      facts.control = Control::Fenced;
    }
    return facts;
  }

 private:
  const Step& step(std::uint32_t node) const { return step_at(system_, steps_[node]); }
  bool repeats(std::uint32_t node) const { return runs_[node] && (cycle_[node] != 0 || under_cycle_[node]); }

  template <typename Visit>
  void for_each_successor(std::uint32_t node, Visit visit) const {
    const StepRef at = steps_[node];
    for (const StepId next : successors_of(step(node), at.step)) {
      if (next < system_.procedures[at.procedure].steps.size()) {
        visit(first_step_[at.procedure] + next, false);
      }
    }
    if (has_callee(step(node).op) && !system_.procedures[step(node).callee].steps.empty()) {
      visit(first_step_[step(node).callee], true);
    }
  }

  bool grows_stack() const {
    Digraph calls(system_.procedures.size());
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      if (runs_[node] && (step(node).op == Op::Call || step(node).op == Op::Defer)) {
        calls[steps_[node].procedure].push_back(step(node).callee);
      }
    }
    const std::vector<std::uint32_t> recursion = number_cycles(calls);
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      const Step& call = step(node);
      const std::uint32_t own = recursion[steps_[node].procedure];
      const bool nests = call.op == Op::Call && own != 0 && own == recursion[call.callee];
      const bool piles = call.op == Op::Defer && (own != 0 || cycle_[node] != 0);
      if (runs_[node] && (piles || (nests && !usage_.is_tail_call(steps_[node])))) {
        return true;
      }
    }
    return false;
  }

  // Whether a step may start a goroutine, itself or in a callee.
  std::vector<bool> spawning_steps() const {
    Digraph callers(system_.procedures.size());
    std::vector<std::uint32_t> spawners;
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      if (step(node).op == Op::Spawn) {
        spawners.push_back(steps_[node].procedure);
      } else if (has_callee(step(node).op)) {
        callers[step(node).callee].push_back(steps_[node].procedure);
      }
    }
    const std::vector<bool> spawns = reached_from(callers, std::move(spawners));
    std::vector<bool> spawning(steps_.size());
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      spawning[node] = step(node).op == Op::Spawn || (has_callee(step(node).op) && spawns[step(node).callee]);
    }
    return spawning;
  }

  // The locals that hold, after a step, the value that `local` held before it, or something taken out of that.
  static absl::InlinedVector<Local, 4> carriers(const Step& step, Local local, bool into_callee) {
    absl::InlinedVector<Local, 4> locals;
    for (Local i = 0; i < step.operands.size(); ++i) {
      if (step.operands[i] != Operand::local(local)) {
        continue;
      }
      if (into_callee) {
        locals.push_back(i);
      } else if (step.op == Op::Move) {
        locals.push_back(result_of(step, i));
      } else if (step.op == Op::Call) {
        locals.insert(locals.end(), step.results.begin(), step.results.end());
      } else if (step.op == Op::Load || step.op == Op::NewRecord || step.op == Op::NewContext) {
        locals.push_back(result_of(step, 0));
      }
    }
    if (!into_callee && std::ranges::count(step.results, local) == 0) {
      locals.push_back(local);
    }
    return locals;
  }

  bool shares_without_end() const {
    const auto is_object = [](Use use) { return ((use.direct | use.deep) & access::any_operation) != 0; };
    const auto live = [&](std::uint32_t node) -> const auto& { return usage_.before(steps_[node]).locals; };
    std::vector<std::uint32_t> first_value{0};
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      if (repeats(node) && step(node).op == Op::Spawn && is_object(usage_.entry(step(node).callee).shared)) {
        return true;
      }
      first_value.push_back(first_value.back() + (repeats(node) ? live(node).size() : 0));
    }

    // A node for each live local at each step that repeats.
    Digraph values(first_value.back());
    std::vector<std::uint32_t> handed_over;
    std::vector<std::uint32_t> at_spawns;
    const std::vector<bool> spawning = spawning_steps();
    for (std::uint32_t node = 0; node < steps_.size(); ++node) {
      for (std::uint32_t value = first_value[node]; value < first_value[node + 1]; ++value) {
        const LocalUse held = live(node)[value - first_value[node]];
        if (!is_object(held.use)) {
          continue;
        }
        if (spawning[node]) {
          at_spawns.push_back(value);
        }
        for_each_successor(node, [&](std::uint32_t next, bool is_callee) {
          for (const Local carrier : carriers(step(node), held.local, is_callee)) {
            const auto place = std::ranges::lower_bound(live(next), carrier, {}, &LocalUse::local);
            if (repeats(next) && place != live(next).end() && place->local == carrier) {
              values[value].push_back(first_value[next] + (place - live(next).begin()));
              if (is_callee && step(node).op == Op::Spawn && is_object(place->use)) {
                handed_over.push_back(value);
              }
            }
          }
        });
      }
    }
    const std::vector<std::uint32_t> cycle = number_cycles(values);
    std::erase_if(at_spawns, [&](std::uint32_t value) { return cycle[value] == 0; });
    const std::vector<bool> kept = reached_from(values, std::move(at_spawns));
    return std::ranges::any_of(handed_over, [&](std::uint32_t value) { return kept[value]; });
  }

  const System& system_;
  const Usage& usage_;
  std::vector<StepRef> steps_;  // Of the reachable procedures. Graphs number them so.
  std::vector<std::uint32_t> first_step_;
  std::vector<std::uint32_t> cycle_;
  std::vector<bool> runs_;
  std::vector<bool> under_cycle_;
};

}  // namespace

ControlFacts classify_control(const System& system, const Usage& usage) { return Classifier(system, usage).facts(); }

}  // namespace chanwatch::checker
