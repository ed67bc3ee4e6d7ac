#include "static/fragments/locks/summaries.hpp"

#include "base/components.hpp"
#include "static/fragments/facts/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::CallMode;
using stdlib::Operation;

void add(Summary& to, const Summary& from) {
  to.takes |= from.takes;
  to.takes_unseen |= from.takes_unseen;
  to.unlocks |= from.unlocks;
  to.waits |= from.waits;
  to.sleeps |= from.sleeps;
  to.watches |= from.watches;
  to.panics |= from.panics;
}

bool is_timer(const Catalog& catalog, Site channel) {
  return std::ranges::all_of(sources_of(catalog, channel), [&](Site source) {
    const ir::Function& function = catalog.function(source.function);
    const ir::Value& made = function.values[source.value];
    const stdlib::Type owner = catalog.library_owner(catalog.field_of(function, source.value));
    const Intrinsic maker = catalog.intrinsic(function, made);
    return maker == Intrinsic::After || maker == Intrinsic::Tick || owner == stdlib::Type::Timer ||
           owner == stdlib::Type::Ticker;
  });
}

bool watches_at(const Catalog& catalog, Site site) {
  const stdlib::Function callee = catalog.library(catalog.callee(site));
  const Intrinsic use = lock_use_at(catalog, site).intrinsic;
  return (use >= Intrinsic::Lock && use <= Intrinsic::TryRLock) ||
         (callee.package == stdlib::Package::Atomic && !callee.is(Operation::AtomicAdd));
}

}  // namespace

Summaries::Summaries(const Catalog& catalog, const LockTable& table)
    : catalog_(catalog), table_(table), summaries_(graph_.size(), {none_, none_}) {
  const std::size_t functions = catalog_.program().functions.size();
  for_each_component(
      graph_.size(), [&](CallGraph::Node node) -> const auto& { return graph_.successors(node); },
      [&](std::span<const CallGraph::Node> component) {
        Summary all{none_, none_};
        bool unnamed_call = false;  // Within the component.
        for (const CallGraph::Node node : component) {
          for (const CallGraph::Node next : graph_.successors(node)) {
            add(all, summaries_[next]);
          }
          const auto id = static_cast<ir::FunctionId>(node);
          for (ir::ValueId at = 0;
               node < functions && catalog_.is_followed(id) && at < std::ssize(catalog_.function(id).values); ++at) {
            add(all, summary_at({id, at}, all.panics));
            unnamed_call =
                unnamed_call || std::ranges::any_of(graph_.callees({id, at}).others, [&](CallGraph::Node other) {
                  return std::ranges::find(component, other) != component.end();
                });
          }
        }
        all.takes_unseen |= unnamed_call ? all.takes : none_;
        // A Cond releases one lock only.
        all.waits |= all.sleeps && all.takes.any();
        for (const CallGraph::Node node : component) {
          summaries_[node] = all;
        }
      });
}

bool Summaries::polls_at(Site site) const {
  const ir::Function& function = catalog_.function(site.function);
  if (const ir::Op op = function.values[site.value].op; op != ir::Op::If && op != ir::Op::Jump) {
    return false;
  }
  const Flow& flow = catalog_.flow(site.function);
  const Loop* loop = flow.loop_headed_at(site.value);
  const auto counts = [&](BlockId exit) {
    const ir::Value& test = function.values[condition_of(function, exit)];
    const auto is_counter = [&](ir::ValueId id) {
      const ir::Value& value = function.values[id];
      return catalog_.shapes().width(value.type) == 1 &&
             catalog_.shapes().lanes(value.type)[0].kind == LaneKind::Number &&
             function.values[value.op == ir::Op::BinOp ? as<ir::BinOp>(value).x : id].op == ir::Op::Phi;
    };
    return test.op == ir::Op::BinOp
               ? std::ranges::any_of(test.uses(), is_counter)
               : test.op == ir::Op::Extract && function.values[as<ir::Extract>(test).tuple].op == ir::Op::Next;
  };
  if (loop == nullptr || std::ranges::any_of(loop->exits, counts)) {
    return false;
  }
  for (ir::ValueId at = function.blocks.front().first; at < function.blocks.back().end; ++at) {
    const ir::Value& value = function.values[at];
    const ir::FunctionId callee = static_callee(function, value);
    const ir::FunctionId named = graph_.callees({site.function, at}).named;
    const bool pauses = value.op == ir::Op::Receive || is_blocking_select(value) ||
                        catalog_.library(callee).is(Operation::Sleep, Operation::Yield) ||
                        (named != ir::none && summaries_[named].watches) ||
                        (catalog_.is_checked(site.function) && watches_at(catalog_, {site.function, at}));
    if (pauses && flow.is_in(*loop, at)) {
      return true;
    }
  }
  return false;
}

