#include <gmock/gmock.h>

#include <set>

#include "collector/recording/codec.hpp"
#include "collector/snapshot/inspector.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Graph = ObjectGraph;

constexpr int peer_count = 500;

// Pauses a scene until its goroutines are in place.
struct GraphScene : LiveTarget {
  explicit GraphScene(const std::string& scene, const Variant& variant = {}) : LiveTarget(scene, variant, peer_count) {
    run_until("ready");
    inspector.want_objects(true);
  }

  bool settle() {
    const auto linked = [&](const char* name) { return process.link_time(Address(fact(name))); };
    inspector.set_variables({{"main.exhibit", linked("exhibit"), 80}, {"main.gate", linked("gate"), 8}});
    return eventually([&] {
      snapshot = inspector.stop_and_look(Depth::Heap);
      const auto waits = [](const Goroutine& one) { return !one.system && !one.objects.empty(); };
      return std::ranges::count_if(snapshot.goroutines, waits) == peer_count + 7 &&
             snapshot.states[named("keeper").state] == "sleep";
    });
  }

  const Graph& graph() const { return *snapshot.objects; }
  const Goroutine& named(const std::string& name) const {
    return snapshot.goroutines.at(std::ranges::find(snapshot.goroutines, GoroutineId(fact(name)), &Goroutine::id) -
                                  snapshot.goroutines.begin());
  }
  const Graph::Holding& holding(const Goroutine& goroutine) const {
    for (const Graph::Holding& one : graph().holdings) {
      if (std::ranges::count(one.goroutines, &goroutine - snapshot.goroutines.data()) != 0) return one;
    }
    throw std::runtime_error("a goroutine is in no holding");
  }
  Graph::NodeId waited(const std::string& name) const { return holding(named(name)).waits.at(0).node; }
  bool points_at(Graph::NodeId from, Graph::NodeId to) const {
    return std::ranges::any_of(graph().nodes.at(from).edges,
                               [&](const Graph::Edge& edge) { return edge.to.node == to; });
  }
  std::string function(Pc entry) const { return std::string(process.binary().frames_at(entry).back().function); }

  Inspector inspector{process};
  Snapshot snapshot;
};

class ObjectsOn : public testing::TestWithParam<Variant> {};
INSTANTIATE_TEST_SUITE_P(Builds, ObjectsOn, testing::ValuesIn(variants()), testing::PrintToStringParamName());

TEST_P(ObjectsOn, DescribeWhatLeadsToEachWait) {
  GraphScene scene("objects", GetParam());
  ASSERT_TRUE(scene.settle());
  ASSERT_NE(scene.snapshot.objects, nullptr);
  const Graph& graph = scene.graph();

  const auto exhibit = std::ranges::find(graph.nodes, "main.exhibit", &Graph::Node::variable);
  ASSERT_NE(exhibit, graph.nodes.end());
  std::vector<std::pair<std::uint32_t, std::string>> types;
  for (const Graph::Edge& edge : exhibit->edges) types.emplace_back(edge.offset, graph.type_names.at(edge.type));
  ASSERT_THAT(types, ElementsAre(std::pair(8, "*box"), std::pair(24, "*wrapped"), std::pair(40, "?"),
                                 std::pair(56, "*wrapped"), std::pair(64, "")));
  EXPECT_TRUE(scene.points_at(exhibit->edges[0].to.node, scene.waited("boxed")));
  EXPECT_TRUE(scene.points_at(exhibit->edges[2].to.node, scene.waited("made")));
  EXPECT_TRUE(scene.points_at(exhibit->edges[4].to.node, scene.waited("captured")));
  EXPECT_THAT(scene.function(graph.nodes[exhibit->edges[4].to.node].code), HasSubstr("closureOver"));
  EXPECT_EQ(graph.nodes.at(scene.waited("boxed")).element_size, 8);

  const Graph::Node& gate = graph.nodes.at(scene.waited("locker"));
  EXPECT_EQ(gate.variable, "main.gate");
  EXPECT_EQ(gate.contents.bit(0, 4, 0), true);

  const Graph::Holding& keeper = scene.holding(scene.named("keeper"));
  const auto is_local = [&](Graph::Pointer pointer) {
    const Graph::Node& node = graph.nodes[pointer.node];
    return node.kind == Graph::Kind::Stack && node.size == 24 &&
           scene.points_at(pointer.node, scene.waited("on-stack"));
  };
  // The function that has the variable, and the one that was given its address.
  EXPECT_EQ(
      std::ranges::count_if(keeper.frames, [&](const auto& frame) { return std::ranges::any_of(frame, is_local); }), 2);

  std::set<std::string> values;
  for (const Pc entry : graph.function_values) values.emplace(scene.process.binary().function_at(entry)->name);
  EXPECT_THAT(values, Contains("main.keptAsValue"));
  EXPECT_THAT(values, Contains(HasSubstr("closureOver")));
  EXPECT_THAT(values, Not(Contains("main.onlyCalled")));
}

