#include "collector/arch/machine_code.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstring>

#include "collector/arch/inlined_locks.hpp"
#include "collector/binary/pclntab.hpp"

namespace chanwatch::machine {
namespace {

using Kind = Operation::Kind;

constexpr Register flags = 15;
constexpr Register place = 16;  // These three last for one instruction.
constexpr Register loaded = 17;
constexpr Register scratch = 18;
constexpr Register ignored = no_base;
constexpr std::uint64_t negative_count = 0xc0000000;  // Of readers, while a writer has the lock.
constexpr std::uint32_t most_cases = 1024;
constexpr std::uint8_t near_call = 0xe8;
constexpr std::uint8_t near_jump = 0xe9;
constexpr std::uint8_t load_address = 0x8d;

Register number_of(ZydisRegister name) {
  // From RAX to R15. RSP is frame_base, and compiled code computes nothing with RBP.
  constexpr std::array<Register, 16> numbers{0,  2, closure_register, 1, ignored, ignored, 4, 3, 5, 6, 7, 8, 10, 11,
                                             12, 13};
  if (name >= ZYDIS_REGISTER_FLAGS && name <= ZYDIS_REGISTER_RFLAGS) return flags;
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? numbers[whole - ZYDIS_REGISTER_RAX] : ignored;
}

std::optional<Operator> operator_of(ZydisMnemonic mnemonic) {
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_INC:
      return Operator::Add;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_DEC:
      return Operator::Subtract;
    case ZYDIS_MNEMONIC_AND:
      return Operator::And;
    case ZYDIS_MNEMONIC_OR:
      return Operator::Or;
    case ZYDIS_MNEMONIC_XOR:
      return Operator::Xor;
    case ZYDIS_MNEMONIC_SHL:
      return Operator::ShiftLeft;
    default:
      return std::nullopt;
  }
}

class Lifter {
 public:
  Lifter(const GoBinary& binary, const CompiledFunction& function)
      : binary_(binary), function_(function), code_(binary, function) {}

  std::vector<Operation> lift() && {
    PcRuns sizes = binary_.pclntab().runs(function_, Pclntab::Table::kFrameSize);
    std::vector<std::uint32_t> starts(function_.end - function_.entry, UINT32_MAX);  // By offset.
    operations_.reserve(starts.size() / 3);
    while ((now_ = code_.next()) != nullptr) {
      starts[now().address - function_.entry] = operations_.size();
      frame_size_ = std::max(sizes.seek(now().address - function_.entry), 0);
      add_instruction();
    }
    const auto trap = static_cast<std::uint32_t>(operations_.size());
    operations_.push_back({.kind = Kind::Trap, .pc = function_.end});
    for (const auto& [operation, to] : jumps_) {
      operations_[operation].target = is_inside(to) ? std::min(starts[to - function_.entry], trap) : trap;
    }
    return std::move(operations_);
  }

 private:
  const X86Instruction& now() const { return *now_; }
  bool is_inside(Pc pc) const { return pc >= function_.entry && pc < function_.end; }
  const ZydisDecodedOperand& operand(std::size_t index) const { return now().operands[index]; }
  static std::uint8_t size_of(const ZydisDecodedOperand& operand) { return std::min(operand.size / 8, 255); }

  void emit(Operation operation) {
    operation.pc = now().address;
    operations_.push_back(operation);
  }
  Source forget(Register name) {
    emit({.to = name});
    return {name};
  }
  Source compute(Register to, Operator op, Source first, Source second = {}, std::uint8_t size = 8) {
    emit({Kind::Compute, to, first, second, size, op});
    return {to};
  }
  void jump(Operation operation, Pc to) {
    jumps_.emplace_back(operations_.size(), to);
    emit(operation);
  }

  Source in_register(ZydisRegister name) {
    // Before it has a frame, a function only checks the bound of its stack.
    if (name == ZYDIS_REGISTER_RSP && frame_size_ != 0) return {frame_base, -frame_size_};
    const bool is_high_byte = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
    return number_of(name) == ignored || is_high_byte ? forget(scratch) : Source{number_of(name)};
  }

