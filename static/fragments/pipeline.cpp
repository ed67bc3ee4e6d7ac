#include "static/fragments/pipeline.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <thread>

#include "base/error.hpp"
#include "static/checker/batch.hpp"
#include "static/fragments/examine/examiner.hpp"
#include "static/fragments/explain.hpp"
#include "static/fragments/facts/lock_uses.hpp"
#include "static/fragments/locks/locks.hpp"
#include "static/fragments/owners/coverage.hpp"
#include "static/fragments/owners/owners.hpp"
#include "static/fragments/translate/translator.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Property;
using checker::Verdict;
using Clock = std::chrono::steady_clock;
using Sort = Fragment::Sort;

constexpr std::size_t program_budget = 150'000;  // Lanes.
constexpr auto between_progress_lines = std::chrono::seconds(2);

ScopeRequest program_request(const std::vector<ir::FunctionId>& roots) {
  return {.roots = roots, .whole_program = true, .budget = program_budget};
}

class Pipeline {
 public:
  Pipeline(const ir::Program& program, const Settings& settings, const Guard& guard)
      : settings_(settings), guard_(guard), catalog_(program, settings.dependencies) {}

  CheckReport run() {
    for (const std::vector<ir::FunctionId>& roots : find_programs(catalog_)) {
      plan(
          Sort::Program, catalog_.function(roots.back()).name, roots.back(),
          [this, roots](Searches& searches, Fragment& fragment) { return examine_program(roots, searches, fragment); });
    }
    work();
    tell("finding fragments");
    owners_.search([&](ir::FunctionId function) { return coverage_.is_in_program(function) || is_late(); });
    const bool cut_short = is_late();
    for (const ir::FunctionId root : owners_.roots()) {
      plan(Sort::Scope, catalog_.function(root).name, root,
           [this, root](Searches& searches, Fragment& fragment) { return examine_scope(root, searches, fragment); });
    }
    plan_locks();
    work();
    doubt_borrowers();
    for (const Escape& escape : owners_.escapes()) {
      if (const std::string& name = catalog_.function(escape.made.function).name; escape.foreign) {
        left_out_ = "a dependency's own primitives are checked only with --dependencies";
      } else if (is_wanted(name)) {
        fragments_.push_back({Sort::Escaped, name, catalog_.position_of(escape.made)});
        fragments_.back().answers.doubt(escape.reason);
      }
    }
    if (fragments_.empty() && !settings_.fragment.empty()) {
      throw Error("no fragment has " + settings_.fragment + " in its name",
                  "fragments are named for functions, and for fields that hold locks");
    }
    for (const auto& [package, searches] : searches_) {
      searches.save();
    }
    refuse_unused_counts();
    const Answers properties = add_up();
    CheckReport report = report_on(std::move(fragments_), properties, settings_.engine.classic);
    report.summary.timed_out |= cut_short;
    return report;
  }

 private:
  // It returns whether there turned out to be anything to check.
  using Examine = std::function<bool(Searches&, Fragment&)>;

  struct Task {
    Fragment fragment;
    Searches* searches;
    Examine examine;
    bool exists = true;
  };

  bool is_wanted(const std::string& name) const { return name.find(settings_.fragment) != std::string::npos; }

  void refuse_unused_counts() const {
    for (const auto& [name, range] : settings_.counts) {
      const std::string text = fmt::format("{} in {}..{}", name, range.low, range.high);
      if (!name.empty() &&
          std::ranges::none_of(fragments_, [&](const Fragment& each) { return each.counts.contains(text); })) {
        throw Error("--param names " + name + ", but no fragment has such a count",
                    "without --param, the summary lists the counts as parameters");
      }
    }
  }

  bool is_late() const {
    return settings_.overall_time_limit.count() != 0 && Clock::now() - start_ > settings_.overall_time_limit;
  }

  void tell(const std::string& stage) {
    last_told_ = Clock::now();
    if (settings_.progress) {
      settings_.progress(stage);
    }
  }

  void plan(Sort sort, const std::string& name, ir::FunctionId function, Examine examine) {
    if (is_wanted(name)) {
      const Position position = catalog_.position_of({function});
      // Main packages of different modules often have one path.
      const std::string package = catalog_.program().packages[catalog_.function(function).package].path +
                                  std::filesystem::path(position.file).parent_path().string();
      Searches& searches = searches_.try_emplace(package, settings_.cache, package).first->second;
      tasks_.push_back({{sort, name, position}, &searches, std::move(examine)});
    }
  }

  void plan_locks() {
    for (auto& [field, users] : find_lock_users(catalog_)) {
      const auto is_covered = [&](ir::FunctionId taker) { return coverage_.is_in_program(taker); };
      if (!program_lost_locks_ && std::ranges::all_of(users.takers, is_covered)) {
        continue;
      }
      plan(Sort::Lock, catalog_.name_of(field), *users.takers.begin(),
           [this, key = field, takers = users](Searches& searches, Fragment& fragment) {
             examine_lock(catalog_, key, takers, settings_, searches, fragment);
             return true;
           });
    }
  }