TEST(Objects, ThatLieAlikeShareANode) {
  GraphScene scene("objects");
  ASSERT_TRUE(scene.settle());
  ASSERT_NE(scene.snapshot.objects, nullptr);
  const Graph& graph = scene.graph();
  EXPECT_LT(graph.nodes.size(), peer_count / 4);
  EXPECT_LT(graph.holdings.size(), peer_count / 4);
  const auto peers = std::ranges::find_if(
      graph.nodes, [](const Graph::Node& node) { return node.size == 24 && node.members == peer_count - 3; });
  ASSERT_NE(peers, graph.nodes.end());
  EXPECT_TRUE(peers->uniform);
  ASSERT_EQ(peers->edges.size(), 1);
  EXPECT_EQ(peers->edges[0].offset, 16);
  EXPECT_EQ(peers->contents.small(0, 8, true), std::nullopt);
  EXPECT_EQ(peers->contents.small(8, 8, false), 5);

  scene.inspector.want_objects(false);
  EXPECT_EQ(scene.inspector.stop_and_look(Depth::Heap).objects, nullptr);
}

// Whatever the walk finds held by the roots, the graph must lead to from outside the blocked goroutines.
TEST_P(ObjectsOn, LeaveOutNoHolder) {
  for (const char* name : {"holders", "relays", "integers", "unmapped", "register"}) {
    GraphScene scene(name, GetParam());
    for (int round = 0; round < 5; ++round) {
      ASSERT_TRUE(eventually([&] {
        return (scene.snapshot = scene.inspector.stop_and_look(Depth::Heap)).objects != nullptr;
      })) << name;
      const Graph& graph = scene.graph();
      std::set<Graph::NodeId> reached;
      const auto reach = [&](const Graph::Pointers& pointers) {
        for (const Graph::Pointer pointer : pointers) reached.insert(pointer.node);
      };
      for (const auto* list : {&graph.timers, &graph.in_hand, &graph.lent}) reach(*list);
      for (const Graph::Holding& holding : graph.holdings) {
        if (scene.snapshot.goroutines[holding.goroutines[0]].wait != Wait::None) continue;
        std::ranges::for_each(holding.frames, reach);
        reach(holding.deferred);
        reach(holding.finalized);
        reach(holding.others);
      }
      for (std::size_t before = SIZE_MAX; std::exchange(before, reached.size()) != reached.size();) {
        for (Graph::NodeId id = 0; id < graph.nodes.size(); ++id) {
          if (graph.nodes[id].kind == Graph::Kind::Variable) reached.insert(id);
          if (!reached.contains(id)) continue;
          for (const Graph::Edge& edge : graph.nodes[id].edges) reached.insert(edge.to.node);
        }
      }
      std::istringstream facts(read_file(scene.facts_path()));
      std::string told;
      for (std::uint64_t id = 0; facts >> told >> id;) {
        const auto waiter = std::ranges::find(scene.snapshot.goroutines, GoroutineId(id), &Goroutine::id);
        if (!told.starts_with("held-") || waiter == scene.snapshot.goroutines.end() || waiter->objects.empty() ||
            waiter->objects[0].node != ReachGraph::roots) {
          continue;
        }
        EXPECT_TRUE(reached.contains(scene.holding(*waiter).waits.at(0).node)) << name << ' ' << told;
      }
    }
  }
}

