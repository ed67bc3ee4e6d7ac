#include "tests/static/checker/random_system.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <random>
#include <utility>
#include <vector>

namespace chanwatch::checker {
namespace {

using fmt::format;

// Every goroutine takes the same parameters: channels a and b, a mutex, a WaitGroup, a Cond, a Once, contexts x and y,
// a timer, and a record of a number and a channel. A model uses a few kinds, so that its goroutines meet often.
constexpr std::string_view rest = "m g k o x y t r";
enum Feature : std::uint8_t {
  Channels,
  Closing,
  Passing,
  Mutexes,
  Readers,
  Groups,
  Conds,
  Onces,
  Contexts,
  Timers,
  Records,
  Endings,
  Features
};

class Generator {
 public:
  explicit Generator(std::uint32_t seed) : random_(seed) {
    features_.resize(below(3), Channels);
    for (std::uint32_t count = 1 + below(2); count > 0; --count) {
      features_.push_back(static_cast<Feature>(below(Features)));
    }
  }

  std::string generate() {
    const std::uint32_t workers = 1 + below(3);
    emit("def main");
    for (const char* name : {"a", "b"}) {
      emit(format("{} = new-channel {}", name, pick({"0", "0", "1", "2"})));
    }
    emit("m = new-mutex; g = new-waitgroup; k = new-cond; o = new-once; r = new-record 2 0 b");
    emit(format("x = new-context {}", pick({"0", "0", "0 1"})));
    emit(format("y = new-context {}", pick({"x", "x", "x 1", "0"})));
    emit(format("t = new-timer {}", below(2)));
    emit(format("waitgroup-add g {}", below(3)));
    for (std::uint32_t count = 1 + below(3); count > 0; --count) {
      const std::uint32_t worker = below(workers);
      emit(format("spawn w{} {} {}", worker, pick({"a b", "a b", "b a"}), rest));
    }
    block(2);
    for (std::uint32_t worker = 0; worker < workers; ++worker) {
      emit(format("def w{} a b {}", worker, rest));
      if (below(6) == 0) {
        emit(format("defer helper b a {}", rest));
      }
      const std::string top = place();
      in_loop_ = below(3) == 0;
      block(2);
      if (in_loop_) {
        emit(below(2) == 0 ? "move -> " + top : format("choose -> {} end", top));
      }
    }
    in_helper_ = in_loop_ = true;
    emit(format("def helper a b {}", rest));
    block(1);
    emit("return v; def reply c; send c 1; def answer c; d = receive c; send d 1");
    return text_;
  }

 private:
  std::uint32_t below(std::uint32_t bound) { return random_() % bound; }
  std::string pick(std::initializer_list<const char*> options) { return options.begin()[below(options.size())]; }
  void emit(const std::string& steps) { text_ += steps + "\n"; }
  std::string label() { return format("L{}", labels_++); }
  std::string place(const std::string& name) { return emit(name + ": move"), name; }
  std::string place() { return place(label()); }
  std::string channel() { return below(40) == 0 ? pick({"0", "?"}) : pick({"a", "a", "b"}); }

  void block(int depth) {
    for (std::uint32_t count = 1 + below(depth + 1); count > 0; --count) {
      depth > 0 && below(4) == 0 ? compound(depth - 1) : statement(depth);
    }
  }

  // `head` ends with a step whose ways are filled in here.
  void branches(const std::string& head, int depth) {
    const std::string yes = label();
    const std::string no = label();
    emit(format("{} -> {} {}", head, yes, no));
    arms({yes, no}, depth);
  }

  void arms(const std::vector<std::string>& labels, int depth) {
    const std::string join = label();
    for (const std::string& arm : labels) {
      place(arm);
      if (depth >= 0 && below(2) == 0) {
        block(depth);
      }
      emit("move -> " + join);
    }
    place(join);
  }

  void compound(int depth) {
    const std::uint32_t kind = below(5);
    if (kind <= 1) {
      return branches(kind == 0 ? "choose" : "branch v", depth);
    }
    if (kind == 2 && !in_helper_) {
      return emit(format("v = call helper a b {}", rest));
    }
    const bool was_in_loop = std::exchange(in_loop_, true);
    const std::string out = label();
    emit(format("i{} = move 0", out));
    const std::string top = place();
    block(depth);
    emit(kind == 3 ? format("choose -> {} {}", top, out)
                   : format("i{1} = add i{1} 1; w = less i{1} 2; branch w -> {0} {1}", top, out));
    place(out);
    in_loop_ = was_in_loop;
  }

