#include "static/data/order.hpp"

#include <algorithm>

namespace chanwatch::data {
namespace {

class Order {
 public:
  Order(const ir::Program& program, const ir::Function& function) : program_(program), function_(function) {}

  std::vector<ir::ValueId> arrange(const std::vector<ir::ValueId>& values) {
    for (const ir::ValueId id : values) {
      note_operands(at(id));
    }
    for (const ir::ValueId id : values) {
      if (can_wait(id)) {
        waiting_.insert(id);
        if (at(id).op == ir::Op::Store) {
          elements_[root(at(id).operands[0])].push_back(id);
        }
        continue;
      }
      const std::size_t before = order_.size();
      if (ends_statement(at(id))) {
        order_.insert(order_.end(), waiting_.begin(), waiting_.end());
        waiting_.clear();
      } else {
        add_operands_of(id);
        std::sort(order_.begin() + before, order_.end());
      }
      order_.push_back(id);
    }
    return std::move(order_);
  }

 private:
  const ir::Value& at(ir::ValueId id) const { return function_.values[id]; }
  ir::ValueId root(ir::ValueId address) const { return root_of(program_, function_, address); }

  // The storage of a composite literal, or of a call's variadic arguments.
  bool is_literal(ir::ValueId id) const {
    const ir::Value& value = at(id);
    return value.op == ir::Op::Alloc && declaration_of(value) == Declared::Temporary &&
           (value.texts[0] == "complit" || value.texts[0] == "slicelit" || value.texts[0] == "varargs");
  }

  // A select evaluates its operands in turn, and a switch its tag before any case, which is on a line of its own.
  void note_operands(const ir::Value& user) {
    used_.insert(user.operands.begin(), user.operands.end());
    if (user.op == ir::Op::Select) {
      pinned_.insert(user.operands.begin(), user.operands.end());
    } else if (user.op == ir::Op::BinOp && user.texts[0] == "==") {
      ir::ValueId left = user.operands[0];
      while (at(left).line == 0 && !at(left).operands.empty() && at(left).op != ir::Op::Phi && !at(left).is_call()) {
        left = at(left).operands[0];  // An implicit conversion.
      }
      if (at(left).line != user.line) {
        pinned_.insert(left);
      }
    }
  }

  bool can_wait(ir::ValueId id) const {
    const ir::Value& value = at(id);
    const bool is_free = used_.contains(id) && !pinned_.contains(id);
    switch (value.op) {
      case ir::Op::Load:
      case ir::Op::Field:
      case ir::Op::FieldAddr:
      case ir::Op::Index:
      case ir::Op::IndexAddr:
      case ir::Op::BinOp:
      case ir::Op::UnOp:
      case ir::Op::Convert:
      case ir::Op::ChangeType:
      case ir::Op::ChangeInterface:
      case ir::Op::MakeInterface:
        return is_free;
      case ir::Op::Slice:
        return is_free && is_literal(value.operands[0]);
      case ir::Op::Store:
        return is_literal(root(value.operands[0]));
      default:
        return false;
    }
  }

  static bool ends_statement(const ir::Value& value) {
    switch (value.op) {
      case ir::Op::Store:
      case ir::Op::MapUpdate:
      case ir::Op::Send:
      case ir::Op::Select:
      case ir::Op::RunDefers:
      case ir::Op::Return:
      case ir::Op::Panic:
      case ir::Op::If:
      case ir::Op::Jump:
        return true;
      default:
        return false;
    }
  }

  void add_operands_of(ir::ValueId user) {
    std::vector<ir::ValueId> work(at(user).operands.begin(), at(user).operands.end());
    while (!work.empty()) {
      const ir::ValueId id = work.back();
      work.pop_back();
      if (const auto stores = elements_.extract(id)) {
        work.insert(work.end(), stores.mapped().begin(), stores.mapped().end());
      }
      if (waiting_.erase(id) != 0) {
        order_.push_back(id);
        work.insert(work.end(), at(id).operands.begin(), at(id).operands.end());
      }
    }
  }

  const ir::Program& program_;
  const ir::Function& function_;
  std::set<ir::ValueId> used_;
  std::set<ir::ValueId> pinned_;
  std::set<ir::ValueId> waiting_;
  std::map<ir::ValueId, std::vector<ir::ValueId>> elements_;  // The stores to each literal.
  std::vector<ir::ValueId> order_;
};

}  // namespace

std::vector<ir::ValueId> evaluation_order(const ir::Program& program, const ir::Function& function, const Uses& uses,
                                          const ir::Block& block) {
  std::vector<ir::ValueId> needed;
  for (ir::ValueId id = block.first; id < block.end; ++id) {
    if (uses.is_needed(id)) {
      needed.push_back(id);
    }
  }
  return Order(program, function).arrange(needed);
}

}  // namespace chanwatch::data
