#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/binary/go_binary.hpp"
#include "collector/binary/module_data.hpp"

namespace chanwatch {

// Walks one of a function's tables, which give a value to each run of its instructions.
class PcRuns {
 public:
  explicit PcRuns(bytes::Span table) : rest_(table) {}

  bool next();  // False after the last run.

  // The value at an offset from the function's entry, or -1. Offsets must not decrease from call to call.
  std::int32_t seek(std::uint64_t offset);

  std::int32_t value() const { return value_; }
  std::uint64_t end() const { return end_; }

 private:
  bytes::Span rest_;
  std::int32_t value_ = -1;
  std::uint64_t end_ = 0;
};

// A variable with pointers whose address is taken, in bytes from its frame's return address.
using StackObject = BasicRange<std::int64_t>;

// The runtime's table of functions, lines and inlined calls.
class Pclntab {
 public:
  enum class Table { kFrameSize, kFile, kLine, kStackMap, kInlinedCall };
  enum class Data { kArgumentMaps, kLocalMaps, kStackObjects, kInlineTree };  // In the runtime's order.

  struct InlinedCall {
    std::string_view function;
    std::uint32_t call_offset = 0;  // Of an instruction that has the position of the call.
    std::uint32_t function_line = 0;
    bool wrapper = false;
  };

  // Throws Error if the list of functions is damaged. Damage within a function only leaves its answers empty.
  Pclntab(const ElfImage& image, const ModuleData& module);

  std::span<const CompiledFunction> functions() const { return functions_; }
  const CompiledFunction* function_at(Pc pc) const;
  std::vector<SourceFrame> frames_at(Pc pc) const;

  PcRuns runs(const CompiledFunction& function, Table table) const;
  bytes::Span data(const CompiledFunction& function, Data which) const;  // To the end of its segment. Empty if absent.
  std::optional<std::uint32_t> argument_bytes(const CompiledFunction& function) const;  // Nothing if they vary.
  std::optional<std::vector<StackObject>> stack_objects(const CompiledFunction& function) const;  // Unless damaged.
  std::uint32_t start_line(const CompiledFunction& function) const;
  std::string_view file_name(const CompiledFunction& function, std::int32_t index) const;
  std::optional<InlinedCall> inlined_call(const CompiledFunction& function, std::int32_t index) const;

 private:
  void read_functions();

  const ElfImage& image_;
  const ModuleData& module_;
  std::vector<CompiledFunction> functions_;
  std::uint8_t wrapper_id_ = 0;
};

}  // namespace chanwatch
