#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collector/process/target.hpp"

namespace chanwatch {

class CoreFile;

// A Go process as the kernel or gdb's gcore dumped it.
class Core final : public Target {
 public:
  // Throws Error unless `core` is a linux/amd64 core file of `executable`. A truncated one has a defect instead.
  Core(const std::filesystem::path& core, const std::filesystem::path& executable);
  ~Core() override;

  const GoBinary& binary() const override { return *binary_; }
  std::uint64_t load_bias() const override { return load_bias_; }
  bool read(Address from, std::span<std::byte> to) const override;
  std::size_t read(std::span<const Transfer> transfers) const override;

  std::span<const StoppedThread> threads() const { return threads_; }
  const std::string& defect() const { return defect_; }  // Why it can prove nothing. Empty if the file is whole.

 private:
  std::unique_ptr<const CoreFile> file_;
  std::unique_ptr<const GoBinary> binary_;
  std::uint64_t load_bias_ = 0;
  std::vector<StoppedThread> threads_;
  std::string defect_;
};

// Consistent unless the core has a defect or lacks a page that is needed. Throws Error as Inspector's constructor does.
// With `variables`, even none, a look at the heap also gives Snapshot::objects.
Snapshot look_at_core(const Core& core, Depth depth = Depth::Goroutines,
                      std::optional<std::vector<ProgramVariable>> variables = std::nullopt);

}  // namespace chanwatch
