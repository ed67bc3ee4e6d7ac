#include "monitor/dump/dump_symbols.hpp"
#include "monitor/dump/dump_verdict.hpp"
#include "tests/fuzz/fixtures.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

// One line of a profile can count millions, which would only exhaust the fuzzer.
constexpr std::size_t most_goroutines = 10'000;

void read_dump_input(std::string_view input) {
  std::istringstream text{std::string(input)};
  const Dump read = read_dump(text, "the input", most_goroutines);
  const DumpSymbols symbols(read, &fixture_model());
  const DumpVerdict verdict = judge_dump(read, {symbols, read.standard_prefix, &fixture_model(), symbols.match()});
  render(verdict.findings, verdict.summary, 0);
}

std::vector<std::string> dump_seeds() {
  return {
      R"(SIGQUIT: quit
goroutine 1 gp=0x1 m=nil [sleep]:
time.Sleep(0x77359400)
	/usr/local/go/src/runtime/time.go:363 +0x165 fp=0x1 sp=0x2 pc=0x3
main.main()
	/src/depot/main.go:47 +0x9e

goroutine 7 [chan send, 12 minutes]:
main.alert(...)
	/src/depot/main.go:37
created by main.main in goroutine 1
	/src/depot/main.go:45 +0x45

goroutine 8 [semacquire]:
sync.(*WaitGroup).Wait(0xc000012345?)
	/usr/local/go/src/sync/waitgroup.go:116 +0x48
...3 frames elided...
main.count(0x64)
	/src/depot/main.go:24 +0x12
created by main.main
	/src/depot/main.go:45 +0x45
rflags 0x246
-----
)",
      R"({"level":"warn","stack":"goroutine 1 [select (no cases)]:\nmain.main()\n\t/src/depot/main.go:47 +0x1\n"})",
      R"(goroutine profile: total 8
5 @ 0x47d92e 0x4158ee 0x415432 0x4dc33c 0x483e41
#	0x4dc33b	main.alert+0x1b	/src/depot/main.go:37

2 @ 0x47d92e 0x45f432 0x4dc0cf 0x4dc0f5 0x483e41
# labels: {"route":"/a"}
#	0x4dc0ce	sync.(*Mutex).Lock+0xe		/usr/local/go/src/sync/mutex.go:46
#	0x4dc0f4	main.count+0x34			/src/depot/main.go:24

1 @ 0x4dc29d 0x44ca75 0x483e41
#	0x4dc29c	main.main+0x17c		/src/depot/main.go:47
#	0x44ca74	runtime.main+0x2d4	/usr/local/go/src/runtime/proc.go:290

threadcreate profile: total 1
)",
      R"([pod/a/app] 2026-01-31T12:00:05Z goroutine 1 [select (durable), synctest bubble 1] {a: "b c"}:
[pod/b/app] 2026-01-31T12:00:05Z goroutine 1 [running labels:{"a": "b"}]:
[pod/a/app] 2026-01-31T12:00:05Z main.main()
[pod/b/app] 2026-01-31T12:00:05Z example.com/pool%2ev2.(*Pool[...]).Put({0x1, 0x2}, ...)
[pod/a/app] 2026-01-31T12:00:05Z 	/src/depot/main.go:47 +0x9e
[pod/b/app] 2026-01-31T12:00:05Z 	/src/pool/pool.go:9 +0x9e
[pod/a/app] 2026-01-31T12:00:05Z goroutine 4 [chan send]:
[pod/a/app] 2026-01-31T12:00:05Z main.alert(...)
[pod/a/app] 2026-01-31T12:00:05Z 	/src/depot/main.go:37
[pod/a/app] 2026-01-31T12:00:05Z runtime.runFinalizers()
[pod/a/app] 2026-01-31T12:00:05Z 	/usr/local/go/src/runtime/mfinal.go:272 +0x3f7
[pod/a/app] 2026-01-31T12:00:05Z [originating from goroutine 1]:
)",
      R"(ts=1 pid=7 msg="goroutine 1 [chan receive]:" caller=log.go:3
ts=2 pid=7 msg=main.main() caller=log.go:3
ts=3 pid=7 msg="\t/src/depot/main.go:47 +0x9e"
ts=4 pid=7 msg="goroutine 2 [select]:\nmain.count(0x64)\n\t/src/dep
)",
      R"(2026-01-31T12:00:05Z stderr P {"stack":"goroutine 1 [chan send]:\nmain.ma
2026-01-31T12:00:05Z stdout F served
2026-01-31T12:00:05Z stderr F in()\n\t/src/depot/main.go:47 +0x1\n"}
)",
      R"({"log":"\u001b[36mgoroutine 1 [chan send]:\u001b[0m\n","stream":"stderr"}
{"log":"main.ma","stream":"stderr"}
{"log":"in()#012#011/src/depot/main.go:47 +0x1\n","stream":"stderr"}
host systemd-journald[1]: Suppressed 9 messages from depot.service
)"};
}

}  // namespace

const Target dump{"dump", read_dump_input, dump_seeds};

}  // namespace chanwatch::fuzz
