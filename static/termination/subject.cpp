#include "static/termination/subject.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "static/go/library.hpp"
#include "static/go/types.hpp"
#include "static/termination/variables.hpp"

namespace chanwatch::termination {
namespace {

using ir::BuiltinName;
using ir::Op;
using ir::TypeKind;
using ir::ValueId;

constexpr int length_bits = 56;  // No address space is larger.
constexpr std::size_t most_callees = 200;
constexpr int deepest_name = 3;

bool is_aggregate(const ir::Type& type) { return type.kind == TypeKind::Struct || type.kind == TypeKind::Array; }

bool has_size(const ir::Program& program, ir::TypeId id) {
  const ir::Type& type = program.types[id];
  return !is_aggregate(type) ||
         std::ranges::any_of(type.fields, [&](const ir::Field& field) { return has_size(program, field.type); });
}

bool is_cap_min_or_max(const ir::Value& value) {
  return is_builtin(value, BuiltinName::Cap) || is_builtin(value, BuiltinName::Min) ||
         is_builtin(value, BuiltinName::Max);
}

}  // namespace

Subject::Subject(const ir::Program& whole, ir::FunctionId id, const ir::ControlFlow& control, const Loop& judged,
                 const Options& given)
    : program(whole),
      function(whole.functions[id]),
      flow(control),
      loop(judged),
      options(given),
      id_(id),
      cells_(find_cells(whole, function)) {}

Measure Subject::measure(ir::TypeId id) const {
  if (id != ir::none && program.types[id].kind == TypeKind::Slice) {
    return {Measure::Kind::Length, has_size(program, program.types[id].elem) ? length_bits : 63};
  }
  const ir::Scalar scalar = ir::scalar_of(program, id);
  return scalar.is_integer()
             ? Measure{Measure::Kind::Integer, scalar.bits - (scalar.is_signed ? 1 : 0), scalar.is_signed}
         : scalar.kind == ir::Scalar::Kind::Bool   ? Measure{Measure::Kind::Flag, 1}
         : scalar.kind == ir::Scalar::Kind::String ? Measure{Measure::Kind::Length, length_bits}
                                                   : Measure{};
}

Measure Subject::measure_of(ValueId id) const { return measure(function.values[id].type); }
Measure Subject::measure_at(ValueId address) const { return measure(type_of(address).elem); }

ValueId Subject::measured_by(ValueId id) const {
  const ir::Value& value = function.values[id];
  return is_builtin(value, BuiltinName::Len) ? as<ir::Builtin>(value).arguments[0] : ir::none;
}

std::optional<std::int64_t> Subject::integer_of(ValueId id) const {
  const ir::Value& value = function.values[id];
  if (measure_of(id).kind != Measure::Kind::Integer) {
    return std::nullopt;
  }
  const auto load = as_if<ir::Load>(value);
  const bool captured = load && function.values[load->address].op == Op::Capture;
  if (const auto known = options.known.find(captured ? load->address : id); known != options.known.end()) {
    return known->second;
  }
  return captured ? analyse_capture(program, id_, load->address).integer : ir::integer_constant(value);
}

std::vector<BlockId> Subject::entries(BlockId block) const {
  std::vector<BlockId> from = flow.previous()[block];
  std::erase_if(from, [&](BlockId each) { return flow.is_back_edge(each, block); });
  return from;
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

ValueId Subject::cell_read_by(ValueId id) const {
  const auto load = as_if<ir::Load>(function.values[id]);
  return load ? cells_[load->address] : ir::none;
}

ValueId Subject::cell_written_by(ValueId id) const {
  const ir::Value& value = function.values[id];
  return value.op == Op::Store ? cells_[as<ir::Store>(value).address] : value.op == Op::Alloc ? cells_[id] : ir::none;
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
bool Subject::is_invariant_load(ValueId load) const {
  const ValueId address = as<ir::Load>(function.values[load]).address;
  if (cells_[address] != ir::none) {
    return !writes(loop, cells_[address]);
  }
  if (!is_invariant(address)) {
    return false;
  }
  if ((function.values[address].op == Op::Capture &&
       (options.known.contains(address) || analyse_capture(program, id_, address).is_fixed)) ||
      (options.is_constant && options.is_constant(address))) {
    return true;
  }
  return std::ranges::none_of(instructions(loop), [&](ValueId id) {
    const ir::Value& value = function.values[id];
    if (const auto store = as_if<ir::Store>(value); store && cells_[store->address] == ir::none) {
      const ir::Type& stored = program.types[type_of(store->address).elem];
      return is_aggregate(stored) || is_aggregate(type_of(load)) || stored.underlying == type_of(load).underlying;
    }
    const bool is_pure = is_builtin(value, BuiltinName::Len) || is_cap_min_or_max(value);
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
  const bool is_length = measured_by(id) != ir::none && measure_of(measured_by(id)).kind == Measure::Kind::Length;
  constexpr std::array pure{Op::BinOp, Op::UnOp,      Op::Convert, Op::ChangeType, Op::Extract,
                            Op::Field, Op::FieldAddr, Op::Index,   Op::IndexAddr,  Op::Slice};
  const bool is_pure = is_length || is_cap_min_or_max(value) || std::ranges::count(pure, value.op) != 0;
  // Conversion between a string and a slice copies memory.
  const bool copies = value.op == Op::Convert && measure_of(id).kind == Measure::Kind::Length;
  return invariant_[id] = value.op == Op::Load
                              ? is_invariant_load(id)
                              : is_pure && !copies && std::ranges::all_of(value.uses(), [&](ValueId operand) {
                                  return is_invariant(operand);
                                });
}

std::string Subject::spelling(ValueId id) const {
  const ir::Value& value = function.values[id];
  if (value.op == Op::FieldAddr && is_inside(id)) {
    const auto access = as<ir::FieldAccess>(value);
    return fmt::format("{}.{}", spelling(access.base), access.field);
  }
  return value.op == Op::Load && is_inside(id) ? spelling(as<ir::Load>(value).address) + "." : std::to_string(id);
}

Returns Subject::returns(const ir::Function& caller, const ir::Value& call, std::set<ir::FunctionId>& seen) const {
  if (call.op == Op::Builtin || !is_call(call, ir::CallMode::Call)) {
    return Returns::Always;
  }
  if (call.op == Op::Invoke) {
    return stdlib::is_named_like_an_end(program.selectors[as<ir::Invoke>(call).selector].name) ? Returns::Maybe
                                                                                               : Returns::Always;
  }
  const ir::FunctionId target = ir::static_callee(caller, call);
  if (target == ir::none) {
    return Returns::Maybe;
  }
  const ir::Function& callee = program.functions[target];
  if (program.origin_of(callee) == ir::Origin::Standard) {
    return stdlib::lookup(program, callee).never_returns() ? Returns::Never : Returns::Always;
  }
  // A panic with no line is the compiler's, and cannot happen.
  const auto ends = [&](const ir::Value& value) {
    return (value.op == Op::Panic && value.line != 0) || returns(callee, value, seen) != Returns::Always;
  };
  return seen.size() >= most_callees || (seen.insert(target).second && std::ranges::any_of(callee.values, ends))
             ? Returns::Maybe
             : Returns::Always;
}

Returns Subject::returns(ValueId id) const {
  std::set<ir::FunctionId> seen;
  return returns(function, function.values[id], seen);
}

std::string Subject::name_of(ValueId id, int depth) const {
  const ir::Value& value = function.values[id];
  const auto inner = [&](ValueId operand) { return name_of(operand, depth + 1); };
  if (depth > deepest_name) {
    return "...";
  }
  if (value.op == Op::Phi && cells_[id] != ir::none) {
    return name_of(as<ir::Phi>(value).edges.front(), depth);
  }
  switch (value.op) {
    case Op::Global:
      return program.globals[as<ir::GlobalAddress>(value).global].name;
    case Op::Function:
      return program.functions[as<ir::FunctionValue>(value).function].name;
    case Op::Load:
      return name_of(as<ir::Load>(value).address, depth);
    case Op::Convert:
    case Op::ChangeType:
      return name_of(as<ir::Conversion>(value).x, depth);
    case Op::Field:
    case Op::FieldAddr: {
      const auto access = as<ir::FieldAccess>(value);
      const ir::Type& base = type_of(access.base);
      return inner(access.base) + "." +
             (value.op == Op::Field ? base : program.types[base.elem]).fields[access.field].name;
    }
    case Op::BinOp: {
      const auto binary = as<ir::BinOp>(value);
      return fmt::format("({} {} {})", inner(binary.x), ir::spelling(binary.op), inner(binary.y));
    }
    case Op::Builtin: {
      const auto call = as<ir::Builtin>(value);
      return fmt::format("{}({}{})", call.spelled, call.arguments.empty() ? "" : inner(call.arguments[0]),
                         call.arguments.size() > 1 ? ", ..." : "");
    }
    case Op::Call:
      return inner(as<ir::Call>(value).callee) + "(...)";
    default:
      break;
  }
  const std::string_view name = value.op == Op::Const        ? as<ir::Const>(value).text
                                : ir::Named::views(value.op) ? as<ir::Named>(value).name
                                                             : "";
  return !name.empty()     ? std::string(name)
         : value.line == 0 ? "<a value>"
                           : fmt::format("<a value of line {}>", value.line);
}

}  // namespace chanwatch::termination
