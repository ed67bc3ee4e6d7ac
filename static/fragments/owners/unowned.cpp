#include "static/fragments/owners/unowned.hpp"

#include <algorithm>
#include <filesystem>

#include "static/fragments/facts/call_graph.hpp"
#include "static/fragments/facts/lock_uses.hpp"
#include "static/fragments/facts/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::Op;

bool is_on_lock(const Catalog& catalog, Site site) {
  return lock_use_at(catalog, site).intrinsic != Intrinsic::None || lock_bound_at(catalog, site) != ir::none;
}

}  // namespace

Site maker_of(const Scope& scope, const Object& object) {
  Spot at = object.made;
  while (at.instance != ir::none && !scope.catalog().is_checked(scope.instances()[at.instance].function)) {
    at = scope.instances()[at.instance].caller;
  }
  return at.instance == ir::none ? Site{} : scope.site(at);
}

std::vector<Use> UnownedUses::uses_at(Site site) const {
  const ir::Value& value = catalog_.value(site);
  const Intrinsic intrinsic = catalog_.intrinsic(catalog_.function(site.function), value);
  if (const LockUse lock = lock_use_at(catalog_, site); lock.intrinsic != Intrinsic::None) {
    return lock.field ? std::vector<Use>() : std::vector<Use>{{site, lock.lock}};
  }
  if (const ir::ValueId lock = lock_bound_at(catalog_, site); lock != ir::none) {
    return {{site, lock}};
  }
  if (is_builtin(value, ir::BuiltinName::Close) || acts_on_receiver(intrinsic) || intrinsic == Intrinsic::CondWait) {
    return {{site, as<ir::AnyCall>(value).arguments[0]}};
  }
  std::vector<Use> uses;
  if (communicates(value)) {
    for (const ir::Use& use : uses_in(value)) {
      if (use.usage == ir::Usage::Channel) {
        uses.push_back({site, use.value});
      }
    }
  }
  return uses;
}

void UnownedUses::note(const Scope& scope) {
  for (InstanceId id = 0; id < std::ssize(scope.instances()); ++id) {
    const ir::FunctionId function = scope.instances()[id].function;
    for (ir::ValueId at = 0; catalog_.is_checked(function) && at < std::ssize(catalog_.function(function).values);
         ++at) {
      for (const Use use : uses_at({function, at})) {
        const bool locks = is_on_lock(catalog_, use.site);
        const bool boxed = catalog_.value(use.site).op == Op::Invoke;
        for (const Atom atom : scope.sets().atoms(scope.node({id, use.operand}) + (boxed ? 1 : 0))) {
          if (atom.kind != Atom::Kind::Inside && atom.kind != Atom::Kind::Outside) {
            continue;
          }
          const Object& object = scope.objects()[atom.id];
          const bool needs_no_owner = locks || (object.primitive == Primitive::Timer && !is_supplied(use));
          if (needs_no_owner && object.reach == Reach::Lost) {
            lost_.insert(use);
          } else if (atom.kind == Atom::Kind::Inside && (!needs_no_owner || object.reach == Reach::Inside)) {
            makers_[use].insert(maker_of(scope, object));
          }
        }
      }
    }
  }
}

std::vector<Use> UnownedUses::borrowed_by(const Scope& scope) const {
  std::vector<Use> borrowed;
  for (InstanceId id = 0; id < std::ssize(scope.instances()); ++id) {
    for (Site site{scope.instances()[id].function, 0};
         catalog_.is_checked(site.function) && site.value < std::ssize(catalog_.function(site.function).values);
         ++site.value) {
      const LockUse lock = lock_use_at(catalog_, site);
      for (const Use use : lock.field ? std::vector<Use>{{site, lock.lock}} : uses_at(site)) {
        if (catalog_.value(site).op != Op::Invoke &&
            std::ranges::any_of(scope.sets().atoms(scope.node({id, use.operand})), [&](Atom atom) {
              return atom.kind != Atom::Kind::Known && scope.inside(atom) == nullptr;
            })) {
          borrowed.push_back(use);
        }
      }
    }
  }
  return borrowed;
}

bool UnownedUses::is_unowned(Use use, bool covered, const std::set<Site>& escaped) const {
  const auto made = makers_.find(use);
  return lost_.contains(use) ||
         (made == makers_.end() ? !covered && !is_supplied(use) : std::ranges::any_of(made->second, [&](Site maker) {
           return escaped.contains(maker);
         }));
}

// Whether it comes from code outside the module, which is taken to respond. That says nothing of a close or a lock.
bool UnownedUses::is_supplied(Use use) const {
  const ir::Value& operation = catalog_.value(use.site);
  const bool only_waits = !is_builtin(operation, ir::BuiltinName::Close) && !is_on_lock(catalog_, use.site);
  return std::ranges::all_of(sources_of(catalog_, {use.site.function, use.operand}), [&](Site source) {
    const ir::Function& function = catalog_.function(source.function);
    const ir::Value* value = &function.values[source.value];
    value = value->op == Op::Extract ? &function.values[as<ir::Extract>(*value).tuple] : value;
    const ir::FunctionId callee = static_callee(function, *value);
    return only_waits && (value->op == Op::Invoke || (callee != ir::none && !catalog_.is_checked(callee)) ||
                          (value->op == Op::Param && catalog_.is_exported(source.function)) ||
                          (value->op == Op::Const && operation.op == Op::Select));
  });
}

std::vector<Escape> UnownedUses::find(const std::function<bool(ir::FunctionId)>& covers) const {
  const ir::Program& program = catalog_.program();
  std::vector<Escape> found;
  std::set<std::int32_t> packages;
  for (ir::FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    const ir::Function& function = catalog_.function(id);
    if (!catalog_.is_checked(id) || function.kind == ir::FunctionKind::Wrapper) {
      continue;
    }
    for (Site site{id, 0}; site.value < std::ssize(function.values) && !packages.contains(function.package);
         ++site.value) {
      if (std::ranges::any_of(uses_at(site), [&](Use use) { return is_unowned(use, covers(id), {}); })) {
        packages.insert(function.package);
        found.push_back({site, "an operation is on a primitive that no fragment holds: " + catalog_.place_of(site)});
      }
    }
  }
  for (const Site call : catalog_.call_graph().reentries()) {
    found.push_back({call, "a function that the standard library runs under its own lock may ask for that lock: " +
                               catalog_.place_of(call)});
  }
  const auto own = std::ranges::find(program.packages, ir::Origin::Main, &ir::Package::origin);
  if (!program.uninstantiated.empty()) {
    found.push_back({{own->init}, "no type arguments were found for " + program.uninstantiated.front()});
  }
  if (!program.unread.empty()) {
    found.push_back({{own->init},
                     "a test uses concurrency, and tests are not checked: " +
                         std::filesystem::path(program.unread.front()).filename().string()});
  }
  return found;
}

}  // namespace chanwatch::fragments
