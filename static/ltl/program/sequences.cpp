#include "static/ltl/program/sequences.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "static/ltl/program/effects.hpp"
#include "static/ltl/program/variables.hpp"

namespace chanwatch::data {
namespace {

using ir::Op;
using BlockId = std::int32_t;

bool only_computes(Op op) {
  switch (op) {
    case Op::Load:
    case Op::Field:
    case Op::FieldAddr:
    case Op::Index:
    case Op::IndexAddr:
    case Op::Extract:
    case Op::BinOp:
    case Op::UnOp:
    case Op::Convert:
    case Op::ChangeType:
    case Op::ChangeInterface:
    case Op::MakeInterface:
    case Op::MakeClosure:
    case Op::Slice:
    case Op::TypeAssert:
      return true;
    default:
      return false;
  }
}

bool ends_statement(Op op) {
  return op == Op::Store || op == Op::MapUpdate || op == Op::Send || op == Op::Select || op == Op::RunDefers ||
         op == Op::Return || op == Op::Panic || op == Op::If || op == Op::Jump;
}

class Sequencer {
 public:
  Sequencer(const ir::Program& program, const ir::Function& function, const std::function<bool(ir::ValueId)>& matters)
      : program_(program), function_(function), matters_(matters), is_used_(function.values.size()) {}

  std::vector<Sequence> run() {
    for (ir::ValueId id = 0; id < std::ssize(function_.values); ++id) {
      note_operands(id);
    }
    std::vector<Sequence> sequences;
    for (BlockId block = 0; block < std::ssize(function_.blocks); ++block) {
      if (joins_operands(block)) {
        find_branch(block);
      }
    }
    for (BlockId block = 0; block < std::ssize(function_.blocks); ++block) {
      if (!joins_operands(block)) {
        Sequence& items = sequences.emplace_back(items_from(block));
        find_needs(items);
        find_deadlines(items);
        find_beginnings(items);
      }
    }
    return sequences;
  }

 private:
  // A && or a || whose value is used.
  struct Branch {
    BlockId join;
    std::vector<ir::ValueId> events;
  };

  const ir::Value& at(ir::ValueId id) const { return function_.values[id]; }
  ir::ValueId root(ir::ValueId address) const { return root_of(program_, function_, address); }

  bool is_event(ir::ValueId id) const {
    const ir::Value& value = at(id);
    const bool writes = value.op == Op::Builtin && (value.texts[0] == "append" || value.texts[0] == "copy");
    return value.op == Op::Receive || writes || ((value.op == Op::Call || value.op == Op::Invoke) && matters_(id));
  }

  void note_operands(ir::ValueId id) {
    const ir::Value& user = at(id);
    for (const ir::ValueId operand : user.operands) {
      if (operand != ir::none) {
        is_used_[operand] = true;
      }
    }
    if (user.op == Op::Select) {  // It evaluates its operands in turn.
      last_of_their_own_.insert(user.operands.begin(), user.operands.end());
    } else if (user.op == Op::Store) {
      const ir::ValueId target = root(user.operands[0]);
      const auto fills_a_part = [&] {
        return target != user.operands[0] && share_a_statement(function_, at(target).line, user.line);
      };
      if (is_literal(at(target)) ||
          (is_declared_before_others(at(target)) && (declared_.insert(target).second || fills_a_part()))) {
        fillers_.insert(id);
      } else if (at(user.operands[0]).op == Op::FieldAddr || at(user.operands[0]).op == Op::IndexAddr) {
        targets_.insert(user.operands[0]);  // An assignment panics only once it is carried out.
      }
    } else if (user.op == Op::BinOp && user.texts[0] == "==" && function_.kind != ir::FunctionKind::Initializer) {
      ir::ValueId left = user.operands[0];
      while (at(left).line == 0 && only_computes(at(left).op)) {
        left = at(left).operands[0];  // An implicit conversion.
      }
      if (at(left).line != 0 && !share_a_statement(function_, at(left).line, user.line)) {
        last_of_their_own_.insert(left);  // The tag of a switch comes before any case.
      }
    }
  }

  bool joins_operands(BlockId block) const {
    ir::ValueId id = function_.blocks[block].first;
    while (at(id).op == Op::Phi && at(id).texts[0] != "&&" && at(id).texts[0] != "||") {
      ++id;
    }
    return at(id).op == Op::Phi;
  }

  // Numbers the blocks in postorder, so that outside loops each has a lower number than its predecessors.
  void number_blocks() {
    ranks_.assign(function_.blocks.size(), 0);
    predecessors_.resize(function_.blocks.size());
    std::vector<std::size_t> followed(function_.blocks.size());
    int rank = 0;
    for (std::vector<BlockId> path{0}; !path.empty();) {
      const BlockId block = path.back();
      if (const auto& next = function_.blocks[block].next; followed[block] == next.size()) {
        ranks_[block] = ++rank;
        path.pop_back();
      } else {
        const BlockId successor = next[followed[block]++];
        if (predecessors_[successor].empty()) {
          path.push_back(successor);
        }
        predecessors_[successor].push_back(block);
      }
    }
  }

  // Goes back from the join until all the ways to it are one.
  void find_branch(BlockId join) {
    if (ranks_.empty()) {
      number_blocks();
    }
    Branch branch{join};
    std::map<int, BlockId> ways{{ranks_[join], join}};
    do {
      const BlockId block = ways.extract(ways.begin()).mapped();
      for (ir::ValueId id = function_.blocks[block].first; block != join && id < function_.blocks[block].end; ++id) {
        if (is_event(id)) {
          branch.events.push_back(id);
        }
      }
      for (const BlockId before : predecessors_[block]) {
        ways.emplace(ranks_[before], before);
      }
    } while (ways.size() > 1);
    if (!ways.empty()) {
      branches_.emplace(function_.blocks[ways.begin()->second].end - 1, std::move(branch));
    }
  }

