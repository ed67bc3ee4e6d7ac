#include "static/fragments/owners/owners.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chanwatch::fragments {
namespace {

constexpr int longest_chain = 6;

// An escaped lock is checked with the others of its field. Timers, and contexts that end by themselves, need no owner.
bool needs_owner(const Object& object) {
  return object.primitive != Primitive::Mutex && object.primitive != Primitive::Once &&
         object.primitive != Primitive::Timer && !object.self_ending;
}

std::string why_lost(const Scope& scope, const Object& object) {
  if (object.escape.instance == ir::none || object.escape.value == ir::none) {
    return "a primitive is shared with code outside its scope";
  }
  const Site site = scope.site(object.escape);
  return fmt::format("a primitive is {}: {}",
                     scope.catalog().value(site).is_call() ? "passed to code that is not followed"
                                                           : "stored where code outside its scope can reach it",
                     scope.catalog().place_of(site));
}

bool is_in_dependency(const Scope& scope, Spot at) {
  for (; at.instance != ir::none; at = scope.instances()[at.instance].caller) {
    if (const ir::FunctionId function = scope.instances()[at.instance].function;
        !scope.catalog().is_standard(function)) {
      return !scope.catalog().is_checked(function);
    }
  }
  return false;
}

}  // namespace

ScopeRequest Owners::request_for(ir::FunctionId root) const {
  return {.roots = {root}, .enters = [this](Site, bool, ir::FunctionId callee) {
            const auto found = ownerships_.find(callee);
            return found != ownerships_.end() && !found->second.handed_up.empty() &&
                   found->second.depth < longest_chain;
          }};
}

bool Owners::owns(const Scope& scope, const Object& primitive) const {
  const Site maker = maker_of(scope, primitive);
  if (maker.function == ir::none || scope.request().whole_program || maker.function == scope.request().roots[0]) {
    return maker.function != ir::none || scope.request().whole_program;
  }
  // Every call between the root and the maker must have handed it up.
  for (InstanceId id = primitive.made.instance; id != 0; id = scope.instances()[id].caller.instance) {
    const auto found = ownerships_.find(scope.instances()[id].function);
    if (found != ownerships_.end() && !found->second.handed_up.contains(maker)) {
      return false;
    }
  }
  return true;
}

std::vector<ir::FunctionId> Owners::callers_of(ir::FunctionId function) const {
  std::vector<ir::FunctionId> callers = catalog_.invokers(function);
  std::ranges::copy_if(catalog_.users(function), std::back_inserter(callers),
                       [&](ir::FunctionId user) { return catalog_.function(user).kind != ir::FunctionKind::Wrapper; });
  std::erase_if(callers, [&](ir::FunctionId caller) { return caller == function || !catalog_.is_checked(caller); });
  return callers;
}

void Owners::search(const std::function<bool(ir::FunctionId)>& skips) {
  const std::vector<ir::FunctionId>& order = catalog_.callees_first();
  std::vector<std::size_t> rank(order.size());
  std::map<std::size_t, int> open;  // The depth of each, by rank.
  for (std::size_t index = 0; index < order.size(); ++index) {
    rank[order[index]] = index;
    skipped_[order[index]] = skips(order[index]);
    if (catalog_.is_checked(order[index]) && catalog_.makes(order[index])) {
      open[index] = 0;
    }
  }
  while (!open.empty()) {
    const auto [index, depth] = *open.begin();
    open.erase(open.begin());
    const ir::FunctionId root = order[index];
    if (skips(root) || catalog_.function(root).kind == ir::FunctionKind::Wrapper) {
      continue;
    }
    const bool was_handing_up = !ownerships_[root].handed_up.empty();
    visit(root, depth);
    const Ownership& ownership = ownerships_[root];
    if (!was_handing_up && !ownership.handed_up.empty() && ownership.depth < longest_chain) {
      for (const ir::FunctionId caller : callers_of(root)) {
        open[rank[caller]] = std::max(open[rank[caller]], ownership.depth + 1);
      }
    }
  }
}

