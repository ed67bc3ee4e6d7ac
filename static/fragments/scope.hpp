#pragma once

#include <absl/container/flat_hash_set.h>

#include "static/fragments/catalog.hpp"
#include "static/fragments/sets.hpp"

// A scope is one call of a function, with the calls below it that matter. Each of those is analysed on its own, so what
// a lane may hold is known per call path. What the scope does not make itself is a symbol. What it makes is an object,
// which is followed exactly until it escapes to code that the scope does not enter.
namespace chanwatch::fragments {

using InstanceId = std::int32_t;
using CallId = std::int32_t;

// One instruction of one instance.
struct Spot {
  InstanceId instance = ir::none;
  ir::ValueId value = ir::none;

  auto operator<=>(const Spot&) const = default;
};

enum class Reach : std::uint8_t {
  Inside,
  HandedUp,  // The root's caller has it too, so a wider scope may still hold all its uses.
  Lost,
};

struct Object {
  enum class Kind : std::uint8_t {
    Memory,
    Global,
    Elements,   // Of an array or slice. Its one cell holds the Memory that stands for each element.
    Map,        // Its cells are its length, a key's lanes and a value's.
    Box,        // What an interface of dynamic type `type` holds.
    Captures,   // Of a closure of `function`.
    Primitive,  // A channel's cells are a message's lanes.
    Canceller,  // The cancel function of context `parent`.
    Symbol,     // A value from outside, or read at `offset` of what `parent` refers to.
  };

  Kind kind = Kind::Memory;
  Primitive primitive = Primitive::None;
  ir::TypeId type = ir::none;
  ir::FunctionId function = ir::none;
  Spot made;
  ObjectId parent = ir::none;
  FieldKey field;  // That it lies in, if it is a part, or that a symbol was read from.
  std::vector<std::pair<std::uint32_t, NodeId>> cells;

  Reach reach = Reach::Inside;  // For a symbol, what storing through it does to an object.
  Spot escape;
  bool initialised = false;  // It is assigned before anything can read its zero value.
  bool fixed = false;        // And never again, not even by code that it escapes to.
  bool used = false;         // Some operation names this primitive.
  bool mortal = false;       // This context can end with no help from the scope.

  // Of a symbol.
  LaneKind lane = LaneKind::Untracked;
  std::uint8_t depth = 0;
  bool many = false;      // It stands for several values in one run.
  bool steady = false;    // It is one value throughout a run.
  bool sentinel = false;  // The payload of an error that has a name, such as io.EOF.
  bool reread = false;    // Several instructions read it.
  std::uint32_t offset = 0;
};

struct Operand {
  NodeId node = 0;
  ir::TypeId type = ir::none;
};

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
  ir::ValueId closure = ir::none;  // The MakeClosure that it calls in place.
  std::vector<Operand> arguments;
  Operand result;
  std::deque<Target> targets;
  bool recovered = false;  // The standard library makes it, and recovers from its panics.
};

struct Instance {
  ir::FunctionId function = ir::none;
  Spot caller;
  ir::CallMode mode = ir::CallMode::Call;
  NodeId values = 0;
  NodeId results = 0;
  std::uint32_t result_count = 0;
  std::uint32_t depth = 0;
  bool spawned = false;  // It runs in another goroutine than the root.
  bool repeats = false;  // It may run more than once.
  bool catches = false;  // It recovers from panics.
  bool unwinds = false;  // It or a caller does.
  bool dies = false;     // It catches them only to run its deferred calls, and then ends the process.
};

struct ScopeRequest {
  std::vector<ir::FunctionId> roots;  // Run one after another.
  bool whole_program = false;         // Package-level variables are then objects too.
  std::size_t budget = 60'000;        // Lanes.
  // Calls to enter whatever they are given. If `only_these`, no others are, and no primitive is made.
  std::function<bool(Site call, bool from_root, ir::FunctionId callee)> enters;
  bool only_these = false;
  bool recovered = false;          // The root's caller recovers from its panics.
  std::set<ir::FunctionId> dying;  // Their deferred calls are followed after a panic that nothing recovers from.
};

class Scope {
 public:
  static constexpr std::int64_t longest_array = 64;
  static constexpr std::int32_t largest_map = 4;

  Scope(const Catalog& catalog, ScopeRequest request);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  const Catalog& catalog() const { return catalog_; }
  const ScopeRequest& request() const { return request_; }
  const Sets& sets() const { return sets_; }
  const std::deque<Instance>& instances() const { return instances_; }  // The roots come first.
  const std::deque<Object>& objects() const { return objects_; }
  const std::deque<Call>& calls() const { return calls_; }
  const Call* call_at(Spot spot) const;
  bool over_budget() const { return over_budget_; }
  bool is_whole_process() const;  // It starts at main, and every goroutine that the program starts is in it.
  bool is_recursive() const { return recursive_; }
  bool is_exposed(ir::FunctionId function) const { return exposed_.contains(function); }  // Outside code may call it.

  // Functions whose value gets to code that the scope does not enter.
  const std::set<ir::FunctionId>& lost_functions() const { return lost_functions_; }

  bool may_differ(ObjectId symbol) const;    // Between two of the scope's readings of it.
  bool is_rewritten(ObjectId symbol) const;  // Likewise, by the scope's own doing.