  void select(int depth, const std::string& extra) {
    std::vector<std::string> cases;
    std::vector<std::string> labels;
    const auto add = [&](const std::string& option) {
      cases.push_back(option + " -> " + labels.emplace_back(label()));
    };
    for (std::uint32_t count = 1 + below(2); count > 0; --count) {
      const std::string target = channel();
      add(below(2) == 0 ? format("send {} 1", target) : format("v = receive {}", target));
    }
    if (!extra.empty()) {
      add(extra);
    }
    if (below(3) == 0) {
      add(pick({"default", "default", "outside"}));
    }
    emit(format("{}select {}", below(12) == 0 ? "rest " : "", fmt::join(cases, " | ")));
    arms(labels, depth - 1);
  }

  void guarded(const std::string& before, const std::string& after, int depth) {
    emit(before);
    if (depth > 0 && below(3) != 0) {
      statement(depth - 1);
    }
    emit(after);
  }

  void only_if(const std::string& test, const std::string& steps) {
    const std::string yes = label();
    const std::string out = label();
    emit(format("{0}; branch w -> {1} {2}; {1}: {3}; {2}: move", test, yes, out, steps));
  }

  void on_channel(int depth) {
    const std::string target = channel();
    const std::uint32_t kind = below(8);
    kind < 3 ? select(depth, "")
             : emit(format(fmt::runtime(pick({"send {} 0", "send {} 1", "send {} 1", "v = receive {}",
                                              "_ v = receive {}", "receive {}", "v = length {}"})),
                           target));
  }

  void statement(int depth) {
    const bool rare = below(8) == 0;
    switch (features_[below(features_.size())]) {
      case Closing:
        return below(3) == 0 ? emit("close " + channel()) : on_channel(depth);
      case Passing:
        return emit(in_loop_ ? pick({"a b = move b a", "store r 1 a", "b = load r 1"})
                             : pick({"c = new-channel 0; spawn reply c; receive c", "a = new-channel 1; store r 1 a",
                                     "c = new-channel 1; spawn answer c; send c a", "b = load r 1; spawn reply b"}));
      case Mutexes:
        return rare            ? emit(pick({"lock m", "unlock m"}))
               : below(4) == 0 ? only_if("w = try-lock m; v = move w", "unlock m")
                               : guarded("lock m", "unlock m", depth);
      case Readers:
        return rare ? (below(2) == 0 ? emit("runlock m") : only_if("w = try-rlock m; v = move w", "runlock m"))
               : below(2) == 0 ? guarded("rlock m", "runlock m", depth)
                               : guarded("lock m", "unlock m", depth);
      case Groups:
        return below(3) == 0 ? guarded("waitgroup-add g 1", "waitgroup-add g -1", depth)
                             : emit(pick({"waitgroup-add g -1", "waitgroup-wait g"}));
      case Conds:
        return below(2) == 0 ? emit(pick({"signal k", "broadcast k", "lock m; store r 0 1; broadcast k; unlock m"}))
                             : (only_if("lock m; w = load r 0; w = equal w 0", "cond-wait k m"), emit("unlock m"));
      case Onces:
        return only_if("w = once-begin o", pick({"close a; once-end o", "receive b; once-end o", "once-end o"}));
      case Contexts:
        return below(3) == 0 ? select(depth, pick({"receive x", "receive y"}))
                             : emit(pick({"cancel x", "cancel y", "receive y", "v = cancelled x", "v = cancelled y"}));
      case Timers:
        return below(3) == 0 ? select(depth, "receive t")
                             : emit(pick({"receive t", "v = stop-timer t", "v = reset-timer t"}));
      case Records:
        return below(3) == 0 ? only_if(pick({"w = load r 0", "w = load shared 1", "w = compare-and-swap r 0 0 1"}),
                                       pick({"send a 1", "receive a", "close b", "select"}))
                             : emit(pick({"store r 0 1", "v = swap r 0 0", "store shared 1 v", "v = load shared 1"}));
      case Endings:
        return only_if(pick({"w = move ?", "w = move v"}), pick({"exit", "exit", "goexit", "return 1"}));
      default:
        return on_channel(depth);
    }
  }

  std::mt19937 random_;
  std::vector<Feature> features_;
  std::string text_;
  int labels_ = 0;
  bool in_loop_ = false;  // Where nothing may be made or spawned.
  bool in_helper_ = false;
};

}  // namespace

std::string random_system(std::uint32_t seed) { return Generator(seed).generate(); }

std::uint32_t random_model_count(std::uint32_t usual) {
  const char* count = std::getenv("CHANWATCH_RANDOM_MODELS");
  return count == nullptr ? usual : std::stoul(count);
}

}  // namespace chanwatch::checker
