#pragma once

#include <algorithm>

#include "static/fragments/scope.hpp"
#include "static/fragments/writer.hpp"

// Translates a scope into a system, and slices it on the way. An operation on a primitive is always written. Whatever a
// written step reads is then wanted, and so is each branch that decides whether it runs. Passes repeat until nothing
// more is wanted, and the last one's output is the system.
namespace chanwatch::fragments {

// How much of the data a translation keeps.
struct Precision {
  bool classic = false;
  bool coarse = false;                          // Forget results of arithmetic when they are stored or sent.
  bool any_panic = false;                       // Under a recover, whatever can panic may.
  bool any_tick = false;                        // Before Go 1.23, a timer that is stopped or reset may tick whenever.
  bool firm_counts = false;                     // A count that may differ between its uses is any number each time.
  std::map<std::int32_t, std::int32_t> scaled;  // Constants to replace.
  FieldKey lock;                                // Follow only the locks in this field, which the scope does not own.
  std::optional<checker::Op> held;              // How the root's caller has taken them, if it has.
  bool one_lock = false;                        // They are all the same lock.
};

// A loop, by its header's first instruction.
using LoopSpot = Spot;

struct Assumptions {
  std::map<ObjectId, std::int32_t> counts;  // The value of each of these symbols.
  bool steady = false;                      // Outside data that is tested twice does not change in between.
  std::optional<LoopSpot> endless;
  // For counter_proof.hpp: these of the counts are its parameters, and the loops that they bound use countdowns.
  std::vector<ObjectId> parameters;
};

// What a step's Position::tag stands for.
struct Origin {
  enum class Role : std::uint8_t {
    Source,
    Doubt,    // A choice that only the model's own imprecision leaves open.
    Phantom,  // A stand-in for code outside the scope.
  };

  Spot at;
  Role role = Role::Source;

  auto operator<=>(const Origin&) const = default;
};

struct Translation {
  checker::System system;
  std::vector<Origin> origins;
  std::set<ObjectId> counts;         // Symbols that bound a loop, a buffer or a WaitGroup.
  std::set<std::int32_t> large;      // Constants above 2 that do.
  std::set<ObjectId> operated;       // Primitives that something waits on or closes.
  std::vector<LoopSpot> open_loops;  // Whose end the model takes on trust.
  bool vague_locks = false;          // A lock of Precision::lock may stand for several.
  bool shifting_locks = false;       // Or for another one each time.
  std::size_t locks = 0;             // How many of those are told apart.
  bool stale_ticks = false;          // Precision::any_tick would change it.
  bool retests = false;              // Assumptions::steady would change it.
  bool overwrites = false;  // An append may write into an array that another slice shares, which the model misses.
  std::string gap;          // Why Go may have runs that the system lacks, whatever the search finds.
  bool leans = false;       // It waits for something outside.
};

class Translator {
 public:
  Translator(const Scope& scope, Precision precision);

  Translation translate(const Assumptions& assumptions);

 private:
  using Value = checker::Operand;
  using Filter = std::function<bool(const Object&)>;
  // A test of outside data: the symbol, how it is compared, and with what.
  using Question = std::tuple<Atom, char, Atom>;

  static constexpr std::int32_t foreign_tag = 1;
  static constexpr std::int32_t longest_slice = 16;
  static constexpr std::int32_t largest_map = Scope::largest_map;

  struct Frame {
    Writer out;
    InstanceId instance = ir::none;
    absl::flat_hash_map<NodeId, checker::Local> locals;
    absl::flat_hash_map<NodeId, std::vector<checker::Local>> iterators;
    absl::flat_hash_map<BlockId, checker::Local> countdowns;  // By loop header.
  };
  struct Progress {
    bool active = false;  // It has steps that matter.
    bool throws = false;  // It may pass a panic on to its caller.
    std::vector<bool> needed;
    std::vector<bool> decides;
  };

  // translator.cpp: passes, control flow and demand.
  void pass();
  void write_entry();
  void lend_locks();
  void reclaim_locks();
  void write_instance(InstanceId instance);
  void write_block(BlockId block, const std::vector<Writer::Label>& labels);
  void write_edge(BlockId from, BlockId to, const std::vector<Writer::Label>& labels);
  void write_return(const ir::Value* statement, Spot at, bool panicking);
  checker::ProcedureId write_procedure(const std::string& name, const std::vector<NodeId>& parameters,
                                       const Writer::Body& body);
  std::vector<bool> find_running() const;
  void find_open_loops();
  void need(BlockId block);
  void raise(std::vector<bool>::reference flag);
  void raise(bool& flag) { changed_ |= !std::exchange(flag, true); }
  void want(NodeId node) { raise(wanted_[node]); }
  std::vector<NodeId> wanted_among(NodeId first, std::uint32_t count) const;
  std::vector<NodeId> parameters_of(InstanceId instance) const;
  void stand_at(Spot at, Origin::Role role = Origin::Role::Source);
  const Flow& flow() const;
  const ir::Function& function() const { return catalog_.function(scope_.instances()[frame_->instance].function); }
  Writer& out() { return frame_->out; }

