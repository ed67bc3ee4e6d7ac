#include "collector/objects/object_finder.hpp"

#include "collector/fingerprint/identity.hpp"
#include "collector/heap/walk.hpp"
#include "collector/objects/holdings.hpp"
#include "collector/objects/nodes.hpp"

namespace chanwatch {
namespace objects {
namespace {

constexpr std::size_t max_plain_words = 1 << 22;

// These sanitizers change the sizes of objects and variables.
bool is_sanitized(const BuildInfo& build) {
  return std::ranges::any_of(build.settings, [](const auto& setting) {
    return (setting.first == "-asan" || setting.first == "-msan") && setting.second != "false";
  });
}

bool has_waiters(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.goroutines,
                             [](const Goroutine& one) { return !is_root(one) && !one.objects.empty(); });
}

bool uses_swiss_maps(const GoBinary& binary) {
  return binary.runtime_struct("internal/runtime/maps.Map") != nullptr ||
         std::ranges::any_of(binary.functions(), [](const CompiledFunction& function) {
           return function.name.starts_with("internal/runtime/maps.(*");
         });
}

// Keeps the words that may be addresses of objects or variables, and the functions' entries that closures may have.
PlainReader plain_reader(const HeapCopy& copy, Room& room, std::vector<PlainWord>& kept) {
  const GoBinary& binary = copy.target.binary();
  const ModuleData& module = binary.module();
  LinkedRange program = module.text;
  for (const LinkedRange section : {module.data, module.bss, module.noptrdata, module.noptrbss}) {
    program = {std::min(program.begin, section.begin), std::max(program.end, section.end)};
  }
  return [&copy, &room, &kept, &binary, program, bias = copy.target.load_bias()](Address from, Words words) {
    for (std::size_t index = 0; index < words.size() && room.ok(); ++index) {
      const std::uint64_t linked = words[index] - bias;
      const bool wanted = program.contains(linked)
                              ? fingerprint::is_variable(binary, linked) ||
                                    fingerprint::is_function_entry(binary, linked) ||
                                    fingerprint::is_function_entry(binary, binary.image().value_at(linked))
                              : copy.image.slot_at(Address(words[index])).has_value();
      if (wanted && room.require(kept.size() < max_plain_words) && room.take(2 * sizeof(PlainWord))) {
        kept.push_back({from + 8 * index, words[index]});
      }
    }
  };
}

std::shared_ptr<const ObjectGraph> make_graph(const LiveGraph::Input& input, Functions& functions, Room& room) {
  const LiveGraph live(input, functions, room);
  if (!room.ok()) return nullptr;
  Types types(live, room);
  const Lists<ObjectId> parents = find_parents(live);
  const Sources sources = choose_sources(live, parents, types);
  const Colouring colouring(live, sources, close_backwards(sources, parents), types);

  const auto graph = std::make_shared<ObjectGraph>();
  graph->nodes = make_nodes(live, sources, colouring, types, room);
  add_holdings(live, colouring, room, *graph);
  if (!room.ok()) return nullptr;
  graph->type_names = types.names();
  graph->function_values = functions.noted();
  for (const Stack& stack : input.snapshot.stacks) {
    for (const StackFrame frame : stack.frames) {
      if (!graph->inlined.contains(frame.pc)) graph->inlined.emplace(frame.pc, functions.inlined_at(frame));
    }
  }
  const auto& field = input.copy.layout.channel;
  graph->channel = {static_cast<std::uint32_t>(field.count), static_cast<std::uint32_t>(field.capacity),
                    static_cast<std::uint32_t>(field.buffer), static_cast<std::uint32_t>(field.closed)};
  graph->swiss_maps = uses_swiss_maps(input.copy.target.binary());
  return graph;
}

}  // namespace
}  // namespace objects

void ObjectFinder::set_variables(std::vector<ProgramVariable> variables) {
  variables_ = std::move(variables);
  std::ranges::stable_sort(variables_, {}, &ProgramVariable::address);
}

void ObjectFinder::walk(HeapCopy& copy, StackMaps& maps, const Timers& timers, Snapshot& snapshot) {
  if (snapshot.plugins_loaded || !objects::has_waiters(snapshot) || objects::is_sanitized(target_.binary().build())) {
    return walk_heap(copy, maps, snapshot);
  }
  objects::Room room(copy.allowance.left());
  std::vector<objects::PlainWord> plain;
  std::optional<objects::Stacks> stacks;
  // Pointer-free memory is read first, so that nothing here delays it.
  walk_heap(copy, maps, snapshot, {objects::plain_reader(copy, room, plain), [&] {
                                     if (!functions_) functions_.emplace(target_);
                                     functions_->begin_look();
                                     stacks.emplace(copy, maps, snapshot, *functions_, room);
                                   }});
  if (!snapshot.reach_defect.empty() || !stacks || !room.ok()) return;
  std::ranges::sort(plain, {}, &objects::PlainWord::place);
  snapshot.objects = objects::make_graph({copy, snapshot, *stacks, timers, variables_, plain}, *functions_, room);
}

}  // namespace chanwatch
