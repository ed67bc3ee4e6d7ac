#pragma once

#include "monitor/code_map.hpp"

namespace chanwatch {

inline constexpr std::uint64_t second = 1'000'000'000;

// A program in which the instruction before return address n is on line n.
class NumberedLines : public Symbols {
 public:
  std::vector<SourceFrame> frames_at(Pc pc) const override {
    return {{.function = "main.work", .file = "/src/main.go", .line = static_cast<std::uint32_t>(pc.value() + 1)}};
  }
};

inline const Subject& subject_without_model() {
  static const NumberedLines symbols;
  static const Subject subject{symbols, "/goroot/src/"};
  return subject;
}

// Builds a snapshot of a running main goroutine and some receivers.
class SnapshotBuilder {
 public:
  using Node = ReachGraph::Node;

  SnapshotBuilder() {
    snapshot_.stacks.push_back({{{Pc(1)}}, true});
    snapshot_.goroutines.push_back({.id = main_goroutine});
  }

  Node object() {
    edges_.emplace_back();
    return static_cast<Node>(edges_.size() - 1);
  }

  void hold(Node holder, Node held) { edges_[holder].push_back(held); }

  // Returns the goroutine's own node.
  Node receiver(std::uint32_t line, const std::vector<Node>& channels) {
    while (snapshot_.stacks.size() < line) {
      snapshot_.stacks.push_back({{{Pc(snapshot_.stacks.size() + 1)}}, true});
    }
    Goroutine goroutine{.id = main_goroutine + snapshot_.goroutines.size(),
                        .created_at = Pc(1),
                        .stack = line - 1,
                        .parked = true,
                        .wait = channels.size() == 1 ? Wait::Receive : Wait::Select,
                        .node = object()};
    for (const Node channel : channels) {
      goroutine.objects.push_back({.address = Address(0x1000) + channel, .node = channel});
      hold(goroutine.node, channel);
    }
    return snapshot_.goroutines.emplace_back(goroutine).node;
  }

  Snapshot build(bool consistent = true, Depth depth = Depth::Heap) const {
    Snapshot snapshot = snapshot_;
    snapshot.consistent = consistent;
    snapshot.pause = consistent ? 1000 : 0;
    if (depth == Depth::Heap) {
      snapshot.reach.edge_starts = {0};
      for (const std::vector<Node>& held : edges_) {
        snapshot.reach.edges.insert(snapshot.reach.edges.end(), held.begin(), held.end());
        snapshot.reach.edge_starts.push_back(static_cast<std::uint32_t>(snapshot.reach.edges.size()));
        snapshot.reach.bytes.push_back(100);
      }
    }
    return snapshot;
  }

 private:
  Snapshot snapshot_;
  std::vector<std::vector<Node>> edges_{{}};
};

}  // namespace chanwatch
