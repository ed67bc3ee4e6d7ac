#include <algorithm>

#include "collector/locks/paths.hpp"

// What a call does to a path.
namespace chanwatch::locks {
namespace {

constexpr int deepest_context = 6;
constexpr std::size_t most_outcomes = 32;

}  // namespace

void Paths::defer(const Block& block, Path& path) {
  // In older releases the call returns again with 1 after a panic is recovered.
  terms_.assume(terms_.add({Term::Kind::Result, 0, flow_.origin_of(block)}), 0, true, path.facts);
  const Deferred deferred{deferred_closure(routines_, block), &block};
  const Call call = without_forwarders(routines_, flow_, Call(routines_, flow_, deferred.closure, &block));
  const bool matters = call.callee != nullptr
                           ? !routines_.effect_of(*call.callee, flow_.function, options_.reach).exits.empty()
                           : !path.changes.empty() || callee_of(call, path) != nullptr;
  if (matters && std::ranges::count(path.deferred, deferred) == 0) path.deferred.push_back(deferred);
}

Paths::Outcomes Paths::after_defers(Path path) {
  std::vector<Deferred> deferred = std::exchange(path.deferred, {});
  Outcomes outcomes{std::move(path)};
  for (; !deferred.empty() && outcomes.size() <= most_outcomes; deferred.pop_back()) {
    const Call call(routines_, flow_, deferred.back().closure, deferred.back().block);
    for (Path& each : std::exchange(outcomes, {})) perform(call, std::move(each), outcomes);
  }
  is_complete_ = is_complete_ && deferred.empty();
  return outcomes;
}

const CompiledFunction* Paths::callee_of(const Call& call, const Path& path) const {
  if (call.callee != nullptr) return call.callee;
  if (const Future* future = options_.future) {
    const std::optional<std::uint64_t> code = terms_.evaluate(call.code, path.facts, future->memory);
    return code ? routines_.function_of({image_term, *code - future->load_bias}) : nullptr;
  }
  const auto target = std::ranges::find_if(options_.targets, [&](const CallTarget& each) {
    return each.caller == &flow_.function && each.code == terms_.shape_of(call.code);
  });
  return target == options_.targets.end() ? nullptr : target->callee;
}

// A function that returns with a lock held, and returns a closure, means that closure to release it.
void Paths::perform_unknown(const Call& call, Path& path) {
  const Term closure = terms_[call.arguments[machine::closure_register].term];
  const bool calls_result =
      closure.kind == Term::Kind::Result && terms_[call.code.term].left == call.arguments[machine::closure_register];
  std::erase_if(path.changes, [&](const Change& change) {
    return calls_result && options_.future == nullptr && !change.releases && change.call == closure.origin;
  });
  doubt(path);
}

std::vector<Exit> Paths::exits_in_context(const Call& call, const CompiledFunction& callee, const Path& path) {
  Path start;
  if (const Future* future = options_.future) {
    start.facts.set({image_term, true, future->load_bias});
    for (machine::Register name = 0; name < std::tuple_size_v<Arguments>; ++name) {
      if (const auto known = terms_.evaluate(call.arguments[name], path.facts, future->memory)) {
        terms_.assume(terms_.argument(name), *known, true, start.facts);
      }
    }
  }
  const Reach reach = std::max(routines_.reach_in(callee, options_.reach), shallow);
  Paths inner(routines_, *routines_.flow_of(callee), {reach, options_.targets, options_.future, options_.nesting + 1});
  inner.run_from_entry(std::move(start));
  is_complete_ = is_complete_ && inner.is_complete_;
  return std::move(inner.exits_);
}

bool Paths::take_exit(const Call& call, const Exit& exit, Path& path) {
  for (const Fact& fact : exit.facts) {
    const Value given = call.translate(terms_, {fact.term});
    if (terms_.contradicts(given, fact, path.facts)) return false;
    terms_.assume(given, fact.number, fact.is_equal, path.facts);
  }
  std::array<Value, followed_results> results;
  // What a deferred call returns is dropped.
  for (std::int32_t index = 0; call.callee_frame.term != unknown_term && index < std::ssize(results); ++index) {
    results[index] = terms_.add({Term::Kind::Result, index, call.origin});
    if (const Value given = exit.results[index]; given.is_constant() || exit.is_not_zero[index]) {
      terms_.assume(results[index], given.is_constant() ? given.offset : 0, given.is_constant(), path.facts);
    }
  }
  for (const Change& theirs : exit.changes) {
    Change change = theirs;
    change.lock = call.translate(terms_, theirs.lock);
    change.alias = {};
    change.call = call.origin;
    for (std::size_t index = results.size(); index-- > 0;) {
      for (const Value name : {theirs.alias, theirs.lock}) {
        if (name.term > unknown_term && name.term == exit.results[index].term) {
          change.alias = results[index] + (name.offset - exit.results[index].offset);
        }
      }
    }
    if (change.sites.empty() || !routines_.is_own_line(change.sites[0])) change.sites = {call.after};
    if (!apply(std::move(change), path)) return false;
  }
  return true;
}

void Paths::perform(Call call, Path path, Outcomes& outcomes) {
  call = without_forwarders(routines_, flow_, call);
  const CompiledFunction* callee = callee_of(call, path);
  const Effect* effect = callee == nullptr ? nullptr : &routines_.effect_of(*callee, flow_.function, options_.reach);
  for (int count = 0; effect != nullptr && effect->forwarder != nullptr; ++count) {
    call = call.forward(routines_, *effect);
    callee = count < deepest_context ? callee_of(call, path) : nullptr;
    effect = callee == nullptr ? nullptr : &routines_.effect_of(*callee, flow_.function, options_.reach);
  }
  if (effect == nullptr || effect->is_opaque) perform_unknown(call, path);
  const bool has_targets = std::ranges::count(options_.targets, callee, &CallTarget::caller) > 0;
  if (effect == nullptr || (effect->exits.empty() && !has_targets)) return outcomes.push_back(std::move(path));
  const bool has_choice =
      options_.future != nullptr && effect->exits.size() > 1 && !is_lock_method(meaning_of(callee->name));
  if ((has_targets || has_choice) && (options_.nesting == deepest_context || callee == &flow_.function)) {
    doubt(path);
    return outcomes.push_back(std::move(path));
  }
  for (const Exit& exit : has_targets || has_choice ? exits_in_context(call, *callee, path) : effect->exits) {
    if (Path outcome = path; take_exit(call, exit, outcome)) outcomes.push_back(std::move(outcome));
  }
}

}  // namespace chanwatch::locks
