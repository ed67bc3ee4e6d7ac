#include "collector/recording/recorder.hpp"

#include <condition_variable>
#include <mutex>

#include "base/quiet_thread.hpp"
#include "collector/recording/codec.hpp"
#include "collector/recording/trace_writer.hpp"

namespace chanwatch {
namespace {

constexpr auto flush_period = std::chrono::milliseconds(250);
constexpr std::size_t most_waiting_bytes = 32 << 20;
constexpr std::size_t largest_batch = record::most_events_in_a_record * sizeof(Event);

// A window loses a whole chunk at a time. Events take about a tenth of their size in one.
std::size_t batch_bytes(std::size_t window) { return window == 0 ? largest_batch : std::min(window, largest_batch); }

std::size_t bytes_in(const ObjectGraph& graph) {
  std::size_t bytes = graph.function_values.size() * sizeof(Pc);
  for (const ObjectGraph::Node& node : graph.nodes) {
    bytes += sizeof node + std::span(node.edges).size_bytes() + std::span(node.contents.words).size_bytes();
  }
  for (const ObjectGraph::Holding& holding : graph.holdings) {
    bytes += sizeof holding + std::span(holding.goroutines).size_bytes() + std::span(holding.frames).size_bytes();
    for (const ObjectGraph::Pointers& frame : holding.frames) bytes += std::span(frame).size_bytes();
  }
  return bytes;
}

std::size_t bytes_in(const Record& record) {
  const auto* look = std::get_if<Look>(&record);
  if (look == nullptr) return sizeof record;
  const Snapshot& snapshot = look->snapshot;
  std::size_t bytes = snapshot.goroutines.size() * (sizeof(Goroutine) + sizeof(WaitedObject)) +
                      snapshot.reach.size() * 12 + snapshot.reach.edges.size() * sizeof(ReachGraph::Node);
  for (const Stack& stack : snapshot.stacks) bytes += sizeof stack + stack.frames.size() * sizeof(StackFrame);
  return sizeof record + bytes + (snapshot.objects ? bytes_in(*snapshot.objects) : 0);
}

// What becomes one chunk.
struct Batch {
  std::vector<Record> records;
  std::size_t bytes = 0;
  bool writes_window = false;
  std::optional<Closing> closing;
};

}  // namespace

struct Recorder::Parts {
  Parts(const Options& options, const Opening& opening, const GoBinary& binary,
        std::shared_ptr<const Preamble> preamble)
      : writer(record::TraceFile(options.path), opening, binary, std::move(preamble), options.window),
        full_batch(batch_bytes(options.window)),
        thread(start_quiet_thread([this](const std::stop_token& stop) { write_until(stop); })) {}

  // These two need the lock.
  Batch& open_batch() {
    if (batches.empty() || batches.back().bytes >= full_batch || batches.back().closing) {
      wake.notify_one();
      batches.emplace_back();
    }
    return batches.back();
  }

  // A pause is rare and may be the proof, so it has room that events cannot take.
  bool has_room(bool precious) {
    const bool room = waiting_bytes < (precious ? 2 : 1) * most_waiting_bytes;
    if (!room && !in_gap) {
      open_batch().records.emplace_back(Gap{});
      fail("the trace has a gap, as its file is too slow");
    }
    in_gap = !room;
    return room;
  }

  void fail(const std::string& why) {
    if (!std::exchange(failed, true)) news.failure = why;
  }

  void write(const Batch& batch, const std::stop_token& stop) {
    const auto attempt = [&](const auto& step) {
      try {
        step();
        return true;
      } catch (const std::exception& error) {
        const std::lock_guard lock(mutex);
        fail(error.what());
        return false;
      }
    };
    if (!batch.records.empty()) attempt([&] { writer.add(batch.records, stop); });
    const bool wrote_window = batch.writes_window && attempt([&] { writer.write_window(stop); });
    if (batch.closing) attempt([&] { writer.close(*batch.closing, stop); });
    const std::lock_guard lock(mutex);
    waiting_bytes -= batch.bytes;
    if (wrote_window) news.window_path = writer.path();
  }

  std::optional<Batch> next_batch(const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    wake.wait(lock, stop, [&] { return !batches.empty(); });
    wake.wait_for(lock, stop, flush_period,
                  [&] { return batches.size() > 1 || (!batches.empty() && batches.front().closing); });
    if (batches.empty()) return std::nullopt;
    Batch batch = std::move(batches.front());
    batches.pop_front();
    return batch;
  }

  void write_until(const std::stop_token& stop) {
    while (const std::optional<Batch> batch = next_batch(stop)) write(*batch, stop);
  }

  void close(Closing closing, bool writes_window) {
    const std::lock_guard lock(mutex);
    Batch& batch = open_batch();
    batch.closing = std::move(closing);
    batch.writes_window = writes_window;
    wake.notify_one();
  }

  record::TraceWriter writer;
  std::size_t full_batch;
  mutable std::mutex mutex;  // Never held over I/O.
  std::condition_variable_any wake;
  std::deque<Batch> batches;
  std::size_t waiting_bytes = 0;
  bool in_gap = false;
  bool failed = false;
  News news;
  std::jthread thread;
};

void Recorder::check(const Options& options) { const record::TraceFile file(options.path); }

std::size_t Recorder::buffer_bytes(const Options& options) { return options.window + most_waiting_bytes; }

std::shared_ptr<const Recorder::Preamble> Recorder::prepare(const GoBinary& binary, std::string_view model) {
  return std::make_shared<const Preamble>(binary, model);
}

Recorder::Recorder(const Options& options, const Opening& opening, const GoBinary& binary,
                   std::shared_ptr<const Preamble> preamble)
    : parts_(std::make_unique<Parts>(options, opening, binary, std::move(preamble))) {}

Recorder::~Recorder() = default;

void Recorder::add_events(std::span<const Event> events) {
  const std::lock_guard lock(parts_->mutex);
  while (!events.empty() && parts_->has_room(false)) {
    Batch& batch = parts_->open_batch();
    if (batch.records.empty() || !std::holds_alternative<Events>(batch.records.back())) {
      batch.records.emplace_back(Events{});
    }
    const std::size_t room = (parts_->full_batch - batch.bytes + sizeof(Event) - 1) / sizeof(Event);
    const std::span<const Event> taken = events.first(std::min(room, events.size()));
    auto& kept = std::get<Events>(batch.records.back());
    kept.insert(kept.end(), taken.begin(), taken.end());
    batch.bytes += taken.size_bytes();
    parts_->waiting_bytes += taken.size_bytes();
    events = events.subspan(taken.size());
  }
}

void Recorder::add(Record record) {
  const std::size_t bytes = bytes_in(record);
  const auto* look = std::get_if<Look>(&record);
  const std::lock_guard lock(parts_->mutex);
  if (parts_->has_room(look == nullptr || look->snapshot.consistent)) {
    Batch& batch = parts_->open_batch();
    batch.records.push_back(std::move(record));
    batch.bytes += bytes;
    parts_->waiting_bytes += bytes;
  }
}

void Recorder::write_window(Closing closing) { parts_->close(std::move(closing), true); }

void Recorder::finish(Closing closing) {
  parts_->close(std::move(closing), false);
  parts_->thread.request_stop();
  parts_->thread.join();
}

Recorder::News Recorder::take_news() {
  const std::lock_guard lock(parts_->mutex);
  return std::exchange(parts_->news, {});
}

bool Recorder::failed() const {
  const std::lock_guard lock(parts_->mutex);
  return parts_->failed;
}

}  // namespace chanwatch
