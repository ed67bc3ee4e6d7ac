#include <gmock/gmock.h>

#include <cstring>
#include <random>
#include <set>

#include "collector/heap/walk.hpp"
#include "collector/snapshot/goroutine_reader.hpp"
#include "collector/snapshot/inspector.hpp"
#include "collector/snapshot/pause.hpp"
#include "tests/collector/live_target.hpp"
#include "tests/collector/reach.hpp"

namespace chanwatch::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using Names = std::set<std::string>;

// A scene whose goroutines are named for whether they can be released.
struct Scene : LiveTarget {
  explicit Scene(const std::string& scene, const Variant& variant = {}, int count = 0)
      : LiveTarget(scene, variant, count) {}

  // Until every named goroutine is blocked, and no more are being named. A busy scene may be slow to name its last.
  void begin(std::size_t least_held = 0) {
    run_until("ready");
    ASSERT_TRUE(eventually([&] {
      const std::size_t before = names.size();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      std::istringstream facts(read_file(facts_path()));
      std::string name;
      for (std::uint64_t id = 0; facts >> name >> id;) {
        if (name.starts_with("held-") || name.starts_with("lost-")) names[GoroutineId(id)] = name;
      }
      const auto is_waiter = [&](const Goroutine& one) { return one.wait != Wait::None && names.contains(one.id); };
      return names.size() == before && named("held-").size() >= least_held &&
             std::ranges::count_if(inspector.look().goroutines, is_waiter) == std::ssize(names);
    }));
  }

  Names named(std::string_view prefix) const {
    Names found;
    for (const auto& [id, name] : names) {
      if (name.starts_with(prefix)) found.insert(name);
    }
    return found;
  }

  Names stuck(const Snapshot& snapshot) const {
    if (snapshot.reach.empty()) return {"no walk: " + snapshot.defect + snapshot.reach_defect};
    std::vector<bool> live = reached_from(snapshot.reach, ReachGraph::roots);
    for (std::vector<bool> before; live != before;) {
      before = live;
      for (const Goroutine& goroutine : snapshot.goroutines) {
        for (const WaitedObject& object : goroutine.objects) {
          if (live[object.node]) spread(snapshot.reach, goroutine.node, live);
        }
      }
    }
    Names found;
    for (const Goroutine& goroutine : snapshot.goroutines) {
      if (!live[goroutine.node]) found.insert(names.contains(goroutine.id) ? names.at(goroutine.id) : "unnamed");
    }
    return found;
  }

  const Goroutine& in(const Snapshot& snapshot, const std::string& name) const {
    return snapshot.goroutines.at(std::ranges::find(snapshot.goroutines, GoroutineId(fact(name)), &Goroutine::id) -
                                  snapshot.goroutines.begin());
  }

  Inspector inspector{process};
  std::map<GoroutineId, std::string> names;
};

class HeapOn : public testing::TestWithParam<Variant> {};
INSTANTIATE_TEST_SUITE_P(Builds, HeapOn, testing::ValuesIn(variants()), testing::PrintToStringParamName());

TEST_P(HeapOn, TellsHeldChannelsFromLostOnes) {
  Scene scene("holders", GetParam());
  scene.begin();
  EXPECT_GE(scene.named("held-").size(), 19);
  const Snapshot paused = scene.inspector.stop_and_look(Depth::Heap);
  EXPECT_EQ(scene.stuck(paused), scene.named("lost-"));
  EXPECT_EQ(scene.stuck(scene.inspector.look(Depth::Heap)), scene.named("lost-"));

  const auto& cases = scene.in(paused, "held-select").objects;
  EXPECT_EQ(std::ranges::count(cases, ReachGraph::roots, &WaitedObject::node), 1) << "a channel leads to its waiter";
}

TEST(Heap, FindsAddressesThatAreKeptAsIntegers) {
  Scene scene("integers");
  scene.begin();
  EXPECT_EQ(scene.named("held-").size(), 6);
  EXPECT_EQ(scene.named("lost-").size(), 3);
  EXPECT_EQ(scene.stuck(scene.inspector.stop_and_look(Depth::Heap)), scene.named("lost-"));
}