  void note_borrowed(const Scope& scope, const Fragment& fragment) {
    std::ranges::copy(owners_.borrowed_by(scope), std::back_inserter(borrowed_[fragment.name]));
  }

  // A search takes the primitives of others to respond, which is true only if their fragments have held.
  void doubt_borrowers() {
    std::set<std::string> open_locks;
    std::vector<Use> all;
    for (const Fragment& fragment : fragments_) {
      if (fragment.sort == Sort::Lock && fragment.answer().verdict != Verdict::Holds) {
        open_locks.insert(fragment.name);
      }
      std::ranges::copy(borrowed_[fragment.name], std::back_inserter(all));
    }
    const std::set<Use> unanswered = owners_.unanswered(all);
    for (Fragment& fragment : fragments_) {
      const std::vector<Use>& uses = borrowed_[fragment.name];
      const auto open = std::ranges::find_if(uses, [&](Use use) {
        const FieldKey lock = lock_use_at(catalog_, use.site).field;
        return lock ? open_locks.contains(catalog_.name_of(lock)) : unanswered.contains(use);
      });
      if (open != uses.end() && fragment.answer().verdict == Verdict::Holds) {
        fragment.answers.doubt("it depends on a primitive that has not held: " + catalog_.place_of(open->site));
      }
    }
  }

  bool examine_program(const std::vector<ir::FunctionId>& roots, Searches& searches, Fragment& fragment) {
    const Scope scope(catalog_, program_request(roots));
    if (scope.resolver().over_budget()) {
      const std::lock_guard lock(mutex_);
      left_out_ = "a program is too large to check as a whole";
      return false;  // Its parts are fragments instead.
    }
    decide_scope(scope, settings_, searches, fragment);
    if (fragment.complete && fragment.answer().verdict != Verdict::Unknown) {
      const std::lock_guard lock(mutex_);
      coverage_.add_program(scope, fragment.waits_outside);
      owners_.note_escapes(scope);
      program_lost_locks_ |= fragment.waits_outside;
      note_borrowed(scope, fragment);
    }
    // One that has lost all of its primitives has decided nothing.
    const bool lost_some = fragment.waits_outside || std::ranges::any_of(scope.objects(), [](const Object& object) {
                             return object.kind == Object::Kind::Primitive && object.reach != Reach::Inside;
                           });
    return !lost_some || fragment.answer().verdict != Verdict::Holds ||
           !Translator(scope, {}).translate({}).operated.empty();
  }

  bool examine_scope(ir::FunctionId root, Searches& searches, Fragment& fragment) {
    const Scope scope(catalog_, owners_.request_for(root));
    const Translation plain = Translator(scope, {}).translate({});
    if (std::ranges::none_of(plain.operated, [&](ObjectId id) { return owners_.owns(scope, scope.objects()[id]); })) {
      return false;
    }
    decide_scope(scope, settings_, searches, fragment);
    const std::lock_guard lock(mutex_);
    coverage_.add_scope(scope, fragment.waits_outside);
    note_borrowed(scope, fragment);
    return true;
  }

  void perform(Task& task) {
    const Clock::time_point begun = Clock::now();
    Fragment& fragment = task.fragment;
    try {
      if (is_late()) {
        fragment.answers.doubt("the overall time limit was reached");
        fragment.timed_out = true;
      } else if (const std::string failure = guard_([&] { task.exists = task.examine(*task.searches, fragment); });
                 !failure.empty()) {
        fragment.answers.doubt(failure);
        fragment.timed_out = true;  // Another run may differ, so the report is not kept.
      }
    } catch (const std::bad_alloc&) {
      fragment.answers.doubt("memory ran out");
    } catch (const std::exception& error) {
      fragment.answers.doubt(std::string("a bug in chanwatch: ") + error.what());
    }
    if (task.exists) {
      spdlog::debug("{} {}: {} {} ({} states, {:.2f} s)", name_of(fragment.sort), fragment.name,
                    name_of(fragment.answer().verdict), fragment.answer().reason, fragment.states,
                    std::chrono::duration<double>(Clock::now() - begun).count());
    }
  }

  void work() {
    const std::size_t wanted =
        settings_.engine.threads != 0 ? settings_.engine.threads : std::thread::hardware_concurrency();
    const std::size_t threads = std::max<std::size_t>(std::min(wanted, tasks_.size()), 1);
    std::atomic<std::size_t> begun = 0;
    checker::share_out(tasks_.size(), threads, [&](std::size_t, std::size_t index) {
      ++begun;
      perform(tasks_[index]);
      const std::lock_guard lock(mutex_);
      if (Clock::now() - last_told_ > between_progress_lines) {
        tell(fmt::format("checking fragments, {}%", 100 * begun / (tasks_.size() + 1)));
      }
    });
    for (Task& task : std::exchange(tasks_, {})) {
      if (task.exists) {
        fragments_.push_back(std::move(task.fragment));
      }
    }
  }

