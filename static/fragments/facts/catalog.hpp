#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "report/finding.hpp"
#include "static/fragments/facts/flow.hpp"
#include "static/fragments/facts/intrinsics.hpp"
#include "static/fragments/facts/shapes.hpp"
#include "static/go/calls.hpp"
#include "static/go/data_flow.hpp"
#include "static/go/types.hpp"

namespace chanwatch::fragments {

// One instruction of the program.
struct Site {
  ir::FunctionId function = ir::none;
  ir::ValueId value = ir::none;

  auto operator<=>(const Site&) const = default;
};

class CallGraph;

// What is known of each function and field of a program, whatever its context. Threads may share it.
class Catalog {
 public:
  Catalog(const ir::Program& program, bool dependencies);
  ~Catalog();

  const ir::Program& program() const { return program_; }
  const Shapes& shapes() const { return shapes_; }
  const ir::Function& function(ir::FunctionId id) const { return program_.functions[id]; }
  const ir::Type& type(ir::TypeId id) const { return program_.types[id]; }
  const ir::Value& value(Site site) const { return function(site.function).values[site.value]; }

  template <typename Visit>
  void for_each_checked_site(Visit visit) const {
    for (ir::FunctionId id = 0; id < std::ssize(facts_); ++id) {
      for (ir::ValueId at = 0; is_checked(id) && at < std::ssize(function(id).values); ++at) {
        visit(Site{id, at});
      }
    }
  }

  bool is_checked(ir::FunctionId id) const;  // Its primitives are the user's concern.
  bool is_standard(ir::FunctionId id) const { return program_.origin_of(function(id)) == ir::Origin::Standard; }
  bool has_body(ir::FunctionId id) const { return !function(id).blocks.empty(); }
  bool is_followed(ir::FunctionId id) const;  // It has a body, and is no source of the standard library's.
  stdlib::Function library(ir::FunctionId id) const { return id == ir::none ? stdlib::Function{} : facts_[id].library; }
  Intrinsic intrinsic(ir::FunctionId id) const { return facts_[id].intrinsic; }
  Intrinsic intrinsic(const ir::Function& caller, const ir::Value& call) const;
  ir::FunctionId callee(Site call) const { return static_callee(function(call.function), value(call)); }
  bool is_private(ir::TypeId type) const;  // Its name is not exported.
  bool is_unsigned(ir::TypeId type) const { return scalar_of(program_, type).is_unsigned(); }

  // The functions that name it, as a callee or as a value.
  const std::vector<ir::FunctionId>& users(ir::FunctionId id) const { return calls_.users(id); }
  absl::flat_hash_set<ir::FunctionId> with_users(
      std::vector<ir::FunctionId> functions) const;  // And theirs, and so on.
  bool never_panics(ir::FunctionId id) const;        // Of the standard library.
  // Those that may call it through an interface.
  std::vector<ir::FunctionId> invokers(ir::FunctionId id) const;
  const std::vector<ir::SelectorId>& selectors(ir::FunctionId id) const { return calls_.selectors(id); }
  bool is_value(ir::FunctionId id) const { return calls_.is_value(id); }     // Something other than a call names it.
  bool is_exported(ir::FunctionId id) const { return facts_[id].exported; }  // A library's users can call it.
  bool has_unseen_callers(ir::FunctionId id) const;                          // Something may call it without naming it.
  const std::vector<ir::FunctionId>& callees_first() const { return callees_first_; }
  const CallGraph& call_graph() const;

