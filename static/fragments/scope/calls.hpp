#pragma once

#include "static/fragments/scope/heap.hpp"

namespace chanwatch::fragments {

using CallId = std::int32_t;

struct Target {
  enum class Kind : std::uint8_t { Undecided, Entered, Intrinsic, Outside };

  Kind kind = Kind::Undecided;
  Atom tag;
  ir::FunctionId function = ir::none;
  InstanceId instance = ir::none;
  Intrinsic intrinsic = Intrinsic::None;
  std::vector<Operand> arguments;  // An interface's receiver first.
  CallId nested = ir::none;        // The call of Once.Do's or AfterFunc's function.
  NodeId object = 0;               // The primitive that an intrinsic acts on or makes.
  NodeId locker = 0;               // Cond.Wait's mutex,
  NodeId locker_box = 0;           // and the payload that holds it.
  std::vector<CallId> printed;     // The calls of its operands' String and Error methods.
};

struct Call {
  Spot at;
  ir::CallMode mode = ir::CallMode::Call;
  NodeId callee = 0;  // Its tag, which the payload follows.
  ir::SelectorId selector = ir::none;
  std::vector<Operand> captures;  // Of a closure that it calls in place.
  std::vector<Operand> arguments;
  Operand result;
  std::deque<Target> targets;
  bool recovered = false;  // The standard library makes it, and recovers from its panics.
};

// What each call of a scope may run, and which of those the scope enters.
class CallResolver {
 public:
  CallResolver(CallTree& tree, Heap& heap) : tree_(tree), heap_(heap) {}

  void add_instruction(Spot at);  // A call, or a close.
  CallId add(Call call);
  bool enter_more();  // Once the sets are solved. Returns whether it entered any.
  void leave_the_rest();

  const std::deque<Call>& calls() const { return calls_; }
  const Call* call_at(Spot spot) const;
  bool over_budget() const { return over_budget_; }
  bool is_recursive() const { return recursive_; }
  bool is_passed_out(ObjectId symbol) const { return passed_out_.contains(symbol); }  // To a call that is not entered.
  // Whether a primitive that is still followed could be reached from it, at the last search.
  bool leads_to_primitive(ObjectId id) const { return id < std::ssize(holders_) && holders_[id]; }

 private:
  void add_target(Call& call, Atom tag);
  void find_holders();
  bool is_worth_following(Atom atom) const;
  bool must_enter(const Call& call, const Target& target) const;
  bool should_enter(const Call& call, const Target& target, bool urgent) const;
  bool enter_undecided(bool urgent);
  void enter(Call& call, Target& target);
  void leave_outside(Call& call, Target& target);

  CallTree& tree_;
  Heap& heap_;
  const Catalog& catalog_ = tree_.catalog();
  const Shapes& shapes_ = catalog_.shapes();
  const ScopeRequest& request_ = tree_.request();
  Sets& sets_ = heap_.sets();
  std::deque<Call> calls_;
  absl::flat_hash_map<std::pair<InstanceId, ir::ValueId>, CallId> call_ids_;
  std::vector<std::pair<Call*, Target*>> undecided_;
  std::vector<bool> holders_;  // By object.
  absl::flat_hash_set<ObjectId> passed_out_;
  std::optional<Atom> processors_;  // What runtime.NumCPU returns.
  bool over_budget_ = false;
  bool recursive_ = false;
  bool finished_ = false;
};

// The constraints of Go's maps and built-in functions.
void constrain_map(const CallResolver& calls, Heap& heap, Spot at);  // It makes, updates, reads or ranges over one.
void constrain_builtin(Heap& heap, Spot at);                         // Any but close.

// Says what a call of an intrinsic acts on and returns, and adds the calls that it makes.
void apply_intrinsic(CallResolver& calls, Heap& heap, Call& call, Target& target);

}  // namespace chanwatch::fragments
