#pragma once

#include "collector/binary/go_types.hpp"
#include "collector/locks/routines.hpp"

namespace chanwatch::details {

// Names the field that an address is of, from the receiver of the method and the type descriptors, which even a
// stripped binary has.
class FieldNames {
 public:
  explicit FieldNames(locks::Routines& routines) : routines_(routines) {}

  // Such as "hub.mu", for a channel or the address of a lock that the function uses on the line of `after`. Or empty.
  std::string of(const CompiledFunction& function, Pc after, locks::Value object);

 private:
  struct Field {
    std::string name;
    std::uint64_t type = 0;
  };

  std::uint64_t receiver_of(std::string_view method);
  std::uint64_t pointee_of(const CompiledFunction& function, Pc after, locks::TermId pointer);
  Field field_at(std::uint64_t type, std::uint64_t offset) const;

  locks::Routines& routines_;
  std::map<std::string, StructDescriptors> structs_;  // By package.
};

}  // namespace chanwatch::details
