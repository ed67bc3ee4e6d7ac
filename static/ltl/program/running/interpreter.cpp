#include "static/ltl/program/running/interpreter.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "static/go/types.hpp"
#include "static/ltl/program/running/store.hpp"
#include "static/ltl/program/types.hpp"

namespace chanwatch::data {
namespace {

constexpr const char* cannot_compare = "comparing a formatted value, a time, or what Go cannot compare is not modelled";

// Distinct variables of no size may have one address.
Word compare_empty_pointers(const Code& code, Word left, Word right) {
  return left == 0 || right == 0                  ? static_cast<Word>(left == right)
         : left == right && !code.has_empty_parts ? 1
                                                  : either;
}

// Equal boxes are one box, unless they hold such pointers.
Word compare_boxes(const Code& code, const Store& store, Word left, Word right) {
  const Box& a = store.box(left);
  const Box& b = store.box(right);
  if (!a.is_comparable || !b.is_comparable) {
    throw Unsupported{cannot_compare};
  }
  if (!a.has_empty_pointer || !b.has_empty_pointer || a.subject() != b.subject() ||
      (left == right && !code.has_empty_parts)) {
    return left == right ? 1 : 0;
  }
  if (a.words().size() != 1) {
    throw Unsupported{"comparing interfaces that hold pointers to values of no size among others is not modelled"};
  }
  return a.words()[0] < 0 ? compare_boxes(code, store, a.words()[0], b.words()[0])
                          : compare_empty_pointers(code, a.words()[0], b.words()[0]);
}

Word compare(const Instruction& instruction, CallStack& stack, const Store& store) {
  const auto [left, right] = std::pair(instruction.in[0], instruction.in[1]);
  const auto is_incomparable = [&](Word word) { return word < 0 && !store.box(word).is_comparable; };
  Word result = 1;
  for (std::uint32_t i = 0; i < left.size; ++i) {
    const Word a = stack.registers()[left.at + i];
    const Word b = stack.registers()[right.at + i];
    const Cell cell = stack.routine().cells[left.at + i];
    if (is_reference(cell) && cell != Cell::Boxed && (is_incomparable(a) || is_incomparable(b))) {
      throw Unsupported{cannot_compare};
    }
    const Word part = cell == Cell::Boxed && a != 0 && b != 0 ? compare_boxes(stack.code, store, a, b)
                      : std::ranges::count(instruction.empty_pointers, i) != 0
                          ? compare_empty_pointers(stack.code, a, b)
                          : static_cast<Word>(a == b);
    if (part == 0) {
      return 0;
    }
    result = std::max(result, part);
  }
  return result;
}

void assert_type(const ir::Program& program, const Instruction& instruction, CallStack& stack, const Store& store) {
  const Word given = stack.registers()[instruction.in[0].at];
  const std::span<Word> out(stack.registers() + instruction.out.at, instruction.out.size);
  std::ranges::fill(out, 0);
  if (given == 0) {
    return;
  }
  const Box& box = store.box(given);
  if (box.tag() == Box::Tag::Opaque) {
    throw Unsupported{"the type of an error from fmt or from the runtime is not modelled"};
  }
  if (program.types[instruction.type].kind == ir::TypeKind::Interface) {
    if (ir::implements(program, static_cast<ir::TypeId>(box.subject()), instruction.type)) {
      out[0] = given;
      out[1] = 1;
    }
  } else if (box.subject() == instruction.type) {
    std::ranges::copy(box.words(), out.begin());
    out.back() = 1;
  }
}

// Carries out an instruction that only sets registers of the innermost frame.
void compute(const ir::Program& program, const Instruction& instruction, CallStack& stack, Store& store) {
  Word* r = stack.registers();
  Word* out = r + instruction.out.at;
  const auto in = [&](std::size_t index) { return r[instruction.in[index].at]; };
  const auto text = [&](std::size_t index) { return store.text_of(in(index)); };
  switch (instruction.op) {
    case Op::Constant:
      for (std::uint32_t i = 0; i < instruction.out.size; ++i) {
        out[i] = i == 0 ? instruction.number : 0;
      }
      break;
    case Op::Text:
      *out = store.make_string(instruction.text);
      break;
    case Op::Opaque:
      *out = store.make_box(Box::Tag::Opaque, 0, {}, {});
      break;
    case Op::Move:
      for (const Range& range : instruction.in) {
        out = std::copy_n(r + range.at, range.size, out);
      }
      break;
    case Op::Arithmetic:
      *out = apply(instruction.arithmetic, instruction.integer, in(0), in(1));
      break;
    case Op::Equal:
      *out = compare(instruction, stack, store);
      break;
    case Op::Offset:
      *out = in(0) + in(1) * instruction.number;
      break;
    case Op::ReadLocal:
      std::copy_n(r + instruction.in[0].at + in(1), instruction.out.size, out);
      break;
    case Op::WriteLocal:
      std::copy_n(r + instruction.in[2].at, instruction.in[2].size, r + instruction.in[0].at + in(1));
      break;
    case Op::Grow:
      *out = largest_capacity(in(0), instruction.number);
      break;
    case Op::TextLength:
      *out = std::ssize(text(0));
      break;
    case Op::TextByte:
      *out = store.box(in(0)).words()[in(1)];
      break;
    case Op::TextSlice:
      *out = store.make_string(text(0).substr(in(1), in(2) - in(1)));
      break;
    case Op::TextJoin: {
      const auto is_opaque = [&](Word string) { return string != 0 && !store.box(string).is_comparable; };
      *out = is_opaque(in(0)) ? in(0) : is_opaque(in(1)) ? in(1) : store.make_string(text(0) + text(1));
      break;
    }
    case Op::TextOrder:
      *out = std::clamp(text(0).compare(text(1)), -1, 1);
      break;
    case Op::Closure:
      stack.gather(instruction.in);
      *out = store.make_box(Box::Tag::Closure, instruction.target, stack.words, stack.cells);
      break;
    case Op::Interface:
      stack.gather(instruction.in);
      *out = store.make_box(Box::Tag::Interface, instruction.type, stack.words, stack.cells, instruction.number != 0,
                            !instruction.empty_pointers.empty());
      break;
    default:
      assert_type(program, instruction, stack, store);
  }
}

constexpr std::uint64_t rounds_before_looking = 1 << 10;
constexpr std::uint64_t rounds_in_a_step = 1 << 18;  // So that the search can look at its limits.

}  // namespace

const Local* Interpreter::start(Word closure) {
  stack_.frames.clear();
  stack_.all_registers.clear();
  enter(store_.box(closure).subject(), store_.box(closure).words());
  return run();
}

const Local* Interpreter::resume(const Local& local, std::span<const Word> reply) {
  if (local.op == Op::Spin) {
    return &local;
  }
  codec_.restore(local);
  const Instruction& request = *local.at;
  Word* out = stack_.registers() + request.out.at;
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
  ++stack_.frames.back().pc;
  return run();
}

const Local* Interpreter::tear(const Local& local) {
  codec_.restore(local);
  stack_.frames.back().pc = local.at->target;
  return run();
}

const Local* Interpreter::run() {
  rounds_ = 0;
  try {
    return run_until_request();
  } catch (const Unsupported& lack) {
    return codec_.halt(Op::Lost, lack.reason, stack_.site());
  }
}

const Local* Interpreter::run_until_request() {
  const Local* stopped = nullptr;
  while (stopped == nullptr && !stack_.frames.empty()) {
    Frame& frame = stack_.frames.back();
    const Routine& current = stack_.routine();
    const Instruction& instruction = current.code[frame.pc];
    Word* r = stack_.registers();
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
          return codec_.halt(Op::Exit, "panics: " + instruction.text, stack_.site());
        } else {
          stopped = panic(0, instruction.text);
        }
        break;
      case Op::Call:
        if (asks_for_opaque_text(instruction)) {
          r[instruction.out.at] = r[instruction.in[0].at];
          ++frame.pc;
        } else if (const std::optional<std::uint32_t> callee = resolve(instruction)) {
          enter(*callee, stack_.words);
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
        stack_.words = {bind(instruction)};
        stack_.cells = {Cell::Boxed};
        return codec_.suspend(Op::Spawn);
      case Op::Exit:
      case Op::Lost:
        return codec_.halt(instruction.op, instruction.text, stack_.site());
      default:
        if (is_request(instruction.op)) {
          stack_.gather(instruction.in);
          return codec_.suspend(instruction.op);
        }
        compute(program_, instruction, stack_, store_);
        ++frame.pc;
    }
  }
  return stopped;
}