  Answers add_up() const {
    Answers all;
    for (const Fragment& fragment : fragments_) {
      Answers answers = fragment.answers;
      if (fragment.sort != Sort::Program) {
        answers[Property::DeadlockFreedom] = {};
      }
      all.weaken(answers);
    }
    const std::string gap = !settings_.fragment.empty() ? "only some fragments were asked for"
                            : !left_out_.empty()        ? left_out_
                            : is_late()                 ? "the overall time limit was reached"
                                                        : coverage_.gap();
    if (!gap.empty()) {
      all.doubt(gap);
    }
    // Outside a program, only liveness shows that a caller does not hang.
    const bool in_parts =
        std::ranges::any_of(fragments_, [](const Fragment& each) { return each.sort != Sort::Program; });
    if (in_parts && all[Property::Liveness].verdict != Verdict::Holds) {
      all[Property::DeadlockFreedom].weaken(
          {Verdict::Unknown, "liveness is not shown, and the code was checked in parts"});
    }
    if (const std::string callee = coverage_.unseen_callee(); !callee.empty()) {
      all.termination.weaken({Verdict::Unknown, callee + " is taken to return"});
    }
    return all;
  }

  const Settings& settings_;
  const Guard& guard_;
  const Catalog catalog_;
  Owners owners_{catalog_};
  Coverage coverage_{catalog_};
  std::map<std::string, Searches> searches_;
  std::vector<Task> tasks_;
  std::vector<Fragment> fragments_;
  std::map<std::string, std::vector<Use>> borrowed_;  // By fragment.
  std::mutex mutex_;
  bool program_lost_locks_ = false;
  std::string left_out_;  // Why the fragments are not the whole, if that is plain.
  const Clock::time_point start_ = Clock::now();
  Clock::time_point last_told_ = start_;
};

}  // namespace

CheckReport check_program(const ir::Program& program, const Settings& settings, const Guard& guard) {
  return Pipeline(program, settings, guard).run();
}

CheckReport check_system(const checker::System& system, const Settings& settings) {
  const checker::Result result = checker::verify(system, settings.engine);
  const Locate locate = locate_in(system);
  Fragment fragment{.sort = Sort::Program,
                    .name = system.procedures[system.entry].name,
                    .position = {system.files.empty() ? "" : system.files[0], 1},
                    .control = result.control,
                    .k = result.k,
                    .states = result.states,
                    .cached = false};
  for (std::size_t index = 0; index < checker::property_count; ++index) {
    fragment.answers.properties[index] = {result.outcomes[index].verdict, result.outcomes[index].reason};
  }
  for (const checker::Failure& failure : result.failures) {
    fragment.findings.push_back(explain(system, failure, locate));
  }
  fragment.answers.termination = {Verdict::Unknown, "a MiGo type has no data"};
  if (!result.loops.empty()) {
    fragment.trusted_loop = fmt::format("the loop at line {}", step_at(system, result.loops[0].test).position.line);
  }
  const Answers properties = fragment.answers;
  return report_on({std::move(fragment)}, properties, settings.engine.classic);
}

checker::System extract_system(const ir::Program& program, const Settings& settings) {
  const Catalog catalog(program, settings.dependencies);
  Owners owners(catalog);
  std::map<std::string, ScopeRequest> candidates;
  for (const std::vector<ir::FunctionId>& roots : find_programs(catalog)) {
    candidates.emplace(
        program.main == ir::none ? program.packages[catalog.function(roots[1]).package].path : "main.main",
        program_request(roots));
  }
  if (candidates.empty() || !settings.fragment.empty()) {
    owners.search([](ir::FunctionId) { return false; });
    for (const ir::FunctionId root : owners.roots()) {
      candidates.emplace(catalog.function(root).name, owners.request_for(root));
    }
  }
  const bool exact = candidates.contains(settings.fragment);
  std::erase_if(candidates, [&](const auto& each) {
    return exact ? each.first != settings.fragment : each.first.find(settings.fragment) == std::string::npos;
  });
  if (candidates.size() != 1) {
    constexpr std::size_t most_named = 10;
    std::string names;
    for (auto each = candidates.begin();
         each != candidates.end() && std::distance(candidates.begin(), each) < std::ptrdiff_t{most_named}; ++each) {
      names += "\n" + each->first;
    }
    throw Error(fmt::format("an export holds one fragment, but {} match{}", candidates.size(),
                            names.empty() ? "" : ":" + names),
                "name the function that owns it with --fragment");
  }
  return exact_system(Scope(catalog, candidates.begin()->second), settings);
}

}  // namespace chanwatch::fragments
