#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "collector/binary/symbols.hpp"

namespace chanwatch {

class ElfImage;
class Pclntab;
struct ModuleData;

// The supported releases are Go 1.21 to 1.27.
inline constexpr int kOldestGoMinor = 21;
inline constexpr int kNewestGoMinor = 27;

// An executable that has no Go in it, as opposed to a Go one that cannot be read.
struct NotGo : Error {
  using Error::Error;
};

struct BuildInfo {
  std::string go_version;  // "go1.26.8"
  int go_minor = 0;        // 26
  std::string main_package;
  std::map<std::string, std::string> settings;  // "-tags", "CGO_ENABLED", "GOEXPERIMENT", ...
};

struct CompiledFunction {
  std::string_view name;
  Pc entry;
  Pc end;
  bool top_frame = false;  // The first frame of a stack, such as runtime.goexit.
  bool writes_sp = false;  // Switches stacks, so it cannot be unwound.
  bool assembly = false;
  bool wrapper = false;
  std::uint32_t record = 0;  // Where the pclntab describes it.
};

// A struct of Go's runtime, as the binary's own type descriptor gives it.
struct StructLayout {
  struct Field {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint64_t type = 0;  // Its descriptor.
  };
  std::uint64_t size = 0;
  std::map<std::string, Field, std::less<>> fields;
};

// A linux/amd64 Go executable. All addresses are link-time addresses. Const members are safe on any thread.
class GoBinary final : public Symbols {
 public:
  // Throws Error unless this is a Go binary of a supported release. Messages call it `name`, or else its path.
  explicit GoBinary(const std::filesystem::path& path, std::string name = {});
  ~GoBinary() override;

  const std::string& name() const;
  int descriptor() const;  // Stays valid when the file is deleted or replaced.
  const BuildInfo& build() const;
  Pc entry_point() const;
  std::uint64_t module_data() const;  // runtime.firstmoduledata

  // The file's bytes at an address, with relative relocations applied; shorter than `size` where its segment ends.
  std::span<const std::uint8_t> bytes_at(std::uint64_t address, std::uint64_t size) const;
  std::optional<std::uint64_t> file_offset(std::uint64_t address) const;

  std::span<const std::uint8_t> code_of(const CompiledFunction& function) const;
  std::span<const CompiledFunction> functions() const;  // By address.
  const CompiledFunction* function_at(Pc pc) const;
  const CompiledFunction* function_named(std::string_view name) const;  // The Go function, not its ABI wrapper.

  // How far the stack pointer is below the return address at `pc`.
  std::optional<std::uint32_t> frame_size(const CompiledFunction& function, Pc pc) const;
  std::vector<SourceFrame> frames_at(Pc pc) const override;

  // `name` is such as "runtime.g". Null if the binary has no descriptor for it.
  const StructLayout* runtime_struct(std::string_view name) const;

  // The tables behind the members above. Their headers are in collector/binary.
  const ElfImage& image() const;
  const ModuleData& module() const;
  const Pclntab& pclntab() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