  // translate_values.cpp: data.
  std::optional<Value> constant(NodeId node);
  bool is_followed(NodeId node) const;
  bool is_blind(Spot at) const;
  bool is_erased(NodeId node, bool sent) const;
  template <typename Test>
  bool any_atom(NodeId node, Test test) const {
    return std::ranges::any_of(sets_.atoms(node), test);
  }
  Value tag_value(Atom tag);
  Value use(NodeId node);
  checker::Local local(NodeId node);
  void assign(NodeId to, Value from);
  void copy(NodeId to, NodeId from, std::uint32_t width = 1);
  void from_outside(NodeId first, std::uint32_t width = 1);
  Value ask(std::optional<Question> question);
  void settle(NodeId flag);
  Value shared_slot(const std::string& purpose);
  void write_value(Spot at);
  void write_arithmetic(Spot at);
  void write_comparison(Spot at);
  Value compare_interfaces(NodeId left, NodeId right);
  void write_assertion(Spot at);
  void write_builtin(Spot at);
  void wrap(Spot at);
  bool has_open_equality(NodeId node) const;

  // translate_gaps.cpp: where Go may take a course that the model does not.
  void check_earlier_reads(Spot at);
  std::string find_gap() const;
  std::string find_wait_before_crash() const;
  std::string find_stopping_call() const;
  std::string find_nested_range() const;
  std::string find_unordered_initializers() const;

  // translate_panics.cpp: what a recover may meet.
  void write_hazard(Spot at);
  bool can_panic(Spot at) const;
  bool panics_matter() const;
  void start_panic(Spot at);
  void write_panic(Spot at);

  // translate_counts.cpp: counts, and the loops that they bound.
  Value count_value(ObjectId count) const;
  void note_count(NodeId node);
  Value count_down(checker::Local countdown, const std::function<Value()>& rounds);
  bool write_counted_test(Spot at);
  void write_guard(BlockId block);
  void reset_countdown(BlockId from, BlockId header);

  // translate_memory.cpp: records, slices and maps.
  std::vector<NodeId> cells_at(NodeId pointer, std::uint32_t offset, const Filter& filter = nullptr) const;
  bool any_wanted(const std::vector<NodeId>& cells) const;
  Value slot_of(const std::vector<NodeId>& cells);
  NodeId class_of(NodeId cell);
  void assign_slots();
  Value make(ObjectId object, const std::function<std::optional<Value>(std::uint32_t offset)>& field = nullptr);
  void load(NodeId to, NodeId pointer, std::uint32_t offset, const Filter& filter = nullptr);
  void store(NodeId pointer, std::uint32_t offset, NodeId from);
  void unbox(NodeId to, NodeId payload, ir::TypeId type);
  Value pack(NodeId holder, std::uint32_t offset, NodeId from, std::uint32_t width);
  void unpack(NodeId to, std::uint32_t width, NodeId holder, std::uint32_t offset, Value packed, Value present);
  void write_memory(Spot at);
  Value element(NodeId slice, NodeId index);
  void write_slice(Spot at);
  void write_append(Spot at);
  bool may_be_stored_into(NodeId slice) const;
  bool follows_map(NodeId map, bool needed);
  void for_each_entry(Value map, const std::function<void(std::int32_t slot)>& visit);
  void find_entry(Value map, NodeId key, const std::function<void(std::int32_t slot)>& found,
                  const Writer::Body& missing);
  void write_map(Spot at);
  void write_next(Spot at);

  // translate_calls.cpp: calls and operations on primitives.
  bool matters(NodeId primitive, bool waits);
  bool may_be_stale(NodeId timer);
  Value channel_of(NodeId node);
  void write_communication(Spot at);
  void write_select(Spot at);
  void write_call(const Call& call);
  void write_dispatch(const Call& call);
  void write_target(const Call& call, const Target& target, checker::Op op);
  std::vector<NodeId> inputs_of(const Call& call) const;
  void write_intrinsic(const Call& call, const Target& target);
  void write_borrowed_lock(const Call& call, const Target& target);
  void write_timer(const Call& call, const Target& target);
  void write_context(const Call& call, const Target& target);
  void watch(NodeId contexts);
  void write_atomic(const Call& call, const Target& target);

  const Scope& scope_;
  const Catalog& catalog_;
  const Shapes& shapes_;
  const Sets& sets_;
  Precision precision_;
  Assumptions assumptions_;

  // These only grow, from pass to pass and from one translation to the next.
  bool changed_ = false;
  std::vector<bool> wanted_;
  std::vector<Progress> progress_;
  absl::flat_hash_map<const Call*, bool> acting_;
  absl::flat_hash_map<NodeId, NodeId> classes_;  // Cells that one step may access must have the same slot.
  std::map<std::string, std::int32_t> shared_slots_;
  std::set<std::string> borrowed_;
  bool reads_borrowed_ = false;
  std::map<Atom, std::int32_t> tag_values_;
  std::set<ObjectId> watched_;
  std::set<std::pair<InstanceId, BlockId>> counted_loops_;
  std::map<Question, std::set<Spot>> questions_;

  absl::flat_hash_map<NodeId, std::int32_t> slots_;  // By class. Negative where one record needs the class twice.
  Translation result_;
  std::map<Origin, std::uint32_t> tags_;
  Frame* frame_ = nullptr;
  Spot at_;
};

}  // namespace chanwatch::fragments
