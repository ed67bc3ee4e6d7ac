#include "collector/objects/nodes.hpp"

#include <numeric>
#include <tuple>

namespace chanwatch::objects {
namespace {

using Edge = ObjectGraph::Edge;
using Members = std::span<const Colouring::Member>;

constexpr std::size_t max_nodes = 20'000;
constexpr std::size_t max_edges = 400'000;
// Past these, a node's edges to one target are folded: first those from one offset, then all.
constexpr std::size_t max_unfolded_edges = 128;
constexpr std::size_t max_placed_edges = 1024;

// Makes the first pair of an offset and a stride cover the second too.
void widen(std::uint32_t& offset, std::uint32_t& stride, std::uint32_t other, std::uint32_t other_stride) {
  const std::uint32_t distance = std::max(offset, other) - std::min(offset, other);
  if (stride == 0 || distance % stride != 0) stride = std::gcd(stride, distance);
  if (other_stride != 0) stride = std::gcd(stride, other_stride);
  offset = std::min(offset, other);
}

// Keeps one edge for each target and type, and if `by_offset`, for each offset.
class Folder {
 public:
  explicit Folder(bool by_offset) : by_offset_(by_offset) {}

  void add(const Edge& edge) {
    const auto [index, added] =
        indices_.try_emplace({by_offset_ ? edge.offset : 0, edge.to.node, edge.type, edge.doubtful}, edges_.size());
    if (added) return edges_.push_back(edge);
    Edge& kept = edges_[index->second];
    widen(kept.offset, kept.stride, edge.offset, edge.stride);
    widen(kept.to.offset, kept.to.stride, edge.to.offset, edge.to.stride);
  }

  std::vector<Edge> take() {
    std::ranges::sort(edges_);
    return std::move(edges_);
  }

 private:
  bool by_offset_;
  absl::flat_hash_map<std::tuple<std::uint32_t, ObjectGraph::NodeId, std::uint32_t, bool>, std::size_t> indices_;
  std::vector<Edge> edges_;
};

std::vector<Edge> folded(const std::vector<Edge>& edges, bool by_offset) {
  Folder folder(by_offset);
  for (const Edge& edge : edges) folder.add(edge);
  return folder.take();
}

Lists<Colouring::Member> members_by_colour(const Colouring& colouring) {
  Lists<Colouring::Member> lists;
  lists.starts.assign(colouring.count + 1, 0);
  for (const ObjectGraph::NodeId colour : colouring.colours) ++lists.starts[colour];
  std::partial_sum(lists.starts.begin(), lists.starts.end(), lists.starts.begin());
  lists.items.resize(colouring.members.size());
  for (Colouring::Member member = colouring.members.size(); member-- > 0;) {
    lists.items[--lists.starts[colouring.colours[member]]] = member;
  }
  return lists;
}

class NodeMaker {
 public:
  NodeMaker(const LiveGraph& live, const Colouring& colouring, Types& types)
      : live_(live), colouring_(colouring), types_(types) {}

  ObjectGraph::Node make(Members members, const Sources& sources) {
    const ObjectId id = colouring_.members[members.front()];
    const LiveGraph::Object& first = live_.objects[id];
    ObjectGraph::Node node{.kind = first.kind,
                           .size = first.size,
                           .members = members.size(),
                           .address = first.address,
                           .code = live_.code_of(first),
                           .pointer_free = first.pointer_free,
                           .is_guard = sources.guards[id],
                           .element_size = element_size(members),
                           .contents = contents(members)};
    if (id < live_.names.size() && live_.names[id] != nullptr) node.variable = live_.names[id]->name;
    if (colouring_.is_loose(members.front())) {
      node.edges = loose_edges(members, first.is_frame());
    } else {
      node.edges = exact_edges(members);
      node.uniform = have_same_offsets(members);
    }
    return node;
  }

 private:
  const LiveGraph::Object& object_of(Colouring::Member member) const {
    return live_.objects[colouring_.members[member]];
  }

  Edge edge_of(const Colouring::Arc& arc) const {
    return {arc.offset, 0, colouring_.pointer_to({colouring_.members[arc.to], arc.to_offset}), arc.type, arc.doubtful};
  }

