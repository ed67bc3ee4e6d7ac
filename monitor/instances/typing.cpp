#include "monitor/instances/typing.hpp"

#include <algorithm>
#include <charconv>

#include "base/go_names.hpp"

namespace chanwatch::instances {
namespace {

using slice::Kind;
using NodeKind = ObjectGraph::Kind;

constexpr int deepest_check = 2;
constexpr int deepest_arrays = 64;
constexpr std::uint32_t word_size = 8;
constexpr std::uint64_t largest_without_header = 512;
constexpr std::uint64_t largest_in_size_class = 32768;
constexpr std::uint64_t tiny_block = 16;
constexpr std::uint64_t least_map = 48;
constexpr std::uint64_t greatest_map = 64;
constexpr std::uint32_t most_starts = 64;
constexpr std::size_t most_wholes = 1 << 16;

// Go's size classes are at most a fifth apart, and larger objects take whole pages.
bool is_size_class_of(std::uint64_t slot, std::uint64_t size) {
  return slot >= size &&
         slot - size < (slot > largest_in_size_class ? 8192 : std::max<std::uint64_t>(tiny_block, size / 4));
}

int minor_release(std::string_view version) {
  int minor = 0;
  const std::string_view rest = version.substr(version.find('.') + 1);
  std::from_chars(rest.data(), rest.data() + rest.size(), minor);
  return minor;
}

}  // namespace

Typing::Typing(const Model& model, const ObjectGraph& graph, Agenda& agenda)
    : code_(model.slice),
      graph_(graph),
      agenda_(agenda),
      has_headers_(minor_release(model.go_version) >= 23),
      globals_(graph.nodes.size(), slice::none),
      parents_(code_.types.size()),
      wholes_(code_.types.size()),
      by_name_(graph.type_names.size()),
      is_waited_(graph.nodes.size()) {
  absl::flat_hash_map<std::string, NodeId> variables;
  for (NodeId node = 0; node < graph.nodes.size(); ++node) {
    if (!graph.nodes[node].variable.empty()) {
      variables[source_name(graph.nodes[node].variable)] = node;
    }
  }
  for (std::uint32_t id = 0; id < code_.globals.size(); ++id) {
    if (const auto found = variables.find(model.texts[code_.globals[id].name]); found != variables.end()) {
      globals_[found->second] = id;
    }
  }
  absl::flat_hash_map<std::string, std::uint32_t> names;
  for (std::uint32_t id = 1; id < graph.type_names.size(); ++id) {
    names[graph.type_names[id]] = id;
  }
  for (slice::TypeId id = 1; id < code_.types.size(); ++id) {
    const slice::Type& each = type(id);
    if ((each.flags & slice::Type::Boxed) != 0 && each.kind > Kind::Scalar && each.kind != Kind::Interface &&
        each.leaves != 0) {
      boxed_.push_back(id);
      if (const std::optional<slice::Cell> word = only_word(id); word && type(word->type).kind == Kind::Function) {
        boxed_functions_.push_back(id);
      }
      if (const auto name = names.find(model.texts[each.name]); name != names.end()) {
        by_name_[name->second].push_back(id);
      }
    }
    if (each.shape != id) {
      continue;
    }
    for (auto fields = code_.run(each.fields); !fields.empty(); fields = fields.subspan(3)) {
      parents_[type(fields[1]).shape].push_back({id, fields[0], 0});
    }
    if (each.kind == Kind::Array) {
      parents_[type(each.element).shape].push_back({id, 0, type(each.element).size});
    }
  }
  for (const ObjectGraph::Holding& holding : graph.holdings) {
    for (const ObjectGraph::Pointer& wait : holding.waits) {
      if (wait.node != ObjectGraph::no_node) {
        is_waited_[wait.node] = true;
        if (has_no_layout(wait.node)) {
          waited_.push_back(reference_to(wait));
        }
      }
    }
  }
}

bool Typing::has_no_layout(NodeId id) const {
  const ObjectGraph::Node& node = graph_.nodes[id];
  return node.kind == NodeKind::Variable ? globals_[id] == slice::none : node.kind == NodeKind::Stack && node.size == 0;
}

const std::vector<Typing::Whole>& Typing::wholes(slice::TypeId shape) {
  std::optional<std::vector<Whole>>& known = wholes_[shape];
  if (!known) {
    known.emplace(1, Whole{shape, 0, 0});
    for (std::size_t next = 0; next < known->size() && next < most_wholes; ++next) {
      const Whole inner = (*known)[next];
      for (const Whole& outer : parents_[inner.type]) {
        known->push_back({outer.type, outer.offset + inner.offset, std::gcd(outer.stride, inner.stride)});
      }
    }
    // Too many to try ends the analysis.
    agenda_.spend(known->size() < most_wholes ? known->size() : UINT32_MAX);
  }
  return *known;
}

// Memory with no layout counts as not followed too, so only what it leads to gives a reason to follow a part of it.
bool Typing::has_use(const Reference& start, std::uint32_t size) const {
  return std::ranges::any_of(graph_.nodes[start.node].edges,
                             [&](const ObjectGraph::Edge& edge) {
                               return may_overlap(start, size, {start.node, edge.offset, edge.stride}, word_size);
                             }) ||
         std::ranges::any_of(waited_, [&](const Reference& wait) {
           return wait.node == start.node && may_overlap(start, size, wait, 1);
         });
}

// An object is in the graph for what it leads to. If its type has no pointer there, that is by accident, and then no
// reference to it is followed.
bool Typing::leads_on(const Reference& start, slice::TypeId whole) const {
  const ObjectGraph::Node& node = graph_.nodes[start.node];
  if (node.is_guard || is_waited_[start.node] || node.kind == NodeKind::Variable ||
      (type(whole).flags & slice::Type::Cast) != 0 || (node.pointer_free && node.size == tiny_block)) {
    return true;
  }
  return type(whole).kind != Kind::Scalar && std::ranges::any_of(code_.run(type(whole).leaves), [&](slice::CellId id) {
           const slice::Cell& leaf = code_.cells[id];
           const Kind kind = type(leaf.type).kind;
           const Reference word = start.moved(leaf.offset + (kind == Kind::Interface ? word_size : 0), leaf.stride);
           return std::ranges::any_of(node.edges, [&](const ObjectGraph::Edge& edge) {
             return may_overlap(word, kind == Kind::Container ? type(leaf.type).size : 1,
                                {start.node, edge.offset, edge.stride}, 1) &&
                    (kind != Kind::Interface || edge.type != 0);
           });
         });
}

// Where in the pointer's object a whole variable of the type may start.
void Typing::add_starts(const ObjectGraph::Pointer& pointer, slice::TypeId whole, int depth, References& found) {
  const ObjectGraph::Node& node = graph_.nodes[pointer.node];
  const slice::Type& held = type(whole);
  const auto add = [&](std::uint32_t offset, std::uint32_t stride) {
    if (const Reference start = Reference{pointer.node}.moved(offset, stride); is_at(start, whole, depth)) {
      found.push_back(start);
    }
  };
  if ((held.flags & slice::Type::Cast) != 0 ||
      (node.pointer_free && node.size == tiny_block && held.size < tiny_block)) {
    const std::uint32_t step = held.size % word_size == 0 ? word_size : held.size % 4 == 0 ? 4 : 1;
    if (pointer.stride != 0 || held.size / step > most_starts) {
      return add(0, step);
    }
    for (std::uint32_t back = pointer.offset % step; back < held.size && back <= pointer.offset; back += step) {
      if (pointer.offset - back + held.size <= node.size) {
        add(pointer.offset - back, 0);
      }
    }
    if (node.kind == NodeKind::Variable) {
      return;
    }
  }
  if (node.kind == NodeKind::Variable) {
    return type(code_.globals[globals_[pointer.node]].type).shape == whole ? found.push_back({pointer.node}) : void();
  }
  if (held.size > node.size || (node.pointer_free && held.kind != Kind::Scalar && held.leaves != 0)) {
    return;
  }
  const bool may_have_header = node.kind == NodeKind::Heap && !node.pointer_free &&
                               node.size > largest_without_header && node.size <= largest_in_size_class;
  const bool must_have_header = may_have_header && has_headers_ && node.size < largest_in_size_class;
  for (std::uint32_t base = must_have_header ? word_size : 0; base <= (may_have_header ? word_size : 0);
       base += word_size) {
    if ((held.flags & slice::Type::InArray) != 0 && node.size >= base + (2ULL * held.size)) {
      add(base, held.size);
    } else if (is_size_class_of(node.size, base + held.size)) {
      add(base, 0);
    }
  }
}

// No word that the type has as a pointer says otherwise. An integer can look like anything, so the rest say nothing.
bool Typing::is_at(const Reference& start, slice::TypeId whole, int depth) {
  const ObjectGraph::Node& node = graph_.nodes[start.node];
  if (depth > deepest_check || (node.members > 1 && !node.uniform) || type(whole).kind == Kind::Scalar ||
      (start.stride != 0 && start.stride != type(whole).size)) {
    return true;
  }
  // An array's first element is as good a witness as any, unless the array is yet to be filled: then it is all nil.
  const auto key = std::tuple(start.node, start.offset, whole, depth);
  if (const auto known = is_at_.find(key); known != is_at_.end() && start.stride == 0) {
    return known->second;
  }
  agenda_.spend();
  const auto agrees = [&](slice::CellId id) {
    const slice::Cell& leaf = code_.cells[id];
    const slice::Type& held = type(leaf.type);
    if (leaf.stride != 0 || held.kind == Kind::Unsafe || held.kind == Kind::Container ||
        (held.kind == Kind::Pointer && type(held.element).kind < Kind::Pointer)) {
      return true;
    }
    const std::uint32_t offset = start.offset + leaf.offset;
    const auto edges = std::ranges::equal_range(node.edges, offset, {}, &ObjectGraph::Edge::offset);
    if (edges.empty() || std::ranges::any_of(edges, &ObjectGraph::Edge::stride)) {
      return !node.contents.is_no_address(offset);
    }
    return std::ranges::any_of(edges, [&](const ObjectGraph::Edge& edge) {
      return held.kind != Kind::Interface && admits(leaf.type, edge.to, depth + 1);
    });
  };
  const bool fits = std::ranges::all_of(code_.run(type(whole).leaves), agrees);
  return start.stride == 0 ? is_at_[key] = fits : fits;
}

bool Typing::admits(slice::TypeId leaf, const ObjectGraph::Pointer& pointer, int depth) {
  const ObjectGraph::Node& node = graph_.nodes[pointer.node];
  const slice::Type& held = type(leaf);
  const bool is_frame = node.kind == NodeKind::Stack && node.size == 0;
  const bool at_start = pointer.offset == 0 || pointer.stride != 0;
  switch (held.kind) {
    case Kind::Channel:
      return at_start && (node.element_size == UINT16_MAX || node.element_size == type(held.element).size);
    case Kind::Map:
      return is_frame || (at_start && node.size >= least_map && node.size <= greatest_map);
    case Kind::Function:
      return is_frame || ((at_start || pointer.offset == word_size) && node.code != 0);
    case Kind::Pointer:
    case Kind::Slice: {
      // An empty slice may point at anything.
      if (type(held.element).size == 0 || type(held.element).kind == Kind::Plain || has_no_layout(pointer.node) ||
          (held.kind == Kind::Slice && depth > 0)) {
        return true;
      }
      References places;
      add_places(held.element, pointer, false, depth, places);
      return !places.empty();
    }
    default:
      return held.kind == Kind::Unsafe;
  }
}

void Typing::add_places(slice::TypeId held, const ObjectGraph::Pointer& pointer, bool inexact, References& found) {
  add_places(held, pointer, inexact, 0, found);
}

void Typing::add_places(slice::TypeId held, const ObjectGraph::Pointer& pointer, bool inexact, int depth,
                        References& found) {
  const Reference word = reference_to(pointer);
  // A pointer to an array may be made from a slice of any length.
  for (int nesting = 0; type(held).kind == Kind::Array && !has_no_layout(word.node) && nesting < deepest_arrays;
       ++nesting) {
    held = type(held).element;
  }
  const std::uint32_t size = type(held).size;
  if (size == 0 || type(held).kind == Kind::Plain) {
    return;
  }
  if (has_no_layout(pointer.node)) {
    const bool anywhere = inexact && (pointer.stride != 0 || size / word_size > most_starts ||
                                      graph_.nodes[pointer.node].kind == NodeKind::Stack);
    for (std::uint32_t back = 0; back < (inexact && !anywhere ? size : 1) && back <= word.offset; back += 4) {
      const Reference start{word.node, word.offset - back, word.stride};
      if (has_use(start, size) && (start.stride != 0 || is_at(start, type(held).shape, depth))) {
        found.push_back(start);
      }
    }
    // The word may be of the whole, and the value of a part further on.
    const Reference around{word.node, word.offset - std::min(word.offset, size), word.stride};
    if (anywhere && has_use(around, 2 * size)) {
      found.push_back(word.moved(0, 4));
    }
    return;
  }
  if (type(held).kind == Kind::Scalar && !inexact) {
    return found.push_back(word);
  }
  References starts;
  const std::vector<Whole>& all = wholes(type(held).shape);
  agenda_.spend(1 + (all.size() / 8));
  for (const Whole& whole : all) {
    starts.clear();
    add_starts(pointer, whole.type, depth, starts);
    std::erase_if(starts, [&](const Reference& start) { return depth == 0 && !leads_on(start, whole.type); });
    for (const Reference& start : starts) {
      const Reference place = start.moved(whole.offset, whole.stride);
      if (!inexact && may_overlap(place, 1, word, 1)) {
        return found.push_back(word.stride == 0 ? word : place);
      }
      if (inexact) {
        found.push_back(place);
      }
    }
  }
}

std::optional<slice::Cell> Typing::only_word(slice::TypeId held) const {
  const std::span<const slice::CellId> leaves = code_.run(type(held).leaves);
  return type(held).size == word_size && type(held).kind != Kind::Scalar && leaves.size() == 1 &&
                 code_.cells[leaves.front()].type != 0 && type(code_.cells[leaves.front()].type).kind != Kind::Interface
             ? std::optional(code_.cells[leaves.front()])
             : std::nullopt;
}

// Go's releases differ on which structs of one pointer an interface holds directly.
void Typing::add_boxes(slice::TypeId held, const ObjectGraph::Pointer& pointer, bool inexact, References& found) {
  References places;
  const std::optional<slice::Cell> word = only_word(held);
  // A number can be anywhere, and to list the places would tell no more.
  if (inexact && type(held).kind == Kind::Pointer && type(type(held).element).kind == Kind::Scalar) {
    return found.push_back({pointer.node, 0, 1, held, Reference::Form::Direct});
  }
  if (word) {
    add_leaves(word->type, pointer, inexact, places);
  }
  for (const Reference& place : std::exchange(places, {})) {
    found.push_back(place.boxed(held, Reference::Form::Direct));
  }
  if (!word || !slice::is_leaf(type(held).kind)) {
    add_places(held, pointer, false, places);
  }
  for (const Reference& place : places) {
    found.push_back(place.boxed(held, Reference::Form::Indirect));
  }
}

void Typing::add_leaves(slice::TypeId leaf, const ObjectGraph::Pointer& pointer, bool inexact, References& found) {
  const slice::Type& held = type(leaf);
  if (const Reference elements = reference_to(pointer).moved(0, type(held.element).size);
      held.kind == Kind::Slice && has_no_layout(pointer.node)) {
    return found.push_back(inexact ? elements.moved(0, 4) : elements);
  }
  if (held.kind == Kind::Pointer || held.kind == Kind::Slice) {
    return add_places(held.element, pointer, inexact, found);
  }
  if (held.kind != Kind::Interface && leaf != 0) {
    // A frame may keep only a pointer to a part of a closure or a map.
    const ObjectGraph::Pointer whole =
        inexact && held.kind != Kind::Unsafe ? ObjectGraph::Pointer{pointer.node} : pointer;
    if (admits(leaf, pointer, 0) || admits(leaf, whole, 0)) {
      found.push_back(reference_to(admits(leaf, pointer, 0) ? pointer : whole));
    }
    return;
  }
  const slice::TypeId interface = held.methods == 0 ? 0 : leaf;
  const auto [known, added] = boxes_.try_emplace({reference_to(pointer), inexact, interface});
  for (const slice::TypeId each : added ? implementations(interface) : std::span<const slice::TypeId>()) {
    add_boxes(each, pointer, inexact, known->second);
  }
  found.insert(found.end(), known->second.begin(), known->second.end());
}

std::span<const slice::TypeId> Typing::implementations(slice::TypeId interface) {
  const auto [known, added] = implementations_.try_emplace(interface);
  if (added) {
    agenda_.spend(boxed_.size() / 8);
    std::ranges::copy_if(boxed_, std::back_inserter(known->second),
                         [&](slice::TypeId each) { return implements(each, interface); });
  }
  return known->second;
}

void Typing::add_leaves(slice::TypeId leaf, NodeId from, const ObjectGraph::Edge& edge, References& found) {
  const bool is_frame = graph_.nodes[from].kind == NodeKind::Stack && graph_.nodes[from].size == 0;
  if ((type(leaf).kind != Kind::Interface && leaf != 0) || is_frame) {
    return add_leaves(leaf, edge.to, false, found);
  }
  // Reflection may have made any type that has no name.
  if (graph_.type_names[edge.type] == "?") {
    found.push_back(reference_to(edge.to).boxed(0, Reference::Form::Indirect));
  }
  // The model may spell it in another way.
  if (edge.type != 0 && by_name_[edge.type].empty()) {
    add_leaves(leaf, edge.to, false, found);
  }
  for (const slice::TypeId each : by_name_[edge.type]) {
    if (implements(each, leaf)) {
      add_boxes(each, edge.to, false, found);
    }
  }
}

std::span<const ObjectGraph::Edge> Typing::variable_behind(const ObjectGraph::Pointer& pointer) const {
  const ObjectGraph::Node& node = graph_.nodes[pointer.node];
  return node.size <= 3ULL * word_size && node.code == 0 ? std::span(node.edges) : std::span<const ObjectGraph::Edge>();
}

bool Typing::may_hold_function(slice::TypeId interface) {
  return std::ranges::any_of(boxed_functions_, [&](slice::TypeId each) { return implements(each, interface); });
}

slice::FunctionId Typing::method(slice::TypeId held, std::uint32_t selector) const {
  for (auto methods = code_.run(type(held).methods); !methods.empty(); methods = methods.subspan(2)) {
    if (methods[0] == selector) {
      return methods[1];
    }
  }
  return slice::none;
}

bool Typing::implements(slice::TypeId held, slice::TypeId interface) {
  if (type(interface).methods == 0 || held == 0) {
    return true;
  }
  const auto [known, added] = implements_.try_emplace({held, interface}, true);
  for (auto wanted = code_.run(type(interface).methods); added && known->second && !wanted.empty();
       wanted = wanted.subspan(2)) {
    known->second = method(held, wanted[0]) != slice::none;
  }
  return known->second;
}

}  // namespace chanwatch::instances
