#pragma once

#include "static/go/library.hpp"

namespace chanwatch::fragments {

// The operations that have a meaning of their own in a model.
enum class Intrinsic : std::uint8_t {
  None,
  // On the primitive that the receiver points to.
  Lock,
  Unlock,
  RLock,
  RUnlock,
  TryLock,
  TryRLock,
  GroupAdd,
  GroupDone,
  GroupWait,
  OnceDo,
  // On a part of the struct that it points to.
  CondWait,
  Signal,
  Broadcast,
  StopTimer,
  ResetTimer,

  Close,  // Go's own.
  NewTimer,
  NewTicker,
  After,
  Tick,
  AfterFunc,
  Background,
  WithCancel,
  WithDeadline,
  WithValue,
  ContextDone,
  ContextErr,
  Cancel,
  AtomicLoad,
  AtomicStore,
  AtomicAdd,
  AtomicSwap,
  AtomicCompareAndSwap,
  ErrorsIs,
  NewError,  // Prints, and returns an error that is not nil.
  Prints,    // Keeps nothing of what it is given to print.
  KeepsNothing,
  Goexit,
  Exit,
  Fatal,
  Panics,  // As a panic statement does.
};

Intrinsic intrinsic_of(const stdlib::Function& function);

inline bool acts_on_receiver(Intrinsic intrinsic) {
  return intrinsic >= Intrinsic::Lock && intrinsic <= Intrinsic::OnceDo;
}
inline bool acts_on_lock(Intrinsic intrinsic) {
  return (intrinsic >= Intrinsic::Lock && intrinsic <= Intrinsic::TryRLock) || intrinsic == Intrinsic::OnceDo;
}
inline bool takes_lock(Intrinsic intrinsic) {  // And waits for it.
  return intrinsic == Intrinsic::Lock || intrinsic == Intrinsic::RLock || intrinsic == Intrinsic::OnceDo;
}
inline bool releases_lock(Intrinsic intrinsic) {
  return intrinsic == Intrinsic::Unlock || intrinsic == Intrinsic::RUnlock;
}

}  // namespace chanwatch::fragments
