#include <algorithm>

#include "collector/recording/codec.hpp"
#include "collector/recording/column.hpp"

namespace chanwatch::record {
namespace {

using Graph = ObjectGraph;

constexpr std::uint64_t past_32_bits = std::uint64_t{1} << 32;

void write_pointer(ColumnWriter& out, const Graph::Pointer& pointer) {
  out.add(pointer.node);
  out.add(pointer.offset);
  out.add(pointer.stride);
}

void write_pointers(ColumnWriter& out, const std::vector<Graph::Pointer>& pointers) {
  out.add(pointers.size());
  for (const Graph::Pointer& pointer : pointers) write_pointer(out, pointer);
}

// Every item takes a byte or more.
std::uint64_t read_length(ColumnReader& in) { return in.next_below(in.most_left()); }
std::uint32_t read_32_bits(ColumnReader& in) { return in.next_below(past_32_bits); }
std::uint32_t read_offset(ColumnReader& in, const Graph::Node& node) {
  return in.next_below(std::max<std::uint64_t>(node.size, 1));
}

template <typename Item>
void require_ascending(const std::vector<Item>& items) {
  require(std::ranges::adjacent_find(items, std::greater_equal<>()) == items.end(), "a list is out of order");
}

Graph::Pointer read_pointer(ColumnReader& in, const Graph& graph, bool may_be_none = false) {
  const Graph::NodeId node = read_32_bits(in);
  if (may_be_none && node == Graph::no_node) return {node, read_32_bits(in), read_32_bits(in)};
  return {node, read_offset(in, graph.nodes[ColumnReader::below(node, graph.nodes.size())]), read_32_bits(in)};
}

Graph::Pointers read_pointers(ColumnReader& in, const Graph& graph) {
  Graph::Pointers pointers;
  for (std::uint64_t left = read_length(in); left > 0; --left) pointers.push_back(read_pointer(in, graph));
  require_ascending(pointers);
  return pointers;
}

void write_nodes(wire::ObjectGraph::Builder out, const Graph& graph) {
  std::vector<bool> waited(graph.nodes.size());
  for (const Graph::Holding& holding : graph.holdings) {
    for (const Graph::Pointer& wait : holding.waits) {
      if (wait.node < waited.size()) waited[wait.node] = true;
    }
  }
  ColumnWriter nodes, edges;
  std::vector<std::string> variables;
  for (std::size_t id = 0; id < graph.nodes.size(); ++id) {
    const Graph::Node& node = graph.nodes[id];
    nodes.add(16 * static_cast<unsigned>(node.kind) + (node.element_size ? 8 : 0) + (node.is_guard ? 4 : 0) +
              (node.uniform ? 2 : 0) + (node.pointer_free ? 1 : 0));
    nodes.add(node.size);
    nodes.add(node.members);
    nodes.add(node.kind != Graph::Kind::Heap || waited[id] ? node.address.value() : 0);
    nodes.add(node.code.value());
    if (node.element_size) nodes.add(*node.element_size);
    if (node.kind == Graph::Kind::Variable) variables.push_back(node.variable);
    edges.add(node.edges.size());
    for (const Graph::Edge& edge : node.edges) {
      edges.add(edge.offset);
      edges.add(edge.stride);
      write_pointer(edges, edge.to);
      edges.add(2 * std::uint64_t{edge.type} + (edge.doubtful ? 1 : 0));
    }
  }
  out.setNodeCount(graph.nodes.size());
  out.setNodes(nodes.data());
  set_each(out.initVariables(variables.size()), variables);
  out.setEdges(edges.data());
}

void read_nodes(wire::ObjectGraph::Reader in, Graph& graph) {
  constexpr std::uint64_t kinds = static_cast<std::uint64_t>(Graph::Kind::Stack) + 1;
  ColumnReader nodes(in.getNodes()), edges(in.getEdges());
  const auto names = in.getVariables();
  for (unsigned named = 0; graph.nodes.size() < in.getNodeCount();) {
    const std::uint64_t shape = nodes.next_below(16 * kinds);
    Graph::Node& node = graph.nodes.emplace_back(Graph::Node{.kind = static_cast<Graph::Kind>(shape / 16),
                                                             .size = read_32_bits(nodes),
                                                             .members = read_32_bits(nodes),
                                                             .address = Address(nodes.next()),
                                                             .code = Pc(nodes.next()),
                                                             .pointer_free = (shape & 1) != 0,
                                                             .uniform = (shape & 2) != 0,
                                                             .is_guard = (shape & 4) != 0});
    require(node.members != 0 && (node.size != 0 || node.kind == Graph::Kind::Stack), "an object is empty");
    if ((shape & 8) != 0) node.element_size = nodes.next_below(UINT16_MAX + 1);
    if (node.kind == Graph::Kind::Variable)
      node.variable = read_text(names[ColumnReader::below(named++, names.size())]);
  }
  for (Graph::Node& node : graph.nodes) {
    for (std::uint64_t left = read_length(edges); left > 0; --left) {
      Graph::Edge edge{read_offset(edges, node), read_32_bits(edges), read_pointer(edges, graph)};
      const std::uint64_t type = edges.next_below(2 * graph.type_names.size());
      edge.type = type / 2;
      edge.doubtful = (type & 1) != 0;
      node.edges.push_back(edge);
    }
    require_ascending(node.edges);
  }
}

void write_contents(wire::ObjectGraph::Builder out, const Graph& graph) {
  const auto kept = [](const Contents::Word& word) { return word.used & word.known; };
  ColumnWriter contents;
  std::uint32_t total = 0;
  for (const Graph::Node& node : graph.nodes) {
    const std::vector<Contents::Word>& words = node.contents.words;
    contents.add(std::ranges::count_if(words, kept));
    std::uint32_t length = 0;
    for (std::uint32_t index = 0; index < words.size(); ++index) {
      if (kept(words[index]) == 0) continue;
      contents.add(index);
      contents.add(kept(words[index]));
      contents.add(kept(words[index]) & words[index].value);
      length = index + 1;
    }
    total += length;
  }
  out.setContents(contents.data());
  out.setContentWords(total);
}

void read_contents(wire::ObjectGraph::Reader in, Graph& graph) {
  ColumnReader contents(in.getContents());
  std::uint64_t total = 0;
  for (Graph::Node& node : graph.nodes) {
    std::vector<Contents::Word>& words = node.contents.words;
    for (std::uint64_t left = read_length(contents); left > 0; --left) {
      const std::uint64_t index = contents.next_below((std::min(node.size, Contents::most_bytes) + 7) / 8);
      require(index >= words.size() && total + index < in.getContentWords(), "an object's contents are misplaced");
      const std::uint64_t known = contents.next();
      words.resize(index + 1);
      words.back() = {contents.next() & known, known};
    }
    total += words.size();
  }
}

void write_lists(wire::ObjectGraph::Builder out, const Graph& graph) {
  ColumnWriter lists;
  for (const Graph::Pointers* list : {&graph.timers, &graph.in_hand, &graph.lent}) write_pointers(lists, *list);
  lists.add(graph.holdings.size());
  for (const Graph::Holding& holding : graph.holdings) {
    lists.add(holding.goroutines.size());
    for (const std::uint32_t goroutine : holding.goroutines) lists.add_change(goroutine);
    lists.add(holding.frames.size());
    for (const Graph::Pointers& frame : holding.frames) write_pointers(lists, frame);
    for (const auto* list : {&holding.deferred, &holding.others, &holding.finalized, &holding.waits})
      write_pointers(lists, *list);
  }
  out.setLists(lists.data());
}

Graph::Holding read_holding(ColumnReader& in, const Graph& graph, const Snapshot& snapshot) {
  Graph::Holding holding;
  for (std::uint64_t left = read_length(in); left > 0; --left) {
    holding.goroutines.push_back(ColumnReader::below(in.next_change(), snapshot.goroutines.size()));
  }
  require(!holding.goroutines.empty(), "a holding has no goroutines");
  require_ascending(holding.goroutines);
  for (std::uint64_t left = read_length(in); left > 0; --left) holding.frames.push_back(read_pointers(in, graph));
  holding.deferred = read_pointers(in, graph);
  holding.others = read_pointers(in, graph);
  holding.finalized = read_pointers(in, graph);
  for (std::uint64_t left = read_length(in); left > 0; --left) holding.waits.push_back(read_pointer(in, graph, true));

  const Goroutine& first = snapshot.goroutines[holding.goroutines.front()];
  for (const std::uint32_t index : holding.goroutines) {
    const Goroutine& goroutine = snapshot.goroutines[index];
    require(goroutine.stack == first.stack && goroutine.created_at == first.created_at &&
                holding.frames.size() == snapshot.stacks[goroutine.stack].frames.size() &&
                holding.waits.size() == goroutine.objects.size(),
            "a holding does not fit its goroutines");
  }
  return holding;
}

void read_lists(wire::ObjectGraph::Reader in, const Snapshot& snapshot, Graph& graph) {
  ColumnReader lists(in.getLists());
  for (Graph::Pointers* list : {&graph.timers, &graph.in_hand, &graph.lent}) *list = read_pointers(lists, graph);
  std::vector<std::uint32_t> listed(snapshot.goroutines.size());
  for (std::uint64_t left = read_length(lists); left > 0; --left) {
    graph.holdings.push_back(read_holding(lists, graph, snapshot));
    for (const std::uint32_t goroutine : graph.holdings.back().goroutines) ++listed[goroutine];
  }
  for (std::size_t index = 0; index < listed.size(); ++index) {
    require(listed[index] == (snapshot.goroutines[index].system ? 0 : 1), "the holdings do not cover the goroutines");
  }
}

void write_functions(wire::ObjectGraph::Builder out, const Graph& graph) {
  ColumnWriter code;
  code.add(graph.function_values.size());
  for (const Pc entry : graph.function_values) code.add_change(entry);
  code.add(graph.inlined.size());
  for (const auto& [pc, lines] : graph.inlined) {
    code.add_change(pc);
    code.add(lines.size());
    for (const std::uint32_t line : lines) code.add(line);
  }
  out.setCode(code.data());
}

void read_functions(wire::ObjectGraph::Reader in, Graph& graph) {
  ColumnReader code(in.getCode());
  for (std::uint64_t left = read_length(code); left > 0; --left) graph.function_values.emplace_back(code.next_change());
  require_ascending(graph.function_values);
  for (std::uint64_t frames = read_length(code); frames > 0; --frames) {
    std::vector<std::uint32_t>& lines = graph.inlined[Pc(code.next_change())];
    require(lines.empty(), "it lists a frame twice");
    for (std::uint64_t left = read_length(code); left > 0; --left) lines.push_back(read_32_bits(code));
    require_ascending(lines);
  }
}

}  // namespace

void write_objects(wire::ObjectGraph::Builder out, const ObjectGraph& graph) {
  write_nodes(out, graph);
  write_contents(out, graph);
  write_lists(out, graph);
  write_functions(out, graph);
  set_each(out.initTypeNames(graph.type_names.size()), graph.type_names);
  out.setChannelCount(graph.channel.count);
  out.setChannelCapacity(graph.channel.capacity);
  out.setChannelBuffer(graph.channel.buffer);
  out.setChannelClosed(graph.channel.closed);
  out.setSwissMaps(graph.swiss_maps);
}

// Each factor is what the costliest byte of its column can stand for.
std::uint64_t decoded_bytes(wire::ObjectGraph::Reader in) {
  return in.getNodeCount() * sizeof(Graph::Node) + in.getEdges().size() * sizeof(Graph::Edge) / 6 +
         in.getContentWords() * sizeof(Contents::Word) + in.getLists().size() * sizeof(Graph::Pointers) +
         in.getTypeNames().size() * sizeof(std::string) + in.getCode().size() * std::uint64_t{40};
}

ObjectGraph read_objects(wire::ObjectGraph::Reader in, const Snapshot& snapshot) {
  Graph graph{.type_names = read_each(in.getTypeNames(), read_text),
              .channel = {in.getChannelCount(), in.getChannelCapacity(), in.getChannelBuffer(), in.getChannelClosed()},
              .swiss_maps = in.getSwissMaps()};
  require(!graph.type_names.empty() && graph.type_names.front().empty(), "its first type has a name");
  read_nodes(in, graph);
  read_contents(in, graph);
  read_lists(in, snapshot, graph);
  read_functions(in, graph);
  return graph;
}

}  // namespace chanwatch::record