TEST_P(HeapOn, FindsPointersInFramesThatHaveNoMap) {
  Scene scene("unmapped", GetParam());
  scene.begin();
  EXPECT_THAT(scene.named("held-"), ElementsAre("held-by-faulting-frame", "held-by-reflected-call"));
  EXPECT_THAT(scene.stuck(scene.inspector.stop_and_look(Depth::Heap)), IsEmpty());
}

TEST_P(HeapOn, NeverLosesAPointerInMotion) {
  Scene scene("relays", GetParam());
  scene.begin(7);
  const char* more = std::getenv("CHANWATCH_TEST_PAUSES");
  Names ever_stuck;
  for (int left = more != nullptr ? std::atoi(more) : 100; left > 0; --left) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    const Snapshot snapshot = scene.inspector.stop_and_look(Depth::Heap);
    if (!snapshot.reach.empty()) ever_stuck.merge(scene.stuck(snapshot));
    if (snapshot.reach.empty()) std::printf("no walk: %s%s\n", snapshot.defect.c_str(), snapshot.reach_defect.c_str());
  }
  EXPECT_THAT(ever_stuck, ElementsAre("lost-channel"));
}

TEST_P(HeapOn, GivesLabelsStatesWaitTimesAndSizes) {
  for (const int count : {2, 27}) {  // 27 leaves a map in the middle of growing.
    Scene scene("details", GetParam(), count);
    scene.run_until("ready");
    const Snapshot snapshot = scene.inspector.stop_and_look(Depth::Heap);
    Labels labels;
    for (int i = 0; i < count; ++i) labels.emplace_back("key" + std::to_string(100 + i), "välue" + std::to_string(i));
    const Goroutine& labelled = scene.in(snapshot, "labelled");
    EXPECT_EQ(snapshot.label_sets.at(labelled.labels), labels);
    EXPECT_EQ(snapshot.states.at(labelled.state), "chan receive");
    EXPECT_GT(labelled.waiting_since, snapshot.started - 120'000'000'000 * (snapshot.started > 120'000'000'000));
    EXPECT_LT(labelled.waiting_since, snapshot.started);
    EXPECT_EQ(snapshot.states.at(scene.in(snapshot, "sleeper").state), "sleep");

    const Goroutine& hoarder = scene.in(snapshot, "hoarder");
    EXPECT_THAT(snapshot.label_sets.at(hoarder.labels), IsEmpty());
    EXPECT_NEAR(snapshot.reach.bytes.at(hoarder.node), 5 << 20, 64 << 10);
  }
}

TEST(Heap, FollowsPlugins) {
  const Variant host{"plugins", {.flags = {"-tags=plugins"}, .env = {"CGO_ENABLED=1"}}};
  Scene scene("plugin", host);
  std::filesystem::rename(
      build_go(testdata("live_target") / "plugin", {.flags = {"-buildmode=plugin"}, .env = host.build.env}),
      scene.facts_path() + ".so");
  scene.begin();
  EXPECT_EQ(scene.named("held-").size(), 2);
  EXPECT_THAT(scene.stuck(scene.inspector.stop_and_look(Depth::Heap)), ElementsAre("lost-channel"));
}

// A process as it would be if some words of it were different.
class EditedProcess final : public Target {
 public:
  explicit EditedProcess(const Process& process) : process_(process), layout(read_runtime_layout(process.binary())) {}

  Snapshot look(std::span<const StoppedThread> threads, std::uint64_t max_bytes = 1 << 28) {
    CopyRoom room;
    HeapCopy copy(*this, layout, room, max_bytes);
    Snapshot snapshot = GoroutineReader(*this, layout).take(threads, &copy.goroutines);
    if (!snapshot.defect.empty()) return snapshot;
    Memory memory(*this);
    snapshot.reach_defect = copy_heap(copy, memory, snapshot, threads);
    if (snapshot.reach_defect.empty()) walk_heap(copy, maps_, snapshot);
    return snapshot;
  }

