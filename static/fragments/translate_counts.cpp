#include "static/fragments/counter_machine.hpp"
#include "static/fragments/patterns.hpp"
#include "static/fragments/translator.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;

// A loop's variable, which starts at `first` and changes by `step` in each round.
struct Induction {
  ir::ValueId first = ir::none;
  std::int32_t step = 0;
  bool stepped = false;  // The test reads it after the change.
};

// 1 or -1, if the value is its first operand plus that.
std::int32_t step_of(const ir::Function& function, ir::ValueId id) {
  const ir::Value& value = function.values[id];
  if (value.op != ir::Op::BinOp || integer_constant(function.values[value.operands[1]]) != 1) {
    return 0;
  }
  return value.texts[0] == "+" ? 1 : value.texts[0] == "-" ? -1 : 0;
}

// Since Go 1.22 each round has its own copy of a variable that closures capture, and the phi chooses among addresses.
std::optional<Induction> captured_induction(const Catalog& catalog, Site phi, ir::ValueId entry, ir::ValueId again) {
  const ir::Function& function = catalog.function(phi.function);
  const auto loads = [&](ir::ValueId value, ir::ValueId address) {
    return function.values[value].op == ir::Op::Load && function.values[value].operands[0] == address;
  };
  const bool only_read =
      catalog.is_never_assigned(phi) && std::ranges::all_of(function.values, [&](const ir::Value& user) {
        return user.op == ir::Op::Load || user.op == ir::Op::MakeClosure ||
               std::ranges::count(user.operands, phi.value) == 0;
      });
  const std::vector<ir::ValueId> firsts = stored_in(function, entry);
  const std::vector<ir::ValueId> nexts = stored_in(function, again);
  if (!only_read || firsts.size() != 1 || nexts.size() != 2 || !loads(nexts[0], phi.value) ||
      step_of(function, nexts[1]) == 0 || !loads(function.values[nexts[1]].operands[0], again)) {
    return {};
  }
  return Induction{firsts[0], step_of(function, nexts[1])};
}

std::optional<Induction> induction_of(const Catalog& catalog, Site tested, const Loop& loop) {
  const ir::Function& function = catalog.function(tested.function);
  const bool captured = catalog.value(tested).op == ir::Op::Load;
  const std::int32_t stepped = step_of(function, tested.value);
  const ir::ValueId id = captured || stepped != 0 ? catalog.value(tested).operands[0] : tested.value;
  const ir::Value& phi = function.values[id];
  if (phi.op != ir::Op::Phi || id < function.blocks[loop.header].first || id >= function.blocks[loop.header].end) {
    return {};
  }
  std::vector<ir::ValueId> entries;
  std::set<ir::ValueId> agains;
  for (std::size_t index = 0; index < phi.operands.size(); ++index) {
    loop.contains(phi.numbers[index]) ? static_cast<void>(agains.insert(phi.operands[index]))
                                      : entries.push_back(phi.operands[index]);
  }
  if (entries.size() != 1 || agains.size() != 1) {
    return {};
  }
  const ir::ValueId again = *agains.begin();
  if (captured) {
    return captured_induction(catalog, {tested.function, id}, entries[0], again);
  }
  const std::int32_t step = step_of(function, again);
  if (step == 0 || function.values[again].operands[0] != id || (stepped != 0 && stepped != step)) {
    return {};
  }
  return Induction{entries[0], step, stepped != 0};
}

}  // namespace

checker::Operand Translator::count_value(ObjectId count) const {
  const auto found = std::ranges::find(assumptions_.parameters, count);
  return found == assumptions_.parameters.end() ? Value::constant(assumptions_.counts.at(count))
                                                : counters::parameter(found - assumptions_.parameters.begin());
}

void Translator::note_count(NodeId node) {
  for (const Atom atom : sets_.atoms(node)) {
    if (atom.kind == Atom::Kind::Known && atom.id > 2) {
      result_.large.insert(atom.id);
    } else if (atom.kind == Atom::Kind::Outside && atom.id != Sets::any_symbol) {
      const Object& symbol = scope_.objects()[atom.id];
      if ((!symbol.many || symbol.lane == LaneKind::Length) &&
          !(precision_.firm_counts && scope_.may_differ(atom.id))) {
        result_.counts.insert(atom.id);
      }
    }
  }
}

// True the first `rounds` times after the countdown was nil. It is a buffer that nothing empties.
checker::Operand Translator::count_down(checker::Local countdown, const std::function<Value()>& rounds) {
  out().when(
      Value::local(countdown), [] {},
      [&] {
        const Value capacity = rounds();
        out().when(
            out().compute(Op::Less, {capacity, Value::constant(0)}), [] {},
            [&] { out().add(Op::NewChannel, {capacity}, {countdown}).note = counters::countdown_note; });
      });
  const Value goes_on = out().compute(Op::Move, {Value::constant(1)});
  const Writer::Label full = out().label();
  const Writer::Label after = out().label();
  out().add(Op::Select).cases = {{.kind = checker::Case::Kind::Send, .channel = Value::local(countdown), .next = after},
                                 {.kind = checker::Case::Kind::Default, .next = full}};
  out().place(full);
  out().move(goes_on.number, Value::nil());
  out().place(after);
  return goes_on;
}

