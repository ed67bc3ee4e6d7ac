#include "collector/arch/reduced_code.hpp"

#include "collector/arch/x86.hpp"

namespace chanwatch {
namespace {

using Step = ReducedInstruction;

Step classify(const ZydisDecodedInstruction& decoded, Pc entry, std::uint32_t offset, bytes::Span encoding) {
  constexpr std::uint8_t kFsPrefix = 0x64;
  constexpr std::uint8_t kMoveImmediate = 0xc7;
  Step step{.length = decoded.length, .offset = offset, .mnemonic = static_cast<std::uint32_t>(decoded.mnemonic)};
  const std::uint64_t next = entry.value() + offset + decoded.length;
  const auto& raw = decoded.raw;
  if (raw.imm[0].is_relative != 0) {
    step.kind = Step::Kind::kBranch;
    step.target = next + raw.imm[0].value.u;
  } else if (encoding[0] == kFsPrefix) {
    step.kind = Step::Kind::kThreadLocal;
  } else if (raw.disp.size == 32 && raw.modrm.mod == 0 && raw.modrm.rm == 5) {
    step.kind = Step::Kind::kData;
    step.target = next + raw.disp.value;
    step.displacement_at = raw.disp.offset;
    step.takes_address = decoded.mnemonic == ZYDIS_MNEMONIC_LEA;
  }
  step.jumps_indirectly = decoded.mnemonic == ZYDIS_MNEMONIC_JMP && step.kind == Step::Kind::kPlain;
  step.loads_tls_offset = decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
                          (step.kind == Step::Kind::kData || (decoded.opcode == kMoveImmediate && raw.modrm.mod == 3));
  return step;
}

}  // namespace

std::vector<ReducedInstruction> reduce_code(bytes::Span code, Pc entry) {
  std::vector<Step> steps;
  ZydisDecoder decoder = make_decoder();
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  ZydisDecodedInstruction decoded;
  for (std::uint32_t at = 0; at < code.size();) {
    const bytes::Span rest = code.subspan(at);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, rest.data(), rest.size(), &decoded))) {
      steps.push_back({.length = 1, .offset = at++});
      continue;
    }
    const Step step = classify(decoded, entry, at, rest);
    at += decoded.length;
    if (step.mnemonic == ZYDIS_MNEMONIC_NOP) continue;
    const bool through_register = step.kind == Step::Kind::kThreadLocal && decoded.raw.disp.size != 32;
    if (through_register && !steps.empty() && steps.back().loads_tls_offset) steps.pop_back();
    steps.push_back(step);
  }
  return steps;
}

}  // namespace chanwatch