  Source address_of(const ZydisDecodedOperand& operand) {
    const auto& memory = operand.mem;
    const auto distance = static_cast<std::uint64_t>(memory.disp.value);
    if (memory.base == ZYDIS_REGISTER_RIP) return {image_base, now().next().value() + distance};
    if (memory.segment == ZYDIS_REGISTER_FS) return forget(place);
    Source base = memory.base == ZYDIS_REGISTER_NONE ? Source{}
                  : memory.base == ZYDIS_REGISTER_RSP && memory.type == ZYDIS_MEMOP_TYPE_MEM
                      ? Source{frame_base, -frame_size_}
                      : in_register(memory.base);
    base.offset += distance;
    if (memory.index == ZYDIS_REGISTER_NONE) return base;
    return compute(place, Operator::Add, base,
                   compute(place, Operator::Multiply, in_register(memory.index), {no_base, memory.scale}));
  }

  Source read(const ZydisDecodedOperand& from) {
    if (from.type == ZYDIS_OPERAND_TYPE_REGISTER) return in_register(from.reg.value);
    if (from.type != ZYDIS_OPERAND_TYPE_MEMORY) return {no_base, from.imm.value.u};
    emit({Kind::Load, loaded, address_of(from), {}, size_of(from)});
    return {loaded};
  }

  // Go never relies on the rest of a register of which it has written a part.
  void write(const ZydisDecodedOperand& to, Source value, std::uint8_t size) {
    if (to.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      emit({Kind::Store, 0, address_of(to), value, size_of(to)});
    } else if (const Register name = number_of(to.reg.value); name != ignored) {
      emit({size == 8 ? Kind::Copy : Kind::Compute, name, value, {}, size, Operator::Truncate});
    }
  }

