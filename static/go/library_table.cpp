#include "static/go/library_table.hpp"

#include <array>

namespace chanwatch::stdlib {
namespace {

constexpr std::uint64_t total = NeverPanics | SelfContained;
constexpr std::uint64_t prints = Formats | SelfContained;
constexpr std::string_view locks = "sync.(*Mutex) sync.(*RWMutex) sync.Locker";
constexpr std::string_view loggers = "log log.(*Logger)";
constexpr std::string_view flags = "flag flag.(*FlagSet)";
constexpr std::string_view random_packages = "math/rand math/rand/v2";
constexpr std::string_view generators = "math/rand math/rand/v2 math/rand.(*Rand) math/rand/v2.(*Rand)";
constexpr std::string_view system_packages = "syscall golang.org/x/sys/unix";

// It covers Go 1.21 to 1.27. A test checks that it has every exported function of reflect, unsafe, sync, sync/atomic
// and runtime, and that Go has every exported name here.
// clang-format off
constexpr auto function_table = [] {
  using enum Operation;
  constexpr std::string_view atomic_integers =
      "sync/atomic.(*Int32) sync/atomic.(*Int64) sync/atomic.(*Uint32) sync/atomic.(*Uint64) sync/atomic.(*Uintptr)";
  return std::to_array<FunctionRow>({
    {locks, "Lock", 0, Lock},
    {locks, "Unlock", 0, Unlock},
    {"sync.(*Mutex) sync.(*RWMutex)", "TryLock", 0, TryLock},
    {"sync.(*RWMutex)", "RLock", 0, ReadLock},
    {"sync.(*RWMutex)", "RUnlock", 0, ReadUnlock},
    {"sync.(*RWMutex)", "TryRLock", 0, TryReadLock},
    {"sync.(*RWMutex)", "RLocker", 0, ReadLocker},
    {"sync", "Lock$bound Unlock$bound TryLock$bound RLock$bound RUnlock$bound TryRLock$bound Do$bound", 0, BindLock},
    {"sync.(*Once)", "Do", 0, OnceDo},
    {"sync", "OnceFunc OnceValue OnceValues", 0, OnceFunc},
    {"sync.(*WaitGroup)", "Add", NoCallback, GroupAdd},
    {"sync.(*WaitGroup)", "Done", NoCallback, GroupDone},
    {"sync.(*WaitGroup)", "Wait", NoCallback, GroupWait},
    {"sync.(*WaitGroup)", "Go", NoCallback, GroupGo},
    {"sync", "NewCond", NoCallback, NewCond},
    {"sync.(*Cond)", "Wait", NoCallback, CondWait},
    {"sync.(*Cond)", "Signal", NoCallback, CondSignal},
    {"sync.(*Cond)", "Broadcast", NoCallback, CondBroadcast},
    {"sync", "runtime_notifyListAdd", 0, NotifyAdd},
    {"sync", "runtime_notifyListWait", 0, NotifyWait},
    {"sync", "runtime_notifyListNotifyOne", 0, NotifyOne},
    {"sync", "runtime_notifyListNotifyAll", 0, NotifyAll},
    {"sync.(*copyChecker)", "check", 0, CheckCopy},
    {"sync.(*Map)", "Clear CompareAndDelete CompareAndSwap Delete Load LoadAndDelete LoadOrStore Store Swap",
     Container | MovesValues},
    {"sync.(*Map)", "Range", Container | MovesValues, MapRange},
    {"sync.(*Pool)", "Put", Container},
    {"sync.(*Pool)", "Get", Container, PoolGet},
    {"sync", "runtime_registerPoolCleanup", CallsLater},

    {"sync/atomic", "LoadInt* LoadUint*", KeepsNothing, AtomicLoad},
    {"sync/atomic", "StoreInt* StoreUint*", KeepsNothing, AtomicStore},
    {"sync/atomic", "SwapInt* SwapUint*", KeepsNothing, AtomicSwap},
    {"sync/atomic", "CompareAndSwapInt* CompareAndSwapUint*", KeepsNothing, AtomicCompareAndSwap},
    {"sync/atomic", "AddInt* AddUint*", KeepsNothing, AtomicAdd},
    {"sync/atomic", "AndInt* AndUint*", KeepsNothing, AtomicAnd},
    {"sync/atomic", "OrInt* OrUint*", KeepsNothing, AtomicOr},
    {"sync/atomic", "LoadPointer", Container, AtomicLoad},
    {"sync/atomic", "StorePointer", Container, AtomicStore},
    {"sync/atomic", "SwapPointer", Container, AtomicSwap},
    {"sync/atomic", "CompareAndSwapPointer", Container, AtomicCompareAndSwap},
    {"sync/atomic.(*Value)", "Load", Container, AtomicLoad},
    {"sync/atomic.(*Value)", "Store", Container, AtomicStore},
    {"sync/atomic.(*Value)", "Swap", Container, AtomicSwap},
    {"sync/atomic.(*Value)", "CompareAndSwap", Container, AtomicCompareAndSwap},
    {"sync/atomic.(*Pointer)", "Load", 0, AtomicLoad},
    {"sync/atomic.(*Pointer)", "Store", 0, AtomicStore},
    {"sync/atomic.(*Pointer)", "Swap", 0, AtomicSwap},
    {"sync/atomic.(*Pointer)", "CompareAndSwap", 0, AtomicCompareAndSwap},
    {"sync/atomic.(*Bool)", "Load", SelfContained, AtomicLoad},
    {"sync/atomic.(*Bool)", "Store", SelfContained, AtomicStore},
    {"sync/atomic.(*Bool)", "Swap", SelfContained, AtomicSwap},
    {"sync/atomic.(*Bool)", "CompareAndSwap", SelfContained, AtomicCompareAndSwap},
    {atomic_integers, "Load", SelfContained, AtomicLoad},
    {atomic_integers, "Store", SelfContained, AtomicStore},
    {atomic_integers, "Swap", SelfContained, AtomicSwap},
    {atomic_integers, "CompareAndSwap", SelfContained, AtomicCompareAndSwap},
    {atomic_integers, "Add", SelfContained, AtomicAdd},
    {atomic_integers, "And", SelfContained, AtomicAnd},
    {atomic_integers, "Or", SelfContained, AtomicOr},

    {"context", "Background TODO WithoutCancel", 0, Background},
    {"context", "WithCancel WithCancelCause", SeeksMethods, WithCancel},
    {"context", "WithDeadline WithDeadlineCause WithTimeout WithTimeoutCause", SeeksMethods, WithDeadline},
    {"context", "AfterFunc", SeeksMethods},
    {"os/signal", "NotifyContext", SeeksMethods | TakesSignals},
    {"os/signal", "Notify", TakesSignals},
    {"os/signal", "process", DeliversSignals},
    {"net.(*TCPListener)", "Accept AcceptTCP", Accepts},
    {"net.(*UnixListener)", "Accept AcceptUnix", Accepts},
    {"net.(*TCPListener) net.(*UnixListener)", "Close File SetDeadline SyscallConn", EndsListening},
    {"context", "WithValue", NoCallback, WithValue},
    {"context", "Cause", 0, ContextCause},
    {"context.Context", "Done", 0, ContextDone},
    {"context.Context", "Err", 0, ContextErr},

    {"time", "NewTimer", 0, NewTimer},
    {"time", "NewTicker", NeedsPositive, NewTicker},
    {"time", "After", total, After},
    {"time", "Tick", 0, Tick},
    {"time", "AfterFunc", 0, AfterFunc},
    {"time.(*Timer) time.(*Ticker)", "Stop", KeepsNothing, StopTimer},
    {"time.(*Timer) time.(*Ticker)", "Reset", 0, ResetTimer},
    {"time", "newTimer startTimer", 0, StartTimer},
    {"time", "sendTime goFunc", 0, FireTimer},
    {"time", "syncTimer", 0, PassTimerChannel},
    {"time", "Sleep", total | NoEffect, Sleep},
    {"time", "Now", total | OnlyComputes | OnlyObserves, Now},
    {"time", "Since", total | OnlyComputes | OnlyObserves},
    {"time", "Until", total},
    {"time", "Date LoadLocation Parse* Unix*", SelfContained},
    {"time", "FixedZone", SelfContained | NeverNil},
    {"time.Duration", "*", total | OnlyComputes | OnlyObserves},
    {"time.Time", "Format Sub UnixNano", total | OnlyComputes | OnlyObserves},
    {"time.Time", "Add AddDate After Before IsZero Unix UnixMicro UnixMilli", total | OnlyComputes},
    {"time.Time", "*", SelfContained | OnlyComputes},
    {"time.Month time.Weekday", "*", SelfContained},

    {"os syscall", "Exit", 0, Exit},
    {loggers, "Fatal Fatalf Fatalln", Formats, Fatal},
    {loggers, "Panic Panicf Panicln", Formats, Panic},
    {"runtime", "Goexit", KeepsNothing, Goexit},
    {"testing.(*common)", "FailNow Fatal Fatalf Skip Skipf SkipNow", 0, EndTest},

    // The printers recover from their operands' panics.
    {"fmt", "Print Printf Println", prints | NeverPanics, Print},
    {"fmt", "Sprint Sprintf Sprintln", prints | NeverPanics, Sprint},
    {"fmt", "Fprint Fprintf Fprintln", prints, Fprint},
    {"fmt", "Errorf", prints | NeverPanics | NeverNil, NewError},
    {"fmt.(*pp)", "*", OnlyInspects},
    {"fmt", "intFromArg", OnlyInspects},
    {"encoding/json.(*encodeState)", "marshal", OnlyInspects},
    {"log", "Print Printf Println", prints | NeverPanics, Log},
    {"log.(*Logger)", "Print Printf Println", prints, Log},
    {"log", "New", SelfContained | Installs | NeverNil},
    {"log", "SetOutput", SelfContained | Installs},
    {"log.(*Logger)", "SetOutput", Installs},
    {"log", "SetFlags SetPrefix", SelfContained | NoEffect},
    {"log", "Flags Prefix", SelfContained},
    {"log log/slog", "Default", SelfContained | NeverNil},
    {"log/slog log/slog.(*Logger)", "Debug Error Info Warn", SelfContained},
    {"log/slog log/slog.(*Logger)", "With", SelfContained | NeverNil},
    {"log/slog", "Any Bool Duration Float64 Int Int64 String Time Uint64", SelfContained},
    {"log/slog", "New NewLogLogger", Installs | NeverNil},
    {"log/slog", "SetDefault", Installs},
    {"log/slog", "NewJSONHandler NewTextHandler", 0, NewLogHandler},

    {"errors", "New", total | NeverNil, NewError},
    {"errors", "Is", SelfContained, ErrorsIs},
    {"errors", "is", 0, ErrorsWalk},
    {"errors", "As", AssignsError},
    {"errors", "Join", total},
    {"errors", "Unwrap", SelfContained},

    {"strings",
     "Clone Compare Contains ContainsAny ContainsRune Count Cut CutPrefix CutSuffix EqualFold Fields FieldsSeq "
     "HasPrefix HasSuffix Index IndexAny IndexByte IndexRune Join LastIndex LastIndexAny LastIndexByte Replace "
     "ReplaceAll Split SplitAfter SplitAfterN SplitAfterSeq SplitN SplitSeq Title ToLower ToTitle ToUpper ToValidUTF8 "
     "Trim TrimLeft TrimPrefix TrimRight TrimSpace TrimSuffix", total},
    {"strings", "ToLowerSpecial ToUpperSpecial", NeverPanics},
    {"strings.(*Reader)", "WriteTo", SeeksMethods},
    {"strings.(*Replacer)", "WriteString", SeeksMethods},
    {"strings", "Repeat", SelfContained | NeedsNatural},
    {"strings.(*Builder)", "Grow", SelfContained | NeedsNatural},
    {"strings.(*Builder)", "Len Reset String WriteByte WriteRune WriteString", SelfContained},
    {"strconv", "Atoi Itoa Parse* Quote*", total},
    {"strconv", "CanBackquote FormatBool IsGraphic IsPrint Unquote UnquoteChar", SelfContained},
    {"strconv", "FormatInt FormatUint", SelfContained | NeedsBase},
    {"strconv", "FormatFloat", SelfContained | NeedsFloatSize},
    {"math/bits unicode/utf8", "*", SelfContained},
    {"math/bits", "Div* Rem*"},
    {"unicode/utf8", "EncodeRune"},
    {"unicode", "*", SelfContained},
    {"unicode", "In Is IsOneOf"},  // A table may be nil, or have a stride of 0.
    {"sort", "Ints IntsAreSorted Strings StringsAreSorted", NeverPanics},
    {"sort", "Slice SliceIsSorted SliceStable", 0, SortSlice},
    {"iter", "Pull Pull2", 0, PullIterator},
    {"container/list html/template text/template", "New", NeverNil},
    {"html/template.(*Template) text/template.(*Template)", "Funcs", 0, AddTemplateFuncs},

    {generators, "Intn Int31n Int63n N IntN Int32N Int64N UintN Uint32N Uint64N", SelfContained | NeedsPositive,
     RandomBelow},
    {generators, "Int31 Int32 Int63 Int64 Uint Uint32 Uint64 Float32 ExpFloat64 NormFloat64", SelfContained},
    {generators, "Perm", SelfContained | NeedsNatural},
    {random_packages, "Float64 Int", SelfContained | OnlyObserves},
    {"math/rand.(*Rand) math/rand/v2.(*Rand)", "Float64 Int Seed", SelfContained},
    {"math/rand", "Seed", SelfContained | NoEffect},
    {random_packages, "New", SelfContained | Installs | NeverNil},
    {random_packages, "NewPCG NewSource", SelfContained | NeverNil, NewRandomSource},
    {"math/rand/v2", "NewChaCha8", 0, NewRandomSource},

    {"flag", "Bool Duration Float64 Int Int64 String Uint Uint64", SelfContained | NeverNil, DefineFlag},
    {"flag", "BoolVar DurationVar Float64Var IntVar Int64Var StringVar UintVar Uint64Var", 0, DefineFlagAt},
    {flags, "BoolFunc Func TextVar Var", 0, DefineFlagHook},
    {"flag", "Parse", 0, ParseFlags},
    {"flag", "Arg NArg", SelfContained, ReadFlags},
    {"flag", "Args PrintDefaults", 0, ReadFlags},

    {"os", "Getenv", total, Getenv},
    {"os", "LookupEnv", SelfContained, Getenv},
    {"os", "Getpid", SelfContained},
    {"os", "IsTimeout", SeeksMethods},
    {"os", "ReadFile Stat WriteFile", NeverPanics},
    {"io", "Pipe", 0, NewPipe},
    {"io.(*PipeReader) io.(*PipeWriter) io.(*pipe)", "*", 0, UsePipe},
    {"io", "WriteString", 0, WriteString},
    {"net/http net/http.(*ServeMux)", "Handle HandleFunc Handler", NoCallback},
    {"net/http", "NewServeMux", NoCallback},
    {"net/http", "unwrapNopCloser", ReflectsPlainly | OnlyInspects},
    {"net/http", "FileServer* ListenAndServe* Serve*", Serves},
    {"net/http.(*Server) net/http.(*ServeMux) net/http.HandlerFunc", "*", Serves},
    {"net/http.(*Request)", "Context", NoCallback},
    {"net/http.(*Request)", "FormValue PathValue", PanicsOnlyOnNil},
    {"net/url.(*URL)", "Query", PanicsOnlyOnNil},
    {"net/http.Header net/url.Values", "Get", NeverPanics},

    {"unsafe", "Alignof Offsetof Sizeof String StringData", KeepsNothing},
    {"unsafe", "Add", 0, OffsetPointer},
    {"unsafe", "Slice", 0, SpanPointer},
    {"unsafe", "SliceData", 0, Identity},
    {system_packages, "Mprotect", 0, Protect},
    {"syscall", "AllThreadsSyscall* RawSyscall* Syscall*", 0, SystemCall},
    // Assembly that goes straight to the kernel.
    {"golang.org/x/sys/unix", "RawSyscall RawSyscall6 RawSyscallNoError Syscall Syscall6 SyscallNoError", KeepsNothing,
     SystemCall},

    {"reflect", "DeepEqual", KeepsNothing | NoHooks},
    {"reflect", "TypeOf", NoHooks, TypeOf},
    {"reflect", "ValueOf", Keeps, ValueOf},
    {"reflect internal/reflectlite", "Swapper", 0, Swapper},
    {"reflect", "ChanOf FuncOf Indirect MapOf PointerTo PtrTo TypeAssert TypeFor VisibleFields", Keeps},
    {"reflect", "SliceOf", Keeps | MakesArrays},
    // A slice converts to an array of ArrayOf, which encoding/json may zero.
    {"reflect", "ArrayOf", Keeps | MakesArrays, Assign},
    {"reflect", "Append AppendSlice Copy", Keeps, Assign},
    {"reflect", "ArenaNew MakeChan MakeMap MakeMapWithSize MakeSlice New Zero", Keeps, MakeValue},
    {"reflect", "StructOf", Keeps, MakeStruct},
    {"reflect", "MakeFunc", Keeps, MakeFunc},
    {"reflect", "Select", Keeps, Select},
    {"reflect", "NewAt SliceAt", Keeps, ViewAddress},
    {"reflect.Value",
     "Addr Bool Bytes CanAddr CanComplex CanConvert CanFloat CanInt CanInterface CanSet CanUint Cap Comparable Complex "
     "Elem Equal Field FieldByIndex FieldByIndexErr FieldByName Fields Float Grow Index Int IsNil IsValid IsZero Kind "
     "Len MapIndex MapKeys MapRange NumField NumMethod OverflowComplex OverflowFloat OverflowInt OverflowUint SetBool "
     "SetBytes SetCap SetComplex SetFloat SetInt SetLen SetMapIndex SetPointer SetString SetUint Slice Slice3 String "
     "Type Uint", Keeps},
    {"reflect.Value", "Interface", Keeps, ValueInterface},
    {"reflect.Value reflect.Type", "FieldByNameFunc", Keeps | CallsNow},
    {"reflect.Value", "Clear Set SetIterKey SetIterValue SetZero", Keeps, Assign},
    {"reflect.Value", "Convert", Keeps, MakeValue},
    {"reflect.Value", "Send TrySend", Keeps, Send},
    {"reflect.Value", "Recv TryRecv", Keeps, Receive},
    {"reflect.Value", "Close", Keeps, Close},
    {"reflect.Value", "Call CallSlice", Keeps | CallsNow, CallValue},
    {"reflect.Value reflect.Type", "Method MethodByName Methods", Keeps, FindMethod},
    {"reflect.Value", "Seq Seq2", Keeps | CallsNow, MakeIterator},
    {"reflect.Value", "InterfaceData Pointer UnsafeAddr UnsafePointer", Keeps, GiveAddress},
    {"reflect.Type",
     "Align AssignableTo Bits CanSeq CanSeq2 ChanDir Comparable ConvertibleTo Elem Field FieldAlign FieldByIndex "
     "FieldByName Fields Implements In Ins IsVariadic Key Kind Len Name NumField NumIn NumMethod NumOut Out Outs "
     "OverflowComplex OverflowFloat OverflowInt OverflowUint PkgPath Size String", Keeps},
    {"reflect.(*MapIter)", "Key Next Reset Value", Keeps},
    {"reflect.(*ValueError)", "Error", KeepsNothing},
    {"reflect.ChanDir reflect.Kind", "String", KeepsNothing},
    {"reflect.Method reflect.StructField", "IsExported", KeepsNothing},
    {"reflect.StructTag", "Get Lookup", KeepsNothing},

    {"runtime",
     "ASanRead ASanWrite BlockProfile Breakpoint CPUProfile Caller Callers CallersFrames FuncForPC GOROOT "
     "GoroutineProfile MSanRead MSanWrite MemProfile MutexProfile NumCgoCall RaceAcquire RaceDisable RaceEnable "
     "RaceErrors RaceRead RaceReadRange RaceRelease RaceReleaseMerge RaceWrite RaceWriteRange ReadMemStats ReadTrace "
     "SetBlockProfileRate SetCPUProfileRate SetCgoTraceback SetDefaultGOMAXPROCS SetMutexProfileFraction Stack "
     "StopTrace ThreadCreateProfile Version", KeepsNothing},
    {"runtime", "GC LockOSThread UnlockOSThread", KeepsNothing | NoEffect},
    {"runtime", "KeepAlive", KeepsNothing | NoEffect, KeepAlive},
    {"runtime", "Gosched", KeepsNothing | total | NoEffect, Yield},
    {"runtime", "NumCPU", KeepsNothing | total | Positive, CountCpus},
    {"runtime", "GOMAXPROCS", KeepsNothing | NeverPanics | Positive},
    {"runtime", "NumGoroutine", KeepsNothing | OnlyObserves},
    {"runtime", "StartTrace", Keeps},
    {"runtime", "AddCleanup SetFinalizer", CallsLater},
    {"runtime.Cleanup", "Stop", KeepsNothing},
    {"runtime.Error runtime.(*PanicNilError) runtime.(*TypeAssertionError)", "Error RuntimeError", KeepsNothing},
    {"runtime.(*Frames)", "Next", KeepsNothing},
    {"runtime.(*Func)", "Entry", KeepsNothing, CodeAddress},
    {"runtime.(*Func)", "FileLine Name", KeepsNothing},
    {"runtime.(*MemProfileRecord)", "InUseBytes InUseObjects Stack", KeepsNothing},
    {"runtime.(*Pinner)", "Pin Unpin", KeepsNothing},
    {"runtime.(*StackRecord)", "Stack", KeepsNothing},
    {"runtime/debug", "PrintStack Stack", NeverPanics},

    // What the rest of the standard library leaves to the runtime.
    {"arena", "runtime_arena_arena_Free runtime_arena_arena_New runtime_arena_arena_Slice runtime_arena_heapify",
     Keeps},
    {"crypto/internal/boring/bcache", "registerCache", Keeps},
    {"hash/maphash", "escapeForHash runtime_memhash", KeepsNothing},
    {"internal/abi", "Escape NoEscape", 0, Identity},
    {"internal/abi", "EscapeNonString FuncPCABI0 FuncPCABIInternal TypeOf", KeepsNothing},
    {"internal/abi internal/reflectlite", "*", Keeps},
    {"internal/asan internal/msan internal/race", "*", KeepsNothing},
    {"internal/godebug", "registerMetric setNewIncNonDefault setUpdate", CallsLater},
    {"internal/godebug", "write", KeepsNothing},
    {"internal/reflectlite", "TypeOf", 0, TypeOf},
    {"internal/reflectlite", "ValueOf", 0, ValueOfTarget},
    {"internal/runtime/exithook", "Add", Keeps},
    {"internal/sync", "*", Keeps | CallsNow},
    {"internal/synctest", "Run inBubble", CallsLater},
    {"internal/synctest", "acquire associate disassociate isAssociated release", Keeps},
    {"iter", "newcoro", CallsLater},
    {"maps", "clone", 0, Identity},  // To take the copy for the map itself only adds to what either may hold.
    {"maps", "keys values", Keeps},
    {"plugin", "lastmoduleinit", 0, LoadPlugin},
    {"runtime/cgo", "NewHandle", Keeps},
    {"runtime/cgo.Handle", "Delete Value", Keeps},
    {"runtime/coverage", "runtime_addExitHook", CallsLater},
    {"runtime/metrics", "runtime_readMetrics", Keeps},
    {"runtime/pprof",
     "pprof_goroutineLeakProfileWithLabels pprof_goroutineProfileWithLabels runtime_goroutineProfileWithLabels "
     "runtime_setProfLabel", Keeps},
    {"syscall", "cgocaller runtimeWrite", Keeps},
    {"unique", "runtime_registerUniqueMapCleanup", CallsLater},
    {"weak internal/weak", "runtime_makeStrongFromWeak runtime_registerWeakPointer", Keeps},

    // What cgo adds to any package.
    {"C", "_Cgo_keepalive _Cgo_use _cgoCheckPointer _cgoCheckResult", KeepsNothing},
    {"C", "_Cfunc_* _C2func_*", 0, CallC},
  });
}();

constexpr auto package_table = [] {
  using enum Package;
  return std::to_array<PackageRow>({
    {"sync", Sync, NoHooks | Synchronises},
    {"sync/atomic", Atomic, NoHooks | Synchronises | NoCallback},
    {"golang.org/x/sync/errgroup", Errgroup},
    {"context", Context, NoHooks},
    {"time", Time, NoHooks | NoCallback},
    {"runtime", Runtime, NoHooks},
    {"reflect", Reflect, NoCallback | MovesValues},
    {"slices", Slices, NoHooks | MovesValues},
    {"maps", Maps, NoHooks | MovesValues},
    {"container/*", None, NoHooks | MovesValues},
    {"iter os/signal sort", None, NoHooks},
    {"bytes strings", None, NoHooks | OnlyComputes},
    {"math", None, OnlyComputes | total},
    {"unicode", None, OnlyComputes},
    {"strconv unicode/*", None, OnlyComputes},
    {"fmt", Fmt, AssignsPlainly | ReflectsPlainly, Hooks::Printing},
    {"errors", Errors, ReflectsPlainly, Hooks::Printing},
    {"testing", Testing, 0, Hooks::Printing},
    {"testing/quick", Quick},
    {"log", Log, Logs, Hooks::Printing},
    {"log/slog", Slog, Logs | ReflectsPlainly | OnlyInspects, Hooks::Logging},
    {"encoding/json", Json, ReflectsPlainly, Hooks::Encoding},
    {"encoding/asn1 encoding/xml", None, AssignsPlainly, Hooks::Encoding},
    {"encoding/* database/sql", None, 0, Hooks::Encoding},
    {"net/http", Http, AssignsPlainly},
    {"net/http/httptrace net/http/internal/http2 net/rpc vendor/golang.org/x/crypto/cryptobyte", None, AssignsPlainly},
    {"io bufio", Io},
    {"os", Os},
    {"flag", Flag},
    {"expvar", Expvar},
    {random_packages, Random},
    {system_packages, Syscall},
  });
}();

constexpr auto verb_table = std::to_array<VerbRow>({
    {"database/sql net net/http os os/exec",
     "Accept Begin Close CombinedOutput Commit Create Dial Do Exec Get Listen Lookup Mkdir Open Output Ping Post "
     "Prepare Query Read Remove Rename Run Scan Start Stat Sync Write", DoesIo},
    {"bytes encoding/hex encoding/json net net/url regexp strconv strings unicode/utf8",
     "Atoi Compile Contains Cut Decode Equal Has Parse Split Unmarshal Unquote Valid", Parses},
});

constexpr auto type_table = [] {
  using enum Type;
  return std::to_array<NameRow<Type>>({
    {"sync.Mutex", Mutex}, {"sync.RWMutex", RWMutex}, {"sync.WaitGroup", WaitGroup}, {"sync.Once", Once},
    {"sync.Cond", Cond}, {"sync.Pool", Pool}, {"sync.Map", Map}, {"sync.notifyList", NotifyList},
    {"sync/atomic.Bool", AtomicBool}, {"sync/atomic.Pointer", AtomicPointer}, {"sync/atomic.Value", AtomicValue},
    {"sync/atomic.Int32 sync/atomic.Int64 sync/atomic.Uint32 sync/atomic.Uint64 sync/atomic.Uintptr", AtomicInteger},
    {"context.Context", Context}, {"context.CancelFunc context.CancelCauseFunc", CancelFunc},
    {"time.Time", Time}, {"time.Timer", Timer}, {"time.Ticker", Ticker},
    {"reflect.Value", ReflectValue}, {"reflect.Type", ReflectType},
    {"os.File", File}, {"io.Writer", Writer}, {"strings.Builder", StringBuilder}, {"bytes.Buffer", Buffer},
    {"fmt.State", FormatState}, {"log.Logger", Logger}, {"log/slog.Logger", SlogLogger},
    {"log/slog.Handler log/slog.JSONHandler log/slog.MultiHandler log/slog.TextHandler log/slog.commonHandler "
     "log/slog.defaultHandler log/slog.discardHandler", SlogHandler},
    {"math/rand.Rand math/rand/v2.Rand", Rand},
    {"net/http.Request", Request}, {"net/http.ResponseWriter", ResponseWriter}, {"net/url.URL", Url},
    {"html/template.FuncMap text/template.FuncMap", FuncMap},
  });
}();

constexpr auto variable_table = std::to_array<NameRow<Variable>>({
    {"io.Discard os.Stderr os.Stdout", Variable::Writer},
    {"time.Local time.UTC", Variable::Location},
    {"os.Args", Variable::Arguments},
    {"os.Interrupt os.Kill", Variable::Ending},
});
// clang-format on

}  // namespace

std::span<const FunctionRow> function_rows() { return function_table; }
std::span<const PackageRow> package_rows() { return package_table; }
std::span<const VerbRow> verb_rows() { return verb_table; }
std::span<const NameRow<Type>> type_rows() { return type_table; }
std::span<const NameRow<Variable>> variable_rows() { return variable_table; }

}  // namespace chanwatch::stdlib
