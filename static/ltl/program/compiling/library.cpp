#include "static/ltl/program/compiling/library.hpp"

#include <algorithm>

#include "static/ltl/program/names.hpp"

namespace chanwatch::data {
namespace {

class BuiltIn {
 public:
  BuiltIn(Compiler& compiler, const ir::Function& function, std::span<const Range> parameters, Assembler& out)
      : compiler_(compiler), types_(compiler.types), function_(function), in_(parameters), out_(out) {}

  bool write() {
    const std::string_view name = function_.name;
    const bool known = name.starts_with("sync/atomic.") ? atomic(name.substr(name.rfind('.') + 1))
                       : name.starts_with("sync.")      ? lock(name.substr(5)) || wait(name.substr(5))
                                                        : other(name);
    if (known) {
      out_.emit({Op::Return, {}, results_});
    }
    return known;
  }

 private:
  ir::TypeId pointee() const { return types_[function_.values[0].type].elem; }

  // A primitive keeps its state in the first words of Go's own struct.
  Range request(Op op, std::vector<Range> more, const char* verb, Word word = 0) {
    const std::vector<Cell>& cells = types_.cells(pointee());
    out_.require_not_nil(in_[0]);
    more.insert(more.begin(), out_.offset(in_[0], out_.constant(word), 1));
    const Range result = out_.word(op == Op::Load || op == Op::Swap ? cells[0] : Cell::Wide);
    const ir::TypeId type = types_.atomic_content(pointee()).value_or(pointee());
    return out_.access({.op = op, .out = result, .in = std::move(more), .type = type, .text = verb}, cells).out;
  }

  Range update(Operator op, Range operand, Integer type, const char* verb, Word word = 0) {
    const Range old = request(Op::Update, {operand}, verb, word);
    out_.routine.code.back().arithmetic = op;
    out_.routine.code.back().integer = type;
    return op == Operator::Add ? out_.compute(op, old, operand, type) : old;
  }

  bool atomic(std::string_view name) {
    if (in_.empty() || types_[function_.values[0].type].kind != ir::TypeKind::Pointer ||
        function_.name.find("Value)") != std::string::npos || types_.size(pointee()) != 1) {
      return false;
    }
    const std::optional<Integer> integer = types_.integer(types_.atomic_content(pointee()).value_or(pointee()));
    if (name.starts_with("Load")) {
      results_ = {request(Op::Load, {}, "")};
    } else if (name.starts_with("Store")) {
      request(Op::Store, {in_[1]}, "");
    } else if (name.starts_with("Swap")) {
      results_ = {request(Op::Swap, {in_[1]}, "")};
    } else if (name.starts_with("CompareAndSwap")) {
      if (!types_.empty_pointers(function_.values[1].type).empty()) {
        throw Unsupported{"an atomic comparison of pointers to values of no size is not modelled"};
      }
      results_ = {request(Op::CompareSwap, {in_[1], in_[2]}, "")};
    } else if (integer && (name.starts_with("Add") || name.starts_with("And") || name.starts_with("Or"))) {
      const Operator op = name.starts_with("Add") ? Operator::Add : name[0] == 'A' ? Operator::And : Operator::Or;
      results_ = {update(op, in_[1], *integer, "")};
    } else {
      return false;
    }
    return true;
  }

