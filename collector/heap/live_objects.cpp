#include "collector/heap/live_objects.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "collector/heap/frontier.hpp"
#include "collector/heap/parallel.hpp"

namespace chanwatch {
namespace {

// Where threads with work leave some for those without. The marking is over when it is empty and nobody has any.
class WorkQueue {
 public:
  explicit WorkQueue(std::span<const Words> roots) : work_(roots.begin(), roots.end()) {}

  // Waits for work, and returns false if there will be none. Whoever gets some must call finish().
  bool take(Frontier& frontier) {
    std::unique_lock lock(mutex_);
    while (work_.empty() && working_ > 0) {
      wanted_.store(true, std::memory_order_relaxed);
      changed_.wait(lock);
    }
    if (work_.empty()) return false;
    for (const Words words : work_) frontier.push(words);
    work_.clear();
    ++working_;
    return true;
  }

  void offer(Frontier& frontier) {
    if (!wanted_.load(std::memory_order_relaxed)) return;
    const std::vector<Words> share = frontier.share();
    if (share.empty()) return;
    const std::lock_guard lock(mutex_);
    work_.insert(work_.end(), share.begin(), share.end());
    wanted_.store(false, std::memory_order_relaxed);
    changed_.notify_all();
  }

  void finish() {
    const std::lock_guard lock(mutex_);
    if (--working_ == 0) changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Words> work_;
  unsigned working_ = 0;
  std::atomic<bool> wanted_ = false;
};

}  // namespace

LiveObjects::LiveObjects(const HeapImage& image, std::span<const Words> roots) : reached(image.objects()) {
  WorkQueue queue(roots);
  bytes = run_parallel(thread_count_for(image.copied_bytes()), [&](unsigned /*member*/) {
    std::uint64_t marked = 0;
    std::uint8_t* const marks = reached.data();
    for (Frontier frontier(image); queue.take(frontier);) {
      // Also when memory runs out, or the others would wait for ever.
      const std::unique_ptr<WorkQueue, decltype([](WorkQueue* from) { from->finish(); })> working(&queue);
      while (!frontier.empty()) {
        for (const HeapImage::Object& object : frontier.advance(marks)) {
          const std::atomic_ref mark(marks[object.id]);
          if (mark.load(std::memory_order_relaxed) != 0) continue;
          mark.store(1, std::memory_order_relaxed);
          marked += object.size;
          frontier.push(object.words);
        }
        queue.offer(frontier);
      }
    }
    return marked;
  });
}

}  // namespace chanwatch
