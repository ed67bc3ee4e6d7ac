#include "collector/arch/operands.hpp"

#include "collector/arch/x86.hpp"

namespace chanwatch {

Operands operands_of(const GoBinary& binary, const CompiledFunction& function) {
  using Use = Operands::Use;
  Operands found;
  for (const X86Instruction& instruction : disassemble(binary, function)) {
    if (const auto target = instruction.data_target()) {
      found.globals.push_back({*target, instruction.is(ZYDIS_MNEMONIC_MOV)   ? Use::Move
                                        : instruction.is(ZYDIS_MNEMONIC_LEA) ? Use::TakeAddress
                                        : instruction.is(ZYDIS_MNEMONIC_ADD) ? Use::Add
                                                                             : Use::Other});
    }
    for (const ZydisDecodedOperand& operand :
         std::span(instruction.operands).first(instruction.decoded.operand_count)) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) found.displacements.push_back(operand.mem.disp.value);
    }
    if (instruction.is(ZYDIS_MNEMONIC_CMP) && instruction.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      found.last_compared_constant = instruction.operands[1].imm.value.u;
    }
  }
  return found;
}

}  // namespace chanwatch
