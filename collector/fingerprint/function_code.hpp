#pragma once

#include <string_view>
#include <vector>

#include "collector/binary/go_binary.hpp"
#include "collector/fingerprint/hasher.hpp"

namespace chanwatch::fingerprint {

struct DataOperand {
  std::uint64_t address = 0;
  bool takes_address = false;  // As opposed to a load or a store.
};

// A Go function's code, split into what linking cannot change and the addresses of the data that it names.
struct FunctionCode {
  const CompiledFunction* function = nullptr;
  bool exempt = false;  // Assembly, or part of Go's runtime.
  Digest digest = 0;
  std::vector<std::string_view> files;
  std::vector<DataOperand> operands;
  std::vector<std::uint64_t> jump_tables;
};

// By address, without C functions.
std::vector<FunctionCode> read_function_code(const GoBinary& binary);

}  // namespace chanwatch::fingerprint
