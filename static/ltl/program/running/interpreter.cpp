#include "static/ltl/program/running/interpreter.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace chanwatch::data {
namespace {

constexpr std::uint64_t rounds_before_looking = 1 << 10;
constexpr std::uint64_t rounds_in_a_step = 1 << 18;  // So that the search can look at its limits.

}  // namespace

const Local* Interpreter::start(Word closure) {
  frames_.clear();
  registers_.clear();
  enter(store_.box(closure).subject(), store_.box(closure).words());
  return run();
}

const Local* Interpreter::resume(const Local& local, std::span<const Word> reply) {
  if (local.op == Op::Spin) {
    return &local;
  }
  restore(local);
  const Instruction& request = *local.at;
  Word* out = registers() + request.out.at;
  std::fill_n(out, request.out.size, 0);
  if (request.op == Op::Communicate) {
    // The reply is the way that it went and whether a value came, in one word, and then that value.
    out[0] = reply[0] >> 1;
    out[1] = reply[0] & 1;
    if (out[1] != 0) {
      std::ranges::copy(reply.subspan(1), out + request.cases[out[0]].result);
    }
  } else {
    std::ranges::copy(reply.first(std::min<std::size_t>(reply.size(), request.out.size)), out);
  }
  ++frames_.back().pc;
  return run();
}

const Local* Interpreter::tear(const Local& local) {
  restore(local);
  frames_.back().pc = local.at->target;
  return run();
}

Site Interpreter::site() const {
  const auto users = std::find_if(frames_.rbegin(), frames_.rend(),
                                  [&](const Frame& frame) { return code_.routines[frame.routine].is_users; });
  const Frame& frame = users == frames_.rend() ? frames_.front() : *users;
  return {frame.routine, frame.pc};
}

const Local* Interpreter::run() {
  rounds_ = 0;
  try {
    return run_until_request();
  } catch (const Unsupported& lack) {
    return halt(Op::Lost, lack.reason, site());
  }
}

const Local* Interpreter::run_until_request() {
  const Local* stopped = nullptr;
  while (stopped == nullptr && !frames_.empty()) {
    Frame& frame = frames_.back();
    const Routine& current = routine();
    const Instruction& instruction = current.code[frame.pc];
    Word* r = registers();
    switch (instruction.op) {
      case Op::Jump:
        frame.pc = instruction.target;
        break;
      case Op::Branch:
        frame.pc = r[instruction.in[0].at] != 0 ? frame.pc + 1 : instruction.target;
        break;
      case Op::Loop:
        ++rounds_;
        stopped = rounds_ < rounds_before_looking ? nullptr : notice_endless_loop();
        if (stopped == nullptr) {
          ++frame.pc;
        }
        break;
      case Op::Require:
        if (r[instruction.in[0].at] != 0) {
          ++frame.pc;
        } else if (instruction.number != 0) {
          return halt(Op::Exit, "panics: " + instruction.text, site());
        } else {
          stopped = panic(0, instruction.text);
        }
        break;
      case Op::Call:
        if (asks_for_opaque_text(instruction)) {
          r[instruction.out.at] = r[instruction.in[0].at];
          ++frame.pc;
        } else if (const std::optional<std::uint32_t> callee = resolve(instruction)) {
          enter(*callee, words_);
        } else {
          stopped = panic(0, "nil pointer dereference");
        }
        break;
      case Op::Defer:
        r[current.defers] = store_.make_box(Box::Tag::Deferred, 0, std::array{bind(instruction), r[current.defers]},
                                            std::array{Cell::Boxed, Cell::Boxed});
        ++frame.pc;
        break;
      case Op::Return:
        return_to_caller(instruction);
        break;
      case Op::RunDefers:
        if (r[current.defers] == 0) {
          ++frame.pc;
        } else {
          const std::span<const Word> list = store_.box(r[current.defers]).words();
          r[current.defers] = list[1];
          enter(store_.box(list[0]).subject(), store_.box(list[0]).words());
        }
        break;
      case Op::Unwind:
        if (const Word pending = r[current.panic]; pending == 0) {
          frame.pc = instruction.target;
        } else {
          stopped = unwind(pending, 1);
        }
        break;
      case Op::Panic:
        stopped = panic(r[instruction.in[0].at], "");
        break;
      case Op::Goexit:
        stopped = panic(0, "", true);
        break;
      case Op::Recover:
        r[instruction.out.at] = recover();
        ++frame.pc;
        break;
      case Op::Spawn:
        words_ = {bind(instruction)};
        cells_ = {Cell::Boxed};
        return suspend(Op::Spawn);
      case Op::Exit:
      case Op::Lost:
        return halt(instruction.op, instruction.text, site());
      default:
        if (is_request(instruction.op)) {
          gather(instruction.in);
          return suspend(instruction.op);
        }
        compute(instruction);
        ++frame.pc;
    }
  }
  return stopped;
}