// A wait that time does not end.
bool Summaries::waits_at(Site site) const {
  const ir::Value& value = catalog_.value(site);
  if (const auto select = as_if<ir::Select>(value)) {
    return select->blocks && std::ranges::none_of(select->cases, [&](const ir::SelectCase& each) {
             return !each.sends && is_timer(catalog_, {site.function, each.channel});
           });
  }
  return value.op == ir::Op::Send ||
         (value.op == ir::Op::Receive && !is_timer(catalog_, {site.function, as<ir::Receive>(value).channel})) ||
         polls_at(site) ||
         (!is_call(value, CallMode::Go) &&
          catalog_.library(catalog_.callee(site)).is(Operation::GroupWait, Operation::UsePipe));
}

// Apart from what the named callee does.
bool Summaries::panics_at(Site site) const {
  const ir::Function& function = catalog_.function(site.function);
  const ir::Value& value = function.values[site.value];
  if (catalog_.is_panic(function, value) || checks_its_operands(catalog_, site)) {
    return true;
  }
  if (const ir::FunctionId callee = static_callee(function, value); callee != ir::none) {
    const stdlib::Function library = catalog_.library(callee);
    const bool is_atomic =
        (library.receiver == stdlib::Type::AtomicInteger || library.receiver == stdlib::Type::AtomicBool) &&
        function.values[as<ir::Call>(value).arguments[0]].op != ir::Op::Load;
    return !catalog_.is_followed(callee) && catalog_.intrinsic(callee) == Intrinsic::None &&
           !catalog_.never_panics(callee) && !is_atomic;
  }
  if (dereferenced_by(value) != ir::none) {
    return nils_.may_be_nil(site);
  }
  return value.op == ir::Op::Call || value.op == ir::Op::Invoke || value.op == ir::Op::Send ||
         is_builtin(value, ir::BuiltinName::Close);
}

// What one instruction adds, given the summaries of what it calls.
Summary Summaries::summary_at(Site site, bool panics_known) const {
  Summary summary{none_, none_};
  const ir::Value& value = catalog_.value(site);
  if (is_call(value, CallMode::Go)) {
    return summary;
  }
  if (catalog_.is_checked(site.function)) {
    const LockUse use = lock_use_at(catalog_, site);
    if (takes_lock(use.intrinsic)) {
      summary.takes.set(table_.index_of(use.field));
    }
    summary.watches = watches_at(catalog_, site);
    summary.unlocks = use.intrinsic != Intrinsic::None;
    summary.sleeps = catalog_.intrinsic(catalog_.function(site.function), value) == Intrinsic::CondWait;
  }
  summary.waits = waits_at(site);
  // Most functions are seen to panic early, and the test is not cheap.
  summary.panics = panics_known || panics_at(site);
  const CallGraph::Callees& callees = graph_.callees(site);
  if (callees.named != ir::none) {
    add(summary, summaries_[callees.named]);
  }
  for (const CallGraph::Node other : callees.others) {
    add(summary, summaries_[other]);
    summary.takes_unseen |= summaries_[other].takes;
  }
  return summary;
}

}  // namespace chanwatch::fragments
