#include "collector/arch/probe_points.hpp"

#include <algorithm>
#include <string>

#include "collector/arch/value_tracker.hpp"

namespace chanwatch {
namespace {

constexpr EntryProbe entries[] = {
    {"runtime.chansend1", CW_AT_OPERATION, CW_SEND, CW_RAX, true},
    {"runtime.selectnbsend", CW_AT_OPERATION, CW_SEND, CW_RAX},
    {"reflect.chansend0", CW_AT_OPERATION, CW_SEND, CW_RAX},
    {"runtime.chanrecv1", CW_AT_OPERATION, CW_RECEIVE, CW_RAX, true},
    {"runtime.chanrecv2", CW_AT_OPERATION, CW_RECEIVE, CW_RAX},
    {"runtime.selectnbrecv", CW_AT_OPERATION, CW_RECEIVE, CW_RBX},
    {"reflect.chanrecv", CW_AT_OPERATION, CW_RECEIVE, CW_RAX},
    {"runtime.selectgo", CW_AT_OPERATION, CW_SELECT, CW_NOTHING},
    {"runtime.closechan", CW_AT_OPERATION, CW_CLOSE, CW_RAX},
    {"runtime.goexit0", CW_AT_TRANSITION, CW_EXIT, CW_RAX, true},
    {"runtime.gopanic", CW_AT_TRANSITION, CW_UNWIND, CW_R14, true},
    {"runtime.Goexit", CW_AT_TRANSITION, CW_UNWIND, CW_R14},
    {"runtime.recovery", CW_AT_TRANSITION, CW_RECOVER, CW_RAX, true},
};

// One function of the runtime, decoded. It has no instructions if the binary lacks it.
class Routine {
 public:
  Routine(const GoBinary& binary, std::string_view name, std::vector<ProbePoint>& points)
      : binary_(binary), name_(name), function_(binary.function_named(name)), points_(points) {
    if (function_ != nullptr) code_ = disassemble(binary, *function_);
  }

  bool linked() const { return function_ != nullptr; }
  std::span<const X86Instruction> code() const { return code_; }

  [[noreturn]] void refuse(std::string_view what) const {
    refuse_runtime(binary_, "no place in " + std::string(name_) + " shows " + std::string(what));
  }

  void probe(Pc pc, cw_action action, int kind, Operand operand) const {
    const auto instruction = std::ranges::find(code_, pc, &X86Instruction::address);
    if (instruction == code_.end() || !is_emulated(*instruction)) refuse("an instruction that is safe to probe");
    ProbePoint& point = points_.emplace_back(ProbePoint{name_, pc});
    point.cookie.probe = {.action = static_cast<__u8>(action),
                          .kind = static_cast<__u8>(kind),
                          .operand = static_cast<__u8>(operand.place),
                          .slot = operand.slot};
  }

  std::vector<std::size_t> calls_to(std::string_view callee) const {
    std::vector<std::size_t> calls;
    const CompiledFunction* function = binary_.function_named(callee);
    for (std::size_t i = 0; function != nullptr && i < code_.size(); ++i) {
      if (is_call(i) && code_[i].branch_target() == function->entry) calls.push_back(i);
    }
    return calls;
  }

  // The calls of `callee` that pass `message`: as a string, or boxed as an error.
  std::vector<std::size_t> calls_with(std::string_view callee, std::string_view message) const {
    std::vector<std::size_t> calls = calls_to(callee);
    std::erase_if(calls, [&](std::size_t call) {
      for (std::size_t i = call; i > 0 && !is_branch(i - 1); --i) {
        if (const auto target = code_[i - 1].data_target(); target && names(*target, message)) return false;
      }
      return true;
    });
    return calls;
  }

  // The last of `callee`'s calls in the straight run of code that leads to code()[index].
  std::optional<std::size_t> call_before(std::size_t index, std::string_view callee) const {
    while (index-- > 0) {
      if (!is_branch(index)) continue;
      return std::ranges::count(calls_to(callee), index) != 0 ? std::optional(index) : std::nullopt;
    }
    return std::nullopt;
  }

