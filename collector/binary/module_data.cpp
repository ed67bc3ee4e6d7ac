#include "collector/binary/module_data.hpp"

namespace chanwatch {
namespace {

// The head of runtime.moduledata and runtime.pcHeader, which are the same in every supported release.
struct GoSlice {
  std::uint64_t address, length, capacity;
};

struct GoModuleData {
  std::uint64_t header;
  GoSlice funcnametab, cutab, filetab, pctab, pclntable, ftab;
  std::uint64_t findfunctab, minpc, maxpc;
  LinkedRange text, noptrdata, data, bss, noptrbss, covctrs;
  std::uint64_t end, gcdata, gcbss;
};
static_assert(sizeof(GoModuleData) == 296);

// What follows the head.
struct GoModuleTail {
  std::uint64_t types, etypes, rodata, gofunc;
};
struct Go127ModuleTail {
  std::uint64_t types, typedesclen, etypes, itaboffset, itabsize, rodata, gofunc;
};

static_assert(sizeof(GoModuleData) + sizeof(Go127ModuleTail) == ModuleData::bytes_read);

Go127ModuleTail read_tail(const ElfImage& image, std::uint64_t address, int go_minor) {
  if (go_minor >= 27) return image.value_at<Go127ModuleTail>(address);
  const auto tail = image.value_at<GoModuleTail>(address);
  return {.types = tail.types, .etypes = tail.etypes, .gofunc = tail.gofunc};
}

struct GoPcHeader {
  std::uint64_t magic;  // With the instruction quantum and the pointer size.
  std::uint64_t functions, files, text;
  std::uint64_t funcnametab, cutab, filetab, pctab, pclntable;
};

constexpr std::uint64_t kPcHeaderMagic = 0x08'01'0000'fffffff1;

// The module starts with the header's address, then repeats as pointers what the header has as offsets.
bool starts_module(const ElfImage& image, bytes::Span data) {
  const auto header_address = bytes::load<std::uint64_t>(data, 0).value_or(0);
  const std::uint64_t gap = bytes::load<std::uint64_t>(data, 8).value_or(0) - header_address;
  if (gap < sizeof(GoPcHeader) || gap > 256) return false;
  const auto header = image.value_at<GoPcHeader>(header_address);
  const auto module = bytes::load<GoModuleData>(data);
  return module && header.magic == kPcHeaderMagic && header.funcnametab == gap &&
         module->pclntable.address == header_address + header.pclntable;
}

ModuleData read_module(const ElfImage& image, std::uint64_t address, int go_minor) {
  const auto module = image.value_at<GoModuleData>(address);
  const Go127ModuleTail tail = read_tail(image, address + sizeof module, go_minor);
  const LinkedRange types{tail.types, tail.etypes};
  const LinkedRange itabs{tail.types + tail.itaboffset, tail.types + tail.itaboffset + tail.itabsize};
  const auto table = [&](const GoSlice& slice, std::uint64_t element_size) {
    const bytes::Span rest = image.bytes_at(slice.address);
    if (slice.length > UINT32_MAX || slice.length > rest.size()) {
      throw image.damaged("a table of Go's runtime lies outside the file");
    }
    // Some releases give the length of the unit table in bytes.
    return bytes::slice(rest, 0, slice.length * element_size);
  };
  for (const LinkedRange& range : {module.text, module.noptrdata, module.data, types, itabs}) {
    if (range.end < range.begin || image.bytes_at(range.begin).size() < range.size()) {
      throw image.damaged("its Go code or data lies outside the file");
    }
  }
  return {.address = address,
          .function_names = table(module.funcnametab, 1),
          .units = table(module.cutab, 4),
          .file_names = table(module.filetab, 1),
          .pc_values = table(module.pctab, 1),
          .function_records = table(module.pclntable, 1),
          .function_table = table(module.ftab, 8),
          .text = module.text,
          .noptrdata = module.noptrdata,
          .data = module.data,
          .bss = module.bss,
          .noptrbss = module.noptrbss,
          .types = types,
          .itabs = itabs,
          .funcdata = tail.gofunc,
          .pointer_mask = module.gcdata};
}

}  // namespace

ModuleData find_module_data(const ElfImage& image, int go_minor) {
  for (auto segment = image.segments().rbegin(); segment != image.segments().rend(); ++segment) {
    if (!segment->writable) continue;
    for (std::size_t at = -segment->address % 8; at < segment->data.size(); at += 8) {
      if (starts_module(image, segment->data.subspan(at))) return read_module(image, segment->address + at, go_minor);
    }
  }
  throw image.damaged("the function table of Go's runtime is missing");
}

}  // namespace chanwatch
