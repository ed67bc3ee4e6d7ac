#include "monitor/dump_symbols.hpp"
#include "monitor/dump_verdict.hpp"
#include "tests/fuzz/fixtures.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

void read(std::string_view input) {
  std::istringstream text{std::string(input)};
  const Dump read = read_dump(text, "the input");
  const DumpSymbols symbols(read, &fixture_model());
  const DumpVerdict verdict = judge_dump(read, {symbols, read.standard_prefix, &fixture_model(), symbols.match()});
  render(verdict.findings, verdict.summary, 0);
}

std::vector<std::string> seeds() {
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
      R"({"level":"warn","stack":"goroutine 1 [select (no cases)]:\nmain.main()\n\t/src/depot/main.go:47 +0x1\n"})"};
}

}  // namespace

const Target dump{"dump", read, seeds};

}  // namespace chanwatch::fuzz