  Site site(Spot spot) const { return {instances_[spot.instance].function, spot.value}; }
  NodeId node(Spot spot) const;
  Operand operand(Spot spot, std::size_t index) const;
  std::optional<NodeId> find_cell(ObjectId object, std::uint32_t offset) const;
  // The object that an atom refers to, unless that has escaped.
  const Object* inside(Atom atom) const;

 private:
  // scope.cpp: objects, and how they escape.
  ObjectId add_object(Object object);
  ObjectId add_storage(ir::TypeId type, Spot made, ObjectId parent = ir::none, FieldKey field = {});
  ObjectId add_elements(ir::TypeId element, Spot made);
  ObjectId add_primitive(Primitive primitive, Spot made, ir::TypeId type = ir::none);
  ObjectId global(std::int32_t id);
  NodeId cell(ObjectId object, std::uint32_t offset, Lane lane);
  Atom symbol(Spot at, LaneKind lane, Reach reach = Reach::Lost);
  Atom sentinel(std::int32_t global, Spot at);  // With no global, a context's error.
  Atom symbol_in(ObjectId object, std::uint32_t offset, Lane lane, Spot at);
  void conjure(Operand value, Spot at, Reach reach = Reach::Lost);
  void load(NodeId to, NodeId pointer, std::uint32_t offset, std::span<const Lane> lanes, Spot at);
  void store(NodeId pointer, std::uint32_t offset, Operand from, Spot at);
  void resize(NodeId map);
  NodeId elements_of(NodeId slice, Spot at);
  void lose(Operand value, Spot at, Reach reach = Reach::Lost);
  void lose_lane(NodeId node, Spot at, Reach reach = Reach::Lost);
  void escape(Atom atom, Spot at, Reach reach);
  void expose(ir::FunctionId function);
  void expose_methods(ir::TypeId type);
  void find_hot_objects();
  bool is_hot(NodeId node) const;
  bool may_be_changed_outside(const Object& symbol, Spot first_read) const;
  void settle_doubts();

  // scope_values.cpp: what each instruction says.
  void constrain(Spot at);
  void constrain_constant(Spot at);
  void constrain_arithmetic(Spot at);
  void constrain_conversion(Spot at);
  void constrain_store(Spot at);
  void constrain_slice(Spot at);
  void constrain_assertion(Spot at);
  void constrain_select(Spot at);
  void constrain_map(Spot at);
  void constrain_builtin(Spot at);
  void derive(NodeId to, NodeId from);
  void compare(NodeId flag, NodeId operand);
  void unbox(NodeId to, NodeId payload, ir::TypeId type, Spot at);

  // scope_calls.cpp: which calls are entered.
  InstanceId add_instance(ir::FunctionId function, Spot caller, ir::CallMode mode);
  void constrain_call(Spot at);
  CallId add_call(Call call);
  void add_target(Call& call, Atom tag);
  bool must_enter(const Call& call, const Target& target) const;
  bool should_enter(const Call& call, const Target& target, bool urgent) const;
  bool enter_undecided(bool urgent);
  void enter(Call& call, Target& target);
  void leave_outside(Call& call, Target& target);
  void apply_intrinsic(Call& call, Target& target);
  void apply_timer(Call& call, Target& target);
  void apply_context(Call& call, Target& target);
  NodeId load_named(Operand pointer, std::string_view field, Spot at);
  void solve();

  // scope_printing.cpp: the methods that fmt and log call.
  void print(const Call& call, Target& target);
  bool call_printing_method(const Call& call, Target& target, ir::ValueId printed, char verb);
  void lose_if_it_prints_itself(NodeId interface, Spot at);

  const Catalog& catalog_;
  const Shapes& shapes_;
  ScopeRequest request_;
  Sets sets_;
  std::deque<Instance> instances_;
  std::deque<Object> objects_;
  std::deque<Call> calls_;
  std::vector<InstanceId> unconstrained_;
  std::vector<std::pair<Call*, Target*>> undecided_;
  absl::flat_hash_map<std::pair<InstanceId, ir::ValueId>, CallId> call_ids_;
  absl::flat_hash_map<std::pair<ObjectId, std::uint32_t>, NodeId> cells_;
  absl::flat_hash_map<std::pair<ObjectId, std::uint32_t>, ObjectId> symbols_;
  absl::flat_hash_set<std::pair<ObjectId, std::uint32_t>> written_;  // Lanes of symbols.
  absl::flat_hash_set<ObjectId> lent_;  // Symbols that are given to a call that is not entered.
  std::set<ir::FunctionId> lost_functions_;
  absl::flat_hash_map<std::int32_t, ObjectId> globals_;
  absl::flat_hash_map<std::int32_t, Atom> sentinels_;
  absl::flat_hash_map<std::string_view, std::int32_t> strings_;
  absl::flat_hash_set<ir::FunctionId> exposed_;
  absl::flat_hash_set<ir::TypeId> exposed_types_;
  std::optional<Atom> processors_;  // What runtime.NumCPU returns.
  std::vector<bool> hot_;
  std::vector<std::function<void()>> doubts_;  // Each makes objects escape if they turn out to be beyond the model.
  bool over_budget_ = false;
  bool recursive_ = false;
  bool sealed_ = false;
};

}  // namespace chanwatch::fragments