// The Error method of an error from fmt or from the runtime.
bool Interpreter::asks_for_opaque_text(const Instruction& call) {
  const Word receiver = call.callee == Callee::Method ? stack_.registers()[call.in[0].at] : 0;
  return receiver != 0 && store_.box(receiver).tag() == Box::Tag::Opaque &&
         program_.selectors[call.target].name == "Error";
}

// Finds the callee, and gathers the first words of its frame. Nothing if it is nil.
std::optional<std::uint32_t> Interpreter::resolve(const Instruction& call) {
  stack_.gather(std::span(call.in).subspan(call.callee == Callee::Static ? 0 : 1));
  if (call.callee == Callee::Static) {
    return call.target;
  }
  const Word callee = stack_.registers()[call.in[0].at];
  if (callee == 0) {
    return std::nullopt;
  }
  const Box& box = store_.box(callee);
  if (box.tag() == Box::Tag::Opaque) {
    throw Unsupported{"the methods of an error from fmt or from the runtime are not modelled"};
  }
  stack_.words.insert(call.callee == Callee::Closure ? stack_.words.end() : stack_.words.begin(), box.words().begin(),
                      box.words().end());
  if (call.callee == Callee::Closure) {
    return box.subject();
  }
  const ir::FunctionId method =
      ir::method_of(program_, static_cast<ir::TypeId>(box.subject()), static_cast<ir::SelectorId>(call.target));
  return method != ir::none ? code_.routine_of[method] : throw Unsupported{"this method is not modelled"};
}