  bool operates(ir::FunctionId id) const { return facts_[id].operates; }  // It waits on, closes or releases something.
  bool makes(ir::FunctionId id) const;  // It makes a primitive, or a library does for it.
  bool is_concurrent(ir::FunctionId id) const { return facts_[id].concurrent; }  // It or what it names does either.
  bool is_invoked(ir::FunctionId id) const;  // Some call through an interface may reach it.
  bool is_short(ir::FunctionId id) const;    // It is short, with all that it calls.
  bool constructs(ir::FunctionId id) const;  // It is short, makes a primitive and returns something.
  bool recovers(ir::FunctionId id) const { return facts_[id].recovers; }  // It calls recover.
  bool catches(ir::FunctionId id) const { return facts_[id].catches; }    // It defers what may do so.
  bool is_panic(const ir::Function& function, const ir::Value& value) const;
  bool panics(ir::FunctionId id) const;  // It has a panic statement, or calls log.Panic.
  // It or what it calls by name may end the goroutine, or has no way to return.
  bool may_not_return(ir::FunctionId id) const { return facts_[id].may_not_return; }

  // With `recovered`, a panic is a way out of the function and not a crash.
  const Flow& flow(ir::FunctionId id, bool recovered = false) const;
  // Where each value's lanes start, and last their number.
  const std::vector<std::uint32_t>& lane_starts(ir::FunctionId id) const;

  // The field or package-level variable that an address points to or that a pointer was read from, if it is plain.
  FieldKey field_of(const ir::Function& function, ir::ValueId address) const;
  bool is_constant(FieldKey field) const { return field && !changing_.contains(field); }  // Once it is constructed.
  bool is_address_taken(FieldKey field) const {
    return address_taken_.contains(field);
  }  // Its address is passed on or stored.
  stdlib::Type library_owner(FieldKey field) const;  // The standard library's struct that has it, if any.
  bool is_sentinel_error(std::int32_t global) const;
  bool is_plain_error(std::int32_t global) const { return plain_errors_.contains(global); }  // From errors.New.
  ir::TypeId boxed_type(std::int32_t global) const;  // Of a standard interface that never changes, such as io.Discard.
  // Whether a variable that closures capture is assigned only once.
  bool is_assigned_once(Site variable) const;
  bool is_never_assigned(Site variable) const { return !assignments_.contains(variable); }  // By a closure.
  bool is_fixed_reference(Site variable) const;  // Likewise a channel or a pointer, before anything can read it.
  Site variable_of(Site address) const;          // Follows a capture to its Alloc.

  std::string name_of(FieldKey field) const;
  std::string name_of(Site site) const;  // Something like the expression that computes it.
  Position position_of(Site site) const;
  std::string place_of(Site site) const;  // Such as "main.go:12".

 private:
  struct Facts {
    stdlib::Function library;
    Intrinsic intrinsic = Intrinsic::None;
    bool exported = false;
    bool recovers = false;
    bool catches = false;
    Intrinsic crash = Intrinsic::None;  // Fatal or Panics, if that is all that it does.
    bool may_not_return = false;
    bool operates = false;
    bool concurrent = false;
    std::size_t total_size = 0;
    mutable std::array<std::unique_ptr<Flow>, 2> flows;
    mutable std::array<std::once_flag, 2> flows_made;
    mutable std::vector<std::uint32_t> lane_starts;
    mutable std::once_flag lane_starts_made;
  };

  void read_function(ir::FunctionId id);
  void note_use(Site used, const ir::Value& user, ir::Usage usage);
  void find_catchers();
  void summarise(ir::FunctionId id);
  Flow::Effect effect_of(const ir::Function& function, const ir::Value& value, bool recovered) const;

  const ir::Program& program_;
  bool dependencies_;
  Shapes shapes_;
  ir::Calls calls_;
  std::vector<Facts> facts_;
  bool redirects_log_ = false;  // To a writer that may be nil, or panic.
  std::vector<ir::FunctionId> callees_first_;
  absl::flat_hash_map<ir::TypeId, ir::TypeId> type_names_;
  std::set<FieldKey> changing_;
  std::set<FieldKey> address_taken_;
  std::map<std::int32_t, ir::TypeId> initialised_;  // By global: the type that it boxes, if that is plain.
  std::set<std::int32_t> plain_errors_;
  std::map<Site, int> assignments_;
  mutable std::unique_ptr<CallGraph> call_graph_;
  mutable std::once_flag call_graph_made_;
};

}  // namespace chanwatch::fragments
