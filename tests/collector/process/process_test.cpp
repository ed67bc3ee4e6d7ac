#include "collector/process/process.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstring>

#include "base/error.hpp"
#include "collector/process/procfs.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

auto opening(pid_t pid) {
  return [=] { const Process process(pid); };
}

TEST(Process, SaysWhyItCannotWatch) {
  EXPECT_THAT(opening(INT32_MAX), ThrowsMessage<Error>(HasSubstr("no such process")));
  EXPECT_THAT(opening(0), ThrowsMessage<Error>(HasSubstr("no such process")));
  std::jthread([] { EXPECT_THAT(opening(::gettid()), ThrowsMessage<Error>(HasSubstr("is a thread of"))); }).join();

  Child other({"true"}, no_signals());
  EXPECT_THAT(opening(other.pid()), ThrowsMessage<Error>(HasSubstr("not a Go")));
  other.release();
  ASSERT_TRUE(eventually([&] { return task_is_dead(other.pid()); }));
  EXPECT_THAT(opening(other.pid()), ThrowsMessage<Error>(HasSubstr("has exited")));
  other.wait();
}

TEST(Process, ReadsAroundPiecesThatAreNotMapped) {
  const LiveTarget target("idle", {"pie", {.flags = {"-buildmode=pie"}}});
  const Process& process = target.process;
  EXPECT_NE(process.load_bias(), 0U);
  const Pc entry = process.binary().entry_point();
  std::uint64_t expected = 0;
  std::memcpy(&expected, process.binary().bytes_at(entry.value(), 8).data(), 8);

  std::vector<std::uint64_t> words(3000, 1);
  std::vector<Process::Transfer> transfers;
  transfers.reserve(words.size());
  for (std::size_t i = 0; i < words.size(); ++i) {
    transfers.push_back(
        {i % 1500 == 0 ? Address(8) : process.loaded(entry), as_writable_bytes(std::span(&words[i], 1))});
  }
  EXPECT_EQ(process.read(transfers), 2U);
  for (std::size_t i = 0; i < words.size(); ++i) ASSERT_EQ(words[i], i % 1500 == 0 ? 0 : expected) << i;
  EXPECT_EQ(process.read_word(Address(8)), std::nullopt);
}

TEST(Process, TellsExecFromExit) {
  LiveTarget target("exec");
  target.run_until("waiting");
  EXPECT_FALSE(target.process.replaced());
  target.child.signal(SIGUSR1);
  target.fact("ready");
  EXPECT_TRUE(target.process.replaced());
  EXPECT_FALSE(target.process.exited());

  const Process successor(target.child.pid());
  target.child.signal(SIGKILL);
  while (!successor.exited()) ASSERT_FALSE(successor.replaced());
  EXPECT_EQ(target.child.wait(), W_EXITCODE(0, SIGKILL));
}

}  // namespace
}  // namespace chanwatch::test
