#include "static/fragments/intrinsics.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace chanwatch::fragments {

Intrinsic intrinsic_named(std::string_view function) {
  using enum Intrinsic;
  static const absl::flat_hash_map<std::string, Intrinsic> by_name{
      {"sync.(*Mutex).Lock", Lock},
      {"sync.(*Mutex).Unlock", Unlock},
      {"sync.(*Mutex).TryLock", TryLock},
      {"sync.(*RWMutex).Lock", Lock},
      {"sync.(*RWMutex).Unlock", Unlock},
      {"sync.(*RWMutex).RLock", RLock},
      {"sync.(*RWMutex).RUnlock", RUnlock},
      {"sync.(*RWMutex).TryLock", TryLock},
      {"sync.(*RWMutex).TryRLock", TryRLock},
      {"sync.(*WaitGroup).Add", GroupAdd},
      {"sync.(*WaitGroup).Done", GroupDone},
      {"sync.(*WaitGroup).Wait", GroupWait},
      {"sync.(*Once).Do", OnceDo},
      {"sync.(*Cond).Wait", CondWait},
      {"sync.(*Cond).Signal", Signal},
      {"sync.(*Cond).Broadcast", Broadcast},
      {"time.(*Timer).Stop", StopTimer},
      {"time.(*Ticker).Stop", StopTimer},
      {"time.(*Timer).Reset", ResetTimer},
      {"time.(*Ticker).Reset", ResetTimer},
      {"time.NewTimer", NewTimer},
      {"time.NewTicker", NewTicker},
      {"time.After", After},
      {"time.Tick", Tick},
      {"time.AfterFunc", AfterFunc},
      {"context.Background", Background},
      {"context.TODO", Background},
      {"context.WithoutCancel", Background},
      {"context.WithCancel", WithCancel},
      {"context.WithCancelCause", WithCancel},
      {"context.WithDeadline", WithDeadline},
      {"context.WithDeadlineCause", WithDeadline},
      {"context.WithTimeout", WithDeadline},
      {"context.WithTimeoutCause", WithDeadline},
      {"context.WithValue", WithValue},
      {"context.Cause", ContextErr},
      {"errors.Is", ErrorsIs},
      {"errors.New", NewError},
      {"fmt.Errorf", NewError},
      {"runtime.KeepAlive", Looks},
      {"runtime.Goexit", Goexit},
      {"testing.(*common).Skip", Goexit},
      {"os.Exit", Exit},
      {"syscall.Exit", Exit},
  };
  if (const auto found = by_name.find(std::string(function)); found != by_name.end()) {
    return found->second;
  }
  static const std::vector<std::pair<std::string_view, Intrinsic>> by_prefix{
      {"sync/atomic.Load", AtomicLoad},
      {"sync/atomic.Store", AtomicStore},
      {"sync/atomic.Add", AtomicAdd},
      {"sync/atomic.Swap", AtomicSwap},
      {"sync/atomic.CompareAndSwap", AtomicCompareAndSwap},
      {"log.Fatal", Fatal},
      {"log.Panic", Panics},
      {"log.(*Logger).Fatal", Fatal},
      {"log.(*Logger).Panic", Panics},
      {"testing.(*common).Fatal", Goexit},
      {"testing.(*common).FailNow", Goexit},
      {"testing.(*common).SkipNow", Goexit},
      {"testing.(*common).Skipf", Goexit},
      {"fmt.Print", Prints},
      {"fmt.Sprint", Prints},
      {"fmt.Fprint", Prints},
      {"log.Print", Prints},
      {"log.(*Logger).Print", Prints},
  };
  for (const auto& [prefix, intrinsic] : by_prefix) {
    if (function.starts_with(prefix)) {
      return intrinsic;
    }
  }
  return None;
}

bool never_panics(std::string_view function) {
  return has_prefix(function, {"time.Sleep",
                               "time.Now",
                               "time.Since",
                               "time.Until",
                               "time.Duration.",
                               "runtime.Gosched",
                               "runtime.NumCPU",
                               "runtime.GOMAXPROCS",
                               "runtime/debug.Stack",
                               "runtime/debug.PrintStack",
                               "os.Getenv",
                               "strconv.Itoa",
                               "strconv.Atoi",
                               "strconv.Quote",
                               "strings.Contains",
                               "strings.Has",
                               "strings.Split",
                               "strings.Join",
                               "strings.ToLower",
                               "strings.ToUpper",
                               "strings.TrimSpace",
                               "strings.TrimPrefix",
                               "strings.TrimSuffix",
                               "math.",
                               "strings.Fields",
                               "strings.EqualFold",
                               "strings.Index",
                               "strings.Replace",
                               "strconv.Parse",
                               "os.ReadFile",
                               "os.WriteFile",
                               "os.Stat",
                               "sort.Ints",
                               "sort.Strings",
                               "time.Time.Add",
                               "time.Time.After",
                               "time.Time.Before",
                               "time.Time.Format",
                               "time.Time.IsZero",
                               "time.Time.Sub",
                               "time.Time.Unix",
                               "net/http.Header.Get",
                               "net/http.(*Request).FormValue",
                               "net/http.(*Request).PathValue",
                               "net/url.(*URL).Query",
                               "net/url.Values.Get",
                               "errors.Join"}) &&
         !function.ends_with("Func");
}

bool gives_a_positive_number(std::string_view function) {
  return function == "runtime.NumCPU" || function == "runtime.GOMAXPROCS";
}

bool has_prefix(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace chanwatch::fragments