TEST(ObjectContents, UseOnlyTheBitsThatDecide) {
  const Contents contents{
      {{0xff00'0000'0000'0006, UINT64_MAX}, {6, UINT64_MAX}, {0, 0xff}, {0xc000'0010'00, UINT64_MAX}}};
  EXPECT_EQ(contents.is_zero(0, 8), false);
  EXPECT_TRUE(contents.is_no_address(0));
  EXPECT_EQ(contents.words[0].used, 0x0100'0000'0000'0002);
  EXPECT_EQ(contents.small(7, 1, true), -1);
  EXPECT_EQ(contents.small(7, 1, false), 255);
  EXPECT_EQ(contents.small(0, 8, false), std::nullopt);
  EXPECT_TRUE(contents.is_no_address(8));
  EXPECT_EQ(contents.words[1].used, 0xffff'ffff'f002);
  EXPECT_EQ(contents.is_zero(16, 1), true);
  EXPECT_EQ(contents.is_zero(16, 2), std::nullopt);
  EXPECT_FALSE(contents.is_no_address(24));
  EXPECT_EQ(contents.words[3].used, 0);
  EXPECT_EQ(contents.bit(2, 4, 0), std::nullopt);
  EXPECT_EQ(contents.bit(0, 1, 8), std::nullopt);
  EXPECT_EQ(contents.bit(32, 1, 0), std::nullopt);
}

Snapshot through_a_trace(const Snapshot& snapshot) {
  capnp::MallocMessageBuilder message;
  const auto out = message.initRoot<record::wire::Look>();
  record::write_look(out, {snapshot});
  return record::read_look(out.asReader()).snapshot;
}

TEST(Objects, KeepOnlyTheirUsedBitsInATrace) {
  GraphScene scene("objects");
  ASSERT_TRUE(scene.settle());
  ASSERT_NE(scene.snapshot.objects, nullptr);
  const Graph& graph = scene.graph();
  const Graph::NodeId gate = scene.waited("locker");
  EXPECT_EQ(graph.nodes.at(gate).contents.bit(0, 4, 0), true);

  const Snapshot replayed = through_a_trace(scene.snapshot);
  const Graph& copy = *replayed.objects;
  ASSERT_EQ(copy.nodes.size(), graph.nodes.size());
  for (Graph::NodeId id = 0; id < graph.nodes.size(); ++id) {
    const auto fields = [](const Graph::Node& node) {
      return std::tie(node.kind, node.size, node.members, node.variable, node.code, node.pointer_free, node.uniform,
                      node.is_guard, node.element_size, node.edges);
    };
    EXPECT_TRUE(fields(copy.nodes[id]) == fields(graph.nodes[id])) << id;
    EXPECT_EQ(copy.nodes[id].contents.words.size(), id == gate ? 1 : 0);
    if (graph.nodes[id].code != 0 && graph.nodes[id].kind == Graph::Kind::Heap) {
      EXPECT_EQ(copy.nodes[id].address, Address());
    }
  }
  EXPECT_EQ(copy.nodes[gate].contents.words.at(0).known, 1);
  EXPECT_EQ(copy.nodes[gate].contents.bit(0, 4, 0), true);
  const auto lists = [](const Graph::Holding& one) {
    return std::tie(one.goroutines, one.frames, one.deferred, one.others, one.waits);
  };
  EXPECT_TRUE(std::ranges::equal(copy.holdings, graph.holdings, {}, lists, lists));
  const auto rest = [](const Graph& one) {
    return std::tie(one.timers, one.in_hand, one.lent, one.type_names, one.function_values, one.inlined, one.swiss_maps,
                    one.channel.closed);
  };
  EXPECT_TRUE(rest(copy) == rest(graph));
}

TEST(Objects, AreRefusedIfATraceHasThemDamaged) {
  const Graph sound{.nodes = {{.size = 16, .edges = {{.offset = 8, .to = {0}}}}},
                    .holdings = {{.goroutines = {0}, .frames = {{Graph::Pointer{0}}}, .waits = {Graph::Pointer{}}}}};
  const auto replay = [&](void (*damage)(Graph&)) {
    Graph graph = sound;
    damage(graph);
    through_a_trace({.consistent = true,
                     .stacks = {{.frames = {{Pc(1)}}}},
                     .goroutines = {{.id = GoroutineId(1), .wait = Wait::Receive, .objects = {{Address(8)}}}},
                     .objects = std::make_shared<const Graph>(graph)});
  };
  EXPECT_NO_THROW(replay([](Graph&) {}));
  const std::vector<void (*)(Graph&)> damages{[](Graph& graph) { graph.nodes[0].edges[0].to.node = 1; },
                                              [](Graph& graph) { graph.nodes[0].edges[0].offset = 16; },
                                              [](Graph& graph) { graph.nodes[0].edges[0].type = 1; },
                                              [](Graph& graph) { graph.nodes[0].contents.words.assign(3, {1, 1, 1}); },
                                              [](Graph& graph) { graph.timers.emplace_back(); },
                                              [](Graph& graph) { graph.lent = {{0, 8}, {0, 0}}; },
                                              [](Graph& graph) { graph.type_names.clear(); },
                                              [](Graph& graph) { graph.holdings.clear(); },
                                              [](Graph& graph) { graph.holdings.push_back(graph.holdings[0]); },
                                              [](Graph& graph) { graph.holdings[0].goroutines = {1}; },
                                              [](Graph& graph) { graph.holdings[0].frames.clear(); },
                                              [](Graph& graph) { graph.holdings[0].waits.clear(); }};
  for (std::size_t index = 0; index < damages.size(); ++index) {
    EXPECT_THROW(replay(damages[index]), record::Malformed) << index;
  }
}

}  // namespace
}  // namespace chanwatch::test
