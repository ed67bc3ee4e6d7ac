#include "monitor/proof/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/go_names.hpp"

namespace chanwatch {
namespace {

using Role = CodeMap::Role;
using Routines = std::span<const RoutineId>;  // Sorted.

template <typename Items>
void append(std::vector<std::uint32_t>& to, const Items& items) {
  to.insert(to.end(), items.begin(), items.end());
}

struct Frame {
  SourceFrame source;
  Role role;
  std::size_t compiled;  // Frames that were inlined into one function share this.
};

// The frames between one modelled frame and the next one inwards.
struct Gap {
  std::span<const Frame> frames;
  const Frame* inner;  // Null at the innermost end of the stack.

  bool innermost() const { return inner == nullptr; }

  // The caller's call has done all that it will do once the inner frame returns.
  bool is_plain_call() const {
    return !innermost() && std::ranges::all_of(frames, [](const Frame& frame) { return frame.role == Role::Wrapper; });
  }
};

// The paired unlocks of a routine, and Defers of them, that can follow `starts` without their own lock.
std::vector<PointId> unlocks_owed(const Model& model, RoutineId routine, std::span<const PointId> starts) {
  std::vector<PointId> owed;
  for (PointId lock = model.routines[routine].first; lock < model.routines[routine].end; ++lock) {
    const std::uint32_t pair = model.points[lock].pair;
    if (pair == 0 || !takes_lock(model.points[lock].action)) {
      continue;
    }
    absl::flat_hash_set<PointId> seen{lock};
    for (std::vector<PointId> open(starts.begin(), starts.end()); !open.empty();) {
      const PointId id = open.back();
      open.pop_back();
      if (seen.insert(id).second) {
        append(open, model.list(model.points[id].next));
        if (model.points[id].pair == pair) {
          owed.push_back(id);
        }
      }
    }
  }
  return owed;
}

// Walks a stack from the outside in, so that each call narrows the contexts of the frame that it made.
class Placer {
 public:
  Placer(const CodeMap& code, const Stack& stack) : code_(code), model_(*code.subject().model), stack_(stack) {}

  Placement place(Pc created_at) && {
    result_.exact = true;
    const bool covered = start(created_at);
    if (!stack_.complete) {
      lose_track("its stack cannot be read to the end", covered);
    } else if (read_frames() && !place_if_not_begun()) {
      place_frames(created_at == 0, covered);
    }
    result_.exact = result_.exact && result_.anywhere.empty() && result_.unknown.empty();
    return std::move(result_);
  }

 private:
  // Finds what the goroutine was started to do. Returns whether the model accounts for its start.
  bool start(Pc created_at) {
    if (created_at == 0) {
      roots_ = {model_.main};
      follow({roots_});
      return true;
    }
    const std::vector<SourceFrame> creator = code_.frames_of(created_at);
    if (creator.empty()) {
      return false;
    }
    std::vector<PointId> spawns = code_.points_on_line(creator.front());
    std::erase_if(spawns, [&](PointId id) { return model_.points[id].action != Action::Spawn; });
    if (spawns.empty()) {
      result_.exact = false;
      // What the runtime starts is the model's background, and so are coroutines.
      const Role role = code_.role(creator.front());
      return role == Role::BuiltIn || role == Role::Helper ||
             (code_.is_standard(creator.front()) && creator.front().function.starts_with("iter.Pull"));
    }
    for (const PointId spawn : spawns) {
      append(roots_, model_.list(model_.points[spawn].targets));
    }
    result_.calls = spawns;
    std::ranges::sort(roots_);
    follow({roots_});
    return true;
  }

  void lose_track(const std::string& why, bool covered) {
    result_.exact = false;
    append(result_.anywhere, roots_.empty() ? std::vector{model_.background, model_.timers} : roots_);
    if (!covered) {
      result_.unknown = why;
    }
  }

  bool place_if_not_begun() {
    if (roots_.empty() || !stack_.fresh) {
      return false;
    }
    result_.exact = false;
    for (const RoutineId root : roots_) {
      result_.starts.push_back(model_.routines[root].entry);
    }
    return true;
  }

  bool read_frames() {
    loose_.resize(stack_.frames.size());
    for (std::size_t index = stack_.frames.size(); index-- > 0;) {
      const std::vector<SourceFrame> inlined = code_.frames_of(stack_.frames[index]);
      if (inlined.empty()) {
        result_.unknown = "it runs code that is not Go";
        return false;
      }
      loose_[index] = stack_.frames[index].interrupted;
      for (auto source = inlined.rbegin(); source != inlined.rend(); ++source) {
        const Role role = code_.role(*source);
        if (role == Role::Unknown) {
          result_.unknown = fmt::format("it runs {}, which is not in the model", traceback_name(source->function));
          return false;
        }
        // The compiler orders only calls and channel operations. Around anything else, a line number says little.
        if (role == Role::Helper && !frames_.empty()) {
          loose_[frames_.back().compiled] = true;
        }
        frames_.push_back({*source, role, index});
      }
    }
    return true;
  }

