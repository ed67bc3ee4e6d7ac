#include "collector/arch/protocol_points.hpp"

#include <algorithm>
#include <set>

#include "collector/arch/x86.hpp"

namespace chanwatch {
namespace {

using Code = std::vector<X86Instruction>;

ProbePoint point_at(const CompiledFunction& function, Pc pc, cw_action action, int operand, std::uint32_t slot) {
  ProbePoint point{function.name, pc};
  point.cookie.probe = {.action = static_cast<__u8>(action),
                        .kind = CW_PROTOCOL_HITS,
                        .operand = static_cast<__u8>(operand),
                        .slot = slot};
  return point;
}

// After the stack check, which may run twice. A function with no frame has no check.
Pc entry_of(const CompiledFunction& function, const Code& code) {
  const auto push = std::ranges::find_if(code, [](const auto& each) { return each.is(ZYDIS_MNEMONIC_PUSH); });
  return push == code.end() ? function.entry : push->address;
}

// chanrecv1 returns nothing, but leaves what chanrecv said in the registers.
bool only_unwinds_after_call(const Code& code, std::size_t at) {
  const auto unwinds = [](const X86Instruction& each) {
    return each.is(ZYDIS_MNEMONIC_POP) || each.is(ZYDIS_MNEMONIC_NOP) ||
           (each.is(ZYDIS_MNEMONIC_ADD) && each.operands[0].reg.value == ZYDIS_REGISTER_RSP);
  };
  while (at > 0 && unwinds(code[at - 1])) --at;
  return at > 0 && code[at - 1].is(ZYDIS_MNEMONIC_CALL);
}

void probe_operations(const GoBinary& binary, std::vector<ProbePoint>& points) {
  if (const CompiledFunction* send = binary.function_named("runtime.chansend1")) {
    points.push_back(point_at(*send, entry_of(*send, disassemble(binary, *send)), CW_AT_OFFER, CW_NOTHING, 0));
  }
  for (const auto& [name, signature] : {std::pair("runtime.chanrecv1", CW_CHANRECV1),
                                        {"runtime.chanrecv2", CW_CHANRECV2},
                                        {"runtime.selectnbsend", CW_SELECTNBSEND},
                                        {"reflect.chansend0", CW_SELECTNBSEND},
                                        {"runtime.selectnbrecv", CW_SELECTNBRECV},
                                        {"reflect.chanrecv", CW_REFLECT_CHANRECV},
                                        {"runtime.selectgo", CW_SELECTGO}}) {
    const CompiledFunction* function = binary.function_named(name);
    if (function == nullptr) continue;
    const Code code = disassemble(binary, *function);
    points.push_back(point_at(*function, entry_of(*function, code), CW_AT_ATTEMPT, CW_NOTHING, 0));
    for (std::size_t at = 0; at < code.size(); ++at) {
      if (!code[at].is(ZYDIS_MNEMONIC_RET)) continue;
      if (signature == CW_CHANRECV1 && !only_unwinds_after_call(code, at)) {
        refuse_runtime(binary, "no place in runtime.chanrecv1 shows whether a message came");
      }
      points.push_back(point_at(*function, code[at].address, CW_AT_OUTCOME, CW_NOTHING, signature));
    }
  }
}

// A function into which the compiler has copied a role's. Every channel operation is a call, and calls keep their
// order, so its calls tell when the role is being played.
class InliningFunction {
 public:
  InliningFunction(const GoBinary& binary, const CompiledFunction& function, const RoleFunction& role)
      : binary_(binary), function_(function), role_(role), code_(disassemble(binary, function)) {}

  static std::optional<std::uint32_t> line_that_inlines(const GoBinary& binary, Pc pc, const RoleFunction& role) {
    const std::vector<SourceFrame> frames = binary.frames_at(pc);
    for (std::size_t depth = frames.size(); depth-- > 1;) {
      if (role.matches(frames[depth - 1].function)) return frames[depth].line;
    }
    return std::nullopt;
  }

  void probe(std::vector<ProbePoint>& points) const {
    std::set<std::size_t> inside;
    std::set<std::uint32_t> lines;
    bool loops = false;
    for (std::size_t at = 0; at < code_.size(); ++at) {
      const auto line = line_that_inlines(binary_, code_[at].address, role_);
      if (line && is_telling_call(at)) {
        inside.insert(at);
        lines.insert(*line);
      }
      const Pc target = code_[at].is(ZYDIS_MNEMONIC_CALL) ? Pc() : code_[at].branch_target().value_or(Pc());
      loops = loops || (!line && target > function_.entry && target < code_[at].address);
    }
    const int kind = loops || lines.size() > 1 ? CW_ROLE_LOOPED_CALL : CW_ROLE_CALL;
    for (const std::size_t at : inside) {
      points.push_back(point_at(function_, code_[at].address, CW_AT_ROLE, kind, role_.number));
    }
    for (const std::size_t at : exits_from(inside)) {
      points.push_back(point_at(function_, code_[at].address, CW_AT_ROLE, CW_ROLE_LEFT, role_.number));
    }
  }

