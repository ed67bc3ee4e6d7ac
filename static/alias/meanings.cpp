#include "static/alias/meanings.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <string>

#include "static/alias/layout.hpp"

namespace chanwatch::alias {
namespace {

struct Row {
  std::string_view owner;  // A package or a receiver. None for what cgo adds to any package.
  Meaning meaning;
  std::string_view names;  // A star is the rest of a package that only the standard library can import.
};

constexpr std::string_view atomic_integer = "Add And CompareAndSwap Load Or Store Swap";

// All that is known of functions whose source is not analysed. It covers Go 1.21 to 1.27, and a test checks that it has
// every exported function of reflect, unsafe, sync, sync/atomic and runtime.
// clang-format off
constexpr auto table = std::to_array<Row>({
    {"unsafe", Meaning::Looks, "Alignof Offsetof Sizeof String StringData"},
    {"unsafe", Meaning::Offsets, "Add"},
    {"unsafe", Meaning::Spans, "Slice"},
    {"unsafe", Meaning::Returns, "SliceData"},

    {"sync", Meaning::Source, "NewCond OnceFunc OnceValue OnceValues"},
    {"sync", Meaning::CallsLater, "runtime_registerPoolCleanup"},
    {"sync.Locker", Meaning::Source, "Lock Unlock"},
    {"sync.(*Once)", Meaning::Source, "Do"},
    {"sync.(*Mutex)", Meaning::Lock, "Lock"},
    {"sync.(*Mutex)", Meaning::Unlock, "Unlock"},
    {"sync.(*Mutex)", Meaning::Looks, "TryLock"},
    {"sync.(*RWMutex)", Meaning::Lock, "Lock"},
    {"sync.(*RWMutex)", Meaning::TryLock, "TryLock"},
    {"sync.(*RWMutex)", Meaning::Unlock, "Unlock"},
    {"sync.(*RWMutex)", Meaning::ReadLock, "RLock"},
    {"sync.(*RWMutex)", Meaning::ReadUnlock, "RUnlock"},
    {"sync.(*RWMutex)", Meaning::Looks, "TryRLock"},
    {"sync.(*RWMutex)", Meaning::Source, "RLocker"},
    {"sync.(*WaitGroup)", Meaning::GroupAdd, "Add Done"},
    {"sync.(*WaitGroup)", Meaning::GroupWait, "Wait"},
    {"sync.(*WaitGroup)", Meaning::Source, "Go"},
    {"sync.(*Cond)", Meaning::CondWait, "Wait"},
    {"sync.(*Cond)", Meaning::CondWake, "Broadcast Signal"},
    {"sync.(*Map)", Meaning::Holds,
     "Clear CompareAndDelete CompareAndSwap Delete Load LoadAndDelete LoadOrStore Store Swap"},
    {"sync.(*Map)", Meaning::Ranges, "Range"},
    {"sync.(*Pool)", Meaning::Holds, "Put"},
    {"sync.(*Pool)", Meaning::GetsOrMakes, "Get"},

    {"sync/atomic", Meaning::Holds, "CompareAndSwapPointer LoadPointer StorePointer SwapPointer"},
    {"sync/atomic", Meaning::Looks,
     "AddInt32 AddInt64 AddUint32 AddUint64 AddUintptr AndInt32 AndInt64 AndUint32 AndUint64 AndUintptr "
     "CompareAndSwapInt32 CompareAndSwapInt64 CompareAndSwapUint32 CompareAndSwapUint64 CompareAndSwapUintptr "
     "LoadInt32 LoadInt64 LoadUint32 LoadUint64 LoadUintptr OrInt32 OrInt64 OrUint32 OrUint64 OrUintptr "
     "StoreInt32 StoreInt64 StoreUint32 StoreUint64 StoreUintptr SwapInt32 SwapInt64 SwapUint32 SwapUint64 SwapUintptr"},
    {"sync/atomic.(*Value)", Meaning::Holds, "CompareAndSwap Load Store Swap"},
    {"sync/atomic.(*Bool)", Meaning::Source, "CompareAndSwap Load Store Swap"},
    {"sync/atomic.(*Pointer)", Meaning::Source, "CompareAndSwap Load Store Swap"},
    {"sync/atomic.(*Int32)", Meaning::Source, atomic_integer},
    {"sync/atomic.(*Int64)", Meaning::Source, atomic_integer},
    {"sync/atomic.(*Uint32)", Meaning::Source, atomic_integer},
    {"sync/atomic.(*Uint64)", Meaning::Source, atomic_integer},
    {"sync/atomic.(*Uintptr)", Meaning::Source, atomic_integer},

    {"reflect", Meaning::Looks, "DeepEqual"},
    {"reflect", Meaning::TakesType, "TypeOf"},
    {"reflect", Meaning::Swaps, "Swapper"},
    {"reflect", Meaning::Keeps,
     "ChanOf FuncOf Indirect MapOf PointerTo PtrTo SliceOf TypeAssert TypeFor ValueOf VisibleFields"},
    {"reflect", Meaning::Overwrites, "Append AppendSlice Copy"},
    {"reflect", Meaning::Overwrites, "ArrayOf"},  // A slice converts to such an array, which encoding/json may zero.
    {"reflect", Meaning::MakesValue, "ArenaNew MakeChan MakeMap MakeMapWithSize MakeSlice New Zero"},
    {"reflect", Meaning::MakesStruct, "StructOf"},
    {"reflect", Meaning::MakesFunc, "MakeFunc"},
    {"reflect", Meaning::Selects, "Select"},
    {"reflect", Meaning::Casts, "NewAt SliceAt"},
    {"reflect.Value", Meaning::Keeps,
     "Addr Bool Bytes CanAddr CanComplex CanConvert CanFloat CanInt CanInterface CanSet CanUint Cap Comparable Complex "
     "Elem Equal Field FieldByIndex FieldByIndexErr FieldByName Fields Float Grow Index Int Interface IsNil IsValid "
     "IsZero Kind Len MapIndex MapKeys MapRange NumField NumMethod OverflowComplex OverflowFloat OverflowInt "
     "OverflowUint SetBool SetBytes SetCap SetComplex SetFloat SetInt SetLen SetMapIndex SetPointer SetString SetUint "
     "Slice Slice3 String Type Uint"},
    {"reflect.Value", Meaning::Calls, "FieldByNameFunc"},
    {"reflect.Value", Meaning::Overwrites, "Clear Set SetIterKey SetIterValue SetZero"},
    {"reflect.Value", Meaning::MakesValue, "Convert"},
    {"reflect.Value", Meaning::Sends, "Send TrySend"},
    {"reflect.Value", Meaning::Receives, "Recv TryRecv"},
    {"reflect.Value", Meaning::Closes, "Close"},
    {"reflect.Value", Meaning::Invokes, "Call CallSlice"},
    {"reflect.Value", Meaning::FindsMethod, "Method MethodByName Methods"},
    {"reflect.Value", Meaning::MakesIterator, "Seq Seq2"},
    {"reflect.Value", Meaning::GivesAddress, "InterfaceData Pointer UnsafeAddr UnsafePointer"},
    {"reflect.Type", Meaning::Keeps,
     "Align AssignableTo Bits CanSeq CanSeq2 ChanDir Comparable ConvertibleTo Elem Field FieldAlign FieldByIndex "
     "FieldByName Fields Implements In Ins IsVariadic Key Kind Len Name NumField NumIn NumMethod NumOut Out Outs "
     "OverflowComplex OverflowFloat OverflowInt OverflowUint PkgPath Size String"},
    {"reflect.Type", Meaning::Calls, "FieldByNameFunc"},
    {"reflect.Type", Meaning::FindsMethod, "Method MethodByName Methods"},
    {"reflect.(*MapIter)", Meaning::Keeps, "Key Next Reset Value"},
    {"reflect.(*ValueError)", Meaning::Looks, "Error"},
    {"reflect.ChanDir", Meaning::Looks, "String"},
    {"reflect.Kind", Meaning::Looks, "String"},
    {"reflect.Method", Meaning::Looks, "IsExported"},
    {"reflect.StructField", Meaning::Looks, "IsExported"},
    {"reflect.StructTag", Meaning::Looks, "Get Lookup"},

    {"runtime", Meaning::Looks,
     "ASanRead ASanWrite BlockProfile Breakpoint CPUProfile Caller Callers CallersFrames FuncForPC GC GOMAXPROCS GOROOT "
     "Goexit GoroutineProfile Gosched KeepAlive LockOSThread MSanRead MSanWrite MemProfile MutexProfile NumCPU "
     "NumCgoCall NumGoroutine RaceAcquire RaceDisable RaceEnable RaceErrors RaceRead RaceReadRange RaceRelease "
     "RaceReleaseMerge RaceWrite RaceWriteRange ReadMemStats ReadTrace SetBlockProfileRate SetCPUProfileRate "
     "SetCgoTraceback SetDefaultGOMAXPROCS SetMutexProfileFraction Stack StopTrace ThreadCreateProfile UnlockOSThread "
     "Version"},
    {"runtime", Meaning::Keeps, "StartTrace"},
    {"runtime", Meaning::CallsLater, "AddCleanup SetFinalizer"},
    {"runtime.Cleanup", Meaning::Looks, "Stop"},
    {"runtime.Error", Meaning::Looks, "Error RuntimeError"},
    {"runtime.(*Frames)", Meaning::Looks, "Next"},
    {"runtime.(*Func)", Meaning::Looks, "Entry FileLine Name"},
    {"runtime.(*MemProfileRecord)", Meaning::Looks, "InUseBytes InUseObjects Stack"},
    {"runtime.(*PanicNilError)", Meaning::Looks, "Error RuntimeError"},
    {"runtime.(*Pinner)", Meaning::Looks, "Pin Unpin"},
    {"runtime.(*StackRecord)", Meaning::Looks, "Stack"},
    {"runtime.(*TypeAssertionError)", Meaning::Looks, "Error RuntimeError"},

    {"time", Meaning::StartsTimer, "newTimer startTimer"},
    {"time.(*Timer)", Meaning::Looks, "Stop"},
    {"time.(*Timer)", Meaning::ResetsTimer, "Reset"},
    {"time.(*Ticker)", Meaning::Looks, "Stop"},
    {"time.(*Ticker)", Meaning::ResetsTimer, "Reset"},

    // What the rest of the standard library leaves to the runtime.
    {"arena", Meaning::Keeps,
     "runtime_arena_arena_Free runtime_arena_arena_New runtime_arena_arena_Slice runtime_arena_heapify"},
    {"crypto/internal/boring/bcache", Meaning::Keeps, "registerCache"},
    {"hash/maphash", Meaning::Looks, "escapeForHash runtime_memhash"},
    {"internal/abi", Meaning::Returns, "Escape NoEscape"},
    {"internal/abi", Meaning::Looks, "EscapeNonString FuncPCABI0 FuncPCABIInternal TypeOf"},
    {"internal/abi", Meaning::Keeps, "*"},
    {"internal/asan", Meaning::Looks, "*"},
    {"internal/godebug", Meaning::CallsLater, "registerMetric setNewIncNonDefault setUpdate"},
    {"internal/godebug", Meaning::Looks, "write"},
    {"internal/msan", Meaning::Looks, "*"},
    {"internal/race", Meaning::Looks, "*"},
    {"internal/reflectlite", Meaning::TakesType, "TypeOf"},
    {"internal/reflectlite", Meaning::Swaps, "Swapper"},
    {"internal/reflectlite", Meaning::SetsTarget, "ValueOf"},
    {"internal/reflectlite", Meaning::Keeps, "*"},
    {"internal/runtime/exithook", Meaning::Keeps, "Add"},
    {"internal/sync", Meaning::Calls, "*"},
    {"internal/synctest", Meaning::CallsLater, "Run inBubble"},
    {"internal/synctest", Meaning::Keeps, "acquire associate disassociate isAssociated release"},
    {"iter", Meaning::CallsLater, "newcoro"},
    {"maps", Meaning::Keeps, "clone keys values"},
    {"plugin", Meaning::LoadsPlugin, "lastmoduleinit"},
    {"runtime/cgo", Meaning::Keeps, "NewHandle"},
    {"runtime/cgo.Handle", Meaning::Keeps, "Delete Value"},
    {"runtime/coverage", Meaning::CallsLater, "runtime_addExitHook"},
    {"runtime/metrics", Meaning::Keeps, "runtime_readMetrics"},
    {"runtime/pprof", Meaning::Keeps,
     "pprof_goroutineLeakProfileWithLabels pprof_goroutineProfileWithLabels runtime_goroutineProfileWithLabels "
     "runtime_setProfLabel"},
    {"syscall", Meaning::Keeps, "cgocaller runtimeWrite"},
    {"unique", Meaning::CallsLater, "runtime_registerUniqueMapCleanup"},
    {"weak", Meaning::Keeps, "runtime_makeStrongFromWeak runtime_registerWeakPointer"},
    {"internal/weak", Meaning::Keeps, "runtime_makeStrongFromWeak runtime_registerWeakPointer"},

    // Assembly that goes straight to the kernel.
    {"golang.org/x/sys/unix", Meaning::Looks,
     "RawSyscall RawSyscall6 RawSyscallNoError Syscall Syscall6 SyscallNoError"},

    {"", Meaning::Looks, "_Cgo_keepalive _Cgo_use _cgoCheckPointer _cgoCheckResult"},
});
// clang-format on

absl::flat_hash_map<std::string, Meaning> index_table() {
  absl::flat_hash_map<std::string, Meaning> meanings;
  for (const Row& row : table) {
    for (const absl::string_view name : absl::StrSplit(std::string(row.names), ' ')) {
      meanings.emplace(absl::StrCat(std::string(row.owner), ".", name), row.meaning);
    }
  }
  return meanings;
}

// Whether it is a method of one of the types behind reflect.Type.
bool is_of_reflect_type(std::string_view owner) {
  constexpr std::string_view start = "reflect.(*";
  return owner.starts_with(start) && absl::ascii_islower(owner[start.size()]);
}

}  // namespace

Meaning meaning_of(std::string_view name) {
  static const absl::flat_hash_map<std::string, Meaning> meanings = index_table();
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) {
    return Meaning::Unknown;
  }
  const std::string member(name.substr(dot));
  const std::string package(name.substr(0, name.find('.')));
  if (member.starts_with("._Cfunc_") || member.starts_with("._C2func_")) {
    return Meaning::C;
  }
  for (const std::string& key :
       {is_of_reflect_type(name) ? "reflect.Type" + member : std::string(name), package + ".*", member}) {
    if (const auto found = meanings.find(key); found != meanings.end()) {
      return found->second;
    }
  }
  return Meaning::Unknown;
}

Meaning meaning_of(const ir::Function& function) {
  if (function.kind == ir::FunctionKind::External) {
    const Meaning meaning = meaning_of(function.name);
    return meaning == Meaning::Source ? Meaning::Unknown : meaning;
  }
  if (function.kind != ir::FunctionKind::Source || function.parent != ir::none) {
    return Meaning::Source;
  }
  // The source of a primitive's methods works on fields that the analysis does not have.
  const bool of_primitive = std::ranges::any_of(primitive_types, [&](std::string_view type) {
    const std::size_t dot = type.find('.');
    return function.name.starts_with(type.substr(0, dot + 1)) &&
           function.name.substr(dot + 1).starts_with("(*" + std::string(type.substr(dot + 1)) + ").");
  });
  const Meaning meaning = meaning_of(function.name);
  return meaning == Meaning::Unknown && !of_primitive ? Meaning::Source : meaning;
}

}  // namespace chanwatch::alias
