#include "collector/binary/pclntab.hpp"

namespace chanwatch {
namespace {

// runtime._func. The offsets of its pcdata tables follow it, then those of its funcdata.
struct GoFunc {
  std::uint32_t entry, name, args, deferreturn;
  std::uint32_t pcsp, pcfile, pcln, npcdata, unit, start_line;
  std::uint8_t id, flags, padding, nfuncdata;
};

struct GoFuncTab {
  std::uint32_t entry, record;
};

struct GoInlinedCall {
  std::uint8_t id;
  std::uint32_t name, parent_pc, start_line;
};

struct GoStackObject {
  std::int32_t offset, size, pointer_bytes, pointer_mask;
};

constexpr std::uint64_t kMaxStackObjects = 1 << 16;
constexpr std::uint8_t kTopFrame = 1;
constexpr std::uint8_t kWritesSp = 2;
constexpr std::uint8_t kAssembly = 4;
constexpr std::uint64_t kStackMapPcdata = 1;
constexpr std::uint64_t kInlineIndexPcdata = 2;

GoFunc record_of(const ModuleData& module, const CompiledFunction& function) {
  return bytes::load<GoFunc>(module.function_records, function.record).value_or(GoFunc{});
}

std::optional<std::uint32_t> trailer(const ModuleData& module, const CompiledFunction& function, std::uint64_t index) {
  return bytes::load<std::uint32_t>(module.function_records, function.record + sizeof(GoFunc) + 4 * index);
}

}  // namespace

bool PcRuns::next() {
  const auto change = bytes::take_varint(rest_);
  const auto length = bytes::take_varint(rest_);
  // No run is empty, so a walk takes no more steps than its function has bytes.
  if (!change || !length || (*change == 0 && end_ != 0) || *length == 0 || *length > UINT32_MAX) {
    rest_ = {};
    return false;
  }
  value_ = static_cast<std::int32_t>(static_cast<std::uint64_t>(value_) + (-(*change & 1) ^ (*change >> 1)));
  end_ += *length;
  return true;
}

std::int32_t PcRuns::seek(std::uint64_t offset) {
  while (offset >= end_) {
    if (!next()) return -1;
  }
  return value_;
}

Pclntab::Pclntab(const ElfImage& image, const ModuleData& module) : image_(image), module_(module) {
  read_functions();

  // The number that marks a wrapper changes between releases, but every release gives it to this function.
  const auto known = std::ranges::find(functions_, "runtime.deferreturn", &CompiledFunction::name);
  if (known != functions_.end()) wrapper_id_ = record_of(module_, *known).id;
  if (wrapper_id_ == 0) throw image_.damaged("its function table does not list Go's runtime");
  for (CompiledFunction& function : functions_) function.wrapper = record_of(module_, function).id == wrapper_id_;
}

void Pclntab::read_functions() {
  const std::size_t entries = module_.function_table.size() / sizeof(GoFuncTab);  // The last only ends the text.
  if (entries > module_.function_records.size() / sizeof(GoFunc)) throw image_.damaged("it lists too many functions");
  functions_.reserve(entries);
  std::uint64_t name_bytes = 0;
  for (std::size_t i = 0; i + 1 < entries; ++i) {
    const auto entry = *bytes::load<GoFuncTab>(module_.function_table, i * sizeof(GoFuncTab));
    const auto next = *bytes::load<GoFuncTab>(module_.function_table, (i + 1) * sizeof(GoFuncTab));
    const auto record = bytes::load<GoFunc>(module_.function_records, entry.record);
    if (!record || record->entry != entry.entry || next.entry < entry.entry || entry.entry > module_.text.size()) {
      throw image_.damaged("its function table is inconsistent");
    }
    const std::string_view name = bytes::c_string(module_.function_names, record->name);
    name_bytes += name.size();
    if (name.empty() || name_bytes > 4 * module_.function_names.size()) {
      throw image_.damaged("its function names are inconsistent");
    }
    functions_.push_back({.name = name,
                          .entry = Pc(module_.text.begin) + entry.entry,
                          .end = Pc(module_.text.begin) + std::min<std::uint64_t>(next.entry, module_.text.size()),
                          .top_frame = (record->flags & kTopFrame) != 0,
                          .writes_sp = (record->flags & kWritesSp) != 0,
                          .assembly = (record->flags & kAssembly) != 0,
                          .record = entry.record});
  }
}

const CompiledFunction* Pclntab::function_at(Pc pc) const {
  const auto after = std::ranges::upper_bound(functions_, pc, {}, &CompiledFunction::entry);
  if (after == functions_.begin() || pc >= std::prev(after)->end) return nullptr;
  return &*std::prev(after);
}

PcRuns Pclntab::runs(const CompiledFunction& function, Table table) const {
  const GoFunc record = record_of(module_, function);
  std::uint32_t offset = 0;
  switch (table) {
    case Table::kFrameSize:
      offset = record.pcsp;
      break;
    case Table::kFile:
      offset = record.pcfile;
      break;
    case Table::kLine:
      offset = record.pcln;
      break;
    case Table::kStackMap:
      if (record.npcdata > kStackMapPcdata) offset = trailer(module_, function, kStackMapPcdata).value_or(0);
      break;
    case Table::kInlinedCall:
      if (record.npcdata > kInlineIndexPcdata) offset = trailer(module_, function, kInlineIndexPcdata).value_or(0);
      break;
  }
  return PcRuns(offset == 0 ? bytes::Span{} : bytes::slice(module_.pc_values, offset));
}

bytes::Span Pclntab::data(const CompiledFunction& function, Data which) const {
  const GoFunc record = record_of(module_, function);
  const auto index = static_cast<std::uint64_t>(which);
  if (record.nfuncdata <= index) return {};
  const std::uint32_t offset = trailer(module_, function, record.npcdata + index).value_or(UINT32_MAX);
  return offset == UINT32_MAX ? bytes::Span{} : image_.bytes_at(module_.funcdata + offset);
}

std::optional<std::uint32_t> Pclntab::argument_bytes(const CompiledFunction& function) const {
  const std::uint32_t size = record_of(module_, function).args;
  return size <= INT32_MAX ? std::optional(size) : std::nullopt;
}

std::optional<std::vector<StackObject>> Pclntab::stack_objects(const CompiledFunction& function) const {
  const bytes::Span table = data(function, Data::kStackObjects);
  const std::uint64_t count = bytes::load<std::uint64_t>(table).value_or(0);
  if (count > kMaxStackObjects) return std::nullopt;
  std::vector<StackObject> objects;
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto record = bytes::load<GoStackObject>(table, 8 + i * sizeof(GoStackObject));
    if (!record || record->offset % 8 != 0 || record->size < 0) return std::nullopt;
    // Locals end at the saved frame pointer, and arguments begin after the return address.
    const std::int64_t begin = std::int64_t{record->offset} + (record->offset < 0 ? -8 : 8);
    objects.push_back({begin, begin + record->size});
  }
  return objects;
}