void Interpreter::gather(std::span<const Range> ranges) {
  words_.clear();
  cells_.clear();
  const Word* r = registers();
  const Cell* held = routine().cells.data();
  for (const Range& range : ranges) {
    words_.insert(words_.end(), r + range.at, r + range.at + range.size);
    cells_.insert(cells_.end(), held + range.at, held + range.at + range.size);
  }
}

// The Error method of an error from fmt or from the runtime.
bool Interpreter::asks_for_opaque_text(const Instruction& call) {
  const Word receiver = call.callee == Callee::Method ? registers()[call.in[0].at] : 0;
  return receiver != 0 && store_.box(receiver).tag() == Box::Tag::Opaque &&
         program_.selectors[call.target].name == "Error";
}

// Finds the callee, and gathers the first words of its frame. Nothing if it is nil.
std::optional<std::uint32_t> Interpreter::resolve(const Instruction& call) {
  gather(std::span(call.in).subspan(call.callee == Callee::Static ? 0 : 1));
  if (call.callee == Callee::Static) {
    return call.target;
  }
  const Word callee = registers()[call.in[0].at];
  if (callee == 0) {
    return std::nullopt;
  }
  const Box& box = store_.box(callee);
  if (box.tag() == Box::Tag::Opaque) {
    throw Unsupported{"the methods of an error from fmt or from the runtime are not modelled"};
  }
  words_.insert(call.callee == Callee::Closure ? words_.end() : words_.begin(), box.words().begin(), box.words().end());
  if (call.callee == Callee::Closure) {
    return box.subject();
  }
  for (const auto& [selector, function] : program_.types[box.subject()].methods) {
    if (selector == static_cast<ir::SelectorId>(call.target)) {
      return code_.routine_of[function];
    }
  }
  throw Unsupported{"this method is not modelled"};
}

Word Interpreter::bind(const Instruction& call) {
  const std::optional<std::uint32_t> callee = resolve(call);
  if (!callee) {
    throw Unsupported{"a go or a defer of a nil function is not modelled"};
  }
  const std::span<const Cell> cells = code_.routines[*callee].cells;
  return store_.make_box(Box::Tag::Closure, *callee, words_, cells.first(std::min(cells.size(), words_.size())));
}

void Interpreter::enter(std::uint32_t callee, std::span<const Word> words) {
  const Routine& entered = code_.routines[callee];
  const auto is_counted = [&](const Frame& frame) { return frame.routine == callee; };
  if (frames_.size() >= depth_ && std::ranges::count_if(frames_, is_counted) >= depth_) {
    throw Unsupported{entered.name + " recurses more than " + std::to_string(depth_) + " deep; see --depth"};
  }
  frames_.push_back({callee, 0, registers_.size()});
  registers_.resize(registers_.size() + std::max(entered.cells.size(), words.size()));
  std::ranges::copy(words, registers());
}

void Interpreter::leave() {
  registers_.resize(frames_.back().base);
  frames_.pop_back();
}

