// A Go executable is too large to mutate well, so an input is a list of patches to one. It may also be a whole file.
#include "collector/arch/call_sites.hpp"
#include "collector/binary/module_data.hpp"
#include "collector/fingerprint/function_code.hpp"
#include "collector/heap/stack_maps.hpp"
#include "collector/recording/chunk.hpp"
#include "collector/recording/redaction.hpp"
#include "tests/fuzz/fixtures.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

struct Patch {
  std::uint8_t region = 0;
  std::uint8_t size = 0;
  std::uint16_t depth = 0;  // The first patch's says how much is read, as the last steps are slow.
  std::uint32_t offset = 0;
  std::array<char, 8> bytes{};
};

struct Region {
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct Original {
  Original() {
    const ModuleData& module = binary.module();
    const auto add = [&](bytes::Span part) {
      regions.push_back({static_cast<std::size_t>(part.data() - binary.image().contents().data()), part.size()});
    };
    regions = {{0, 512}, {content.find("\xff Go buildinf:"), 512}};
    add(binary.bytes_at(module.address, 512));
    for (const bytes::Span table : {module.function_names, module.units, module.file_names, module.pc_values,
                                    module.function_records, module.function_table}) {
      add(table);
    }
    for (const LinkedRange range : {module.text, module.types, module.data})
      add(binary.bytes_at(range.begin, range.size()));
    add(binary.bytes_at(module.funcdata, 1 << 16));
    for (const char* name : {"runtime.chansend", "runtime.closechan", "runtime.newproc", "runtime.waitReason.String"}) {
      const CompiledFunction& function = *binary.function_named(name);
      add(binary.code_of(function));
      add(bytes::slice(module.function_records, function.record, 64));
    }
  }

  std::filesystem::path path =
      test::build_go(fixture("main.go").parent_path(), {.flags = {"-buildmode=pie", "-ldflags=-w"}});
  GoBinary binary{path};
  std::string content = test::read_file(path);
  std::vector<std::uint8_t> fingerprint = take_fingerprint(binary);
  std::vector<Region> regions;
};

void use(const GoBinary& binary, const Original& original, std::uint32_t depth) {
  StackMaps maps(binary);
  for (std::size_t index = depth % 16; index < binary.functions().size(); index += 16) {
    const CompiledFunction& function = binary.functions()[index];
    const Pc middle = function.entry + (function.end - function.entry) / 2;
    binary.frames_at(middle);
    if (binary.frame_size(function, middle)) maps.plan({{{middle + 1}}, true}, false);
  }
  if (depth % 16 == 1) {
    record::private_ranges(binary, fingerprint::read_function_code(binary));
    match_fingerprint(original.fingerprint, binary);
    find_call_sites(binary);
  }
  find_probe_points(binary, read_runtime_layout(binary));
}

void read_binary_input(std::string_view input) {
  static const Original original;
  const bool whole = input.starts_with("\177ELF");
  std::string content = whole ? std::string(input) : original.content;
  const bytes::Span patches(reinterpret_cast<const std::uint8_t*>(input.data()), whole ? 0 : input.size());
  for (std::size_t at = 0; const auto patch = bytes::load<Patch>(patches, at); at += sizeof(Patch)) {
    const Region region = original.regions[patch->region % original.regions.size()];
    const std::size_t offset = region.offset + patch->offset % region.size;
    std::copy_n(patch->bytes.begin(), std::min<std::size_t>(1 + patch->size % 8, content.size() - offset),
                &content[offset]);
  }
  const Descriptor file = file_with(content);
  use(GoBinary("/proc/self/fd/" + std::to_string(file.get())), original,
      bytes::load<Patch>(patches).value_or(Patch{}).depth);
}

std::vector<std::string> binary_seeds() {
  constexpr std::uint8_t regions = 21;
  std::vector<std::string> made{std::string("\177ELF\2\1\1") + std::string(9, '\0') + std::string("\2\0\76\0", 4) +
                                std::string(108, '\0')};
  for (std::uint8_t region = 0; region < regions; ++region) {
    made.emplace_back(record::bytes_of(Patch{region, 0, region, 40, {'\x7f'}}));
  }
  return made;
}

}  // namespace

const Target binary{"binary", read_binary_input, binary_seeds};

}  // namespace chanwatch::fuzz
