#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>
#include <vector>

#include "collector/binary/go_binary.hpp"

namespace chanwatch {

ZydisDecoder make_decoder();

struct X86Instruction {
  Pc address;
  ZydisDecodedInstruction decoded{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};

  bool is(ZydisMnemonic mnemonic) const { return decoded.mnemonic == mnemonic; }
  Pc next() const { return address + decoded.length; }
  std::optional<Pc> branch_target() const;           // Of a direct call or jump.
  std::optional<std::uint64_t> data_target() const;  // Of a RIP-relative memory operand.
};

// Where a function's instructions begin, decoded only as far as is asked.
class InstructionStarts {
 public:
  explicit InstructionStarts(std::span<const std::uint8_t> code) : code_(code) {}

  bool includes(std::size_t offset);  // Ask in ascending order.

 private:
  std::span<const std::uint8_t> code_;
  std::size_t next_ = 0;
};

// Decodes a function up to its padding, or up to the first bytes that are no instruction. An instruction takes a
// kilobyte, so this keeps only one.
class InstructionReader {
 public:
  InstructionReader(const GoBinary& binary, const CompiledFunction& function);

  const X86Instruction* at(Pc pc);  // Null if it has none there. It lasts until the next call.
  const X86Instruction* next() { return at(now_.next()); }

 private:
  ZydisDecoder decoder_ = make_decoder();
  Pc entry_;
  std::span<const std::uint8_t> code_;
  std::size_t padding_;
  X86Instruction now_;
};

std::vector<X86Instruction> disassemble(const GoBinary& binary, const CompiledFunction& function);

}  // namespace chanwatch
