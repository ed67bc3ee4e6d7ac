#include "collector/heap/graph.hpp"

#include <array>
#include <numeric>
#include <utility>

#include "collector/heap/frontier.hpp"
#include "collector/heap/live_objects.hpp"

namespace chanwatch {
namespace {

using Node = ReachGraph::Node;
using Object = HeapImage::Object;

constexpr Node none = ReachGraph::roots;  // No edge leads to the roots, so their number is free to mean this.
constexpr std::size_t max_peeks = 8;
constexpr std::size_t max_peeked_words = 32;

// An object's entry is a node, and how the object belongs to it.
enum Membership : std::uint32_t { Unseen, Peeked, CountedIn, Itself };
constexpr std::uint32_t entry(Node node, Membership membership) { return node << 2 | membership; }
constexpr Membership membership_of(std::uint32_t entry) { return static_cast<Membership>(entry & 3); }
constexpr Node node_in(std::uint32_t entry) { return entry >> 2; }

class GraphBuilder {
 public:
  GraphBuilder(const HeapImage& image, std::span<const Words> roots, std::size_t max_splits)
      : image_(image), live_(image, roots), frontier_(image), entries_(image.objects()), splits_left_(max_splits) {}

  HeapGraph build(std::span<const Holder> holders) && {
    add_node({}, live_.bytes);
    for (const Holder& holder : holders) add_node(holder.references, holder.bytes);
    HeapGraph graph;
    for (Node node = 1; node <= holders.size(); ++node) {
      for (const WaitedObject& wait : holders[node - 1].waits) graph.waited.push_back(add_wait(node, wait.address));
    }
    for (Node node = 1; node <= holders.size(); ++node) separate_shared(node);
    first_split_ = nodes_.size();

    queue(ReachGraph::roots);
    explore_queued();
    exploring_releasable_ = false;
    for (Node node = 1; node <= holders.size(); ++node) queue(node);
    explore_queued();
    graph.reach = finish();
    return graph;
  }

 private:
  struct Details {
    Words contents;
    std::uint64_t bytes = 0;
    std::uint32_t first_waiter = 0;
    Node split_from = none;   // It was split from this one, and takes over what it reaches of it.
    Node last_source = none;  // Of an edge to it.
    bool behind_hub = false;
    bool queued = false;
    bool releasable = false;  // The roots lead to it, if every goroutine that can be reached is released.
  };
  struct Waiter {
    Node holder;
    std::uint32_t next;
  };
  struct Edge {
    Node from, to;
  };

  bool is_live(const Object& object) const { return live_.reached[object.id] != 0; }

  Node add_node(Words contents, std::uint64_t bytes) {
    nodes_.push_back({contents, bytes});
    return nodes_.size() - 1;
  }

  // What is not in the heap is a global, or in memory that we know nothing about.
  Node add_wait(Node holder, Address address) {
    Node node = ReachGraph::roots;
    image_.find(address, [&](const Object& object) { node = is_live(object) ? node : node_of(object); });
    waiters_.push_back({holder, std::exchange(nodes_[node].first_waiter, waiters_.size())});
    return node;
  }

  // A node that has counted the object in keeps its edges, which are still true, and gains one to the new node.
  Node node_of(const Object& object) {
    const std::uint32_t before = entries_[object.id];
    if (membership_of(before) == Itself) return node_in(before);
    const Node node = add_node(object.words, object.size);
    entries_[object.id] = entry(node, Itself);
    if (const Node owner = node_in(before); membership_of(before) == CountedIn) {
      --splits_left_;
      nodes_[owner].bytes -= object.size;
      nodes_[node].releasable = nodes_[owner].releasable;
      edges_.push_back({owner, node});
      if (nodes_[owner].split_from == none) nodes_[node].split_from = owner;  // An object changes hands only once.
    }
    return node;
  }

