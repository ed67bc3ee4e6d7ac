#pragma once

#include <optional>
#include <set>

#include "static/futures/spec.hpp"
#include "static/go/ir.hpp"

namespace chanwatch::futures {

struct Width {
  int bits = 64;
  bool is_signed = true;
};

// What the conformance check needs to know of Go's types.
class GoTypes {
 public:
  explicit GoTypes(const ir::Program& program);

  const ir::Type& operator[](ir::TypeId type) const { return program_.types[type]; }

  std::optional<Width> width(ir::TypeId type) const;  // Of an integer.
  std::optional<Sort> sort(ir::TypeId type) const;    // Of one that is a single term, such as a *sync.WaitGroup.
  bool is_group(ir::TypeId type) const { return (*this)[type].name == "sync.WaitGroup"; }
  bool is_mutex(ir::TypeId type) const {
    return (*this)[type].name == "sync.Mutex" || (*this)[type].name == "sync.RWMutex";
  }
  bool holds_sync(ir::TypeId type) const;  // A WaitGroup or a mutex, which must not be copied.
  bool holds_pointer(ir::TypeId type) const;
  bool is_library_struct(ir::TypeId type) const;  // Of the standard library, other than WaitGroup.
  bool is_service(ir::TypeId type) const;         // A pointer to a logger or to a generator of random numbers.
  bool is_plain(ir::TypeId type) const;           // It refers to nothing.
  bool has_own_methods(ir::TypeId type) const;    // Exported ones of the program's, which `fmt` and the like may call.
  std::string name(ir::TypeId type) const;

 private:
  const ir::Package* package_of(ir::TypeId type) const;

  const ir::Program& program_;
  std::set<std::string> receivers_;  // The names of the types that have exported methods.
};

}  // namespace chanwatch::futures
