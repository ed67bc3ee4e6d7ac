#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "static/alias/analysis.hpp"
#include "static/go/data_flow.hpp"

namespace chanwatch::slicing {

// Names a class of memory, such as a field of some name and type. Go's type rules keep two classes apart.
using PlaceKey = std::uint64_t;

// What the whole program does with the addresses of its variables, fields and elements.
class Places {
 public:
  enum class Class : std::uint8_t { Pointee, Field, Element, Global, Variable, MapKey, MapElement, Message, Kept };
  enum class Storage : std::uint8_t {
    Memory,
    Local,     // Only its own function reads and writes it.
    Constant,  // Closures capture it, and it keeps its first value.
  };

  using Name = std::pair<ir::FunctionId, ir::ValueId>;

  explicit Places(const alias::Analysis& analysis);

  // Equal for types whose pointers convert to each other.
  std::uint64_t shape(ir::TypeId type) { return shape_of(program_.types[type].underlying); }
  PlaceKey key(Class kind, ir::TypeId type, std::uint64_t which = 0) { return absl::HashOf(kind, shape(type), which); }
  PlaceKey field_key(const ir::Field& field) { return key(Class::Field, field.type, absl::HashOf(field.name)); }
  PlaceKey key_at(ir::FunctionId function, ir::ValueId address);
  bool is_aliased(PlaceKey place) const { return aliased_.contains(place); }

  Name origin(ir::FunctionId function, ir::ValueId address) const;        // The Alloc, or none.
  Storage storage(ir::FunctionId function, ir::ValueId address) const;    // Of an Alloc or a Capture.
  bool has_no_alias(ir::FunctionId function, ir::ValueId address) const;  // In what is compiled.
  ir::ValueId constant_of(ir::FunctionId function, ir::ValueId alloc) const;

  bool is_global_aliased(std::int32_t global) const { return globals_[global].aliased; }
  bool is_never_nil(std::int32_t global, int depth = 0) const;
  // Unsafe or foreign code is given a pointer to a value of this type, or to one that holds it.
  bool is_given_away(ir::TypeId type) { return given_away_.contains(shape(type)); }
  bool is_given_itself(ir::TypeId type) { return given_itself_.contains(shape(type)); }
  bool is_cast_to(ir::TypeId type) { return cast_to_.contains(shape(type)); }
  bool may_get_error(ir::TypeId type) {
    return any_gets_errors_ || error_targets_.contains(shape(type));
  }  // From errors.As.
  bool is_boxed(ir::TypeId type) const { return boxed_.contains(type); }

  // The slice has its own code for it, whatever its source says.
  bool is_replaced(ir::FunctionId function) const;
  bool is_operated_on(const ir::Function& function, const ir::Value& user, const ir::Use& use) const;

 private:
  struct Variable {
    bool aliased = false;
    bool aliased_when_compiled = false;  // And not only in code that a constant turns off.
    bool captured = false;
    bool varies = false;  // Even if the whole of it is stored only once.
    std::uint32_t stores = 0;
    ir::ValueId first_value = ir::none;  // If its function stores that before any other use.
    bool used = false;
  };
  struct GlobalUse {
    bool aliased = false;
    std::uint32_t stores = 0;
    Name initial{ir::none, ir::none};
  };

  std::uint64_t shape_of(ir::TypeId type);
  void read(ir::FunctionId id);
  void note_use(ir::FunctionId id, ir::ValueId user, const ir::Use& use);
  void note_error_target(const ir::Function& function, const ir::Value& user, const ir::Use& use);
  void note_foreign(const ir::Function& function, const ir::Value& value);
  void note_cast_to(ir::TypeId reference);

  const alias::Analysis& analysis_;
  const ir::Program& program_;
  std::vector<std::uint64_t> shapes_;
  std::int32_t recovery_block_ = 0;           // Of the function that is being read.
  std::vector<bool> compiled_;                // Its blocks.
  absl::flat_hash_map<Name, Name> bindings_;  // By capture.
  absl::flat_hash_map<Name, Variable> variables_;
  std::vector<GlobalUse> globals_;
  absl::flat_hash_set<PlaceKey> aliased_;
  absl::flat_hash_set<std::uint64_t> given_away_;
  absl::flat_hash_set<std::uint64_t> given_itself_;
  absl::flat_hash_set<std::uint64_t> cast_to_;
  absl::flat_hash_set<ir::TypeId> boxed_;
  absl::flat_hash_set<std::uint64_t> error_targets_;
  bool any_gets_errors_ = false;
};

// By block: whether it is sure to be left once the branches on constants have been decided.
std::vector<bool> compiled_blocks(const ir::Function& function);

inline bool is_part_address(const ir::Value& value) {
  return value.op == ir::Op::FieldAddr || value.op == ir::Op::IndexAddr;
}

// A variable with a name. A Phi of these is a loop's variable, of which each iteration has its own.
inline bool is_declared(const ir::Value& value) {
  const auto alloc = ir::as_if<ir::Alloc>(value);
  return alloc && alloc->name != "complit" && alloc->name != "new";
}

// The pointer or slice from which an address is worked out.
inline ir::ValueId root_of(const ir::Function& function, ir::ValueId address) {
  while (is_part_address(function.values[address])) {
    address = ir::as<ir::Part>(function.values[address]).base;
  }
  return address;
}

}  // namespace chanwatch::slicing