Word Interpreter::bind(const Instruction& call) {
  const std::optional<std::uint32_t> callee = resolve(call);
  if (!callee) {
    throw Unsupported{"a go or a defer of a nil function is not modelled"};
  }
  const std::span<const Cell> cells = code_.routines[*callee].cells;
  return store_.make_box(Box::Tag::Closure, *callee, stack_.words,
                         cells.first(std::min(cells.size(), stack_.words.size())));
}

void Interpreter::enter(std::uint32_t callee, std::span<const Word> words) {
  const Routine& entered = code_.routines[callee];
  const auto is_counted = [&](const Frame& frame) { return frame.routine == callee; };
  if (stack_.frames.size() >= depth_ && std::ranges::count_if(stack_.frames, is_counted) >= depth_) {
    throw Unsupported{entered.name + " recurses more than " + std::to_string(depth_) + " deep; see --depth"};
  }
  stack_.frames.push_back({callee, 0, stack_.all_registers.size()});
  stack_.all_registers.resize(stack_.all_registers.size() + std::max(entered.cells.size(), words.size()));
  std::ranges::copy(words, stack_.registers());
}

void Interpreter::return_to_caller(const Instruction& instruction) {
  stack_.gather(instruction.in);
  stack_.leave();
  // A RunDefers stays where it is, until its list is empty.
  if (!stack_.frames.empty() && stack_.routine().code[stack_.frames.back().pc].op == Op::Call) {
    const Range out = stack_.routine().code[stack_.frames.back().pc++].out;
    std::copy_n(stack_.words.begin(), std::min<std::size_t>(stack_.words.size(), out.size),
                stack_.registers() + out.at);
  }
}

const Local* Interpreter::panic(Word value, std::string_view complaint, bool is_goexit) {
  const Site where = stack_.site();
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
  const auto kept = static_cast<std::size_t>(
      stack_.frames.rend() - std::find_if(stack_.frames.rbegin() + finished_frames, stack_.frames.rend(), defers));
  if (kept == 0) {
    refuse_to_print(panic);
  }
  while (stack_.frames.size() > kept) {
    stack_.leave();
  }
  const Box& box = store_.box(panic);
  if (!stack_.frames.empty()) {
    const Word earlier = std::exchange(stack_.registers()[stack_.routine().panic], panic);
    if (earlier != 0 && store_.box(earlier).subject() != box.subject()) {
      throw Unsupported{"a panic together with a Goexit is not modelled"};
    }
    if (earlier != 0) {
      refuse_to_print(earlier);
    }
    stack_.frames.back().pc = stack_.routine().unwind;
    return nullptr;
  }
  const std::string complaint = store_.text_of(box.words()[1]);
  const Site where{static_cast<std::uint32_t>(box.words()[2]), static_cast<std::uint32_t>(box.words()[3])};
  return box.subject() != 0 ? nullptr
                            : codec_.halt(Op::Exit, complaint.empty() ? "panics" : "panics: " + complaint, where);
}

// Only a function that the unwinding itself has called can recover.
Word Interpreter::recover() {
  auto caller = stack_.frames.rbegin() + 1;
  while (caller != stack_.frames.rend() && code_.routines[caller->routine].is_wrapper) {
    ++caller;
  }
  if (caller == stack_.frames.rend()) {
    return 0;
  }
  const Routine& deferrer = code_.routines[caller->routine];
  if (deferrer.unwind == 0 || caller->pc != deferrer.unwind) {
    return 0;
  }
  Word& pending = stack_.all_registers[caller->base + deferrer.panic];
  return pending == 0 || store_.box(pending).subject() != 0 ? 0 : store_.box(std::exchange(pending, 0)).words()[0];
}

// Brent's way to find a cycle: compare with the state at the last power of two.
const Local* Interpreter::notice_endless_loop() {
  if (rounds_ == rounds_in_a_step) {
    stack_.gather({});
    return codec_.suspend(Op::Yield);
  }
  if (std::has_single_bit(rounds_)) {
    earlier_frames_ = stack_.frames;
    earlier_registers_ = stack_.all_registers;
  } else if (stack_.frames.back() == earlier_frames_.back() && stack_.all_registers == earlier_registers_ &&
             stack_.frames == earlier_frames_) {
    return codec_.halt(Op::Spin, "", stack_.site());
  }
  return nullptr;
}

}  // namespace chanwatch::data