void Owners::visit(ir::FunctionId root, int depth) {
  const Scope scope(catalog_, request_for(root));
  Ownership ownership{.depth = ownerships_[root].handed_up.empty() ? depth : ownerships_[root].depth};
  const auto is_method_value = [&](ir::FunctionId user) {
    return catalog_.function(user).kind == ir::FunctionKind::Wrapper &&
           (catalog_.is_value(user) || catalog_.is_invoked(user));
  };
  // A closure's maker is looked at next, and sees whether it gets out.
  const bool callers_unseen = ownership.depth >= longest_chain ||
                              std::ranges::any_of(catalog_.users(root), is_method_value) ||
                              (catalog_.has_unseen_callers(root) && catalog_.function(root).parent == ir::none);
  unowned_.note(scope);
  for (const ir::FunctionId function : scope.heap().exposure().lost_functions()) {
    if (const auto lost = ownerships_.find(function); lost != ownerships_.end() && function != root) {
      std::ranges::copy(lost->second.if_lost, std::back_inserter(ownership.escapes));
    }
  }
  for (const Object& object : scope.objects()) {
    if (object.kind != Object::Kind::Primitive || !owns(scope, object)) {
      continue;
    }
    const Site maker = maker_of(scope, object);
    if (object.reach == Reach::Inside) {
      ownership.keeps = true;
    } else if (object.reach == Reach::HandedUp && !object.self_ending) {
      ownership.handed_up.insert(maker);
      if (needs_owner(object)) {
        (callers_unseen ? ownership.escapes : ownership.if_lost)
            .push_back({maker, "a primitive is handed to callers that are not in view: those of " +
                                   catalog_.function(root).name});
      }
    } else if (needs_owner(object)) {
      ownership.escapes.push_back({maker, why_lost(scope, object),
                                   is_in_dependency(scope, object.made) && is_in_dependency(scope, object.escape)});
    }
  }
  ownerships_[root] = std::move(ownership);
}

void Owners::note_escapes(const Scope& program) {
  unowned_.note(program);
  std::ranges::copy(program.heap().exposure().lost_functions(), std::back_inserter(lost_by_programs_));
  for (const Object& object : program.objects()) {
    if (object.kind == Object::Kind::Primitive && object.reach != Reach::Inside && needs_owner(object)) {
      const Site maker = maker_of(program, object);
      program_escapes_.push_back(
          {maker.function == ir::none ? Site{program.request().roots.front()} : maker, why_lost(program, object)});
    }
  }
}

std::vector<ir::FunctionId> Owners::roots() const {
  std::vector<ir::FunctionId> keepers;
  for (const auto& [root, ownership] : ownerships_) {
    if (ownership.keeps) {
      keepers.push_back(root);
    }
  }
  return keepers;
}

std::vector<Escape> Owners::all_escapes() const {
  std::vector<Escape> all = program_escapes_;
  for (const auto& [root, ownership] : ownerships_) {
    std::ranges::copy(ownership.escapes, std::back_inserter(all));
    if (std::ranges::count(lost_by_programs_, root) != 0) {
      std::ranges::copy(ownership.if_lost, std::back_inserter(all));
    }
  }
  return all;
}

std::set<Use> Owners::unanswered(const std::vector<Use>& uses) const {
  std::set<Site> escaped;
  for (const Escape& escape : all_escapes()) {
    if (!escape.foreign) {
      escaped.insert(escape.made);
    }
  }
  std::set<Use> left;
  std::ranges::copy_if(uses, std::inserter(left, left.end()),
                       [&](Use use) { return unowned_.is_unowned(use, skipped_[use.site.function], escaped); });
  return left;
}

std::vector<Escape> Owners::escapes() const {
  std::vector<Escape> all = all_escapes();
  std::set<std::tuple<std::int32_t, std::uint32_t, std::string, bool>> seen;
  std::erase_if(all, [&](const Escape& escape) {
    const ir::Function& maker = catalog_.function(escape.made.function);
    return !seen.emplace(maker.package, maker.line, maker.name, escape.foreign).second;
  });
  std::ranges::copy(unowned_.find([&](ir::FunctionId function) { return skipped_[function]; }),
                    std::back_inserter(all));
  return all;
}

}  // namespace chanwatch::fragments
