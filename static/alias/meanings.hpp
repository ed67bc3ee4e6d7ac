#pragma once

#include <cstdint>
#include <string_view>

#include "static/go/ir.hpp"

namespace chanwatch::alias {

// What a call of a function does with what it is given.
enum class Meaning : std::uint8_t {
  Unknown,  // Anything: all of it escapes, unexported fields too, and may be operated on or called, now or later.
  C,        // As Unknown, but it can call only what cgo exports.
  Source,   // What its source says.

  Looks,       // Nothing.
  Returns,     // It gives back its argument.
  Keeps,       // It escapes, and the results may be anything that has escaped.
  Calls,       // As Keeps, and it calls the functions among its arguments before it returns.
  CallsLater,  // Likewise, and also at any later time.

  Lock,
  TryLock,  // A failed attempt gives back a lock that it had taken.
  Unlock,
  ReadLock,
  ReadUnlock,
  GroupAdd,
  GroupWait,
  CondWait,
  CondWake,

  Holds,  // Its receiver is a container, which gives back only what it was given.
  Ranges,
  GetsOrMakes,

  StartsTimer,
  ResetsTimer,

  Offsets,  // unsafe.Add
  Spans,    // unsafe.Slice

  TakesType,       // It reveals its argument's type, and nothing else.
  Swaps,           // It moves the elements of a slice, and nothing else.
  SetsTarget,      // As Keeps, and what its argument points at may be assigned to.
  Overwrites,      // It assigns to something that has escaped.
  MakesValue,      // Of any type that reflection can find.
  MakesStruct,     // Whose type has the methods of its embedded fields.
  Sends,           // This and the next three: on a channel that has escaped.
  Receives,        //
  Selects,         //
  Closes,          //
  Invokes,         // It calls a function or method that has escaped.
  MakesFunc,       // Any function that reflection hands back may then be one that Invokes.
  FindsMethod,     // Likewise, and methods may then be invoked.
  MakesIterator,   // It returns a function that Iterates.
  Iterates,        // It Receives or Invokes, and Calls.
  GivesAddress,    // Of something that has escaped.
  Casts,           // It views the memory at an address as any type.
  CallsDisguised,  // It stands for a function that a cast has given another type.

  LoadsPlugin,
};

// By the name that tracebacks give a function, with no type arguments. Unknown unless the table has it.
Meaning meaning_of(std::string_view name);

// Source unless the table says otherwise, or there is no source to go by.
Meaning meaning_of(const ir::Function& function);

}  // namespace chanwatch::alias