  std::uint64_t word(Address at) const { return read_word(at).value(); }
  Address pointer(Address at) const { return Address(word(at)); }

  // The runtime's records of the spans that hold objects.
  std::vector<Address> spans() const {
    std::vector<Address> records;
    for (std::uint64_t i = 0; i < word(Address(layout.globals.allspans) + 8); ++i) {
      const Address record = pointer(pointer(Address(layout.globals.allspans)) + 8 * i);
      if ((word(record + layout.span.state) & 0xff) == go_runtime::span_in_use) records.push_back(record);
    }
    return records;
  }

  const GoBinary& binary() const override { return process_.binary(); }
  std::uint64_t load_bias() const override { return 0; }
  bool read(Address from, std::span<std::byte> to) const override {
    if (hole - from < to.size() || !process_.read(from, to)) return false;
    for (auto edit = edits.lower_bound(from); edit != edits.end() && edit->first + 8 <= from + to.size(); ++edit) {
      std::memcpy(&to[edit->first - from], &edit->second, 8);
    }
    return true;
  }
  std::size_t read(std::span<const Transfer> transfers) const override {
    return std::ranges::count_if(
        transfers, [&](const Transfer& piece) { return !piece.to.empty() && !read(piece.from, piece.to); });
  }

 private:
  const Process& process_;
  StackMaps maps_{process_.binary()};

 public:
  const RuntimeLayout layout;
  std::map<Address, std::uint64_t> edits;
  Address hole;  // Cannot be read.
};

void paused(const Scene& scene, const PauseWork& work) { ASSERT_EQ(while_paused(scene.process, work).defect, ""); }

TEST(Heap, FindsAPointerThatIsOnlyInARegister) {
  for (const char* name : {"register", "vector"}) {
    Scene scene(name);
    scene.begin();
    EditedProcess edited_process(scene.process);
    const Address channel = scene.in(scene.inspector.look(), "held-by-register").objects.at(0).address;
    // Other registers may lead to it by chance, so they are cleared. A signal's frame may have a copy for a moment.
    EXPECT_TRUE(eventually([&] {
      bool lost = false;
      paused(scene, [&](std::span<const StoppedThread> threads) {
        EXPECT_THAT(scene.stuck(edited_process.look(threads)), IsEmpty()) << name;
        std::vector<StoppedThread> edited(threads.begin(), threads.end());
        const auto is_another = [&](std::uint64_t word) { return Address(word) != channel; };
        for (StoppedThread& thread : edited) std::ranges::replace_if(thread.registers, is_another, 0);
        EXPECT_THAT(scene.stuck(edited_process.look(edited)), IsEmpty()) << name;
        for (StoppedThread& thread : edited) thread.registers.clear();
        lost = scene.stuck(edited_process.look(edited)).contains("held-by-register");
      });
      return lost;
    })) << name;
  }
}

TEST(Heap, FindsFinalizersAndCleanupsThatASweeperHasTakenOffTheirSpan) {
  Scene scene("holders");
  scene.begin();
  paused(scene, [&](std::span<const StoppedThread> threads) {
    EditedProcess edited_process(scene.process);
    const RuntimeLayout& layout = edited_process.layout;
    std::vector<StoppedThread> with_sweeper(threads.begin(), threads.end());
    with_sweeper.emplace_back();
    std::vector<Address> swept;
    for (const Address span : edited_process.spans()) {
      for (Address at = edited_process.pointer(span + layout.span.specials); at != 0;
           at = edited_process.pointer(at + layout.special.next)) {
        with_sweeper.back().registers.push_back(at.value());
        swept.push_back(span);
      }
      edited_process.edits[span + layout.span.specials] = 0;
    }
    EXPECT_THAT(scene.stuck(edited_process.look(with_sweeper)),
                IsSupersetOf({"held-by-finalizer-closure", "held-by-finalized-object", "held-by-cleanup-argument"}));
    for (const Address span : swept) {
      const Address field = span + layout.span.sweep_generation;
      edited_process.edits[field] = edited_process.word(field) >> 32 << 32 |
                                    (edited_process.word(Address(layout.globals.sweepgen)) - 1) << 32 >> 32;
    }
    EXPECT_THAT(scene.stuck(edited_process.look(with_sweeper)), testing::Each(testing::StartsWith("lost-")));
  });
}