  bool loads_return_address(const X86Instruction& instruction) const {
    const auto frame = binary_.frame_size(*function_, instruction.address);
    return frame && instruction.is(ZYDIS_MNEMONIC_MOV) && stack_slot(instruction.operands[1]) == *frame;
  }

  // An argument that lives across a call is saved in the caller's frame, at the place of its position.
  Operand saved_argument(Pc pc, std::uint32_t position, ZydisRegister passed_in) const {
    const auto frame = binary_.frame_size(*function_, pc);
    if (!frame) return {};
    const std::uint32_t slot = *frame + 8 + 8 * position;
    const bool saved = std::ranges::any_of(code_, [&](const X86Instruction& instruction) {
      const ZydisDecodedOperand& source = instruction.operands[1];
      return instruction.is(ZYDIS_MNEMONIC_MOV) && stack_slot(instruction.operands[0]) == slot &&
             source.type == ZYDIS_OPERAND_TYPE_REGISTER && source.reg.value == passed_in;
    });
    return saved ? Operand{CW_STACK, slot} : Operand{};
  }

 private:
  bool is_call(std::size_t index) const { return code_[index].is(ZYDIS_MNEMONIC_CALL); }
  bool is_branch(std::size_t index) const { return code_[index].decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE; }

  bool names(std::uint64_t address, std::string_view message) const {
    return string_at(binary_, address) == message ||
           std::ranges::equal(binary_.bytes_at(address, message.size()), message);
  }

  const GoBinary& binary_;
  std::string_view name_;
  const CompiledFunction* function_;
  std::vector<X86Instruction> code_;
  std::vector<ProbePoint>& points_;
};

// A send hands its return address on in a register, which saves the probe one of its two reads of memory.
bool probe_inner_call(const Routine& routine, const EntryProbe& entry, std::size_t body) {
  const auto code = routine.code();
  const auto channel = entry.kind == CW_SEND ? track_to_probe(code, body, ZYDIS_REGISTER_RAX) : std::nullopt;
  for (std::size_t i = body; channel && code[i].address < channel->pc; ++i) {
    if (!routine.loads_return_address(code[i])) continue;
    const auto caller = track_to_probe(code, i + 1, code[i].operands[0].reg.value);
    if (!caller || caller->operand.place != CW_RDI) continue;
    routine.probe(channel->pc, CW_AT_INNER_CALL, entry.kind, channel->operand);
    return true;
  }
  return false;
}

// The stack check may run twice, when the stack grows. The PUSH RBP after it runs once, with the arguments intact.
void probe_entry(const Routine& routine, const EntryProbe& entry) {
  if (!routine.linked() && !entry.always_linked) return;
  for (std::size_t i = 0; i < routine.code().size(); ++i) {
    const X86Instruction& instruction = routine.code()[i];
    const ZydisDecodedOperand& first = instruction.operands[0];
    const ZydisMnemonic mnemonic = instruction.decoded.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
      if (!probe_inner_call(routine, entry, i + 1)) {
        routine.probe(instruction.address, entry.action, entry.kind, {entry.operand});
      }
      return;
    }
    const bool sets_scratch = first.type == ZYDIS_OPERAND_TYPE_REGISTER && first.reg.value == ZYDIS_REGISTER_R12;
    const bool checks = mnemonic == ZYDIS_MNEMONIC_CMP || instruction.decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
    if (!sets_scratch && !checks && mnemonic != ZYDIS_MNEMONIC_NOP) break;
  }
  routine.refuse("its entry");
}

// Every path that makes a channel passes the one store of its 16-bit element size.
void probe_make(const Routine& routine, const RuntimeLayout& layout) {
  const auto code = routine.code();
  const auto stores_size = [&](const X86Instruction& instruction) {
    const ZydisDecodedOperand& to = instruction.operands[0];
    return instruction.is(ZYDIS_MNEMONIC_MOV) && to.type == ZYDIS_OPERAND_TYPE_MEMORY && to.size == 16 &&
           to.mem.base != ZYDIS_REGISTER_RSP &&
           static_cast<std::uint64_t>(to.mem.disp.value) == layout.channel.element_size;
  };
  if (std::ranges::count_if(code, stores_size) != 1) routine.refuse("the new channel");
  const auto store = std::ranges::find_if(code, stores_size);
  const auto channel = track_to_probe(code, store - code.begin(), store->operands[0].mem.base);
  if (!channel) routine.refuse("the new channel");
  routine.probe(channel->pc, CW_AT_MAKE, CW_MAKE, channel->operand);
}

// Between newproc1 and the run queue, the new goroutine has its id but cannot have run.
void probe_spawn(const Routine& routine) {
  const auto calls = routine.calls_to("runtime.newproc1");
  const auto g = calls.size() == 1 ? track_to_probe(routine.code(), calls[0] + 1, ZYDIS_REGISTER_RAX) : std::nullopt;
  if (!g) routine.refuse("the new goroutine");
  routine.probe(g->pc, CW_AT_SPAWN, CW_SPAWN, g->operand);
}

// A coroutine ends without passing goexit0.
void probe_coroutine_exit(const Routine& routine) {
  for (const std::size_t call : routine.calls_to("runtime.gdestroy")) {
    routine.probe(routine.code()[call].address, CW_AT_TRANSITION, CW_EXIT, {CW_RAX});
  }
}

constexpr std::string_view send_on_closed = "send on closed channel";

// Returns how many panics it found.
std::size_t probe_panics(const Routine& routine, std::string_view message, cw_fault_kind kind) {
  const auto calls = routine.calls_with("runtime.gopanic", message);
  for (const std::size_t call : calls) {
    const Pc pc = routine.code()[call].address;
    routine.probe(pc, CW_AT_FAULT, kind,
                  kind == CW_CLOSE_NIL ? Operand{} : routine.saved_argument(pc, 0, ZYDIS_REGISTER_RAX));
  }
  return calls.size();
}

// By its panic, selectgo has forgotten the channel. The unlocking just before still has the cases.
void probe_select_panic(const Routine& routine) {
  const auto calls = routine.calls_with("runtime.gopanic", send_on_closed);
  if (routine.linked() && calls.empty()) routine.refuse("its panic");
  for (const std::size_t call : calls) {
    const Pc pc = routine.code()[routine.call_before(call, "runtime.selunlock").value_or(call)].address;
    const bool has_cases = pc != routine.code()[call].address;
    routine.probe(pc, CW_AT_SELECT_FAULT, CW_SEND_ON_CLOSED,
                  has_cases ? routine.saved_argument(pc, 3, ZYDIS_REGISTER_RDI) : Operand{});
  }
}

void probe_all_asleep(const Routine& routine) {
  const auto calls = routine.calls_with("runtime.fatal", "all goroutines are asleep - deadlock!");
  if (calls.size() != 1) routine.refuse("Go's deadlock report");
  routine.probe(routine.code()[calls[0]].address, CW_AT_ALL_ASLEEP, CW_ALL_ASLEEP, {});
}

}  // namespace