// Writes the test of a loop that steps by one towards a fixed bound, which it makes once in each round.
bool Translator::write_counted_test(Spot at) {
  if (assumptions_.parameters.empty()) {
    return false;
  }
  const ir::Function& body = function();
  const ir::Value& test = body.values[at.value];
  const BlockId block = block_of(function(), at.value);
  const Loop* loop = nullptr;
  for (const Loop& each : flow().graph().loops()) {
    loop = each.contains(block) ? &each : loop;
  }
  const std::vector<BlockId>& next = flow().next(block);
  const auto is_other_latch = [&](BlockId other) {
    return other != block && loop->contains(other) && std::ranges::count(flow().next(other), loop->header) != 0;
  };
  if (next.size() != 2 || body.values[body.blocks[block].end - 1].operands[0] != at.value || !loop->contains(next[0]) ||
      loop->contains(next[1]) || (block != loop->header && std::ranges::any_of(flow().graph().order(), is_other_latch))) {
    return false;
  }
  const std::function<bool(ir::ValueId)> is_fixed = [&](ir::ValueId id) {
    const ir::Value& value = body.values[id];
    const bool is_pure = value.op == ir::Op::BinOp || value.op == ir::Op::Convert;
    return id < body.blocks.front().first || id >= body.blocks.back().end || !flow().is_in(*loop, id) ||
           constant(scope_.node({at.instance, id})) || (is_pure && std::ranges::all_of(value.operands, is_fixed)) ||
           (is_builtin(value, ir::BuiltinName::Len) &&
            catalog_.type(body.values[value.operands[1]].type).kind == ir::TypeKind::Slice &&
            is_fixed(value.operands[1]));
  };
  const auto induction = induction_of(catalog_, scope_.site({at.instance, test.operands[0]}), *loop);
  const std::string& sign = test.texts[0];
  if (!induction || sign[0] != (induction->step > 0 ? '<' : '>') || !is_fixed(test.operands[1]) ||
      is_blind({at.instance, test.operands[1]})) {
    return false;
  }
  const NodeId first = scope_.node({at.instance, induction->first});
  const NodeId bound = scope_.operand(at, 1).node;
  const auto is_many = [&](Atom atom) {
    return atom.kind == Atom::Kind::Outside || (atom.kind == Atom::Kind::Known && atom.id > counters::most_unrolled);
  };
  // An unsigned variable never gets below zero.
  if ((!any_atom(first, is_many) && !any_atom(bound, is_many)) ||
      (sign == ">=" && catalog_.is_unsigned(body.values[induction->first].type))) {
    return false;
  }
  changed_ |= counted_loops_.emplace(at.instance, loop->header).second;
  const checker::Local countdown = frame_->countdowns.try_emplace(loop->header, out().local()).first->second;
  assign(scope_.node(at), count_down(countdown, [&] {
           const std::int32_t ahead = (induction->stepped ? 1 : 0) - (sign.size() == 2 ? 1 : 0);
           const Value start =
               out().compute(Op::Add, {use(first), Value::constant(std::int64_t{ahead} * induction->step)});
           return out().compute(Op::Subtract,
                                induction->step > 0 ? std::vector{use(bound), start} : std::vector{start, use(bound)});
         }));
  return true;
}

// The flow has no branch that leads only to a crash. One that rules out values of a count is put back, as in
// `if workers < 1 { log.Fatal(…) }`.
void Translator::write_guard(BlockId block) {
  const ir::Block& range = function().blocks[block];
  if (range.next.size() != 2 || flow().next(block).size() != 1 || flow()[block].repeats ||
      scope_.instances()[frame_->instance].repeats) {
    return;
  }
  const Spot test{frame_->instance, function().values[range.end - 1].operands[0]};
  if (function().values[test.value].op != ir::Op::BinOp) {
    return;
  }
  const std::array sides{scope_.operand(test, 0), scope_.operand(test, 1)};
  const auto is_fixed = [&](Operand side) { return shapes_.width(side.type) == 1 && constant(side.node); };
  const auto is_count = [&](Operand side) { return any_atom(side.node, &Atom::is_unknown); };
  if (!std::ranges::all_of(sides, is_fixed) || std::ranges::none_of(sides, is_count)) {
    return;
  }
  need(block);
  for (const Operand side : sides) {
    note_count(side.node);  // Findings are looked for just past the limit.
  }
  const Writer::Body go_on = [] {};
  const Writer::Body crash = [&] { out().add(Op::Exit); };
  const bool crashes_if_true = flow().next(block)[0] == range.next[1];
  out().when(use(scope_.node(test)), crashes_if_true ? crash : go_on, crashes_if_true ? go_on : crash);
}

void Translator::reset_countdown(BlockId from, BlockId header) {
  if (counted_loops_.contains({frame_->instance, header}) &&
      !std::ranges::find(flow().graph().loops(), header, &Loop::header)->contains(from)) {
    out().move(frame_->countdowns.try_emplace(header, out().local()).first->second, Value::nil());
  }
}

}  // namespace chanwatch::fragments
