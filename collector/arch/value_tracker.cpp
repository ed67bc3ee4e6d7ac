#include "collector/arch/value_tracker.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace chanwatch {
namespace {

constexpr std::pair<ZydisRegister, cw_operand> probe_registers[] = {
    {ZYDIS_REGISTER_RAX, CW_RAX}, {ZYDIS_REGISTER_RBX, CW_RBX}, {ZYDIS_REGISTER_RCX, CW_RCX},
    {ZYDIS_REGISTER_RDX, CW_RDX}, {ZYDIS_REGISTER_RSI, CW_RSI}, {ZYDIS_REGISTER_RDI, CW_RDI},
    {ZYDIS_REGISTER_R8, CW_R8},   {ZYDIS_REGISTER_R9, CW_R9},
};

bool is_on_stack(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RSP;
}

// The registers and stack slots that hold one value.
class Holders {
 public:
  explicit Holders(ZydisRegister first) : registers_{first} {}

  void step(const X86Instruction& instruction) {
    const bool copies = instruction.is(ZYDIS_MNEMONIC_MOV) && holds(instruction.operands[1]);
    for (std::size_t i = 0; i < instruction.decoded.operand_count; ++i) {
      if ((instruction.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) overwrite(instruction.operands[i]);
    }
    if (!copies) return;
    const ZydisDecodedOperand& destination = instruction.operands[0];
    if (destination.type == ZYDIS_OPERAND_TYPE_REGISTER) registers_.insert(destination.reg.value);
    if (const auto slot = stack_slot(destination)) slots_.insert(*slot);
  }

  std::optional<Operand> best() const {
    for (const auto& [name, place] : probe_registers) {
      if (registers_.contains(name)) return Operand{place};
    }
    if (slots_.empty()) return std::nullopt;
    return Operand{CW_STACK, static_cast<std::uint32_t>(*slots_.begin())};
  }

 private:
  bool holds(const ZydisDecodedOperand& operand) const {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return registers_.contains(operand.reg.value);
    const auto slot = stack_slot(operand);
    return slot && slots_.contains(*slot);
  }

  void overwrite(const ZydisDecodedOperand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
      registers_.erase(whole);
      if (whole == ZYDIS_REGISTER_RSP) slots_.clear();
    } else if (is_on_stack(operand)) {
      const std::int64_t first = operand.mem.disp.value;
      std::erase_if(slots_, [&](std::int64_t slot) {
        return operand.mem.index != ZYDIS_REGISTER_NONE || (slot + 8 > first && slot < first + operand.size / 8);
      });
    }
  }

  std::set<ZydisRegister> registers_;
  std::set<std::int64_t> slots_;
};

}  // namespace

// NOPs qualify too, but Linux 6.18 turns a probe on a five-byte NOP into a call to code that Go knows nothing of.
bool is_emulated(const X86Instruction& instruction) {
  const ZydisDecodedInstruction& decoded = instruction.decoded;
  if (decoded.raw.prefix_count != 0) return false;
  if (decoded.opcode_map == ZYDIS_OPCODE_MAP_0F) return (decoded.opcode & 0xf0) == 0x80;  // Jcc rel32
  if (decoded.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT) return false;
  return decoded.opcode == 0x55 ||                          // PUSH RBP
         (decoded.opcode & 0xf0) == 0x70 ||                 // Jcc rel8
         decoded.opcode == 0xe8 ||                          // CALL rel32
         decoded.opcode == 0xe9 || decoded.opcode == 0xeb;  // JMP
}

std::optional<std::int64_t> stack_slot(const ZydisDecodedOperand& operand) {
  if (!is_on_stack(operand) || operand.mem.index != ZYDIS_REGISTER_NONE || operand.size != 64) return std::nullopt;
  if (operand.mem.disp.value < 0) return std::nullopt;
  return operand.mem.disp.value;
}

std::optional<TrackedValue> track_to_probe(std::span<const X86Instruction> code, std::size_t start,
                                           ZydisRegister holder) {
  Holders holders(holder);
  for (std::size_t i = start; i < code.size(); ++i) {
    const X86Instruction& instruction = code[i];
    const auto jumps_here = [&](const X86Instruction& other) { return other.branch_target() == instruction.address; };
    if (i != start && std::ranges::any_of(code, jumps_here)) break;
    if (is_emulated(instruction)) {
      const auto operand = holders.best();
      if (!operand) break;
      return TrackedValue{instruction.address, *operand};
    }
    if (instruction.decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) break;
    holders.step(instruction);
  }
  return std::nullopt;
}

}  // namespace chanwatch
