#include <fmt/core.h>

#include "static/extract/examiner.hpp"
#include "static/extract/explain.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::extract {
namespace {

using check::Property;
using check::Verdict;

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
  return termination::judge_loop(catalog.program(), id, catalog.flow(id).block_of(loop.value), options);
}

// Whether the loop gets data in its rounds, so that its end is up to the outside, as that of reading a file is.
bool reads_input(const Scope& scope, LoopSpot loop) {
  const Catalog& catalog = scope.catalog();
  const Instance& instance = scope.instances()[loop.instance];
  const ir::Function& function = catalog.function(instance.function);
  const Flow& flow = catalog.flow(instance.function, instance.unwinds);
  const Loop& rounds = *std::ranges::find(flow.loops(), flow.block_of(loop.value), &Loop::header);
  for (Spot at{loop.instance, function.blocks.front().first}; at.value < function.blocks.back().end; ++at.value) {
    const ir::Value& value = function.values[at.value];
    const bool gives =
        value.op == ir::Op::Receive || value.op == ir::Op::Select || value.op == ir::Op::Next ||
        ((value.op == ir::Op::Call || value.op == ir::Op::Invoke) && catalog.shapes().width(value.type) > 0 &&
         catalog.intrinsic(function, value) != Intrinsic::Prints);
    if (gives && rounds.body[flow.block_of(at.value)]) {
      return true;
    }
  }
  return false;
}

}  // namespace

// The model lets an erased loop end whenever it likes. A loop matters if liveness fails once it never does.
void Examiner::judge_loops(const Precision& precision) {
  Answer& answer = fragment_.answers.termination;
  Translator translator(scope_, precision);
  const Counts counts = find_counts(translator);
  const Answer& liveness = fragment_.answers[Property::Liveness];
  std::size_t searches = 0;
  Answer unproved;
  for (const LoopSpot loop : translator.translate({.counts = counts}).open_loops) {
    if (liveness.verdict == Verdict::Unknown) {
      answer.weaken(liveness);
      break;
    }
    const termination::Judgement judgement = judge(scope_, loop, precision.classic);
    if (judgement.verdict == termination::Verdict::Terminates) {
      continue;
    }
    Place place = place_of(catalog_, scope_.site(loop));
    place.position.line = judgement.line == 0 ? place.position.line : judgement.line;
    const std::string name = fmt::format(
        "the loop at {}:{}", std::filesystem::path(place.position.file).filename().string(), place.position.line);
    const bool diverges = judgement.verdict == termination::Verdict::Diverges;
    std::optional<Finding> waiter;
    if (liveness.verdict == Verdict::Holds && (diverges || ++searches <= most_searches)) {
      const Translation endless = Translator(translator).translate({.counts = counts, .endless = loop});
      const check::Result result = search(endless.system, most_states);
      if (result[Property::Liveness].verdict == Verdict::Holds) {
        continue;
      }
      const auto stuck = std::ranges::find(result.failures, check::FailureKind::Stuck, &check::Failure::kind);
      waiter = stuck == result.failures.end() ? waiter : finding_of(endless, *stuck);
    }
    fragment_.trusted_loop = fragment_.trusted_loop.empty() ? name : fragment_.trusted_loop;
    if (!diverges || !waiter) {
      answer.weaken({Verdict::Unknown, fmt::format("{} is not shown to end: {}", name, judgement.reason)});
      if (!precision.classic && !reads_input(scope_, loop)) {
        unproved.weaken({Verdict::Unknown, "a wait depends on a loop that is not shown to end: " + name});
      }
      continue;
    }
    answer = {Verdict::Fails};
    fragment_.trusted_loop = name;
    Finding& finding = fragment_.findings.emplace_back(outline(Kind::NonTermination, "loop", {place}));
    finding.message = judgement.reason;
    finding.trace = waiter->trace;
    finding.related.push_back({"blocked", waiter->site, "this waits for the loop to end"});
  }
  fragment_.answers[Property::Liveness].weaken(unproved);
  if (scope_.is_recursive()) {
    answer.weaken({Verdict::Unknown, "recursion is not shown to end"});
  }
}

}  // namespace chanwatch::extract
