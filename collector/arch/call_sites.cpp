#include "collector/arch/call_sites.hpp"

#include <absl/container/flat_hash_map.h>

#include <cstring>

#include "collector/arch/x86.hpp"

namespace chanwatch {

std::vector<ProbePoint> find_call_sites(const GoBinary& binary) {
  absl::flat_hash_map<Pc, cw_cookie> callees;
  for (const EntryProbe& entry : entry_probes()) {
    const CompiledFunction* callee = binary.function_named(entry.function);
    if (callee == nullptr || entry.action != CW_AT_OPERATION) continue;
    callees[callee->entry].probe = {
        .action = CW_AT_CALL_SITE, .kind = static_cast<__u8>(entry.kind), .operand = static_cast<__u8>(entry.operand)};
  }
  constexpr std::uint8_t call_opcode = 0xe8;
  std::vector<ProbePoint> sites;
  for (const CompiledFunction& function : binary.functions()) {
    if (function.assembly) continue;  // It may hold data, and need not keep the goroutine in R14.
    const auto code = binary.code_of(function);
    // Bytes that look like a call may lie within another instruction, where a probe would corrupt the target.
    InstructionStarts starts(code);
    for (std::size_t at = 0; at + CW_CALL_BYTES <= code.size(); ++at) {
      if (code[at] != call_opcode) continue;
      std::int32_t distance = 0;
      std::memcpy(&distance, &code[at + 1], sizeof distance);
      const auto callee = callees.find(function.entry + at + CW_CALL_BYTES + distance);
      if (callee != callees.end() && starts.includes(at)) {
        sites.push_back({function.name, function.entry + at, callee->second});
      }
    }
  }
  return sites;
}

}  // namespace chanwatch
