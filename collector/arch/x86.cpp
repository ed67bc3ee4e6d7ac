#include "collector/arch/x86.hpp"

namespace chanwatch {

ZydisDecoder make_decoder() {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return decoder;
}

std::optional<Pc> X86Instruction::branch_target() const {
  if (decoded.raw.imm[0].is_relative == 0) return std::nullopt;
  return next() + decoded.raw.imm[0].value.u;
}

std::optional<std::uint64_t> X86Instruction::data_target() const {
  for (std::size_t i = 0; i < decoded.operand_count; ++i) {
    const ZydisDecodedOperand& operand = operands[i];
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) {
      return next().value() + operand.mem.disp.value;
    }
  }
  return std::nullopt;
}

bool InstructionStarts::includes(std::size_t offset) {
  const ZydisDecoder decoder = make_decoder();
  for (ZydisDecodedInstruction decoded; next_ < offset; next_ += decoded.length) {
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, &code_[next_], code_.size() - next_, &decoded))) {
      return false;
    }
  }
  return next_ == offset;
}

InstructionReader::InstructionReader(const GoBinary& binary, const CompiledFunction& function)
    : entry_(function.entry), code_(binary.code_of(function)), padding_(code_.size()), now_{.address = function.entry} {
  // The last instruction may itself end in INT3's byte, so the decoder still sees all of the code.
  constexpr std::uint8_t kInt3 = 0xcc;
  while (padding_ > 0 && code_[padding_ - 1] == kInt3) --padding_;
}

const X86Instruction* InstructionReader::at(Pc pc) {
  const std::uint64_t offset = pc - entry_;
  now_.address = pc;
  const bool is_decoded =
      offset < padding_ && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder_, &code_[offset], code_.size() - offset,
                                                               &now_.decoded, now_.operands.data()));
  return is_decoded ? &now_ : nullptr;
}

std::vector<X86Instruction> disassemble(const GoBinary& binary, const CompiledFunction& function) {
  std::vector<X86Instruction> instructions;
  for (InstructionReader reader(binary, function); const X86Instruction* instruction = reader.next();) {
    instructions.push_back(*instruction);
  }
  return instructions;
}

}  // namespace chanwatch
