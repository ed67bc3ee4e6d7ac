#include "collector/arch/live_words.hpp"

#include <algorithm>
#include <set>

#include "collector/arch/x86.hpp"

namespace chanwatch {
namespace {

// What one instruction does to the words [first, end) of the frame.
struct Access {
  std::int64_t first = 0;
  std::int64_t end = 0;
  bool reads = false;
  bool writes = false;

  bool covers(std::int64_t word) const { return first <= word && word < end; }
};

Access access_of(const X86Instruction& instruction) {
  for (const ZydisDecodedOperand& operand :
       std::span(instruction.operands).first(instruction.decoded.operand_count_visible)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM &&
        operand.mem.base == ZYDIS_REGISTER_RSP && operand.mem.index == ZYDIS_REGISTER_NONE &&
        operand.mem.disp.value >= 0) {
      const std::int64_t offset = operand.mem.disp.value;
      return {offset / 8, (offset + operand.size / 8 + 7) / 8,
              operand.size >= 64 && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
              (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0};
    }
  }
  return {};
}

// A function as a graph of instructions. The index past the last is no instruction.
class Flow {
 public:
  Flow(const GoBinary& binary, const CompiledFunction& function) {
    for (InstructionReader reader(binary, function); const X86Instruction* instruction = reader.next();) {
      code_.push_back({instruction->address, instruction->branch_target(), instruction->decoded.mnemonic});
      accesses_.push_back(access_of(*instruction));
      if (!falls_through(code_.size() - 1)) cases_.push_back(code_.size());
    }
  }

  const std::vector<Access>& accesses() const { return accesses_; }

  std::size_t index_of(Pc pc) const {
    const auto found = std::ranges::lower_bound(code_, pc, {}, &Step::address);
    return found != code_.end() && found->address == pc ? found - code_.begin() : code_.size();
  }

  bool is_read_before_written(std::int64_t word, std::size_t start) const {
    std::vector<bool> seen(code_.size());
    for (std::vector<std::size_t> open{start}; !open.empty();) {
      const std::size_t at = open.back();
      open.pop_back();
      if (at == code_.size() || seen[at]) continue;
      seen[at] = true;
      if (accesses_[at].covers(word) && accesses_[at].reads) return true;
      if (accesses_[at].covers(word) && accesses_[at].writes) continue;
      if (falls_through(at)) open.push_back(at + 1);
      if (const auto target = code_[at].target; target && mnemonic(at) != ZYDIS_MNEMONIC_CALL) {
        open.push_back(index_of(*target));
      } else if (mnemonic(at) == ZYDIS_MNEMONIC_JMP) {
        open.insert(open.end(), cases_.begin(), cases_.end());
      }
    }
    return false;
  }

 private:
  struct Step {
    Pc address;
    std::optional<Pc> target;
    ZydisMnemonic mnemonic;
  };

  ZydisMnemonic mnemonic(std::size_t at) const { return code_[at].mnemonic; }
  bool falls_through(std::size_t at) const {
    return mnemonic(at) != ZYDIS_MNEMONIC_JMP && mnemonic(at) != ZYDIS_MNEMONIC_RET;
  }

  std::vector<Step> code_;
  std::vector<Access> accesses_;
  std::vector<std::size_t> cases_;  // Where a jump through a table may lead.
};

}  // namespace

std::vector<std::int64_t> live_words(const GoBinary& binary, const CompiledFunction& function, Pc pc,
                                     std::int64_t first_argument) {
  const Flow flow(binary, function);
  std::set<std::int64_t> read;
  std::set<std::int64_t> written;
  for (const Access& access : flow.accesses()) {
    for (std::int64_t word = access.first; word < access.end; ++word) {
      if (access.reads) read.insert(word);
      if (access.writes) written.insert(word);
    }
  }
  std::vector<std::int64_t> live;
  for (const std::int64_t word : read) {
    // A word that only a callee writes is for its result, and until then holds whatever was there.
    if ((word >= first_argument || written.contains(word)) && flow.is_read_before_written(word, flow.index_of(pc))) {
      live.push_back(word);
    }
  }
  return live;
}

}  // namespace chanwatch
