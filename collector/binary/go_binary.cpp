#include "collector/binary/go_binary.hpp"

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "collector/binary/build_info.hpp"
#include "collector/binary/go_types.hpp"
#include "collector/binary/pclntab.hpp"

namespace chanwatch {

struct GoBinary::Parts {
  Parts(const std::filesystem::path& path, std::string name)
      : image(path, std::move(name)),
        build(read_build_info(image)),
        module(find_module_data(image, build.go_minor)),
        pclntab(image, module) {}

  ElfImage image;
  BuildInfo build;
  ModuleData module;
  Pclntab pclntab;

  // Filled on first use, so that opening a binary stays cheap.
  std::once_flag functions_indexed;
  absl::flat_hash_map<std::string_view, const CompiledFunction*> functions_by_name;
  std::once_flag structs_read;
  std::map<std::string, StructLayout, std::less<>> structs;
};

GoBinary::GoBinary(const std::filesystem::path& path, std::string name)
    : parts_(std::make_unique<Parts>(path, name.empty() ? path.string() : std::move(name))) {}

GoBinary::~GoBinary() = default;

const std::string& GoBinary::name() const { return parts_->image.name(); }
int GoBinary::descriptor() const { return parts_->image.descriptor(); }
const BuildInfo& GoBinary::build() const { return parts_->build; }
Pc GoBinary::entry_point() const { return Pc(parts_->image.entry_point()); }
std::uint64_t GoBinary::module_data() const { return parts_->module.address; }
const ElfImage& GoBinary::image() const { return parts_->image; }
const ModuleData& GoBinary::module() const { return parts_->module; }
const Pclntab& GoBinary::pclntab() const { return parts_->pclntab; }

std::span<const std::uint8_t> GoBinary::bytes_at(std::uint64_t address, std::uint64_t size) const {
  return parts_->image.bytes_at(address, size);
}

std::span<const std::uint8_t> GoBinary::code_of(const CompiledFunction& function) const {
  return bytes_at(function.entry.value(), function.end - function.entry);
}

std::optional<std::uint64_t> GoBinary::file_offset(std::uint64_t address) const {
  return parts_->image.file_offset(address);
}

std::span<const CompiledFunction> GoBinary::functions() const { return parts_->pclntab.functions(); }
const CompiledFunction* GoBinary::function_at(Pc pc) const { return parts_->pclntab.function_at(pc); }
std::vector<SourceFrame> GoBinary::frames_at(Pc pc) const { return parts_->pclntab.frames_at(pc); }

const CompiledFunction* GoBinary::function_named(std::string_view name) const {
  auto& by_name = parts_->functions_by_name;
  std::call_once(parts_->functions_indexed, [&] {
    by_name.reserve(functions().size());
    for (const CompiledFunction& function : functions()) {
      const CompiledFunction*& slot = by_name[function.name];
      if (slot == nullptr || (slot->wrapper && !function.wrapper)) slot = &function;
    }
  });
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

std::optional<std::uint32_t> GoBinary::frame_size(const CompiledFunction& function, Pc pc) const {
  if (pc < function.entry || pc >= function.end) return std::nullopt;
  const std::int32_t size = parts_->pclntab.runs(function, Pclntab::Table::kFrameSize).seek(pc - function.entry);
  if (size < 0) return std::nullopt;
  return size;
}

const StructLayout* GoBinary::runtime_struct(std::string_view name) const {
  std::call_once(parts_->structs_read, [&] {
    for (const auto& [type, descriptor] : find_runtime_structs(parts_->image, parts_->module)) {
      if (auto layout = read_struct_layout(parts_->image, descriptor)) parts_->structs[type] = std::move(*layout);
    }
  });
  const auto found = parts_->structs.find(name);
  return found == parts_->structs.end() ? nullptr : &found->second;
}

}  // namespace chanwatch