  void forget_results() {
    for (const ZydisDecodedOperand& each : std::span(now().operands).first(now().decoded.operand_count)) {
      if ((each.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
      if (each.type == ZYDIS_OPERAND_TYPE_REGISTER && number_of(each.reg.value) != ignored) {
        forget(number_of(each.reg.value));
      } else if (each.type == ZYDIS_OPERAND_TYPE_MEMORY && each.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
        emit({Kind::Spoil, 0, address_of(each), {}, size_of(each)});
      }
    }
  }

  void add_arithmetic(Operator op) {
    const std::uint8_t size = size_of(operand(0));
    const bool has_one_operand = now().decoded.operand_count_visible == 1;
    const bool zeroes = op == Operator::Xor && operand(0).type == ZYDIS_OPERAND_TYPE_REGISTER &&
                        operand(1).type == ZYDIS_OPERAND_TYPE_REGISTER && operand(0).reg.value == operand(1).reg.value;
    const Source first = zeroes ? Source{} : read(operand(0));
    const Source second = zeroes ? Source{} : has_one_operand ? Source{no_base, 1} : read(operand(1));
    if (op == Operator::Subtract) compute(flags, Operator::Compare, first, second, size);
    const Source result = compute(loaded, op, first, second);
    if (op != Operator::Subtract) compute(flags, Operator::Compare, result, {}, size);
    write(operand(0), result, size);
  }

  // Jcc and SETcc have their condition in the opcode's last four bits, of which the lowest inverts it.
  std::optional<Source> condition() {
    using enum Operator;
    constexpr std::array<Operator, 8> tests{Compare, Below, Equal, BelowOrEqual, Less, Compare, Less, LessOrEqual};
    const Operator test = tests[(now().decoded.opcode & 0xf) / 2];
    return test == Compare ? std::nullopt : std::optional(compute(loaded, test, {flags}));
  }

  void add_call(Source target) {
    const CompiledFunction* callee = target.base == image_base ? binary_.function_at(Pc(target.offset)) : nullptr;
    const CallMeaning meaning = callee == nullptr ? CallMeaning::None : meaning_of(callee->name);
    if (meaning == CallMeaning::Barrier || meaning == CallMeaning::CopiesInto) {
      forget(flags);
      forget(number_of(meaning == CallMeaning::Barrier ? ZYDIS_REGISTER_R11 : ZYDIS_REGISTER_RDI));
      if (callee->name == "runtime.duffcopy") forget(number_of(ZYDIS_REGISTER_RSI));
      return;
    }
    const auto slow_path = slow_paths_.find(now().next());
    const bool acquires = slow_path != slow_paths_.end();
    emit({.kind = Kind::Call,
          .first = target,
          .second = {acquires ? lock_register : Register{0}},
          .after = now().next()});
    if (acquires) emit({.kind = Kind::Acquire, .reads = slow_path->second, .after = now().next()});
  }

  void add_jump() {
    if (const std::optional<Pc> target = now().branch_target()) {
      if (is_inside(*target)) return jump({Kind::Jump}, *target);
      add_call({image_base, target->value()});
      return emit({.kind = Kind::Return, .after = now().next()});
    }
    std::vector<Pc> cases;
    for (Pc each;
         cases.size() < most_cases && is_inside(each = Pc(binary_.image().value_at(table_ + 8 * cases.size())));) {
      cases.push_back(each);
    }
    if (cases.empty()) {
      add_call(read(operand(0)));
      return emit({.kind = Kind::Return, .after = now().next()});
    }
    std::ranges::sort(cases);
    cases.erase(std::ranges::unique(cases).begin(), cases.end());
    for (const Pc each : cases) jump({each == cases.back() ? Kind::Jump : Kind::Choice}, each);
  }

  // The two outcomes of an attempt become two paths, whose values lead each to its own side of the branch.
  void add_atomic() {
    const InlinedLock lock = inlined_lock_at(binary_, function_, now());
    if (lock.meaning == CallMeaning::None) return forget_results();
    const bool reads = lock.meaning == CallMeaning::SlowReadLock || lock.meaning == CallMeaning::SlowReadUnlock ||
                       lock.meaning == CallMeaning::TryReadLock;
    Source address = address_of(operand(0));
    address.offset -= reads ? go_sync::reader_count : 0;
    emit({Kind::Copy, lock_register, address});
    forget_results();
    if (lock.meaning == CallMeaning::SlowUnlock || lock.meaning == CallMeaning::SlowReadUnlock) {
      return emit({.kind = Kind::Release, .reads = reads});
    }
    if (lock.meaning >= CallMeaning::SlowLock) slow_paths_[lock.after] = reads;
    const std::size_t choice = operations_.size();
    emit({Kind::Choice});
    emit({.kind = Kind::Acquire, .reads = reads, .after = lock.after});
    emit({Kind::Copy, loaded});
    emit({.kind = Kind::Jump, .target = static_cast<std::uint32_t>(operations_.size() + 2)});
    operations_[choice].target = operations_.size();
    emit({Kind::Copy, loaded, {no_base, negative_count}});
    if (now().is(ZYDIS_MNEMONIC_XADD)) return write(operand(1), {loaded}, 8);
    compute(flags, Operator::Compare, {loaded});
  }

  void add_instruction() {
    const ZydisDecodedInstruction& decoded = now().decoded;
    const bool is_inverse = (decoded.opcode & 1) != 0;
    if ((decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0) return add_atomic();
    if (const std::optional<Operator> op = operator_of(decoded.mnemonic)) return add_arithmetic(*op);
    if (decoded.meta.category == ZYDIS_CATEGORY_COND_BR) {
      const std::optional<Source> test = condition();
      return jump(
          {.kind = test ? Kind::Branch : Kind::Choice, .first = test.value_or(Source{}), .is_inverse = is_inverse},
          now().branch_target().value_or(Pc()));
    }
    if (decoded.meta.category == ZYDIS_CATEGORY_SETCC) {
      const std::optional<Source> test = condition();
      if (!test) return forget_results();
      return write(operand(0), is_inverse ? compute(loaded, Operator::Xor, *test, {no_base, 1}) : *test, 1);
    }
    switch (decoded.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_MOVZX:
        return write(operand(0), read(operand(1)), size_of(operand(decoded.mnemonic == ZYDIS_MNEMONIC_MOV ? 0 : 1)));
      case ZYDIS_MNEMONIC_MOVSX:
      case ZYDIS_MNEMONIC_MOVSXD:
        return write(operand(0), compute(loaded, Operator::SignExtend, read(operand(1)), {}, size_of(operand(1))),
                     size_of(operand(0)));
      case ZYDIS_MNEMONIC_LEA:
        table_ = now().data_target().value_or(table_);
        return write(operand(0), address_of(operand(1)), size_of(operand(0)));
      case ZYDIS_MNEMONIC_IMUL:
        if (decoded.operand_count_visible != 3) return forget_results();
        forget(flags);
        return write(operand(0), compute(loaded, Operator::Multiply, read(operand(1)), read(operand(2))),
                     size_of(operand(0)));
      case ZYDIS_MNEMONIC_CMP:
      case ZYDIS_MNEMONIC_TEST: {
        const Source first = read(operand(0));
        const Source second = read(operand(1));
        const bool masks = decoded.mnemonic == ZYDIS_MNEMONIC_TEST;
        compute(flags, Operator::Compare, masks ? compute(loaded, Operator::And, first, second) : first,
                masks ? Source{} : second, size_of(operand(0)));
        return;
      }
      case ZYDIS_MNEMONIC_CALL:
        return add_call(now().branch_target() ? Source{image_base, now().branch_target()->value()} : read(operand(0)));
      case ZYDIS_MNEMONIC_JMP:
        return add_jump();
      case ZYDIS_MNEMONIC_RET:
        return emit({.kind = Kind::Return, .after = now().next()});
      case ZYDIS_MNEMONIC_INT3:
      case ZYDIS_MNEMONIC_UD2:
        return emit({Kind::Trap});
      case ZYDIS_MNEMONIC_NOP:
        return;
      default:
        return forget_results();
    }
  }

  const GoBinary& binary_;
  const CompiledFunction& function_;
  InstructionReader code_;
  const X86Instruction* now_ = nullptr;
  std::uint64_t table_ = 0;  // The last address that was taken. Before the jump of a switch, that of its table.
  std::uint64_t frame_size_ = 0;
  std::vector<Operation> operations_;
  std::vector<std::pair<std::size_t, Pc>> jumps_;  // From an operation to an instruction.
  absl::flat_hash_map<Pc, bool> slow_paths_;       // By return address: whether it is of a read lock.
};

}  // namespace

std::vector<Operation> lift(const GoBinary& binary, const CompiledFunction& function) {
  return Lifter(binary, function).lift();
}

std::vector<const CompiledFunction*> functions_named_in(const GoBinary& binary, const CompiledFunction& function) {
  const bytes::Span code = binary.code_of(function);
  std::vector<const CompiledFunction*> named;
  for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
    const bool is_relative_address = at > 0 && code[at - 1] == load_address && (code[at] & 0xc7) == 5;
    if (code[at] != near_call && code[at] != near_jump && !is_relative_address) continue;
    const Pc target = function.entry + at + 5 + *bytes::load<std::int32_t>(code, at + 1);
    const bool is_elsewhere = target < function.entry || target >= function.end;
    const CompiledFunction* other =
        is_elsewhere && binary.module().text.contains(target.value()) ? binary.function_at(target) : nullptr;
    if (other != nullptr && other->entry == target) named.push_back(other);
  }
  std::ranges::sort(named);
  named.erase(std::ranges::unique(named).begin(), named.end());
  return named;
}

bool follows_call(const GoBinary& binary, Pc pc, Pc& callee) {
  const bytes::Span before = binary.bytes_at(pc.value() - 5, 5);
  callee = {};
  if (before.size() < 5) return false;
  if (const Pc target = pc + *bytes::load<std::int32_t>(before, 1);
      before[0] == near_call && binary.function_at(target) != nullptr) {
    callee = target;
  }
  return callee != 0 || (before[3] == 0xff && (before[4] & 0xf8) == 0xd0);  // Through a register.
}

}  // namespace chanwatch::machine
