#include "static/fragments/counters/machine.hpp"
#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using ir::Operator;

// A loop's variable, which starts at `first` and changes by `step` in each round.
struct Induction {
  ir::ValueId first = ir::none;
  std::int32_t step = 0;
  bool stepped = false;  // The test reads it after the change.
};

// A value that is another plus 1 or -1.
struct Increment {
  ir::ValueId of = ir::none;
  std::int32_t step = 0;  // Zero for any other value.
};

Increment increment_at(const ir::Function& function, ir::ValueId id) {
  const auto sum = as_if<ir::BinOp>(function.values[id]);
  if (!sum || integer_constant(function.values[sum->y]) != 1) {
    return {};
  }
  return {sum->x, sum->op == Operator::Add ? 1 : sum->op == Operator::Subtract ? -1 : 0};
}

// Since Go 1.22 each round has its own copy of a variable that closures capture, and the phi chooses among addresses.
std::optional<Induction> captured_induction(const Catalog& catalog, Site phi, ir::ValueId entry, ir::ValueId again) {
  const ir::Function& function = catalog.function(phi.function);
  const bool only_read =
      catalog.is_never_assigned(phi) && std::ranges::all_of(function.values, [&](const ir::Value& user) {
        return user.op == ir::Op::Load || user.op == ir::Op::MakeClosure || !uses(user, phi.value);
      });
  const std::vector<ir::ValueId> firsts = stored_in(function, entry);
  const std::vector<ir::ValueId> nexts = stored_in(function, again);
  if (!only_read || firsts.size() != 1 || nexts.size() != 2 || loaded_from(function.values[nexts[0]]) != phi.value) {
    return {};
  }
  const Increment next = increment_at(function, nexts[1]);
  if (next.step == 0 || loaded_from(function.values[next.of]) != again) {
    return {};
  }
  return Induction{firsts[0], next.step};
}

std::optional<Induction> induction_of(const Catalog& catalog, Site tested, const Loop& loop) {
  const ir::Function& function = catalog.function(tested.function);
  const ir::ValueId captured = loaded_from(catalog.value(tested));
  const Increment early = increment_at(function, tested.value);
  const ir::ValueId id = captured != ir::none ? captured : early.step != 0 ? early.of : tested.value;
  const auto phi = as_if<ir::Phi>(function.values[id]);
  if (!phi || block_of(function, id) != loop.header) {
    return {};
  }
  std::vector<ir::ValueId> entries;
  std::set<ir::ValueId> agains;
  for (std::size_t index = 0; index < phi->edges.size(); ++index) {
    loop.contains(phi->blocks[index]) ? static_cast<void>(agains.insert(phi->edges[index]))
                                      : entries.push_back(phi->edges[index]);
  }
  if (entries.size() != 1 || agains.size() != 1) {
    return {};
  }
  if (captured != ir::none) {
    return captured_induction(catalog, {tested.function, id}, entries[0], *agains.begin());
  }
  const Increment next = increment_at(function, *agains.begin());
  if (next.step == 0 || next.of != id || (early.step != 0 && early.step != next.step)) {
    return {};
  }
  return Induction{entries[0], next.step, early.step != 0};
}

}  // namespace

void note_count(Emitter& out, NodeId node) {
  for (const Atom atom : out.sets.atoms(node)) {
    if (atom.kind == Atom::Kind::Known && atom.id > 2) {
      out.pass.translation.large.insert(atom.id);
    } else if (atom.kind == Atom::Kind::Outside && atom.id != Sets::any_symbol) {
      const Object& symbol = out.scope.objects()[atom.id];
      if ((!symbol.many || symbol.lane == LaneKind::Length) &&
          !(out.pass.precision.free_counts && may_differ(out.scope, atom.id))) {
        out.pass.translation.counts.insert(atom.id);
      }
    }
  }
}

Value count_down(Emitter& out, checker::Local countdown, const std::function<Value()>& rounds) {
  out.unless(Value::local(countdown), [&] {
    const Value capacity = rounds();
    out.unless(out.compute(Op::Less, {capacity, number(0)}),
               [&] { out.add(Op::NewChannel, {capacity}, {countdown}).note = counters::countdown_note; });
  });
  const Value goes_on = out.compute(Op::Move, {number(1)});
  const Writer::Label full = out.label();
  const Writer::Label after = out.label();
  out.add(Op::Select).cases = {{.kind = checker::Case::Kind::Send, .channel = Value::local(countdown), .next = after},
                               {.kind = checker::Case::Kind::Default, .next = full}};
  out.place(full);
  out.move(goes_on.number, Value::nil());
  out.place(after);
  return goes_on;
}