  Gap gap_from(std::size_t first) const {
    const auto rest = std::span(frames_).subspan(first);
    const auto modelled = std::ranges::find(rest, Role::Modelled, &Frame::role);
    return {{rest.begin(), modelled}, modelled == rest.end() ? nullptr : &*modelled};
  }

  void place_frames(bool is_main, bool covered) {
    Gap gap = gap_from(0);
    std::size_t next = gap.frames.size();
    gap.frames = gap.frames.subspan(is_main && next > 0 ? 1 : 0);  // runtime.main
    if (is_main && gap.innermost() && !gap.frames.empty() &&
        (gap.frames.front().source.function == "runtime.exit" ||
         gap.frames.front().source.function == "runtime.racefini")) {
      return;  // main.main has returned.
    }
    if (is_main ? !gap.frames.empty() || gap.innermost() || frames_[next].source.function != "main.main"
                : !gap.is_plain_call()) {
      // Package initialisation, a goroutine that has not begun, or one that runs a built-in function.
      append(result_.anywhere, roots_);
      expected_.reset();
      if (!covered) {
        result_.unknown = "its go statement is not in the model";
      }
    }
    while (next < frames_.size()) {
      gap = gap_from(next + 1);
      place_frame(frames_[next], gap);
      next += 1 + gap.frames.size();
    }
    const auto called = std::ranges::find_if(gap.frames, [](const Frame& frame) {
      return frame.role != Role::Wrapper && frame.source.function != "runtime.deferreturn";
    });
    result_.built_in = called == gap.frames.end() ? "" : called->source.function;
  }

  void place_frame(const Frame& frame, const Gap& gap) {
    std::vector<RoutineId> routines = code_.routines(frame.source);
    if (expected_) {
      std::vector<RoutineId> called;
      std::ranges::copy_if(routines, std::back_inserter(called), [&](RoutineId id) { return is_expected(id); });
      if (!called.empty()) {
        routines = std::move(called);
      } else {
        result_.exact = result_.exact && routines.empty();
      }
    }
    if (routines.empty()) {
      expected_.reset();
      result_.current.clear();
      return;
    }
    result_.exact = result_.exact && expected_.has_value();
    expected_.emplace();
    followed_.clear();
    passed_.clear();
    result_.current.clear();
    result_.innermost.clear();
    bool placed = !loose_[frame.compiled] && !(gap.innermost() && gap.frames.empty());
    placed =
        placed && std::ranges::all_of(routines, [&](RoutineId id) { return model_.site_at(id, frame.source.line); });
    if (placed) {
      for (const RoutineId routine : callers_among(routines, gap)) {
        const Site& site = *model_.site_at(routine, frame.source.line);
        const std::size_t earlier = result_.innermost.size();
        place_at(site, gap);
        append(result_.owed, model_.list(site.defers));
        append(result_.owed, unlocks_owed(model_, routine, std::span(result_.innermost).subspan(earlier)));
      }
      append(result_.starts, result_.innermost);
    } else {
      append(result_.anywhere, routines);
    }
    if (!placed || !gap.is_plain_call()) {
      expected_.reset();
    }
  }

  bool is_expected(RoutineId id) const {
    return expected_ && !model_.routines[id].frameless &&
           std::ranges::any_of(*expected_, [&](Routines list) { return std::ranges::binary_search(list, id); });
  }

  // The inner frame narrows its caller too. All errgroups start their tasks with one go statement, and only the task
  // tells which group a goroutine serves.
  std::vector<RoutineId> callers_among(const std::vector<RoutineId>& routines, const Gap& gap) const {
    if (routines.size() == 1 || !gap.is_plain_call() || !code_.always_acts(gap.inner->source)) {
      return routines;
    }
    const std::vector<RoutineId> inner = code_.routines(gap.inner->source);
    std::vector<RoutineId> callers;
    absl::flat_hash_set<ListId> barren;
    std::ranges::copy_if(routines, std::back_inserter(callers), [&](RoutineId id) {
      // Any of its calls will do, as a deferred one may run on any line.
      return may_enter(model_.routines[id].first, model_.routines[id].end, inner, barren);
    });
    return callers.empty() ? routines : callers;
  }