  std::vector<Edge> loose_edges(Members members, bool frames) const {
    Folder folder(false);
    for (const Colouring::Member member : members) {
      for (const Colouring::Arc& arc : colouring_.arcs[member]) {
        Edge edge = edge_of(arc);
        if (frames) edge = {0, 8, edge.to};
        folder.add(edge);
      }
    }
    return folder.take();
  }

  std::vector<Edge> exact_edges(Members members) const {
    const auto alike = [&](const Colouring::Arc& one, const Colouring::Arc& other) {
      return std::tie(one.offset, colouring_.colours[one.to], one.to_offset, one.type, one.doubtful) ==
             std::tie(other.offset, colouring_.colours[other.to], other.to_offset, other.type, other.doubtful);
    };
    std::vector<Edge> edges;
    std::span<const Colouring::Arc> before;
    for (const Colouring::Member member : members) {
      const auto arcs = colouring_.arcs[member];
      if (std::ranges::equal(arcs, std::exchange(before, arcs), alike)) continue;
      for (const Colouring::Arc& arc : arcs) edges.push_back(edge_of(arc));
    }
    std::ranges::sort(edges);
    edges.erase(std::ranges::unique(edges).begin(), edges.end());
    if (edges.size() > max_unfolded_edges) edges = folded(edges, true);
    if (edges.size() > max_placed_edges) edges = folded(edges, false);
    edges.shrink_to_fit();
    return edges;
  }

  bool have_same_offsets(Members members) const {
    return std::ranges::all_of(members, [&](Colouring::Member member) {
      return std::ranges::equal(colouring_.arcs[member], colouring_.arcs[members.front()], {}, &Colouring::Arc::offset,
                                &Colouring::Arc::offset);
    });
  }

  std::optional<std::uint16_t> element_size(Members members) {
    std::optional<std::uint16_t> size;
    for (const Colouring::Member member : members) {
      const auto channel = types_.as_channel(object_of(member));
      if (!channel) return std::nullopt;
      size = size.value_or(channel->element_size) == channel->element_size ? channel->element_size : UINT16_MAX;
    }
    return size;
  }

  Contents contents(Members members) const {
    const LiveGraph::Object& first = object_of(members.front());
    if (first.kind == ObjectGraph::Kind::Stack) return {};
    std::vector<Contents::Word> words((std::min<std::uint64_t>(first.size, Contents::most_bytes) + 7) / 8);
    for (std::size_t index = 0; index < words.size(); ++index) words[index] = live_.known_word(first, index);
    // Only heap objects share a node.
    for (const Colouring::Member member : members.subspan(1)) {
      const LiveGraph::Object& object = object_of(member);
      if (object.blanked || object.words.empty()) return {};
      for (std::size_t index = 0; index < words.size(); ++index)
        words[index].known &= ~(words[index].value ^ object.words[index]);
    }
    for (Contents::Word& word : words) word.value &= word.known;
    while (!words.empty() && words.back().known == 0) words.pop_back();
    words.shrink_to_fit();
    return {std::move(words)};
  }

  const LiveGraph& live_;
  const Colouring& colouring_;
  Types& types_;
};

}  // namespace

std::vector<ObjectGraph::Node> make_nodes(const LiveGraph& live, const Sources& sources, const Colouring& colouring,
                                          Types& types, Room& room) {
  if (!room.require(colouring.count <= max_nodes)) return {};
  const Lists<Colouring::Member> members = members_by_colour(colouring);
  NodeMaker maker(live, colouring, types);
  std::vector<ObjectGraph::Node> nodes;
  nodes.reserve(colouring.count);
  for (std::size_t edges = 0; nodes.size() < colouring.count && room.ok();) {
    const ObjectGraph::Node& node = nodes.emplace_back(maker.make(members[nodes.size()], sources));
    edges += node.edges.size();
    room.require(edges <= max_edges);
    room.take(sizeof node + std::span(node.edges).size_bytes() + std::span(node.contents.words).size_bytes());
  }
  return nodes;
}

}  // namespace chanwatch::objects