  // The first word says that a writer holds the lock or is next, which keeps new readers out. The second counts them.
  bool lock(std::string_view name) {
    if (is_among(name, {"(*Mutex).Lock", "(*RWMutex).Lock"})) {
      const bool has_readers = name == "(*RWMutex).Lock";
      request(Op::Lock, {}, has_readers ? "keeps new readers from" : "locks");
      if (has_readers) {
        request(Op::AwaitZero, {}, "locks", 1);
      }
    } else if (is_among(name, {"(*Mutex).Unlock", "(*RWMutex).Unlock"})) {
      out_.require(request(Op::Swap, {out_.constant(0)}, "unlocks"), "unlock of an unlocked mutex", true);
    } else if (is_among(name, {"(*Mutex).TryLock", "(*RWMutex).TryLock"})) {
      results_ = {request(Op::CompareSwap, {out_.constant(0), out_.constant(1)}, "tries to lock")};
      if (name == "(*RWMutex).TryLock") {
        give_way_to_readers(results_[0]);
      }
    } else if (name == "(*RWMutex).RLock") {
      request(Op::ReadLock, {}, "read-locks");
    } else if (name == "(*RWMutex).TryRLock") {
      results_ = {request(Op::ReadLock, {}, "tries to read-lock")};
      out_.routine.code.back().number = 1;
    } else if (name == "(*RWMutex).RUnlock") {
      out_.require_not_negative(update(Operator::Add, out_.constant(-1), {}, "read-unlocks", 1),
                                "read-unlock of an unlocked mutex", true);
    } else {
      return false;
    }
    return true;
  }

  // Until it does, it has the writers' lock, and so another TryLock fails although nobody will hold the mutex.
  void give_way_to_readers(Range has_locked) {
    const std::uint32_t failed = out_.skip_unless(has_locked);
    const std::uint32_t alone =
        out_.skip_unless(update(Operator::Add, out_.constant(0), {}, "counts the readers of", 1));
    request(Op::Store, {out_.constant(0)}, "gives up");
    out_.move(has_locked, {out_.constant(0)});
    out_.land(failed);
    out_.land(alone);
  }

  // A Cond remembers where it was first used.
  void check_for_copy() {
    request(Op::CompareSwap, {out_.constant(0), in_[0]}, "checks");
    out_.require(out_.equal(request(Op::Load, {}, "checks"), in_[0], {}, false), "sync.Cond is copied");
  }

  // Once, Cond and WaitGroup.Go are followed through their source, down to these.
  bool wait(std::string_view name) {
    if (is_among(name, {"(*WaitGroup).Add", "(*WaitGroup).Done"})) {
      const bool adds = in_.size() == 2;
      const Range count =
          update(Operator::Add, adds ? in_[1] : out_.constant(-1), {32, true}, adds ? "adds to" : "is done with");
      std::ranges::find(out_.routine.code, Op::Update, &Instruction::op)->access =
          adds ? Access::GroupAdd : Access::Synchronised;
      out_.require_not_negative(count, "negative WaitGroup counter");
    } else if (name == "(*WaitGroup).Wait") {
      request(Op::AwaitZero, {}, "has waited for");
    } else if (name == "runtime_notifyListAdd") {
      request(Op::Enlist, {}, "begins to wait on");
      results_ = {out_.constant(0)};
    } else if (name == "runtime_notifyListWait") {
      request(Op::Sleep, {}, "is woken by");
    } else if (name == "runtime_notifyListNotifyOne") {
      request(Op::Signal, {}, "signals");
    } else if (name == "runtime_notifyListNotifyAll") {
      request(Op::Store, {out_.constant(0)}, "broadcasts on");
    } else if (name != "(*copyChecker).check") {
      return false;
    } else if (compiler_.copies_conds()) {
      check_for_copy();
    }
    return true;
  }

  bool other(std::string_view name) {
    if (draws_at_random(function_)) {
      const ir::TypeId type = function_.values[0].type;
      out_.require(out_.compute(Operator::Less, out_.constant(0), in_[0], *types_.integer(type)),
                   "the bound of a random number is not positive");
      const Range highest = out_.compute(Operator::Subtract, in_[0], out_.constant(1));
      results_ = {
          out_.emit({.op = Op::Choose, .out = out_.word(), .in = {out_.constant(0), highest}, .type = type}).out};
    } else if (is_among(name, {"os.Exit", "log.Fatal", "log.Fatalf", "log.Fatalln"})) {
      out_.emit({.op = Op::Exit, .text = "calls " + function_.name});
    } else if (name == "runtime.Goexit") {
      out_.emit({Op::Goexit});
    } else if (name == "time.After") {
      timer();
    } else if (name == "time.Now") {
      now();
    } else if (name == "errors.Is") {
      return is_error();
    } else {
      return effect_of(function_) == Effect::None;
    }
    return true;
  }

