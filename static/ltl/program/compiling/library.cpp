#include "static/ltl/program/compiling/library.hpp"

#include <algorithm>

namespace chanwatch::data {
namespace {

using stdlib::Operation;

class BuiltIn {
 public:
  BuiltIn(Compiler& compiler, const ir::Function& function, std::span<const Range> parameters, Assembler& out)
      : compiler_(compiler),
        types_(compiler.types),
        function_(function),
        known_(stdlib::lookup(compiler.program, function)),
        in_(parameters),
        out_(out) {}

  bool write() {
    const bool is_written = known_.is_atomic()                        ? atomic()
                            : known_.package == stdlib::Package::Sync ? lock() || wait()
                                                                      : other();
    if (is_written) {
      out_.emit({Op::Return, {}, results_});
    }
    return is_written;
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

  bool atomic() {
    if (known_.receiver == stdlib::Type::AtomicValue || types_.size(pointee()) != 1) {
      return false;
    }
    const std::optional<Integer> integer = types_.integer(types_.atomic_content(pointee()).value_or(pointee()));
    if (known_.is(Operation::AtomicLoad)) {
      results_ = {request(Op::Load, {}, "")};
    } else if (known_.is(Operation::AtomicStore)) {
      request(Op::Store, {in_[1]}, "");
    } else if (known_.is(Operation::AtomicSwap)) {
      results_ = {request(Op::Swap, {in_[1]}, "")};
    } else if (known_.is(Operation::AtomicCompareAndSwap)) {
      if (!types_.empty_pointers(function_.values[1].type).empty()) {
        throw Unsupported{"an atomic comparison of pointers to values of no size is not modelled"};
      }
      results_ = {request(Op::CompareSwap, {in_[1], in_[2]}, "")};
    } else if (integer) {
      const Operator op = known_.is(Operation::AtomicAdd)   ? Operator::Add
                          : known_.is(Operation::AtomicAnd) ? Operator::And
                                                            : Operator::Or;
      results_ = {update(op, in_[1], *integer, "")};
    } else {
      return false;
    }
    return true;
  }

  // The first word says that a writer holds the lock or is next, which keeps new readers out. The second counts them.
  bool lock() {
    const bool has_readers = known_.receiver == stdlib::Type::RWMutex;
    if (known_.is(Operation::Lock)) {
      request(Op::Lock, {}, has_readers ? "keeps new readers from" : "locks");
      if (has_readers) {
        request(Op::AwaitZero, {}, "locks", 1);
      }
    } else if (known_.is(Operation::Unlock)) {
      out_.require(request(Op::Swap, {out_.constant(0)}, "unlocks"), "unlock of an unlocked mutex", true);
    } else if (known_.is(Operation::TryLock)) {
      results_ = {request(Op::CompareSwap, {out_.constant(0), out_.constant(1)}, "tries to lock")};
      if (has_readers) {
        back_off_for_readers(results_[0]);
      }
    } else if (known_.is(Operation::ReadLock)) {
      request(Op::ReadLock, {}, "read-locks");
    } else if (known_.is(Operation::TryReadLock)) {
      results_ = {request(Op::ReadLock, {}, "tries to read-lock")};
      out_.routine.code.back().number = 1;
    } else if (known_.is(Operation::ReadUnlock)) {
      out_.require_not_negative(update(Operator::Add, out_.constant(-1), {}, "read-unlocks", 1),
                                "read-unlock of an unlocked mutex", true);
    } else {
      return false;
    }
    return true;
  }

  // Until it does, it has the writers' lock, and so another TryLock fails although nobody will hold the mutex.
  void back_off_for_readers(Range has_locked) {
    const std::uint32_t failed = out_.skip_unless(has_locked);
    const std::uint32_t alone =
        out_.skip_unless(update(Operator::Add, out_.constant(0), {}, "counts the readers of", 1));
    request(Op::Store, {out_.constant(0)}, "gives up");
    out_.move(has_locked, {out_.constant(0)});
    out_.set_target(failed);
    out_.set_target(alone);
  }

  // A Cond remembers where it was first used.
  void check_for_copy() {
    request(Op::CompareSwap, {out_.constant(0), in_[0]}, "checks");
    out_.require(out_.equal(request(Op::Load, {}, "checks"), in_[0], {}, false), "sync.Cond is copied");
  }

  // Once, Cond and WaitGroup.Go are followed through their source, down to these.
  bool wait() {
    if (known_.is(Operation::GroupAdd, Operation::GroupDone)) {
      const bool adds = known_.is(Operation::GroupAdd);
      const Range count =
          update(Operator::Add, adds ? in_[1] : out_.constant(-1), {32, true}, adds ? "adds to" : "is done with");
      std::ranges::find(out_.routine.code, Op::Update, &Instruction::op)->access =
          adds ? Access::GroupAdd : Access::Synchronised;
      out_.require_not_negative(count, "negative WaitGroup counter");
    } else if (known_.is(Operation::GroupWait)) {
      request(Op::AwaitZero, {}, "has waited for");
    } else if (known_.is(Operation::NotifyAdd)) {
      request(Op::AddWaiter, {}, "begins to wait on");
      results_ = {out_.constant(0)};
    } else if (known_.is(Operation::NotifyWait)) {
      request(Op::Sleep, {}, "is woken by");
    } else if (known_.is(Operation::NotifyOne)) {
      request(Op::Signal, {}, "signals");
    } else if (known_.is(Operation::NotifyAll)) {
      request(Op::Store, {out_.constant(0)}, "broadcasts on");
    } else if (!known_.is(Operation::CheckCopy)) {
      return false;
    } else if (compiler_.copies_conds()) {
      check_for_copy();
    }
    return true;
  }

  bool other() {
    if (draws_at_random(known_)) {
      const ir::TypeId type = function_.values[0].type;
      out_.require(out_.compute(Operator::Less, out_.constant(0), in_[0], *types_.integer(type)),
                   "the bound of a random number is not positive");
      const Range highest = out_.compute(Operator::Subtract, in_[0], out_.constant(1));
      results_ = {
          out_.emit({.op = Op::Choose, .out = out_.word(), .in = {out_.constant(0), highest}, .type = type}).out};
    } else if (known_.is(Operation::Exit) ? known_.package == stdlib::Package::Os
                                          : known_.is(Operation::Fatal) && known_.receiver == stdlib::Type::None) {
      out_.emit({.op = Op::Exit, .text = "calls " + function_.name});
    } else if (known_.is(Operation::Goexit)) {
      out_.emit({Op::Goexit});
    } else if (known_.is(Operation::After)) {
      timer();
    } else if (known_.is(Operation::Now)) {
      now();
    } else if (known_.is(Operation::ErrorsIs)) {
      return is_error();
    } else {
      return known_.has(stdlib::NoEffect);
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
      return each.package == function_.package && stdlib::lookup(compiler_.program, each).is(Operation::ErrorsWalk);
    });
    if (walk == functions.end() || walk->params != 3) {
      return false;
    }
    const Range result = out_.equal(in_[0], out_.constant(0), {}, false);
    const std::uint32_t branch = out_.skip_unless(in_[1]);
    out_.emit(
        {Op::Call, result, {in_[0], in_[1], out_.constant(1)}, 0, compiler_.routine_of(walk - functions.begin())});
    out_.set_target(branch);
    results_ = {result};
    return true;
  }

  Compiler& compiler_;
  const Types& types_;
  const ir::Function& function_;
  const stdlib::Function known_;
  std::span<const Range> in_;
  Assembler& out_;
  std::vector<Range> results_;
};

}  // namespace

bool only_formats(const ir::Program& program, const ir::Function& function) {
  const stdlib::Function known = stdlib::lookup(program, function);
  return effects::formats(program, function) && !known.never_returns() && known.receiver == stdlib::Type::None;
}

bool write_built_in(Compiler& compiler, const ir::Function& function, std::span<const Range> parameters,
                    Assembler& out) {
  return compiler.program.origin_of(function) == ir::Origin::Standard &&
         BuiltIn(compiler, function, parameters, out).write();
}

}  // namespace chanwatch::data
