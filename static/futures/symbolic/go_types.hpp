#pragma once

#include <optional>
#include <set>

#include "static/futures/spec.hpp"
#include "static/go/library.hpp"
#include "static/go/types.hpp"

namespace chanwatch::futures {

// What the conformance check needs to know of Go's types.
class GoTypes {
 public:
  explicit GoTypes(const ir::Program& program);

  const ir::Type& operator[](ir::TypeId type) const { return program_.types[type]; }

  ir::Scalar scalar(ir::TypeId type) const { return ir::scalar_of(program_, type); }
  bool is_integer(ir::TypeId type) const { return scalar(type).is_integer(); }
  std::optional<Sort> sort(ir::TypeId type) const;  // Of one that is a single term, such as a *sync.WaitGroup.
  stdlib::Type library_type(ir::TypeId type) const { return stdlib::type_of(program_, type); }
  bool is_group(ir::TypeId type) const { return library_type(type) == stdlib::Type::WaitGroup; }
  bool is_mutex(ir::TypeId type) const { return stdlib::is_mutex(library_type(type)); }
  bool holds_sync(ir::TypeId type) const;  // A WaitGroup or a mutex, which must not be copied.
  bool holds_pointer(ir::TypeId type) const;
  bool is_library_struct(ir::TypeId type) const;       // Of the standard library, other than WaitGroup.
  bool is_logger_or_generator(ir::TypeId type) const;  // A pointer to one. The generator is of random numbers.
  bool is_plain(ir::TypeId type) const;                // It refers to nothing.
  bool has_own_methods(ir::TypeId type) const;  // Exported ones of the program's, which `fmt` and the like may call.
  std::string name(ir::TypeId type) const;

 private:
  const ir::Program& program_;
  std::set<std::string> receivers_;  // The names of the types that have exported methods.
};

}  // namespace chanwatch::futures