  // With no clock, a timer is a channel whose value is there from the start. See Case::is_timer.
  void timer() {
    const ir::TypeId time = types_[types_[function_.signature].results[0]].elem;
    const std::uint32_t kind = compiler_.add_kind({.type = time, .is_channel = true});
    const Range channel =
        out_.emit({Op::Allocate, out_.word(Cell::Channel), {out_.constant(1), out_.constant(0)}, 0, kind}).out;
    out_.emit({Op::Store, {}, {channel, out_.constant(1)}});
    results_ = {channel};
  }

  // It can be kept and passed on. Its location is opaque, so no comparison of it has a result.
  void now() {
    const Range time = out_.registers(types_.cells(types_[function_.signature].results[0]));
    out_.emit({Op::Constant, time});
    out_.emit({Op::Opaque, time.part(time.size - 1)});
    results_ = {time};
  }

  // Is reflects only to learn whether its target can be compared, which Op::Equal finds out by itself.
  bool is_error() {
    const std::vector<ir::Function>& functions = compiler_.program.functions;
    const auto walk = std::ranges::find_if(functions, [&](const ir::Function& each) {
      return each.package == function_.package && each.name == "errors.is";
    });
    if (walk == functions.end() || walk->params != 3) {
      return false;
    }
    const Range result = out_.equal(in_[0], out_.constant(0), {}, false);
    const std::uint32_t branch = out_.here();
    out_.emit({Op::Branch, {}, {in_[1]}});
    out_.emit(
        {Op::Call, result, {in_[0], in_[1], out_.constant(1)}, 0, compiler_.routine_of(walk - functions.begin())});
    out_.routine.code[branch].target = out_.here();
    results_ = {result};
    return true;
  }

  Compiler& compiler_;
  const Types& types_;
  const ir::Function& function_;
  std::span<const Range> in_;
  Assembler& out_;
  std::vector<Range> results_;
};

}  // namespace

Effect effect_of(const ir::Function& function) {
  const std::string& name = function.name;
  if (is_among(name, {"time.Sleep", "runtime.Gosched", "runtime.GC", "runtime.KeepAlive", "runtime.LockOSThread",
                      "runtime.UnlockOSThread", "math/rand.Seed", "log.SetFlags", "log.SetPrefix"})) {
    return Effect::None;
  }
  return formats(function) && !starts_with_any(name, {"log.Fatal", "log.("}) ? Effect::Formats : Effect::Matters;
}

bool draws_at_random(const ir::Function& function) {
  const std::string_view name = function.name;
  return is_among(name.substr(0, name.rfind('.')), {"math/rand", "math/rand/v2"}) &&
         is_among(name.substr(name.rfind('.') + 1),
                  {"Intn", "Int31n", "Int63n", "N", "IntN", "Int32N", "Int64N", "UintN", "Uint32N", "Uint64N"});
}

bool only_observes(const ir::Function& function) {
  return is_among(function.name, {"time.Now", "time.Since", "time.Time.Sub", "time.Time.UnixNano", "time.Time.Format",
                                  "runtime.NumGoroutine", "math/rand.Int", "math/rand.Float64", "math/rand/v2.Int",
                                  "math/rand/v2.Float64"}) ||
         function.name.starts_with("time.Duration.");
}

bool write_built_in(Compiler& compiler, const ir::Function& function, std::span<const Range> parameters,
                    Assembler& out) {
  return compiler.program.origin_of(function) == ir::Origin::Standard && function.kind != ir::FunctionKind::Wrapper &&
         BuiltIn(compiler, function, parameters, out).write();
}

}  // namespace chanwatch::data
