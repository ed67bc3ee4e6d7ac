#include "collector/heap/graph.hpp"

#include <array>
#include <numeric>
#include <utility>

namespace chanwatch {
namespace {

using Node = ReachGraph::Node;
using Object = HeapImage::Object;

// Memory that is still to be scanned. Each piece waits in a short queue while the processor fetches it.
class Frontier {
 public:
  void push(Words words) {
    if (!words.empty()) stack_.push_back(words);
  }

  // Calls `visit` for each pointer to an object, until nothing is left. It may push more.
  template <typename Visit>
  void drain(const HeapImage& image, Visit visit) {
    std::size_t taken = 0;
    for (std::size_t queued = 0; taken < queued || !stack_.empty();) {
      while (queued - taken < queue_.size() && !stack_.empty()) {
        const Words piece = stack_.back().first(std::min(stack_.back().size(), max_piece));
        stack_.back() = stack_.back().subspan(piece.size());
        if (stack_.back().empty()) stack_.pop_back();
        __builtin_prefetch(&piece.front());
        __builtin_prefetch(&piece.back());
        queue_[queued++ % queue_.size()] = piece;
      }
      for (const std::uint64_t word : Words(queue_[taken++ % queue_.size()])) image.find(word, visit);
    }
  }

 private:
  static constexpr std::size_t max_piece = 512;

  BigVector<Words> stack_;
  std::array<Words, 32> queue_;
};

class GraphBuilder {
 public:
  explicit GraphBuilder(const HeapImage& image)
      : image_(image), live_(image.objects() / 64 + 1), owners_(image.objects()) {}

  HeapGraph build(std::span<const Words> roots, std::span<const Holder> holders, Words waited) && {
    mark(roots);
    for (const Holder& holder : holders) add_node(holder.references, holder.bytes);
    HeapGraph graph;
    for (const Address address : waited) {
      Node& node = graph.waited.emplace_back(ReachGraph::roots);
      image_.find(address, [&](const Object& object) { node = is_live(object) ? node : node_of(object); });
    }
    for (Node node = 1; node <= holders.size(); ++node) separate_shared(node);
    for (Node node = 1; node < contents_.size(); ++node) {
      fetch_ahead(node);
      explore(node);
    }
    graph.reach = finish();
    return graph;
  }

 private:
  static constexpr std::size_t max_glimpses = 8;
  static constexpr std::size_t small_object = 32;  // In words.

  // An object's entry is 0, or a node and how the object belongs to it.
  enum Bond : std::uint32_t { Unseen, Glimpsed, CountedIn, Itself };
  static constexpr std::uint32_t entry(Node node, Bond bond) { return node << 2 | bond; }
  static constexpr Bond bond_of(std::uint32_t entry) { return static_cast<Bond>(entry & 3); }

  bool is_live(const Object& object) const { return (live_[object.id / 64] >> object.id % 64 & 1) != 0; }

  void mark(std::span<const Words> roots) {
    std::uint64_t bytes = 0;
    for (const Words words : roots) frontier_.push(words);
    frontier_.drain(image_, [&](const Object& object) {
      if (is_live(object)) return;
      live_[object.id / 64] |= std::uint64_t{1} << object.id % 64;
      bytes += object.size;
      frontier_.push(object.words);
    });
    add_node({}, bytes);
  }

  Node add_node(Words contents, std::uint64_t bytes) {
    contents_.push_back(contents);
    bytes_.push_back(bytes);
    donors_.push_back(ReachGraph::roots);
    last_source_.push_back(ReachGraph::roots);
    return contents_.size() - 1;
  }

  // The node that has counted the object in keeps its edges, which are still true, and gains one to the new node. That
  // takes over what else it reaches of the old one, unless the old one came by it in the same way.
  Node node_of(const Object& object) {
    const std::uint32_t before = owners_[object.id];
    if (bond_of(before) == Itself) return before >> 2;
    const Node node = add_node(object.words, object.size);
    owners_[object.id] = entry(node, Itself);
    if (const Node owner = before >> 2; bond_of(before) == CountedIn) {
      bytes_[owner] -= object.size;
      edges_.push_back({owner, node});
      if (donors_[owner] == ReachGraph::roots) donors_[node] = owner;
    }
    return node;
  }

  // Goroutines often share one nearby object that leads to much. Finding those first saves scanning the rest again.
  void separate_shared(Node node) {
    std::array<Words, max_glimpses> open{contents_[node]};
    std::size_t count = 1;
    for (std::size_t next = 0; next < count; ++next) {
      for (const Address address : open[next]) {
        image_.find(address, [&](const Object& object) {
          if (is_live(object)) return;
          std::uint32_t& owner = owners_[object.id];
          if (owner == Unseen) {
            owner = entry(node, Glimpsed);
            if (count < open.size() && object.words.size() <= small_object) open[count++] = object.words;
          } else if (owner != entry(node, Glimpsed)) {
            node_of(object);
          }
        });
      }
    }
  }

  // In a heap that is shared throughout, each node is one small object, and all the time goes in waiting for memory.
  void fetch_ahead(Node node) const {
    constexpr Node distance = 8;
    if (node + 2 * distance >= contents_.size()) return;
    __builtin_prefetch(contents_[node + 2 * distance].data());
    if (contents_[node + distance].size() > small_object) return;
    for (const Address address : contents_[node + distance]) {
      image_.find(address, [&](const Object& object) { __builtin_prefetch(&owners_[object.id]); });
    }
  }

  void explore(Node node) {
    const Node donor = donors_[node];
    const std::size_t first_edge = edges_.size();
    std::uint64_t bytes = 0;
    frontier_.push(contents_[node]);
    frontier_.drain(image_, [&](const Object& object) {
      if (is_live(object)) return;
      std::uint32_t& owner = owners_[object.id];
      if (bond_of(owner) <= Glimpsed || owner == entry(donor, CountedIn)) {
        if (bond_of(owner) == CountedIn) bytes_[donor] -= object.size;
        owner = entry(node, CountedIn);
        bytes += object.size;
        frontier_.push(object.words);
      } else if (owner >> 2 != node) {
        const Node target = node_of(object);
        // A few repeated edges cost less than looking for them.
        if (edges_.size() - first_edge < small_object || std::exchange(last_source_[target], node) != node) {
          edges_.push_back({node, target});
        }
      }
    });
    bytes_[node] += bytes;
  }

  ReachGraph finish() const {
    ReachGraph graph{.edge_starts = std::vector<std::uint32_t>(bytes_.size() + 1),
                     .edges = std::vector<Node>(edges_.size()),
                     .bytes = {bytes_.begin(), bytes_.end()}};
    for (const Edge edge : edges_) ++graph.edge_starts[edge.from];
    std::partial_sum(graph.edge_starts.begin(), graph.edge_starts.end(), graph.edge_starts.begin());
    for (const Edge edge : edges_) graph.edges[--graph.edge_starts[edge.from]] = edge.to;
    return graph;
  }

  struct Edge {
    Node from, to;
  };

  const HeapImage& image_;
  Frontier frontier_;
  BigVector<std::uint64_t> live_;    // A bit for each object.
  BigVector<std::uint32_t> owners_;  // An entry for each object.
  BigVector<Words> contents_;        // By node.
  BigVector<std::uint64_t> bytes_;
  BigVector<Node> donors_;
  BigVector<Node> last_source_;
  BigVector<Edge> edges_;
};

}  // namespace

HeapGraph build_graph(const HeapImage& image, std::span<const Words> roots, std::span<const Holder> holders,
                      Words waited) {
  return GraphBuilder(image).build(roots, holders, waited);
}

}  // namespace chanwatch
