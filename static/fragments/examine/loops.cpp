#include <fmt/core.h>

#include <ranges>

#include "static/fragments/examine/searcher.hpp"
#include "static/fragments/explain.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Property;
using checker::Verdict;

constexpr std::size_t most_searches = 8;
constexpr std::size_t most_states = 40'000;

termination::Judgement judge(const Scope& scope, LoopSpot loop, bool classic) {
  const Catalog& catalog = scope.catalog();
  const ir::FunctionId id = scope.instances()[loop.instance].function;
  const ir::Function& function = catalog.function(id);
  termination::Options options{.unbounded = classic};
  options.is_constant = [&](ir::ValueId address) {
    const ir::Op op = function.values[address].op;
    return op == ir::Op::FieldAddr || op == ir::Op::Global ? catalog.is_constant(catalog.field_of(function, address))
                                                           : catalog.is_assigned_once({id, address});
  };
  for (ir::ValueId parameter = 0; parameter < function.params; ++parameter) {
    const NodeId node = scope.node({loop.instance, parameter});
    if (catalog.shapes().width(function.values[parameter].type) == 1 && scope.sets().kind(node) == LaneKind::Number) {
      if (const auto atoms = scope.sets().atoms(node); atoms.size() == 1 && atoms[0].kind == Atom::Kind::Known) {
        options.known[parameter] = atoms[0].id;
      }
    }
  }
  return termination::judge_loop(catalog.program(), id, block_of(function, loop.value), options);
}

// Whether the instruction gets data from a channel, or from a call that the scope does not enter.
bool gets_input(const Scope& scope, Spot at) {
  const Catalog& catalog = scope.catalog();
  const ir::Value& value = catalog.value(scope.site(at));
  const Call* call = scope.call_at(at);
  if (call == nullptr || catalog.shapes().width(value.type) == 0) {
    return value.op == ir::Op::Receive || value.op == ir::Op::Select || value.op == ir::Op::Next;
  }
  return std::ranges::any_of(call->targets, [&](const Target& target) {
    if (target.kind != Target::Kind::Entered || target.instance <= at.instance) {
      return target.intrinsic != Intrinsic::Prints;
    }
    const auto values = std::views::iota(0, static_cast<ir::ValueId>(catalog.function(target.function).values.size()));
    return std::ranges::any_of(values, [&](ir::ValueId inner) { return gets_input(scope, {target.instance, inner}); });
  });
}

// Its end is then up to the outside, as that of reading a file is.
bool reads_input(const Scope& scope, LoopSpot loop) {
  const ir::Function& function = scope.tree().function(loop.instance);
  const Flow& flow = scope.flow(loop.instance);
  const Loop& rounds = *flow.loop_headed_at(loop.value);
  for (Spot at{loop.instance, function.blocks.front().first}; at.value < function.blocks.back().end; ++at.value) {
    if (flow.is_in(rounds, at.value) && gets_input(scope, at)) {
      return true;
    }
  }
  return false;
}

}  // namespace

void judge_loops(Searcher& searcher, const Precision& precision) {
  const Scope& scope = searcher.scope();
  Fragment& fragment = searcher.fragment();
  Answer& answer = fragment.answers.termination;
  Translator translator(scope, precision);
  const Counts counts = searcher.ranges().find_counts(translator);
  const Answer& liveness = fragment.answers[Property::Liveness];
  std::size_t searches = 0;
  Answer unproved;
  for (const LoopSpot loop : translator.translate({.counts = counts}).open_loops) {
    if (liveness.verdict == Verdict::Unknown) {
      answer.weaken(liveness);
      break;
    }
    const termination::Judgement judgement = judge(scope, loop, precision.classic);
    if (judgement.verdict == termination::Verdict::Terminates) {
      continue;
    }
    Place place = place_of(scope.catalog(), scope.site(loop));
    place.position.line = judgement.line == 0 ? place.position.line : judgement.line;
    const std::string name = "the loop at " + brief(place.position);
    const bool diverges = judgement.verdict == termination::Verdict::Diverges;
    std::optional<Finding> waiter;
    if (liveness.verdict == Verdict::Holds && (diverges || ++searches <= most_searches)) {
      const Translation endless = Translator(translator).translate({.counts = counts, .endless = loop});
      const checker::Result result = searcher.search(endless.system, most_states);
      if (result[Property::Liveness].verdict == Verdict::Holds) {
        continue;
      }
      const auto stuck = std::ranges::find(result.failures, checker::FailureKind::Stuck, &checker::Failure::kind);
      waiter = stuck == result.failures.end() ? waiter : searcher.finding_of(endless, *stuck);
    }
    fragment.trusted_loop = fragment.trusted_loop.empty() ? name : fragment.trusted_loop;
    if (!diverges || !waiter) {
      answer.weaken({Verdict::Unknown, fmt::format("{} is not shown to end: {}", name, judgement.reason)});
      // `i <= n` is endless only if n is the largest int, and no run gets that far.
      const bool is_trusted = (judgement.verdict == termination::Verdict::Unknown && reads_input(scope, loop)) ||
                              judge(scope, loop, true).verdict == termination::Verdict::Terminates;
      if (!precision.classic && !is_trusted) {
        unproved.weaken({Verdict::Unknown, "a wait depends on a loop that is not shown to end: " + name});
      }
      continue;
    }
    answer = {Verdict::Fails};
    fragment.trusted_loop = name;
    Finding& finding = fragment.findings.emplace_back(outline(Kind::NonTermination, "loop", {place}));
    finding.message = judgement.reason;
    finding.trace = waiter->trace;
    finding.related.push_back({"blocked", waiter->site, "this waits for the loop to end"});
  }
  fragment.answers[Property::Liveness].weaken(unproved);
  if (scope.resolver().is_recursive()) {
    answer.weaken({Verdict::Unknown, "recursion is not shown to end"});
  }
}

}  // namespace chanwatch::fragments