TEST(Heap, RefusesWhatItCannotReadOrTrust) {
  Scene scene("holders");
  scene.begin();
  paused(scene, [&](std::span<const StoppedThread> threads) {
    EditedProcess edited_process(scene.process);
    const RuntimeLayout& layout = edited_process.layout;
    const auto expect_refusal = [&](const std::map<Address, std::uint64_t>& edits, const std::string& reason) {
      edited_process.edits = edits;
      const Snapshot snapshot = edited_process.look(threads);
      EXPECT_TRUE(snapshot.reach.empty()) << reason;
      EXPECT_THAT(snapshot.reach_defect, HasSubstr(reason));
      edited_process.edits.clear();
    };
    EXPECT_THAT(edited_process.look(threads, 1 << 20).reach_defect, HasSubstr("more than the 1 MiB"));
    const std::vector<Address> spans = edited_process.spans();
    const Address finalizers = edited_process.pointer(Address(layout.globals.allfin));
    expect_refusal({{Address(layout.globals.allspans) + 8, UINT64_MAX}}, "damaged");
    expect_refusal({{Address(layout.globals.allspans) + 8, 1}}, "leaves out a goroutine");
    expect_refusal({{spans[0] + layout.span.object_size, 0}}, "damaged");
    expect_refusal({{spans[0] + layout.span.start, edited_process.word(spans[1] + layout.span.start)}}, "damaged");
    expect_refusal({{finalizers, finalizers.value()}}, "circular");
    for (const Address span : spans) {
      if (const Address special = edited_process.pointer(span + layout.span.specials); special != 0) {
        expect_refusal({{special + layout.special.next, special.value()}}, "damaged");
      }
      if (edited_process.word(span + layout.span.object_size) > 700'000)
        edited_process.hole = edited_process.pointer(span + layout.span.start);
    }
    expect_refusal({}, "cannot be read");
  });
}

TEST(Heap, SurvivesRandomDamage) {
  Scene scene("holders");
  scene.begin();
  paused(scene, [&](std::span<const StoppedThread> threads) {
    EditedProcess edited_process(scene.process);
    const auto& globals = edited_process.layout.globals;
    std::vector<Address> records = edited_process.spans();
    for (std::uint64_t i = 0; i < edited_process.word(Address(globals.allglen)); ++i) {
      records.push_back(edited_process.pointer(edited_process.pointer(Address(globals.allgptr)) + 8 * i));
      records.push_back(edited_process.pointer(records.back() + edited_process.layout.g.saved_sp));
    }
    for (int i = 0; i < 20; ++i) {
      records.insert(records.end(), {edited_process.pointer(Address(globals.allm)),
                                     Address(edited_process.binary().module_data() + 160), Address(globals.allspans)});
    }
    std::mt19937_64 random(1);
    const auto any_field = [&] { return records[random() % records.size()] + random() % 24 * 8; };
    int walked = 0;
    for (int round = 0; round < 400; ++round) {
      edited_process.edits.clear();
      for (int i = 0; i < 4; ++i) {
        const Address field = any_field();
        const std::uint64_t flipped = edited_process.read_word(field).value_or(0) ^ std::uint64_t{1} << random() % 48;
        edited_process.edits[field] =
            std::array{random(), any_field().value(), field.value(), flipped, UINT64_MAX}[random() % 5];
      }
      const Snapshot snapshot = edited_process.look(threads);
      EXPECT_EQ(snapshot.reach.empty(), !(snapshot.defect + snapshot.reach_defect).empty());
      walked += scene.stuck(snapshot).contains("lost-channel") ? 1 : 0;
    }
    EXPECT_GT(walked, 40);
  });
}

}  // namespace
}  // namespace chanwatch::test
