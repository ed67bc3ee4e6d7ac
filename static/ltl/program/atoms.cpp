#include "static/ltl/program/atoms.hpp"

#include "static/ltl/program/running/state.hpp"

namespace chanwatch::data {
namespace {

class Evaluation {
 public:
  Evaluation(const Atoms& atoms, const State& state, const Store& store)
      : atoms_(atoms), state_(state), store_(store) {}

  bool is_true(std::uint32_t root) {
    panicked_ = false;
    return value_of(root) != 0 && !panicked_;
  }

 private:
  using Kind = Atoms::Kind;

  Word require(bool condition, Word value) {
    panicked_ |= !condition;
    return panicked_ ? 0 : value;
  }

  // Integers of any two types compare by their values.
  bool is_huge(std::uint32_t node, Word value) const { return value < 0 && !atoms_.nodes[node].integer.is_signed; }

  std::string text_of(std::uint32_t node) {
    const Atoms::Node& each = atoms_.nodes[node];
    return each.kind == Kind::Text ? atoms_.texts[each.number] : store_.text_of(value_of(node));
  }

  Word value_of(std::uint32_t index) {
    const Atoms::Node& node = atoms_.nodes[index];
    return node.kind == Kind::Number ? node.number : work_out(node);
  }

  Word work_out(const Atoms::Node& node) {
    if (node.kind == Kind::SameText) {
      return text_of(node.left) == text_of(node.right) ? 1 : 0;
    }
    const Word left = value_of(node.left);
    switch (node.kind) {
      case Kind::Load:
        return panicked_ ? 0 : state_[state_.locate(left)];
      case Kind::Check:
        return require(left != 0, left);
      case Kind::Timer:
        throw Unsupported{timers_buffer};
      case Kind::Capacity:
        return left == 0 ? 0 : state_.layout()[object_of(left)].count;
      case Kind::Header:
        return left == 0 ? 0 : state_[state_.locate(left) + node.number];
      case Kind::And:
        return left != 0 ? value_of(node.right) : 0;
      case Kind::Or:
        return left != 0 ? 1 : value_of(node.right);
      default:
        return combine(node, left, value_of(node.right));
    }
  }

  Word settled_capacity(Word slice) const {
    const Layout::Object& array = state_.layout()[object_of(slice)];
    if (array.spare != 0) {
      throw Unsupported{"an atom asks for the capacity that append gave, which Go leaves open"};
    }
    return array.count - offset_of(slice) / (array.size / array.count);
  }

  Word combine(const Atoms::Node& node, Word left, Word right) {
    switch (node.kind) {
      case Kind::Index:
        return require(left >= 0 && left < right, left);
      case Kind::Room:
        return right == open_capacity ? settled_capacity(left) : right;
      case Kind::Equal:
        if (node.number != 0 && left != 0 && right != 0) {
          throw Unsupported{"Go leaves open whether an atom's pointers to values of no size are equal"};
        }
        return left == right && is_huge(node.left, left) == is_huge(node.right, right) ? 1 : 0;
      case Kind::Less:
        return std::pair(is_huge(node.left, left), left) < std::pair(is_huge(node.right, right), right) ? 1 : 0;
      default: {
        const bool divides = node.op == Operator::Divide || node.op == Operator::Remainder;
        const bool shifts = node.op == Operator::ShiftLeft || node.op == Operator::ShiftRight;
        panicked_ |= (divides && right == 0) || (shifts && right < 0 && !is_huge(node.right, right));
        return panicked_ ? 0 : apply(node.op, node.integer, left, right);
      }
    }
  }

  const Atoms& atoms_;
  const State& state_;
  const Store& store_;
  bool panicked_ = false;
};

}  // namespace

ltl::Letter Atoms::letter_of(const State& state, const Store& store) const {
  Evaluation evaluation(*this, state, store);
  ltl::Letter letter = 0;
  for (std::size_t i = 0; i < roots.size(); ++i) {
    letter |= ltl::Letter{evaluation.is_true(roots[i]) ? 1U : 0U} << i;
  }
  return letter;
}

}  // namespace chanwatch::data