 private:
  // The compiler calls most of the runtime where it likes, under any line.
  bool is_telling_call(std::size_t at) const {
    const CompiledFunction* callee = binary_.function_at(code_[at].branch_target().value_or(Pc()));
    const std::string_view name = callee == nullptr ? "" : callee->name;
    return code_[at].is(ZYDIS_MNEMONIC_CALL) && !name.starts_with("gcWriteBarrier") &&
           (!name.starts_with("runtime.") || name == "runtime.newproc" ||
            std::ranges::count(entry_probes(), name, &EntryProbe::function) != 0) &&
           name != "runtime.gopanic";
  }

  // The first calls and returns of other code that can follow the role's.
  std::set<std::size_t> exits_from(const std::set<std::size_t>& inside) const {
    std::set<std::size_t> exits;
    std::set<std::size_t> seen = inside;
    std::vector<std::size_t> work(inside.begin(), inside.end());
    const auto visit = [&](std::size_t at) {
      if (at < code_.size() && seen.insert(at).second) work.push_back(at);
    };
    while (!work.empty()) {
      const std::size_t at = work.back();
      work.pop_back();
      const X86Instruction& instruction = code_[at];
      const bool jumps = instruction.is(ZYDIS_MNEMONIC_JMP);
      if (instruction.is(ZYDIS_MNEMONIC_RET) || (is_telling_call(at) && !inside.contains(at))) {
        exits.insert(at);
        continue;
      }
      if (!jumps) visit(at + 1);
      if (const auto target = instruction.branch_target(); target && !instruction.is(ZYDIS_MNEMONIC_CALL)) {
        visit(std::ranges::lower_bound(code_, *target, {}, &X86Instruction::address) - code_.begin());
      } else if (jumps) {
        for (std::size_t any = 0; any < code_.size(); ++any) visit(any);
      }
    }
    return exits;
  }

  const GoBinary& binary_;
  const CompiledFunction& function_;
  const RoleFunction& role_;
  Code code_;
};

// Decoding every function would take long, so this asks only about the bytes that can start a call.
bool may_inline(const GoBinary& binary, const CompiledFunction& function, const RoleFunction& role) {
  const auto bytes = binary.code_of(function);
  for (std::size_t at = 0; at + 1 < bytes.size(); ++at) {
    const bool may_call = bytes[at] == 0xe8 || (bytes[at] == 0xff && (bytes[at + 1] & 0xf8U) == 0xd0);
    if (may_call && InliningFunction::line_that_inlines(binary, function.entry + at, role)) return true;
  }
  return false;
}

bool is_of_the_runtime(const CompiledFunction& function) {
  return function.assembly || function.name.starts_with("runtime.") || function.name.starts_with("internal/");
}

using Start = std::pair<std::string_view, std::uint32_t>;

Start start_of(const GoBinary& binary, const CompiledFunction& function) {
  const std::vector<SourceFrame> frames = binary.frames_at(function.entry);
  return frames.empty() ? Start() : Start(frames.back().file, frames.back().function_line);
}

// Where the compiler inlines a closure's parent, it copies the closure under another name.
bool is_copy_of(const GoBinary& binary, const CompiledFunction& function, const CompiledFunction& closure) {
  const auto parent_of = [](std::string_view name) { return name.substr(0, name.rfind(".func")); };
  const std::string_view parent = parent_of(closure.name);
  return parent != closure.name && parent_of(function.name) != parent &&
         parent_of(function.name).ends_with(parent.substr(parent.rfind('.') + 1)) &&
         start_of(binary, function) == start_of(binary, closure);
}

void probe_role(const GoBinary& binary, const RoleFunction& role, std::vector<ProbePoint>& points) {
  const auto own = std::ranges::find_if(binary.functions(), role.matches, &CompiledFunction::name);
  const std::size_t before = points.size();
  for (const CompiledFunction& function : binary.functions()) {
    if (is_of_the_runtime(function)) continue;
    const bool is_copy = own != binary.functions().end() && is_copy_of(binary, function, *own);
    if ((role.matches(function.name) || is_copy) && !function.wrapper) {
      const Code code = disassemble(binary, function);
      points.push_back(point_at(function, entry_of(function, code), CW_AT_ROLE, CW_ROLE_ENTRY, role.number));
      for (const X86Instruction& instruction : code) {
        if (instruction.is(ZYDIS_MNEMONIC_RET)) {
          points.push_back(point_at(function, instruction.address, CW_AT_ROLE, CW_ROLE_RETURN, role.number));
        }
      }
    } else if (may_inline(binary, function, role)) {
      InliningFunction(binary, function, role).probe(points);
    }
  }
  if (points.size() == before) {
    throw Error(binary.name() + " has no function " + role.name,
                "name it as a traceback does, such as main.seller or shop.(*Seller).Serve");
  }
}

}  // namespace

std::vector<ProbePoint> find_protocol_points(const GoBinary& binary, std::span<const RoleFunction> roles) {
  std::vector<ProbePoint> points;
  probe_operations(binary, points);
  for (const RoleFunction& role : roles) probe_role(binary, role, points);
  return points;
}

}  // namespace chanwatch