std::uint32_t Pclntab::start_line(const CompiledFunction& function) const {
  return record_of(module_, function).start_line;
}

std::string_view Pclntab::file_name(const CompiledFunction& function, std::int32_t index) const {
  if (index < 0) return {};
  const std::uint64_t slot = std::uint64_t{record_of(module_, function).unit} + index;
  return bytes::c_string(module_.file_names, bytes::load<std::uint32_t>(module_.units, 4 * slot).value_or(UINT32_MAX));
}

std::optional<Pclntab::InlinedCall> Pclntab::inlined_call(const CompiledFunction& function, std::int32_t index) const {
  if (index < 0) return std::nullopt;
  const auto call = bytes::load<GoInlinedCall>(data(function, Data::kInlineTree), index * sizeof(GoInlinedCall));
  if (!call) return std::nullopt;
  return InlinedCall{bytes::c_string(module_.function_names, call->name), call->parent_pc, call->start_line,
                     call->id == wrapper_id_};
}

std::vector<SourceFrame> Pclntab::frames_at(Pc pc) const {
  constexpr std::size_t kMaxDepth = 1000;
  const CompiledFunction* function = function_at(pc);
  if (function == nullptr) return {};
  std::vector<SourceFrame> frames;
  std::uint64_t offset = pc - function->entry;
  while (frames.size() < kMaxDepth && offset < function->end - function->entry) {
    const std::int32_t line = runs(*function, Table::kLine).seek(offset);
    if (line < 0) break;  // Padding, or C code that Go's linker listed.
    const std::string_view file = file_name(*function, runs(*function, Table::kFile).seek(offset));
    const std::int32_t index = runs(*function, Table::kInlinedCall).seek(offset);
    if (index < 0) {
      frames.push_back(
          {function->name, file, static_cast<std::uint32_t>(line), start_line(*function), function->wrapper});
      return frames;
    }
    const auto call = inlined_call(*function, index);
    if (!call) break;
    frames.push_back({call->function, file, static_cast<std::uint32_t>(line), call->function_line, call->wrapper});
    offset = call->call_offset;
  }
  return {};  // Some of the frames would mislead more than none.
}

}  // namespace chanwatch
