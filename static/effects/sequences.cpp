#include "static/effects/sequences.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "base/graph_search.hpp"
#include "static/effects/effects.hpp"
#include "static/go/control_flow.hpp"

namespace chanwatch::effects {
namespace {

using ir::BlockId;

bool only_computes(ir::Op op) {
  using enum ir::Op;
  constexpr std::array ops{Load,    Field,      FieldAddr,       Index,         IndexAddr,   Extract, BinOp,     UnOp,
                           Convert, ChangeType, ChangeInterface, MakeInterface, MakeClosure, Slice,   TypeAssert};
  return std::ranges::count(ops, op) != 0;
}

bool ends_statement(ir::Op op) {
  return op == ir::Op::Store || op == ir::Op::MapUpdate || op == ir::Op::Send || op == ir::Op::Select ||
         op == ir::Op::RunDefers || op == ir::Op::Return || op == ir::Op::Panic || op == ir::Op::If ||
         op == ir::Op::Jump;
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
    const bool writes = is_builtin(value, ir::BuiltinName::Append) || is_builtin(value, ir::BuiltinName::Copy);
    return value.op == ir::Op::Receive || writes ||
           ((value.op == ir::Op::Call || value.op == ir::Op::Invoke) && matters_(id));
  }

  void note_operands(ir::ValueId id) {
    const ir::Value& user = at(id);
    for (const ir::Use& use : ir::uses_in(user)) {
      is_used_[use.value] = true;
      if (user.op == ir::Op::Select) {  // It evaluates its operands in turn.
        full_expressions_.insert(use.value);
      }
    }
    if (const auto store = as_if<ir::Store>(user)) {
      const ir::ValueId target = root(store->address);
      const auto fills_a_part = [&] {
        return target != store->address && share_a_statement(function_, at(target).line, user.line);
      };
      const bool is_early = at(target).op == ir::Op::Alloc && as<ir::Alloc>(at(target)).before_others;
      if (is_literal(at(target)) || (is_early && (declared_.insert(target).second || fills_a_part()))) {
        fillers_.insert(id);
      } else if (at(store->address).op == ir::Op::FieldAddr || at(store->address).op == ir::Op::IndexAddr) {
        targets_.insert(store->address);  // An assignment panics only once it is carried out.
      }
    } else if (const auto test = as_if<ir::BinOp>(user);
               test && test->op == ir::Operator::Equal && function_.kind != ir::FunctionKind::Initializer) {
      ir::ValueId left = test->x;
      while (at(left).line == 0 && only_computes(at(left).op)) {
        left = *at(left).uses().begin();  // An implicit conversion, or any other value that the source does not spell.
      }
      if (at(left).line != 0 && !share_a_statement(function_, at(left).line, user.line)) {
        full_expressions_.insert(left);  // The tag of a switch comes before any case.
      }
    }
  }

  bool joins_operands(BlockId block) const {
    ir::ValueId id = function_.blocks[block].first;
    while (at(id).op == ir::Op::Phi && as<ir::Phi>(at(id)).name != "&&" && as<ir::Phi>(at(id)).name != "||") {
      ++id;
    }
    return at(id).op == ir::Op::Phi;
  }

  // It begins at the join's nearest dominator.
  void find_branch(BlockId join) {
    if (!flow_) {
      flow_.emplace(function_);
      dominators_ = ir::dominators(flow_->next(), flow_->previous(), 0);
    }
    const BlockId start = dominators_[join];
    if (start == ir::none) {
      return;
    }
    Branch branch{join};
    reachable_from(flow_->previous()[join], [&](BlockId block, auto& work) {
      if (block != start) {
        std::ranges::copy_if(std::views::iota(function_.blocks[block].first, function_.blocks[block].end),
                             std::back_inserter(branch.events), [&](ir::ValueId id) { return is_event(id); });
        std::ranges::copy(flow_->previous()[block], std::back_inserter(work));
      }
    });
    branches_.emplace(function_.blocks[start].end - 1, std::move(branch));
  }

  Sequence items_from(BlockId block) const {
    Sequence items;
    for (;;) {
      for (ir::ValueId id = function_.blocks[block].first; id < function_.blocks[block].end; ++id) {
        const bool floats = fillers_.contains(id) ||
                            (only_computes(at(id).op) && !targets_.contains(id) && !full_expressions_.contains(id));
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
    return full_expressions_.contains(item.id) ||
           (!item.floats && ends_statement(at(item.id).op) && !branches_.contains(item.id));
  }

  // Whatever uses a literal needs the stores that fill it.
  void find_needs(Sequence& items) const {
    std::map<ir::ValueId, std::size_t> positions;
    std::map<ir::ValueId, std::vector<std::size_t>> fillers;
    for (std::size_t position = 0; position < items.size(); ++position) {
      Item& item = items[position];
      const ir::Value& value = at(item.id);
      for (const ir::Use& use : ir::uses_in(value)) {
        if (const auto found = positions.find(use.value); found != positions.end()) {
          item.needs.push_back(found->second);
          const bool addresses = use.usage == ir::Usage::StoredTo
                                     ? fillers_.contains(item.id)
                                     : use.usage == ir::Usage::Base && root(item.id) != item.id;
          if (const auto stores = fillers.find(root(found->first)); !addresses && stores != fillers.end()) {
            item.needs.insert(item.needs.end(), stores->second.begin(), stores->second.end());
          }
        }
      }
      if (position > 0 && branches_.contains(items[position - 1].id)) {
        item.needs.push_back(position - 1);
      }
      if (fillers_.contains(item.id)) {
        fillers[root_stored_to(program_, function_, value)].push_back(position);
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
        const bool is_variable = at(items[need].id).op == ir::Op::Alloc ||
                                 (fillers_.contains(items[need].id) && is_declaration(items[need].id));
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

  bool is_declaration(ir::ValueId filler) const {
    return declared_.contains(root_stored_to(program_, function_, at(filler)));
  }

  const ir::Program& program_;
  const ir::Function& function_;
  const std::function<bool(ir::ValueId)>& matters_;
  std::vector<bool> is_used_;
  std::set<ir::ValueId> full_expressions_;  // The results of expressions that stand alone, as a statement does.
  std::set<ir::ValueId> targets_;
  std::set<ir::ValueId> fillers_;   // The stores to literals, and to all but the last of `var a, b = x, f()`.
  std::set<ir::ValueId> declared_;  // Those variables.
  std::optional<ir::ControlFlow> flow_;
  std::vector<BlockId> dominators_;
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

}  // namespace chanwatch::effects