  // A statement may have several calls, as `serve(listen())` has. The inner frame tells which is in progress.
  std::vector<PointId> resumption(const Site& site, const Gap& gap) const {
    std::vector<PointId> after;
    bool found = false;
    if (gap.is_plain_call() && code_.always_acts(gap.inner->source)) {
      const std::vector<RoutineId> inner = code_.routines(gap.inner->source);
      absl::flat_hash_set<ListId> barren;
      for (const PointId id : model_.list(site.points)) {
        if (may_enter(id, id + 1, inner, barren)) {
          found = true;
          append(after, model_.list(model_.points[id].next));
        }
      }
    }
    if (!found) {
      append(after, model_.list(site.resume));
    }
    return after;
  }

  // Whether some point of a range is a call whose first frame can be one of `routines`. `barren` keeps the lists that
  // are known not to lead to them.
  bool may_enter(PointId first, PointId end, Routines routines, absl::flat_hash_set<ListId>& barren) const {
    absl::flat_hash_set<ListId> seen;
    std::vector<ListId> open;
    const auto add_calls = [&](PointId from, PointId to) {
      for (PointId at = from; at < to; ++at) {
        const Point& point = model_.points[at];
        if (point.action == Action::Call && !barren.contains(point.targets) && seen.insert(point.targets).second) {
          open.push_back(point.targets);
        }
      }
    };
    for (add_calls(first, end); !open.empty();) {
      const Routines list = model_.list(open.back());
      open.pop_back();
      for (const RoutineId id : list) {
        if (std::ranges::binary_search(routines, id)) {
          return true;
        }
        if (const Routine& routine = model_.routines[id]; routine.frameless) {
          add_calls(routine.first, routine.end);
        }
      }
    }
    barren.insert(seen.begin(), seen.end());
    return false;
  }

  void place_at(const Site& site, const Gap& gap) {
    append(result_.innermost, resumption(site, gap));
    append(result_.defers, model_.list(site.defers));
    std::vector<Routines> callees;
    for (const PointId id : model_.list(site.points)) {
      const Point& point = model_.points[id];
      if (point.action == Action::Call) {
        result_.calls.push_back(id);
        callees.push_back(model_.list(point.targets));
      } else {
        result_.current.push_back(id);
      }
      // Whatever is under way may be yet to happen, or may be over.
      if (!gap.is_plain_call()) {
        result_.innermost.push_back(id);
        for (const PointId next : model_.list(point.next)) {
          result_.innermost.push_back(next);
          append(result_.innermost, model_.list(model_.points[next].is_case ? model_.points[next].next : 0));
        }
      }
    }
    // A wrapper may have its callee inlined, and be in the middle of it.
    if (!gap.is_plain_call() && std::ranges::any_of(gap.frames, [&](const Frame& frame) {
          return frame.role == Role::Wrapper && loose_[frame.compiled];
        })) {
      for (const Routines list : callees) {
        append(result_.anywhere, list);
      }
    }
    follow(std::move(callees));
  }

  // Goes through the routines that have no frame, to those that the next frame may be. In a large program, thousands of
  // calls share a few long lists.
  void follow(std::vector<Routines> lists) {
    if (!expected_) {
      expected_.emplace();
    }
    while (!lists.empty()) {
      const Routines list = lists.back();
      lists.pop_back();
      if (list.empty() || !followed_.insert(list.data()).second) {
        continue;
      }
      expected_->push_back(list);
      for (const RoutineId id : list) {
        if (model_.routines[id].frameless && passed_.insert(id).second) {
          pass_through(model_.routines[id], lists);
        }
      }
    }
  }

  void pass_through(const Routine& frameless, std::vector<Routines>& lists) {
    for (PointId at = frameless.first; at < frameless.end; ++at) {
      if (model_.points[at].action == Action::Call) {
        result_.calls.push_back(at);
        lists.push_back(model_.list(model_.points[at].targets));
      } else if (acts_on_objects(model_.points[at].action)) {
        result_.current.push_back(at);
      }
    }
  }

  const CodeMap& code_;
  const Model& model_;
  const Stack& stack_;
  std::vector<Frame> frames_;  // Outermost first.
  std::vector<bool> loose_;    // By compiled frame: its line does not say how far it has got.
  std::vector<RoutineId> roots_;
  std::optional<std::vector<Routines>> expected_;   // Lists that have the next modelled frame, if we know.
  absl::flat_hash_set<const RoutineId*> followed_;  // Those lists, for the present frame.
  absl::flat_hash_set<RoutineId> passed_;           // The frameless routines in them.
  Placement result_;
};

}  // namespace

Placement place(const CodeMap& code, const Stack& stack, Pc created_at) {
  return Placer(code, stack).place(created_at);
}

}  // namespace chanwatch
