#pragma once

#include <optional>
#include <vector>

#include "collector/binary/go_binary.hpp"

namespace chanwatch {

// The numbers that a function's instructions name, each in the order of the code.
struct Operands {
  enum class Use : std::uint8_t { Move, TakeAddress, Add, Other };
  struct Global {
    std::uint64_t address = 0;  // At link time.
    Use use = Use::Other;
  };

  std::vector<Global> globals;
  std::vector<std::int64_t> displacements;  // Of every memory operand.
  std::optional<std::uint64_t> last_compared_constant;
};

Operands operands_of(const GoBinary& binary, const CompiledFunction& function);

}  // namespace chanwatch