  // Goroutines often share one nearby object that leads to much. Finding those first saves scanning the rest again.
  void separate_shared(Node node) {
    std::array<Words, max_peeks> open{nodes_[node].contents};
    std::size_t count = 1;
    for (std::size_t next = 0; next < count; ++next) {
      for (const std::uint64_t word : open[next]) {
        image_.find(Address(word), [&](const Object& object) {
          if (is_live(object)) return;
          std::uint32_t& known = entries_[object.id];
          if (known == Unseen) {
            known = entry(node, Peeked);
            if (count < open.size() && object.words.size() <= max_peeked_words) open[count++] = object.words;
          } else if (known != entry(node, Peeked)) {
            node_of(object);
          }
        });
      }
    }
  }

  void queue(Node node) {
    nodes_[node].releasable |= exploring_releasable_;
    if (!std::exchange(nodes_[node].queued, true)) queue_.push_back(node);
  }

  void explore_queued() {
    for (; explored_ < queue_.size(); ++explored_) {
      const Node node = queue_[explored_];
      for (std::uint32_t at = nodes_[node].first_waiter; at != 0; at = waiters_[at].next) queue(waiters_[at].holder);
      explore(node);
    }
  }

  void explore(Node node) {
    const Node split_from = nodes_[node].split_from;
    std::uint64_t bytes = 0;
    for (frontier_.push(nodes_[node].contents); !frontier_.empty();) {
      for (const Object& object : frontier_.advance(entries_.data())) {
        std::uint32_t& known = entries_[object.id];
        if (membership_of(known) <= Peeked) {
          if (is_live(object)) continue;
        } else if (known == entry(split_from, CountedIn) && splits_left_ > 0) {
          nodes_[split_from].bytes -= object.size;
        } else {
          if (node_in(known) != node) link(node, object);
          continue;
        }
        known = entry(node, CountedIn);
        bytes += object.size;
        frontier_.push(object.words);
      }
    }
    nodes_[node].bytes += bytes;
  }

  void link(Node from, const Object& object) {
    const std::uint32_t known = entries_[object.id];
    const bool set_apart = membership_of(known) == Itself && node_in(known) < first_split_;
    const Node to = set_apart || splits_left_ > 0 ? node_of(object) : hub_to(node_in(known));
    if (std::exchange(nodes_[to].last_source, from) != from) edges_.push_back({from, to});
    queue(to);
  }

  Node hub_to(Node node) {
    Node& hub = nodes_[node].releasable ? releasable_hub_ : stuck_hub_;
    if (hub == none) hub = add_node({}, 0);
    if (!std::exchange(nodes_[node].behind_hub, true)) edges_.push_back({hub, node});
    return hub;
  }

  ReachGraph finish() const {
    ReachGraph graph{.edge_starts = std::vector<std::uint32_t>(nodes_.size() + 1),
                     .edges = std::vector<Node>(edges_.size())};
    graph.bytes.reserve(nodes_.size());
    for (const Details& node : nodes_) graph.bytes.push_back(node.bytes);
    for (const Edge edge : edges_) ++graph.edge_starts[edge.from];
    std::partial_sum(graph.edge_starts.begin(), graph.edge_starts.end(), graph.edge_starts.begin());
    for (const Edge edge : edges_) graph.edges[--graph.edge_starts[edge.from]] = edge.to;
    return graph;
  }

  const HeapImage& image_;
  const LiveObjects live_;
  Frontier frontier_;
  BigVector<std::uint32_t> entries_;  // By object.
  std::vector<Details> nodes_;
  std::vector<Waiter> waiters_{{}};  // Linked lists, which end at 0.
  std::vector<Edge> edges_;
  std::vector<Node> queue_;
  std::size_t explored_ = 0;
  std::size_t splits_left_;
  Node first_split_ = 0;
  Node releasable_hub_ = none;
  Node stuck_hub_ = none;
  bool exploring_releasable_ = true;
};

}  // namespace

HeapGraph build_graph(const HeapImage& image, std::span<const Words> roots, std::span<const Holder> holders,
                      std::size_t max_splits) {
  return GraphBuilder(image, roots, max_splits).build(holders);
}

}  // namespace chanwatch
