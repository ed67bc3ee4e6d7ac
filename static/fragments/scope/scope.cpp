#include "static/fragments/scope/scope.hpp"

#include "static/fragments/scope/constraints.hpp"

namespace chanwatch::fragments {
namespace {

using Kind = Object::Kind;

bool sets_flags(const stdlib::Function& function) {
  return function.package == stdlib::Package::Flag && !function.is(stdlib::Operation::ReadFlags);
}

// The standard library changes only what it is given, and flags. Other code may have its own way to the symbol.
bool may_be_changed_outside(const Scope& scope, const Object& symbol, Spot first_read) {
  const auto comes_first = [&](const Call& call) {
    const Instance& instance = scope.instances()[call.at.instance];
    const ir::Function& caller = scope.tree().function(call.at.instance);
    if (first_read.value == ir::none || call.at.instance != first_read.instance || call.mode != ir::CallMode::Call) {
      return !instance.spawned && call.mode == ir::CallMode::Call && caller.kind == ir::FunctionKind::Initializer;
    }
    return !instance.repeats && call.at.value < first_read.value && call.at.value < caller.blocks[0].end;
  };
  // A string's length is as fixed as the string.
  if (scope.objects()[symbol.parent].lane == LaneKind::Text) {
    return false;
  }
  return std::ranges::any_of(scope.calls(), [&](const Call& call) {
    return !comes_first(call) && std::ranges::any_of(call.targets, [&](const Target& target) {
      return target.kind == Target::Kind::Outside &&
             (target.function == ir::none || !scope.catalog().is_standard(target.function) ||
              scope.resolver().is_passed_out(symbol.parent) || sets_flags(scope.catalog().library(target.function)));
    });
  });
}

}  // namespace

Scope::Scope(const Catalog& catalog, ScopeRequest request)
    : request_(std::move(request)), tree_(catalog, request_, sets_), heap_(tree_, sets_), resolver_(tree_, heap_) {
  add_roots();
  Constraints constraints(heap_, resolver_);
  InstanceId next = 0;
  do {
    for (; next < std::ssize(instances()); ++next) {
      for (ir::ValueId value = 0; value < std::ssize(tree_.function(next).values); ++value) {
        constraints.constrain({next, value});
      }
    }
    sets_.solve();
  } while (resolver_.enter_more());
  resolver_.leave_the_rest();
  heap_.run_late_checks();
}

void Scope::add_roots() {
  for (const ir::FunctionId function : request_.roots) {
    const InstanceId root = tree_.add(function, {}, ir::CallMode::Call);
    const ir::Function& body = tree_.function(root);
    for (Spot at{root, 0}; at.value < body.params + body.captures; ++at.value) {
      heap_.add_symbols(tree_.operand(at), at, Reach::HandedUp);
    }
    for (std::uint32_t lane = 0; lane < tree_[root].result_count; ++lane) {
      heap_.lose_lane(tree_[root].results + lane, {root, ir::none}, Reach::HandedUp);
    }
  }
  if (request_.whole_program) {
    for (const ir::FunctionId function : catalog().program().foreign) {
      heap_.exposure().expose(function);
    }
    for (const std::int32_t id : catalog().program().exposed_globals) {
      heap_.escape({Atom::Kind::Inside, heap_.global(id)}, {0, ir::none}, Reach::Lost);
    }
  }
}

std::vector<NodeId> Scope::cells_at(NodeId pointer, std::uint32_t offset, const Filter& filter) const {
  std::vector<NodeId> cells;
  for (const Atom atom : sets_.atoms(pointer)) {
    const Object* object = inside(atom);
    if (object != nullptr && (!filter || filter(*object))) {
      if (const auto cell = heap_.find_cell(atom.id, atom.offset + offset)) {
        cells.push_back(*cell);
      }
    }
  }
  return cells;
}

bool Scope::is_whole_process() const {
  return request_.whole_program && std::ranges::none_of(calls(), [](const Call& call) {
           return call.mode == ir::CallMode::Go &&
                  std::ranges::count(call.targets, Target::Kind::Outside, &Target::kind) != 0;
         });
}

bool may_differ(const Scope& scope, ObjectId id) {
  const Object& count = scope.objects()[id];
  const bool reread =
      count.reread || count.many || (count.parent != ir::none && scope.objects()[count.parent].kind != Kind::Symbol);
  for (const Object* symbol = &count; reread && symbol->kind == Kind::Symbol && symbol->parent != ir::none;
       symbol = &scope.objects()[symbol->parent]) {
    if (symbol->many || scope.heap().is_written(*symbol) ||
        (!symbol->steady && may_be_changed_outside(scope, *symbol, count.made))) {
      return true;
    }
  }
  if (count.many) {
    return true;
  }
  // What a loop reads again may have been changed in its last round.
  return count.parent != ir::none && count.made.value != ir::none && !count.steady &&
         scope.tree().value(count.made).op == ir::Op::Load && scope.tree().repeats(count.made) &&
         (scope.heap().is_written(count) || may_be_changed_outside(scope, count, count.made));
}

bool is_rewritten(const Scope& scope, ObjectId id) {
  for (const Object* symbol = &scope.objects()[id]; symbol->kind == Kind::Symbol && symbol->parent != ir::none;
       symbol = &scope.objects()[symbol->parent]) {
    if (symbol->reread && scope.heap().is_written(*symbol)) {
      return true;
    }
  }
  return false;
}

}  // namespace chanwatch::fragments
