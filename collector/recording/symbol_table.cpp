#include "collector/recording/symbol_table.hpp"

#include "collector/snapshot/wait_details.hpp"

namespace chanwatch::record {
namespace {

constexpr std::size_t most_bytes = 256 << 20;
constexpr std::size_t most_inlined = 1000;

}  // namespace

// A return address is looked up less one, which is inside its call.
std::vector<Pc> SymbolWriter::take_new(std::span<const Record> records) {
  std::vector<Pc> fresh;
  const auto add = [&](Pc pc, bool exact = false) {
    if (pc != 0 && known_.insert(exact ? pc : pc - 1).second) fresh.push_back(exact ? pc : pc - 1);
  };
  for (const Record& record : records) {
    if (const auto* events = std::get_if<Events>(&record)) {
      for (const Event& event : *events) add(event.pc);
    } else if (const auto* fault = std::get_if<Fault>(&record)) {
      add(fault->created_at);
      for (const Pc pc : fault->stack()) add(pc);
    } else if (const auto* look = std::get_if<Look>(&record); look != nullptr && look->snapshot.defect.empty()) {
      for (const Goroutine& goroutine : look->snapshot.goroutines) add(goroutine.created_at);
      for (const Stack& stack : look->snapshot.stacks) {
        for (const StackFrame frame : stack.frames) add(frame.pc, frame.interrupted);
      }
      for (const Pc pc : look->snapshot.details ? look->snapshot.details->places() : std::vector<Pc>()) add(pc);
      if (!look->snapshot.consistent || !look->snapshot.objects) continue;
      for (const ObjectGraph::Node& node : look->snapshot.objects->nodes) add(node.code, true);
      for (const Pc entry : look->snapshot.objects->function_values) add(entry, true);
    }
  }
  return fresh;
}

void SymbolWriter::write(wire::Facts::Builder out, std::span<const Pc> pcs) const {
  auto list = out.initSymbols(pcs.size());
  for (unsigned index = 0; index < pcs.size(); ++index) {
    const std::vector<SourceFrame> frames = symbols_.frames_at(pcs[index]);
    list[index].setPc(pcs[index].value());
    write_each(list[index].initFrames(frames.size()), frames,
               [](wire::Symbol::Frame::Builder to, const SourceFrame& frame) {
                 to.setFunction(std::string(frame.function));
                 to.setFile(std::string(frame.file));
                 to.setLine(frame.line);
                 to.setFunctionLine(frame.function_line);
                 to.setWrapper(frame.wrapper);
               });
  }
}

std::string_view SymbolTable::keep(capnp::Text::Reader text) {
  const auto [name, added] = names_.insert(read_text(text));
  bytes_ += added ? sizeof(std::string) + name->size() : 0;
  return *name;
}

void SymbolTable::read(wire::Facts::Reader in) {
  for (const wire::Symbol::Reader symbol : in.getSymbols()) {
    const Pc pc(symbol.getPc());
    if (frames_.contains(pc)) continue;
    require(bytes_ < most_bytes && symbol.getFrames().size() <= most_inlined, "it has too many symbols");
    bytes_ += (symbol.getFrames().size() + 1) * sizeof(SourceFrame);
    frames_.emplace(pc, read_each(symbol.getFrames(), [&](wire::Symbol::Frame::Reader frame) {
                      return SourceFrame{keep(frame.getFunction()), keep(frame.getFile()), frame.getLine(),
                                         frame.getFunctionLine(), frame.getWrapper()};
                    }));
  }
}

std::vector<SourceFrame> SymbolTable::frames_at(Pc pc) const {
  if (const auto known = frames_.find(pc); known != frames_.end()) return known->second;
  return fallback_ == nullptr ? std::vector<SourceFrame>() : fallback_->frames_at(pc);
}

}  // namespace chanwatch::record