  Sequence items_from(BlockId block) const {
    Sequence items;
    for (;;) {
      for (ir::ValueId id = function_.blocks[block].first; id < function_.blocks[block].end; ++id) {
        const bool floats = fillers_.contains(id) ||
                            (only_computes(at(id).op) && !targets_.contains(id) && !last_of_their_own_.contains(id));
        items.push_back({id, std::vector<ir::ValueId>(is_event(id) ? 1 : 0, id), floats});
      }
      const auto branch = branches_.find(items.back().id);
      if (branch == branches_.end()) {
        return items;
      }
      items.back().events = branch->second.events;
      block = branch->second.join;
    }
  }

  bool is_barrier(const Item& item) const {
    return last_of_their_own_.contains(item.id) ||
           (!item.floats && ends_statement(at(item.id).op) && !branches_.contains(item.id));
  }

  // Whatever uses a literal needs the stores that fill it.
  void find_needs(Sequence& items) const {
    std::map<ir::ValueId, std::size_t> positions;
    std::map<ir::ValueId, std::vector<std::size_t>> fillers;
    for (std::size_t position = 0; position < items.size(); ++position) {
      Item& item = items[position];
      const ir::Value& value = at(item.id);
      for (std::size_t i = 0; i < value.operands.size(); ++i) {
        if (const auto found = positions.find(value.operands[i]); found != positions.end()) {
          item.needs.push_back(found->second);
          const bool addresses = i == 0 && (fillers_.contains(item.id) || root(item.id) != item.id);
          if (const auto stores = fillers.find(root(found->first)); !addresses && stores != fillers.end()) {
            item.needs.insert(item.needs.end(), stores->second.begin(), stores->second.end());
          }
        }
      }
      if (position > 0 && branches_.contains(items[position - 1].id)) {
        item.needs.push_back(position - 1);
      }
      if (fillers_.contains(item.id)) {
        fillers[root(value.operands[0])].push_back(position);
      }
      positions[item.id] = position;
    }
  }

  void find_deadlines(Sequence& items) const {
    std::vector<std::size_t> needed_by(items.size(), items.size());
    std::size_t barrier = items.size() - 1;
    for (std::size_t position = items.size(); position-- > 0;) {
      Item& item = items[position];
      barrier = is_barrier(item) ? position : barrier;
      item.deadline = item.floats ? std::min(barrier, needed_by[position]) : position;
      if (item.floats && !is_used_[item.id] && needed_by[position] == items.size()) {
        item.deadline = end_of_statement(items, position, barrier);
      }
      for (const std::size_t need : item.needs) {
        needed_by[need] = std::min(needed_by[need], item.deadline);
      }
    }
  }

  // Where a value is dropped, as in `_, _ = a[i], f()`, only the lines tell.
  std::size_t end_of_statement(const Sequence& items, std::size_t position, std::size_t barrier) const {
    const std::uint32_t line = at(items[position].id).line;
    const auto belongs = [&](const Item& item) {
      return at(item.id).line == 0 || share_a_statement(function_, line, at(item.id).line);
    };
    return std::find_if_not(items.begin() + position + 1, items.begin() + barrier, belongs) - items.begin();
  }

  // A statement begins where no value is carried over from what came before.
  void find_beginnings(Sequence& items) const {
    std::vector<bool> begins(items.size());
    std::size_t carried_from = items.size();
    for (std::size_t position = items.size(); position-- > 0;) {
      for (const std::size_t need : items[position].needs) {
        const bool is_variable =
            at(items[need].id).op == Op::Alloc || (fillers_.contains(items[need].id) && is_declaration(items[need].id));
        carried_from = is_variable ? carried_from : std::min(carried_from, need);
      }
      begins[position] = carried_from >= position || (position > 0 && is_barrier(items[position - 1]));
    }
    std::size_t beginning = 0;
    std::size_t declared_until = 0;
    for (std::size_t position = 0; position < items.size(); ++position) {
      Item& item = items[position];
      beginning = begins[position] && position >= declared_until ? position : beginning;
      item.earliest = item.floats ? beginning : position + 1;
      for (const std::size_t need : item.needs) {
        item.earliest = std::max(item.earliest, items[need].earliest);
      }
      if (fillers_.contains(item.id) && is_declaration(item.id)) {
        declared_until = item.deadline;
      }
    }
  }

  bool is_declaration(ir::ValueId filler) const { return declared_.contains(root(at(filler).operands[0])); }

  const ir::Program& program_;
  const ir::Function& function_;
  const std::function<bool(ir::ValueId)>& matters_;
  std::vector<bool> is_used_;
  std::set<ir::ValueId> last_of_their_own_;  // The results of expressions that stand alone, as a statement does.
  std::set<ir::ValueId> targets_;
  std::set<ir::ValueId> fillers_;   // The stores to literals, and to all but the last of `var a, b = x, f()`.
  std::set<ir::ValueId> declared_;  // Those variables.
  std::vector<int> ranks_;
  std::vector<std::vector<BlockId>> predecessors_;
  std::map<ir::ValueId, Branch> branches_;  // By the If that begins each.
};

}  // namespace

std::vector<Sequence> sequences_of(const ir::Program& program, const ir::Function& function,
                                   const std::function<bool(ir::ValueId)>& matters) {
  return Sequencer(program, function, matters).run();
}

bool share_a_statement(const ir::Function& function, std::uint32_t line, std::uint32_t other) {
  return line == other || std::ranges::any_of(function.spans, [&](const auto& span) {
           return span.first <= std::min(line, other) && std::max(line, other) <= span.second;
         });
}

}  // namespace chanwatch::data
