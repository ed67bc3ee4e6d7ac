#include "static/ltl/program/compiling/reordering.hpp"

#include <algorithm>
#include <numeric>

#include "base/components.hpp"

namespace chanwatch::data {
namespace {

using VariableSet = std::uint64_t;  // A bit each.
using Edges = std::vector<std::vector<std::uint32_t>>;

constexpr VariableSet any_place = 1;  // Two accesses with this bit may be to one place, or to two.

bool is_marked(const Instruction& each, Mark what) {
  return each.op == Op::Move && each.number == static_cast<Word>(what);
}

bool ends_region(const Instruction& each) {
  return is_on_memory(each.op) ? each.access == Access::Synchronised || each.access == Access::GroupAdd
                               : each.op == Op::Communicate || each.op == Op::Close || each.op == Op::Spawn ||
                                     is_marked(each, Mark::CallsRuntime);
}

// What lies on one side of an instruction, within its region.
struct Side {
  VariableSet reads = 0;
  VariableSet writes = 0;
  VariableSet overwritten = 0;  // Written, and then something else was.
  bool is_endless = false;

  Side operator|(const Side& other) const {
    return {reads | other.reads, writes | other.writes, overwritten | other.overwritten,
            is_endless || other.is_endless};
  }
  bool operator==(const Side&) const = default;
};

VariableSet other_than(VariableSet own) { return own == any_place ? ~VariableSet{0} : ~own; }

// Adds to `own` what each instruction does by itself.
std::vector<Side> spread(const Edges& edges, const std::vector<Side>& own) {
  std::vector<Side> sides(edges.size());
  std::vector<std::uint32_t> work(edges.size());
  std::iota(work.begin(), work.end(), 0);
  while (!work.empty()) {
    const std::uint32_t node = work.back();
    work.pop_back();
    Side passed = sides[node] | own[node];
    passed.overwritten |= own[node].writes == 0 ? 0 : sides[node].writes & other_than(own[node].writes);
    for (const std::uint32_t next : edges[node]) {
      if (const Side joined = sides[next] | passed; joined != sides[next]) {
        sides[next] = joined;
        work.push_back(next);
      }
    }
  }
  return sides;
}

std::vector<Side> accesses_of(const std::vector<ControlNode>& nodes) {
  constexpr std::size_t most_variables = 63;
  std::map<std::int32_t, VariableSet> bits{{0, any_place}};
  std::vector<Side> own(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    const Instruction& each = *nodes[node].instruction;
    if (is_plain(each.access) && (each.op != Op::Load || each.number == others_may_write)) {
      const VariableSet fresh = bits.size() > most_variables ? any_place : VariableSet{1} << bits.size();
      (each.op == Op::Load ? own[node].reads : own[node].writes) = bits.try_emplace(each.variable, fresh).first->second;
    }
  }
  return own;
}

}  // namespace

// Reads of one variable may all be made at once, as they may in the model. A write that is at once overwritten may be
// missed there too.
void find_unordered_accesses(std::vector<ControlNode> nodes) {
  Edges forwards(nodes.size());
  Edges backwards(nodes.size());
  for (std::uint32_t node = 0; node < nodes.size(); ++node) {
    if (!ends_region(*nodes[node].instruction)) {
      forwards[node] = std::move(nodes[node].next);
    }
    for (const std::uint32_t next : forwards[node]) {
      backwards[next].push_back(node);
    }
  }
  std::vector<Side> own = accesses_of(nodes);
  for_each_component(
      nodes.size(), [&](std::uint32_t node) -> const auto& { return forwards[node]; },
      [&](std::span<const std::uint32_t> members) {
        for (const std::uint32_t node : members) {
          own[node].is_endless = members.size() > 1 && is_marked(*nodes[node].instruction, Mark::LoopMayNotEnd);
        }
      });
  const std::vector<Side> before = spread(forwards, own);
  const std::vector<Side> after = spread(backwards, own);
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    const auto [reads, writes, overwritten, is_endless] = own[node];
    const bool may_swap = reads != 0 && ((before[node].reads | after[node].reads) & other_than(reads)) != 0;
    const bool may_go = (reads | writes) != 0 && after[node].is_endless;
    const bool hides_a_write = (before[node].overwritten & writes) != 0;
    if (Access& access = nodes[node].instruction->access; may_swap || may_go || hides_a_write) {
      access = std::max(access, Access::Unordered);
    }
  }
}

}  // namespace chanwatch::data
