#include <gtest/gtest.h>

#include <cstring>
#include <numeric>
#include <random>
#include <set>

#include "collector/heap/graph.hpp"
#include "collector/heap/live_objects.hpp"
#include "collector/heap/spare_memory.hpp"
#include "tests/collector/go_build.hpp"
#include "tests/collector/reach.hpp"

namespace chanwatch::test {
namespace {

using Ids = std::set<std::size_t>;

// Objects of four words, in spans of one page.
class FakeHeap final : public Target {
 public:
  static constexpr std::uint64_t base = 0xc000000000;
  static constexpr std::size_t size = 32;

  explicit FakeHeap(std::size_t objects) : words((objects / per_span + 1) * per_span * 4) {}

  static std::uint64_t address(std::size_t id) { return base + id * size; }
  void point(std::size_t from, std::size_t slot, std::size_t to) { words[4 * from + slot] = address(to) + to % size; }

  const HeapImage& image() {
    std::vector<Span> spans;
    for (std::size_t first = 0; first < words.size() / 4; first += per_span) {
      spans.push_back({Address(address(first)), 1, size, per_span, true});
    }
    image_ = HeapImage(spans, room_);
    EXPECT_TRUE(image_.copy_from(*this));
    image_.index();
    return image_;
  }

  // The plain way.
  void spread(Words from, Ids& reached) const {
    for (const std::uint64_t word : from) {
      const std::size_t id = (word - base) / size;
      if (word != 0 && reached.insert(id).second) spread(Words(words).subspan(4 * id, 4), reached);
    }
  }

  const GoBinary& binary() const override { throw std::logic_error("a fake heap has no binary"); }
  std::uint64_t load_bias() const override { return 0; }
  bool read(Address from, std::span<std::byte> to) const override {
    std::memcpy(to.data(), &words[(from - Address(base)) / 8], to.size());
    return true;
  }
  std::size_t read(std::span<const Transfer> transfers) const override {
    for (const Transfer& transfer : transfers) read(transfer.from, transfer.to);
    return 0;
  }

  std::vector<std::uint64_t> words;

 private:
  static constexpr std::uint32_t per_span = go_runtime::page_size / size;

  BigVector<std::uint64_t> room_;
  HeapImage image_;
};

// A random heap, and goroutines that each wait on one object of it.
struct World {
  static constexpr std::size_t objects = 300;
  static constexpr std::size_t goroutines = 12;

  World(unsigned seed, std::size_t max_splits) : random(seed) {
    for (std::size_t edges = 150 + random() % 300; edges > 0; --edges) heap.point(any(), random() % 4, any());
    roots = {FakeHeap::address(any())};
    std::vector<Holder> holders;
    for (std::size_t i = 0; i < goroutines; ++i) {
      waited[i] = any();
      waits[i] = {Address(FakeHeap::address(waited[i]))};
      references[i] = {FakeHeap::address(waited[i]), FakeHeap::address(any()), FakeHeap::address(any())};
      holders.push_back({references[i], {&waits[i], 1}});
    }
    heap.spread(roots, live);
    graph = build_graph(heap.image(), std::array{Words(roots)}, holders, max_splits);
  }

  std::size_t any() { return random() % objects; }

  Ids held_by(std::size_t goroutine) const {
    Ids held = live;
    heap.spread(references[goroutine], held);
    return held;
  }

  std::mt19937 random;
  FakeHeap heap{objects};
  std::vector<std::uint64_t> roots;
  std::array<std::size_t, goroutines> waited{};
  std::array<WaitedObject, goroutines> waits;
  std::array<std::vector<std::uint64_t>, goroutines> references;
  Ids live;
  HeapGraph graph;
};

TEST(HeapGraph, HasExactlyTheHeapsPathsAndBytes) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const World world(seed, SIZE_MAX);
    for (std::size_t holder = 0; holder < World::goroutines; ++holder) {
      const Ids held = world.held_by(holder);
      std::vector<bool> reached = reached_from(world.graph.reach, holder + 1);
      reached[ReachGraph::roots] = true;
      for (std::size_t waiter = 0; waiter < World::goroutines; ++waiter) {
        ASSERT_EQ(reached[world.graph.waited[waiter]], held.contains(world.waited[waiter])) << "seed " << seed;
      }
      const std::vector<std::uint64_t>& bytes = world.graph.reach.bytes;
      ASSERT_EQ(std::inner_product(bytes.begin(), bytes.end(), reached.begin(), std::uint64_t{0}),
                held.size() * FakeHeap::size)
          << "seed " << seed;
    }
  }
}

