#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/strong_types.hpp"

namespace chanwatch {

// One source-level frame. The views live as long as the Symbols that gave them.
struct SourceFrame {
  std::string_view function;  // As the linker names it: "main.(*lobby).leave".
  std::string_view file;
  std::uint32_t line = 0;
  std::uint32_t function_line = 0;  // The line on which the function starts.
  bool wrapper = false;             // Made by the compiler: go and defer wrappers, method values, promoted methods.
};

class Symbols {
 public:
  virtual ~Symbols() = default;

  // The frames of the instruction at `pc`: inlined callees first, the compiled function last. Empty outside Go code.
  // For a return address, pass it less one.
  virtual std::vector<SourceFrame> frames_at(Pc pc) const = 0;
};

}  // namespace chanwatch
