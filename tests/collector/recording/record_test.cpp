#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <random>

#include "base/error.hpp"
#include "collector/recording/chunk.hpp"
#include "collector/recording/codec.hpp"
#include "collector/recording/playback.hpp"
#include "collector/recording/recorder.hpp"
#include "collector/recording/trace_writer.hpp"
#include "tests/collector/go_build.hpp"

namespace chanwatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

const GoBinary& sample() {
  static const GoBinary binary(test::build_go(test::testdata("binary_sample")));
  return binary;
}

auto fields(const Event& event) {
  return std::tuple(event.time, event.goroutine, event.pc, event.object, event.lost, event.kind);
}

auto fields(const Goroutine& one) {
  return std::tuple(one.id, one.created_at, one.stack, one.system, one.parked, one.wait, one.objects, one.node,
                    one.state, one.waiting_since, one.turn);
}

auto fields(const Snapshot& one) {
  std::vector<decltype(fields(Goroutine{}))> goroutines;
  std::ranges::transform(one.goroutines, std::back_inserter(goroutines), [](const auto& each) { return fields(each); });
  return std::tuple(one.consistent, one.over_limit, one.started, one.finished, one.pause, one.stacks, goroutines,
                    one.timers_pending, one.plugins_loaded, one.states, one.reach.bytes, one.reach.edge_starts,
                    one.reach.edges, one.reach_defect, one.last_id);
}

class RecordTest : public testing::Test {
 protected:
  // Of any magnitude.
  std::uint64_t number() { return random_() >> random_() % 64; }
  bool coin() { return random_() % 2 == 0; }
  std::uint32_t below(std::size_t limit) { return random_() % limit; }

  Events random_events(std::size_t count) {
    Events events(count);
    for (Event& event : events)
      event = {number(), GoroutineId(number()), Pc(random_() % 50), number(), below(3), below(CW_EVENT_KINDS)};
    return events;
  }

  Look random_look() {
    Snapshot snapshot{.consistent = coin(),
                      .over_limit = coin(),
                      .started = number(),
                      .finished = number(),
                      .pause = number(),
                      .last_id = GoroutineId(number()),
                      .timers_pending = coin(),
                      .plugins_loaded = coin(),
                      .states = {"", "select"},
                      .reach_defect = "é"};
    const std::uint32_t size = 1 + below(20);
    snapshot.reach.edge_starts = {0};
    for (std::uint32_t index = 0; index < size; ++index) {
      snapshot.stacks.push_back({std::vector<StackFrame>(below(4), {Pc(number()), coin()}), coin(), coin()});
      snapshot.goroutines.push_back(
          {GoroutineId(number() << 5 | index), Pc(number()), below(size), coin(), coin(), static_cast<Wait>(below(12)),
           std::vector<WaitedObject>(below(3), {Address(number()), coin(), below(size)}), below(size),
           static_cast<std::uint16_t>(below(2)), 0, number(), static_cast<std::uint8_t>(number())});
      snapshot.reach.bytes.push_back(number());
      snapshot.reach.edges.insert(snapshot.reach.edges.end(), below(3), below(size));
      snapshot.reach.edge_starts.push_back(snapshot.reach.edges.size());
    }
    return {snapshot, static_cast<Look::Purpose>(below(5)), coin() ? Depth::Heap : Depth::Goroutines, "why"};
  }

  std::vector<Record> play() {
    const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    Playback playback(file.get(), "the trace");
    model_ = playback.take_model();
    std::vector<Record> records;
    while (std::optional<Record> record = playback.next()) records.push_back(std::move(*record));
    defects_ = playback.take_defects();
    return records;
  }

  template <typename Fact>
  static std::vector<Fact> only(const std::vector<Record>& records) {
    std::vector<Fact> facts;
    for (const Record& record : records) {
      if (const auto* fact = std::get_if<Fact>(&record)) facts.push_back(*fact);
    }
    return facts;
  }

  static Events all_events(const std::vector<Record>& records) {
    Events all;
    for (const Events& events : only<Events>(records)) all.insert(all.end(), events.begin(), events.end());
    return all;
  }

  record::TraceWriter writer(std::size_t window) {
    return {record::TraceFile(path_), {}, sample(), Recorder::prepare(sample(), ""), window};
  }

  std::mt19937_64 random_{7};
  std::string path_ = test::scratch_path("trace");
  std::string model_;
  std::vector<std::string> defects_;
};