std::span<const EntryProbe> entry_probes() { return entries; }

std::vector<ProbePoint> find_probe_points(const GoBinary& binary, const RuntimeLayout& layout) {
  std::vector<ProbePoint> points;
  const auto routine = [&](std::string_view name) { return Routine(binary, name, points); };
  for (const EntryProbe& entry : entries) probe_entry(routine(entry.function), entry);
  probe_make(routine("runtime.makechan"), layout);
  probe_spawn(routine("runtime.newproc.func1"));
  probe_coroutine_exit(routine("runtime.coroswitch_m"));

  // Profile-guided optimisation may copy chansend into its callers.
  std::size_t send_panics = 0;
  for (const char* sender : {"runtime.chansend", "runtime.chansend1", "runtime.selectnbsend", "reflect.chansend0"}) {
    send_panics += probe_panics(routine(sender), send_on_closed, CW_SEND_ON_CLOSED);
  }
  if (send_panics == 0) routine("runtime.chansend").refuse("its panics");
  const Routine close = routine("runtime.closechan");
  if (close.linked() && (probe_panics(close, "close of closed channel", CW_DOUBLE_CLOSE) == 0 ||
                         probe_panics(close, "close of nil channel", CW_CLOSE_NIL) == 0)) {
    close.refuse("its panics");
  }
  probe_select_panic(routine("runtime.selectgo"));
  probe_all_asleep(routine("runtime.checkdead"));
  return points;
}

}  // namespace chanwatch