void Interpreter::return_to_caller(const Instruction& instruction) {
  gather(instruction.in);
  leave();
  // A RunDefers stays where it is, until its list is empty.
  if (!frames_.empty() && routine().code[frames_.back().pc].op == Op::Call) {
    const Range out = routine().code[frames_.back().pc++].out;
    std::copy_n(words_.begin(), std::min<std::size_t>(words_.size(), out.size), registers() + out.at);
  }
}

const Local* Interpreter::panic(Word value, std::string_view complaint, bool is_goexit) {
  const Site where = site();
  const bool is_as_given = value != 0 || (program_.nil_panics && complaint.empty());
  const std::array<Word, 4> words{is_as_given ? value : store_.make_box(Box::Tag::Opaque, 0, {}, {}),
                                  store_.make_string(complaint), where.routine, where.pc};
  return unwind(store_.make_box(Box::Tag::Panic, is_goexit ? 1 : 0, words, std::array{Cell::Boxed}));
}

// The runtime calls the method of each panic's value before it ends the program, while other goroutines go on.
void Interpreter::refuse_to_print(Word panic) const {
  const Word value = store_.box(panic).words()[0];
  if (value != 0 && store_.box(value).tag() == Box::Tag::Interface &&
      code_.unprintable.contains(static_cast<ir::TypeId>(store_.box(value).subject()))) {
    throw Unsupported{"printing this panic may call a method that changes something, or may never return"};
  }
}

// Returns the end of the program, if it comes to that.
const Local* Interpreter::unwind(Word panic, std::size_t finished_frames) {
  const auto defers = [&](const Frame& frame) { return code_.routines[frame.routine].unwind != 0; };
  const auto kept = static_cast<std::size_t>(frames_.rend() -
                                             std::find_if(frames_.rbegin() + finished_frames, frames_.rend(), defers));
  if (kept == 0) {
    refuse_to_print(panic);
  }
  while (frames_.size() > kept) {
    leave();
  }
  const Box& box = store_.box(panic);
  if (!frames_.empty()) {
    const Word earlier = std::exchange(registers()[routine().panic], panic);
    if (earlier != 0 && store_.box(earlier).subject() != box.subject()) {
      throw Unsupported{"a panic together with a Goexit is not modelled"};
    }
    if (earlier != 0) {
      refuse_to_print(earlier);
    }
    frames_.back().pc = routine().unwind;
    return nullptr;
  }
  const std::string complaint = store_.text_of(box.words()[1]);
  const Site where{static_cast<std::uint32_t>(box.words()[2]), static_cast<std::uint32_t>(box.words()[3])};
  return box.subject() != 0 ? nullptr : halt(Op::Exit, complaint.empty() ? "panics" : "panics: " + complaint, where);
}

// Only a function that the unwinding itself has called can recover.
Word Interpreter::recover() {
  auto caller = frames_.rbegin() + 1;
  while (caller != frames_.rend() && code_.routines[caller->routine].is_wrapper) {
    ++caller;
  }
  if (caller == frames_.rend()) {
    return 0;
  }
  const Routine& deferrer = code_.routines[caller->routine];
  if (deferrer.unwind == 0 || caller->pc != deferrer.unwind) {
    return 0;
  }
  Word& pending = registers_[caller->base + deferrer.panic];
  return pending == 0 || store_.box(pending).subject() != 0 ? 0 : store_.box(std::exchange(pending, 0)).words()[0];
}

// Brent's way to find a cycle: compare with the state at the last power of two.
const Local* Interpreter::notice_endless_loop() {
  if (rounds_ == rounds_in_a_step) {
    gather({});
    return suspend(Op::Yield);
  }
  if (std::has_single_bit(rounds_)) {
    earlier_frames_ = frames_;
    earlier_registers_ = registers_;
  } else if (frames_.back() == earlier_frames_.back() && registers_ == earlier_registers_ &&
             frames_ == earlier_frames_) {
    return halt(Op::Spin, "", site());
  }
  return nullptr;
}

}  // namespace chanwatch::data