TEST_F(RecordTest, GivesBackWhatItWasGiven) {
  const std::string model(3 << 20, 'm');
  Recorder recorder({path_}, {.program = "sample"}, sample(), Recorder::prepare(sample(), model));
  Events events;
  std::vector<Look> looks;
  for (int round = 0; round < 50; ++round) {
    const Events some = random_events(round == 7 ? 150'000 : below(500));
    events.insert(events.end(), some.begin(), some.end());
    recorder.add_events(some);
    recorder.add(looks.emplace_back(random_look()));
  }
  recorder.add(Fault{1, GoroutineId(2), Address(3), Pc(4), 5, CW_CLOSE_NIL, 2, {Pc(8), Pc(9)}});
  recorder.finish({.dropped = 6, .cost = Cost{.seconds = 1.5}});

  const std::vector<Record> records = play();
  EXPECT_THAT(defects_, IsEmpty());
  EXPECT_TRUE(model_ == model);
  const auto by_fields = [](const auto& one, const auto& other) { return fields(one) == fields(other); };
  EXPECT_TRUE(std::ranges::equal(all_events(records), events, by_fields));
  EXPECT_TRUE(std::ranges::equal(only<Look>(records), looks, by_fields, &Look::snapshot, &Look::snapshot));
  EXPECT_TRUE(std::ranges::equal(only<Look>(records), looks, {}, &Look::purpose, &Look::purpose));
  EXPECT_EQ(only<Fault>(records).at(0).pcs[1], Pc(9));
  EXPECT_EQ(std::get<Closing>(records.back()).dropped, 6U);
  EXPECT_EQ(std::get<Closing>(records.back()).cost->seconds, 1.5);
}

TEST_F(RecordTest, AWindowHasTheLatestFactsAndTheSymbolsOfAll) {
  constexpr std::size_t window = 20'000;
  const Pc pc = sample().function_named("main.main")->entry + 1;
  record::TraceWriter out = writer(window);
  for (std::uint64_t time = 1; time <= 100; ++time) {
    Events events = random_events(100);
    for (Event& event : events) event = {time, event.goroutine, pc, event.object};
    out.add(std::vector<Record>{events}, {});
  }
  EXPECT_FALSE(std::filesystem::exists(path_));
  out.write_window({});
  out.close({}, {});

  const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  Playback playback(file.get(), "the trace");
  EXPECT_TRUE(std::holds_alternative<Gap>(*playback.next()));
  EXPECT_EQ(playback.symbols().frames_at(pc - 1).at(0).function, "main.main");
  const Events events = all_events(play());
  EXPECT_THAT(defects_, IsEmpty());
  EXPECT_EQ(events.front().kind, CW_GAP);
  EXPECT_EQ(events.back().time, 100U);
  EXPECT_EQ(events.back().lost, 1U);
  EXPECT_THAT(events.size(), testing::AllOf(testing::Gt(window / 20), testing::Lt(window / 5)));
}

TEST_F(RecordTest, AWindowKeepsItsLatestConsistentLook) {
  record::TraceWriter out = writer(20'000);
  for (const std::uint64_t time : {1, 2})
    out.add(std::vector<Record>{Look{{.consistent = true, .finished = time}}}, {});
  for (int round = 0; round < 100; ++round) out.add(std::vector<Record>{random_events(100)}, {});
  out.write_window({});
  out.close({}, {});
  const std::vector<Look> looks = only<Look>(play());
  ASSERT_EQ(looks.size(), 1U);
  EXPECT_EQ(looks[0].snapshot.finished, 2U);
}

TEST_F(RecordTest, TwoRecordersNeverShareAFile) {
  record::TraceFile first(path_);
  record::TraceFile second(path_);
  first.open();
  EXPECT_THAT([&] { second.open(); }, ThrowsMessage<Error>(HasSubstr("exists")));
  second.open_beside();
  EXPECT_EQ(second.path(), path_ + ".2");
}

TEST_F(RecordTest, AWindowDoesNotWaitForAPipesReader) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  record::TraceWriter out = writer(20'000);
  EXPECT_THAT([&] { out.write_window({}); }, ThrowsMessage<Error>(HasSubstr("nothing reads it")));
}

TEST_F(RecordTest, AFileThatFallsBehindMakesAGapAndNoWait) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  auto recorder = std::make_unique<Recorder>(Recorder::Options{"/proc/self/fd/" + std::to_string(ends[1])}, Opening{},
                                             sample(), Recorder::prepare(sample(), ""));
  writing = {};
  const Events events(100'000, {.time = 1});
  for (int round = 0; round < 30; ++round) recorder->add_events(events);
  EXPECT_THAT(recorder->take_news().failure, HasSubstr("too slow"));
  recorder->add(Look{{.consistent = true}});

  path_ = "/proc/self/fd/" + std::to_string(ends[0]);
  std::vector<Record> records;
  std::thread reader([&] { records = play(); });
  recorder->finish({});
  recorder.reset();
  reader.join();
  EXPECT_EQ(only<Gap>(records).size(), 1U);
  EXPECT_EQ(only<Look>(records).size(), 1U);
  EXPECT_THAT(defects_, ElementsAre(HasSubstr("fell behind")));
}

TEST_F(RecordTest, ReadingGoesOnInsideAChunkThatAFullDiskCut) {
  record::TraceWriter out = writer(0);
  out.add(std::vector<Record>{random_events(10)}, {});
  out.add(std::vector<Record>{random_events(5000)}, {});
  std::filesystem::resize_file(path_, std::filesystem::file_size(path_) - 1000);
  out.add(std::vector<Record>{random_events(20)}, {});
  out.close({}, {});
  EXPECT_EQ(all_events(play()).size(), 10U + 1 + 20);
  EXPECT_THAT(defects_, ElementsAre(HasSubstr("are damaged")));
}

TEST_F(RecordTest, AnIndexOutOfRangeIsDamageDespiteItsChecksum) {
  record::TraceWriter out = writer(0);
  const std::vector<std::function<void(Snapshot&)>> spoilers{
      [](Snapshot& snapshot) { snapshot.goroutines[0].stack = 99; },
      [](Snapshot& snapshot) { snapshot.goroutines[0].state = 99; },
      [](Snapshot& snapshot) { snapshot.goroutines[0].node = 99; },
      [](Snapshot& snapshot) { snapshot.goroutines[0].wait = static_cast<Wait>(99); },
      [](Snapshot& snapshot) { snapshot.goroutines[0].objects = {{.node = 99}}; },
      [](Snapshot& snapshot) {
        snapshot.reach.edges.push_back(99);
        ++snapshot.reach.edge_starts.back();
      }};
  for (const auto& spoil : spoilers) {
    Look look = random_look();
    spoil(look.snapshot);
    out.add(std::vector<Record>{look}, {});
  }
  out.close({}, {});
  EXPECT_THAT(only<Look>(play()), IsEmpty());
  EXPECT_THAT(defects_, testing::AllOf(testing::SizeIs(spoilers.size()), testing::Each(HasSubstr("out of range"))));
}

TEST_F(RecordTest, AnOversizedRecordIsRefusedUnread) {
  writer(0).add(std::vector<Record>{random_events(1)}, {});
  const record::PackedChunk bomb{"", 3U << 30};
  std::ofstream(path_, std::ios::binary | std::ios::app) << record::bytes_of(bomb.header(99));
  EXPECT_THAT([&] { play(); }, ThrowsMessage<Error>(HasSubstr("a record of 3221225472 bytes at byte")));
}

TEST_F(RecordTest, ALookThatWouldFillTheMemoryIsRefusedUndecoded) {
  writer(0).add(std::vector<Record>{random_events(1)}, {});
  capnp::MallocMessageBuilder message;
  record::wire::Look::Builder look = message.initRoot<record::wire::Chunk>().initFacts().initRecords(1)[0].initLook();
  record::write_look(look, {{.stacks = {{}}, .states = {""}}});
  constexpr unsigned goroutines = 6'000'000;
  look.setGoroutineCount(goroutines);
  using Builder = record::wire::Look::Builder;
  for (const auto column : {&Builder::initIds, &Builder::initCreators, &Builder::initStacks, &Builder::initConditions,
                            &Builder::initStateIndices, &Builder::initWaitingSince, &Builder::initTurns,
                            &Builder::initNodes, &Builder::initObjectCounts}) {
    (look.*column)(goroutines);
  }
  const record::PackedChunk bomb = record::pack(message);
  EXPECT_LT(bomb.stored.size(), 10'000U);
  std::ofstream(path_, std::ios::binary | std::ios::app) << record::bytes_of(bomb.header(99)) << bomb.stored;
  EXPECT_THAT(only<Look>(play()), IsEmpty());
  EXPECT_THAT(defects_, testing::Contains(HasSubstr("would take over 256 MiB")));
}

}  // namespace
}  // namespace chanwatch