// Writes the test of a loop that steps by one towards a fixed bound, which it makes once in each round.
bool write_counted_test(Emitter& out, Spot at) {
  if (out.pass.assumptions.parameters.empty()) {
    return false;
  }
  const ir::Function& body = out.function;
  const auto test = as<ir::BinOp>(body.values[at.value]);
  const BlockId block = block_of(body, at.value);
  const Loop* loop = out.flow.graph().innermost(block);
  const std::vector<BlockId>& next = out.flow.next(block);
  const auto is_other = [&](BlockId latch) { return latch != block; };
  if (next.size() != 2 || condition_of(body, block) != at.value || !loop->contains(next[0]) ||
      loop->contains(next[1]) || (block != loop->header && std::ranges::any_of(loop->latches, is_other))) {
    return false;
  }
  const std::function<bool(ir::ValueId)> is_fixed = [&](ir::ValueId id) {
    const ir::Value& value = body.values[id];
    const bool is_pure = value.op == ir::Op::BinOp || value.op == ir::Op::Convert;
    const ir::ValueId measured =
        is_builtin(value, ir::BuiltinName::Len) ? as<ir::Builtin>(value).arguments[0] : ir::none;
    return !out.flow.is_in(*loop, id) || out.constant(out.node(id)) ||
           (is_pure && std::ranges::all_of(value.uses(), is_fixed)) ||
           (measured != ir::none && out.type(body.values[measured].type).kind == ir::TypeKind::Slice &&
            is_fixed(measured));
  };
  const auto induction = induction_of(out.catalog, out.scope.site({at.instance, test.x}), *loop);
  const Operator upwards = induction && induction->step < 0 ? mirrored(test.op) : test.op;
  if (!induction || (upwards != Operator::Less && upwards != Operator::LessEqual) || !is_fixed(test.y) ||
      out.is_surely_unknown(test.y)) {
    return false;
  }
  const NodeId first = out.node(induction->first);
  const NodeId bound = out.node(test.y);
  const auto is_many = [&](Atom atom) {
    return atom.kind == Atom::Kind::Outside || (atom.kind == Atom::Kind::Known && atom.id > counters::most_unrolled);
  };
  // An unsigned variable never gets below zero.
  if ((!out.sets.any(first, is_many) && !out.sets.any(bound, is_many)) ||
      (test.op == Operator::GreaterEqual && out.catalog.is_unsigned(body.values[induction->first].type))) {
    return false;
  }
  out.demand.note_counted(at.instance, loop->header);
  const checker::Local countdown = out.countdown_of(loop->header);
  out.assign(out.node(at.value), count_down(out, countdown, [&] {
               const std::int32_t ahead = (induction->stepped ? 1 : 0) - (upwards == Operator::LessEqual ? 1 : 0);
               const Value start =
                   out.compute(Op::Add, {out.use(first), number(std::int64_t{ahead} * induction->step)});
               return out.compute(Op::Subtract, induction->step > 0 ? std::vector{out.use(bound), start}
                                                                    : std::vector{start, out.use(bound)});
             }));
  return true;
}

// The flow has no branch that leads only to a crash. One that rules out values of a count is put back, as in
// `if workers < 1 { log.Fatal(…) }`.
void write_guard(Emitter& out, BlockId block) {
  const ir::Block& range = out.function.blocks[block];
  if (range.next.size() != 2 || out.flow.next(block).size() != 1 || out.flow[block].repeats ||
      out.scope.instances()[out.instance].repeats) {
    return;
  }
  const ir::ValueId condition = condition_of(out.function, block);
  const auto test = as_if<ir::BinOp>(out.value(condition));
  if (!test) {
    return;
  }
  const std::array sides{out.operand(test->x), out.operand(test->y)};
  const auto is_fixed = [&](Operand side) { return out.width(side.type) == 1 && out.constant(side.node); };
  const auto is_count = [&](Operand side) { return out.sets.any(side.node, &Atom::is_unknown); };
  if (!std::ranges::all_of(sides, is_fixed) || std::ranges::none_of(sides, is_count)) {
    return;
  }
  out.demand.need(out.instance, block);
  for (const Operand side : sides) {
    note_count(out, side.node);  // Findings are looked for just past the limit.
  }
  const Writer::Body go_on = [] {};
  const Writer::Body crash = [&] { out.add(Op::Exit); };
  const bool crashes_if_true = out.flow.next(block)[0] == range.next[1];
  out.when(out.use(out.node(condition)), crashes_if_true ? crash : go_on, crashes_if_true ? go_on : crash);
}

void reset_countdown(Emitter& out, BlockId from, BlockId header) {
  if (out.demand.is_counted(out.instance, header) && !out.flow.graph().headed_by(header)->contains(from)) {
    out.move(out.countdown_of(header), Value::nil());
  }
}

}  // namespace chanwatch::fragments
