#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "static/go/calls.hpp"
#include "static/go/data_flow.hpp"

namespace chanwatch::effects {

// The variable or the pointer that an address lies within.
ir::ValueId root_of(const ir::Program& program, const ir::Function& function, ir::ValueId address);

ir::ValueId root_stored_to(const ir::Program& program, const ir::Function& function,
                           const ir::Value& value);  // Or none.

const ir::Field& field_addressed_by(const ir::Program& program, const ir::Function& function, const ir::Value& value);

// The storage of a composite literal, or of a call's variadic arguments.
bool is_literal(const ir::Value& value);

// What an address may point to. Two that may be one always overlap.
struct Place {
  std::int32_t variable = 0;  // Zero unless only its own name leads to it.
  std::string_view part;      // A field's name, or a mark for an element or a variable. Empty if it may be any.
  std::uint32_t kinds = 0;    // Of the values in it, a bit each.

  bool overlaps(const Place& other) const {
    return variable == other.variable && (kinds & other.kinds) != 0 &&
           (part.empty() || other.part.empty() || part == other.part);
  }
  auto operator<=>(const Place&) const = default;
};

// What calls may reach and change, judged from the SSA by names and types. Only one thread may use it.
class Effects {
 public:
  struct Summary {
    std::set<ir::FunctionId> functions;  // That it may run, itself included.
    std::set<std::int32_t> globals;      // That those name.
    std::set<Place> writes;
    bool synchronises = false;
    bool starts_goroutines = false;
  };

  // `has_data` is SourceRequest::data.
  explicit Effects(const ir::Program& program, bool has_data = false);

  Place place_of(const ir::Function& function, ir::ValueId address) const;
  const ir::Calls& calls() const { return calls_; }
  const Summary& summary_of(ir::FunctionId function);

  // Whether the place may hold another value after this call or receive, by its doing or by another goroutine's.
  bool may_change(const ir::Function& function, ir::ValueId event, ir::ValueId address);
  bool may_call_change(const ir::Function& function, ir::ValueId call, ir::ValueId address);  // By its own doing.
  bool synchronises(const ir::Function& function, ir::ValueId instruction);
  bool may_others_write(const ir::Function& function, ir::ValueId address);
  bool is_written_again(const ir::Function& function, ir::ValueId address);  // After it is first given a value.

 private:
  struct Write {
    Place place;
    const ir::Function* function;
    bool is_own;  // To a variable of the same call.
  };

  void note_uses(const ir::Function& function);
  const ir::Value* declaration_of(const ir::Value* variable) const;
  std::uint32_t kinds_in(ir::TypeId type) const;
  std::optional<Place> written_by(const ir::Function& function, const ir::Value& value) const;
  std::optional<Place> written_inside(const ir::Function& function) const;
  const std::vector<Write>& later_writes();
  void add_later_writes(const ir::Function& function, bool runs_alone);

  const ir::Program& program_;
  const ir::Calls calls_;
  const bool has_data_;
  absl::flat_hash_map<const ir::Value*, const ir::Value*> bindings_;  // Of captured variables.
  absl::flat_hash_set<const ir::Value*> escaping_;
  std::vector<bool> escaping_globals_;
  mutable absl::flat_hash_map<const ir::Value*, std::int32_t> numbers_;
  std::map<ir::FunctionId, Summary> summaries_;
  std::optional<std::vector<Write>> later_writes_;
  std::set<const ir::Function*> concurrent_;  // Another goroutine than the first may run them. Found with those.
};

}  // namespace chanwatch::effects