TEST(HeapGraph, LosesNoPathAndNoDeadlockWhenItRunsOutOfNodes) {
  for (unsigned seed = 0; seed < 600; ++seed) {
    const World world(seed, seed % 6);
    Ids live = world.live;
    std::vector<bool> live_nodes = reached_from(world.graph.reach, ReachGraph::roots);
    for (std::size_t round = 0; round < World::goroutines; ++round) {
      for (std::size_t i = 0; i < World::goroutines; ++i) {
        if (live.contains(world.waited[i])) world.heap.spread(world.references[i], live);
        if (live_nodes[world.graph.waited[i]]) spread(world.graph.reach, i + 1, live_nodes);
      }
    }
    for (std::size_t waiter = 0; waiter < World::goroutines; ++waiter) {
      const ReachGraph::Node node = world.graph.waited[waiter];
      ASSERT_EQ(live_nodes[node], live.contains(world.waited[waiter])) << "seed " << seed;
      for (std::size_t holder = 0; holder < World::goroutines && node != ReachGraph::roots; ++holder) {
        if (!world.held_by(holder).contains(world.waited[waiter])) continue;
        ASSERT_TRUE(reached_from(world.graph.reach, holder + 1)[node]) << "seed " << seed;
      }
    }
  }
}

TEST(HeapGraph, KeepsASharedHeapInFewNodes) {
  constexpr std::size_t objects = 10'000;
  FakeHeap heap(objects);
  for (std::size_t id = 0; id + 2 < objects; ++id) {
    heap.point(id, 0, id + 1);
    heap.point(id, 1, id + 2);
  }
  const std::array<std::uint64_t, 2> entrances{FakeHeap::address(0), FakeHeap::address(5000)};
  const std::array holders{Holder{Words(entrances).first(1)}, Holder{Words(entrances).last(1)}};
  EXPECT_LT(build_graph(heap.image(), {}, holders, SIZE_MAX).reach.size(), 20);
}

TEST(HeapMarks, AreCompleteInAHeapLargeEnoughForSeveralThreads) {
  constexpr std::size_t objects = 1 << 20;
  FakeHeap heap(objects);
  std::mt19937 random(1);
  // A random tree over the even objects.
  for (std::size_t id = 2; id < objects; id += 2) {
    std::size_t slot = 0;
    do {
      slot = random() % (id / 2) * 8 + random() % 4;
    } while (heap.words[slot] != 0);
    heap.point(slot / 4, slot % 4, id);
  }
  const LiveObjects marks(heap.image(), std::array{Words(&FakeHeap::base, 1)});
  for (std::size_t id = 0; id < objects; ++id) ASSERT_EQ(marks.reached[id], id % 2 == 0) << id;
}

TEST(HeapImage, FindsEachByteOfEachObjectAndNothingElse) {
  BigVector<std::uint64_t> room;
  const std::array spans{Span{Address(0xc000000000), 1, 48, 165}, Span{Address(0xc000004000), 10, 27264, 3},
                         Span{Address(0x7f0000000000), 9000, 9000 * go_runtime::page_size, 1}};
  HeapImage image(spans, room);
  image.index();
  std::int64_t first = 0;
  for (const Span& span : spans) {
    ASSERT_TRUE(span.plausible());
    for (std::int64_t offset = -1; offset <= static_cast<std::int64_t>(span.bytes());
         offset += span.objects > 1 ? 1 : 4099) {
      std::int64_t id = -1;
      image.find(span.start + offset, [&](const HeapImage::Object& object) { id = object.id; });
      const bool inside = offset >= 0 && offset / span.object_size < span.objects;
      ASSERT_EQ(id, inside ? first + offset / static_cast<std::int64_t>(span.object_size) : -1) << offset;
    }
    first += span.objects;
  }
}

TEST(SpareMemory, IsHalfOfTheTightestLimit) {
  const TempDir root;
  const std::filesystem::path service = root.path() / "sys/fs/cgroup/slice/service";
  std::filesystem::create_directories(service);
  std::filesystem::create_directories(root.path() / "proc/self");
  write_file(root.path() / "proc/meminfo", "MemFree: 1 kB\nMemAvailable: 1000 kB\n");
  write_file(root.path() / "proc/self/cgroup", "0::/slice/service\n");
  write_file(service / "memory.max", "max\n");
  EXPECT_EQ(spare_memory(root.path()), 512'000);
  write_file(service / "../memory.max", "9000\n");
  write_file(service / "../memory.stat", "anon 1000\nfile 7000\n");
  EXPECT_EQ(spare_memory(root.path()), 4000);
}

TEST(SpareMemory, KeepsToTheLimitsOfVersion1) {
  const TempDir root;
  const std::filesystem::path top = root.path() / "sys/fs/cgroup/memory";
  std::filesystem::create_directories(top / "docker/shop");
  std::filesystem::create_directories(root.path() / "proc/self");
  write_file(root.path() / "proc/meminfo", "MemAvailable: 1000 kB\n");
  write_file(root.path() / "proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/shop\n0::/\n");
  write_file(top / "memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(spare_memory(root.path()), 512'000);
  write_file(top / "docker/shop/memory.limit_in_bytes", "9000\n");
  write_file(top / "docker/shop/memory.stat", "cache 7000\nrss 10\ntotal_rss 1000\n");
  EXPECT_EQ(spare_memory(root.path()), 4000);
  write_file(top / "memory.limit_in_bytes", "600\n");
  EXPECT_EQ(spare_memory(root.path()), 300);
}

}  // namespace
}  // namespace chanwatch::test
