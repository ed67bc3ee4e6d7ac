#include "static/termination/subject.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "static/termination/variables.hpp"

namespace chanwatch::termination {
namespace {

using ir::Op;
using ir::TypeKind;
using ir::ValueId;

constexpr int length_bits = 56;  // No address space is larger.
constexpr std::size_t most_callees = 200;
constexpr int deepest_name = 3;

bool is_aggregate(const ir::Type& type) { return type.kind == TypeKind::Struct || type.kind == TypeKind::Array; }

bool takes_room(const ir::Program& program, ir::TypeId id) {
  const ir::Type& type = program.types[id];
  return !is_aggregate(type) ||
         std::ranges::any_of(type.fields, [&](const ir::Field& field) { return takes_room(program, field.type); });
}

// As the standard library names them, in os, runtime, log and testing.
bool names_an_end(std::string_view function) {
  constexpr std::array<std::string_view, 12> ends{"Exit",   "Goexit",  "Fatal",   "Fatalf", "Fatalln", "Panic",
                                                  "Panicf", "Panicln", "FailNow", "Skip",   "Skipf",   "SkipNow"};
  return std::ranges::count(ends, function.substr(function.rfind('.') + 1)) != 0;
}

}  // namespace

Subject::Subject(const ir::Program& whole, ir::FunctionId id, const LoopNest& loops, const Loop& judged,
                 const Options& given)
    : program(whole),
      function(whole.functions[id]),
      nest(loops),
      loop(judged),
      options(given),
      id_(id),
      cells_(find_cells(whole, function, loops)) {}

Measure Subject::measure(ir::TypeId id) const {
  using Kind = Measure::Kind;
  static const std::map<std::string_view, Measure> basic{{"int", {Kind::Integer, 63, true}},
                                                         {"int64", {Kind::Integer, 63, true}},
                                                         {"int32", {Kind::Integer, 31, true}},
                                                         {"rune", {Kind::Integer, 31, true}},
                                                         {"int16", {Kind::Integer, 15, true}},
                                                         {"int8", {Kind::Integer, 7, true}},
                                                         {"uint", {Kind::Integer, 64}},
                                                         {"uint64", {Kind::Integer, 64}},
                                                         {"uintptr", {Kind::Integer, 64}},
                                                         {"uint32", {Kind::Integer, 32}},
                                                         {"uint16", {Kind::Integer, 16}},
                                                         {"uint8", {Kind::Integer, 8}},
                                                         {"byte", {Kind::Integer, 8}},
                                                         {"bool", {Kind::Flag, 1}},
                                                         {"untyped bool", {Kind::Flag, 1}},
                                                         {"string", {Kind::Length, length_bits}},
                                                         {"untyped int", {Kind::Integer, 63, true}},
                                                         {"untyped string", {Kind::Length, length_bits}}};
  if (id == ir::none) {
    return {};
  }
  const ir::Type& type = program.types[program.types[id].underlying];
  if (type.kind == TypeKind::Slice) {
    return {Kind::Length, takes_room(program, type.elem) ? length_bits : 63};
  }
  const auto known = type.kind == TypeKind::Basic ? basic.find(type.name) : basic.end();
  return known == basic.end() ? Measure{} : known->second;
}

Measure Subject::measure_of(ValueId id) const { return measure(function.values[id].type); }
Measure Subject::measure_at(ValueId address) const { return measure(type_of(address).elem); }

bool Subject::is_builtin(ValueId id, std::string_view name) const {
  return function.values[id].op == Op::Builtin && function.values[id].texts[0] == name;
}

std::optional<std::int64_t> Subject::integer_of(ValueId id) const {
  const ir::Value& value = function.values[id];
  if (measure_of(id).kind != Measure::Kind::Integer) {
    return std::nullopt;
  }
  const bool captured = value.op == Op::Load && function.values[value.operands[0]].op == Op::Capture;
  if (const auto known = options.known.find(captured ? value.operands[0] : id); known != options.known.end()) {
    return known->second;
  }
  return captured ? study_capture(program, id_, value.operands[0]).integer : constant_of(value);
}

std::vector<ValueId> Subject::instructions(const Loop& of) const {
  std::vector<ValueId> ids;
  for (const BlockId block : of.blocks) {
    for (ValueId id = function.blocks[block].first; id < function.blocks[block].end; ++id) {
      ids.push_back(id);
    }
  }
  return ids;
}

ValueId Subject::cell_written_by(ValueId id) const {
  const ir::Value& value = function.values[id];
  return value.op == Op::Store ? cells_[value.operands[0]] : value.op == Op::Alloc ? cells_[id] : ir::none;
}

bool Subject::writes(const Loop& in, ValueId cell) const {
  return std::ranges::any_of(instructions(in), [&](ValueId id) { return cell_written_by(id) == cell; });
}

ValueId Subject::last_write(ValueId cell, BlockId block, ValueId before) const {
  while (--before >= function.blocks[block].first) {
    if (cell_written_by(before) == cell) {
      return before;
    }
  }
  return ir::none;
}

// Another goroutine's write to memory is a data race unless the loop synchronises, which takes a call or a channel.
bool Subject::stays_put(ValueId load) const {
  const ValueId address = function.values[load].operands[0];
  if (cells_[address] != ir::none) {
    return !writes(loop, cells_[address]);
  }
  if (!is_invariant(address)) {
    return false;
  }
  if ((function.values[address].op == Op::Capture &&
       (options.known.contains(address) || study_capture(program, id_, address).is_fixed)) ||
      (options.is_constant && options.is_constant(address))) {
    return true;
  }
  return std::ranges::none_of(instructions(loop), [&](ValueId id) {
    const ir::Value& value = function.values[id];
    if (value.op == Op::Store && cells_[value.operands[0]] == ir::none) {
      const ir::Type& stored = program.types[type_of(value.operands[0]).elem];
      return is_aggregate(stored) || is_aggregate(type_of(load)) || stored.underlying == type_of(load).underlying;
    }
    const bool is_pure =
        is_builtin(id, "len") || is_builtin(id, "cap") || is_builtin(id, "min") || is_builtin(id, "max");
    return (value.is_call() && !is_pure) || value.op == Op::Send || value.op == Op::Receive || value.op == Op::Select;
  });
}

bool Subject::is_invariant(ValueId id) const {
  if (id == ir::none || !is_inside(id)) {
    return true;
  }
  if (const auto known = invariant_.find(id); known != invariant_.end()) {
    return known->second;
  }
  const ir::Value& value = function.values[id];
  const bool is_length = is_builtin(id, "len") && measure_of(value.operands[1]).kind == Measure::Kind::Length;
  constexpr std::array pure{Op::BinOp, Op::UnOp,      Op::Convert, Op::ChangeType, Op::Extract,
                            Op::Field, Op::FieldAddr, Op::Index,   Op::IndexAddr,  Op::Slice};
  const bool is_pure = is_length || is_builtin(id, "cap") || is_builtin(id, "min") || is_builtin(id, "max") ||
                       std::ranges::count(pure, value.op) != 0;
  // Conversion between a string and a slice copies memory.
  const bool copies = value.op == Op::Convert && measure_of(id).kind == Measure::Kind::Length;
  return invariant_[id] = value.op == Op::Load
                              ? stays_put(id)
                              : is_pure && !copies && std::ranges::all_of(value.operands, [&](ValueId operand) {
                                  return is_invariant(operand);
                                });
}

std::string Subject::spelling(ValueId id) const {
  const bool is_access = id != ir::none && is_inside(id) &&
                         (function.values[id].op == Op::Load || function.values[id].op == Op::FieldAddr);
  return is_access ? fmt::format("{}.{}", spelling(function.values[id].operands[0]),
                                 fmt::join(function.values[id].numbers, ""))
                   : std::to_string(id);
}

Returns Subject::returns(const ir::Function& caller, const ir::Value& call, std::set<ir::FunctionId>& seen) const {
  if ((call.op != Op::Call && call.op != Op::Invoke) || call.mode() != ir::CallMode::Call) {
    return Returns::Always;
  }
  if (call.op == Op::Invoke) {
    return names_an_end(program.selectors[call.numbers[1]].name) ? Returns::Maybe : Returns::Always;
  }
  const ir::Value* target = &caller.values[call.operands[0]];
  target = target->op == Op::MakeClosure ? &caller.values[target->operands[0]] : target;
  if (target->op != Op::Function) {
    return Returns::Maybe;
  }
  const ir::Function& callee = program.functions[target->numbers[0]];
  if (program.origin_of(callee) == ir::Origin::Standard) {
    constexpr std::array<std::string_view, 4> owners{"os.", "runtime.", "log.", "testing."};
    const bool owned =
        std::ranges::any_of(owners, [&](std::string_view owner) { return callee.name.starts_with(owner); });
    return owned && names_an_end(callee.name) ? Returns::Never : Returns::Always;
  }
  // A panic with no line is the compiler's, and cannot happen.
  const auto ends = [&](const ir::Value& value) {
    return (value.op == Op::Panic && value.line != 0) || returns(callee, value, seen) != Returns::Always;
  };
  return seen.size() >= most_callees ||
                 (seen.insert(target->numbers[0]).second && std::ranges::any_of(callee.values, ends))
             ? Returns::Maybe
             : Returns::Always;
}

Returns Subject::returns(ValueId id) const {
  std::set<ir::FunctionId> seen;
  return returns(function, function.values[id], seen);
}

std::string Subject::name_of(ValueId id, int depth) const {
  const ir::Value& value = function.values[id];
  const auto inner = [&](std::size_t operand) { return name_of(value.operands[operand], depth + 1); };
  if (depth > deepest_name) {
    return "...";
  }
  switch (value.op) {
    case Op::Global:
      return program.globals[value.numbers[0]].name;
    case Op::Function:
      return program.functions[value.numbers[0]].name;
    case Op::Load:
    case Op::Convert:
    case Op::ChangeType:
      return name_of(value.operands[0], depth);
    case Op::Field:
    case Op::FieldAddr: {
      const ir::Type& base = type_of(value.operands[0]);
      return inner(0) + "." + (value.op == Op::Field ? base : program.types[base.elem]).fields[value.numbers[0]].name;
    }
    case Op::BinOp:
      return fmt::format("({} {} {})", inner(0), value.texts[0], inner(1));
    case Op::Builtin:
      return fmt::format("{}({}{})", value.texts[0], value.operands.size() > 1 ? inner(1) : "",
                         value.operands.size() > 2 ? ", ..." : "");
    case Op::Call:
      return inner(0) + "(...)";
    case Op::Phi:
      if (cells_[id] != ir::none) {
        return name_of(value.operands[0], depth);
      }
      [[fallthrough]];
    case Op::Param:
    case Op::Capture:
    case Op::Const:
    case Op::Alloc:
      if (!value.texts.empty() && !value.texts[0].empty()) {
        return value.texts[0];
      }
      [[fallthrough]];
    default:
      return value.line == 0 ? "<a value>" : fmt::format("<a value of line {}>", value.line);
  }
}

}  // namespace chanwatch::termination
