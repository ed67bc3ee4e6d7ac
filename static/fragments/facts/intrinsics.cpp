#include "static/fragments/facts/intrinsics.hpp"

namespace chanwatch::fragments {

Intrinsic intrinsic_of(const stdlib::Function& function) {
  if (function.is_atomic() && function.receiver != stdlib::Type::None) {
    return Intrinsic::None;  // Its source calls the plain function.
  }
  // clang-format off
  switch (function.operation) {
    using enum stdlib::Operation;
    case Lock:                 return Intrinsic::Lock;
    case Unlock:               return Intrinsic::Unlock;
    case ReadLock:             return Intrinsic::RLock;
    case ReadUnlock:           return Intrinsic::RUnlock;
    case TryLock:              return Intrinsic::TryLock;
    case TryReadLock:          return Intrinsic::TryRLock;
    case GroupAdd:             return Intrinsic::GroupAdd;
    case GroupDone:            return Intrinsic::GroupDone;
    case GroupWait:            return Intrinsic::GroupWait;
    case OnceDo:               return Intrinsic::OnceDo;
    case CondWait:             return Intrinsic::CondWait;
    case CondSignal:           return Intrinsic::Signal;
    case CondBroadcast:        return Intrinsic::Broadcast;
    case StopTimer:            return Intrinsic::StopTimer;
    case ResetTimer:           return Intrinsic::ResetTimer;
    case NewTimer:             return Intrinsic::NewTimer;
    case NewTicker:            return Intrinsic::NewTicker;
    case After:                return Intrinsic::After;
    case Tick:                 return Intrinsic::Tick;
    case AfterFunc:            return Intrinsic::AfterFunc;
    case Background:           return Intrinsic::Background;
    case WithCancel:           return Intrinsic::WithCancel;
    case WithDeadline:         return Intrinsic::WithDeadline;
    case WithValue:            return Intrinsic::WithValue;
    case ContextDone:          return Intrinsic::ContextDone;
    case ContextErr:
    case ContextCause:         return Intrinsic::ContextErr;
    case AtomicLoad:           return Intrinsic::AtomicLoad;
    case AtomicStore:          return Intrinsic::AtomicStore;
    case AtomicAdd:            return Intrinsic::AtomicAdd;
    case AtomicSwap:           return Intrinsic::AtomicSwap;
    case AtomicCompareAndSwap: return Intrinsic::AtomicCompareAndSwap;
    case ErrorsIs:             return Intrinsic::ErrorsIs;
    case NewError:             return Intrinsic::NewError;
    case Print:
    case Sprint:
    case Fprint:
    case Log:                  return Intrinsic::Prints;
    case KeepAlive:            return Intrinsic::KeepsNothing;
    case Goexit:
    case EndTest:              return Intrinsic::Goexit;
    case Exit:                 return Intrinsic::Exit;
    case Fatal:                return Intrinsic::Fatal;
    case Panic:                return Intrinsic::Panics;
    default:                   return Intrinsic::None;
  }
  // clang-format on
}

}  // namespace chanwatch::fragments
