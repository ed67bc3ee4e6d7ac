#include "collector/process/child.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include "base/error.hpp"
#include "collector/process/procfs.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

auto starting(const std::string& program) {
  return [=] { const Child child({program}, no_signals()); };
}

TEST(Child, IsHeldUntilReleasedAndGivesItsStatus) {
  Child child({"sh", "-c", "exit 3"}, no_signals());
  EXPECT_THAT(status_field(child.pid(), "State"), HasSubstr("tracing stop"));
  EXPECT_EQ(status_field(child.pid(), "Name"), "sh");
  EXPECT_FALSE(child.wait_status());
  child.release();
  EXPECT_EQ(child.wait(), W_EXITCODE(3, 0));
  EXPECT_EQ(child.wait_status(), W_EXITCODE(3, 0));
}

TEST(Child, NeverRunsIfNeverReleased) {
  const auto mark = scratch_path("mark");
  const pid_t pid = Child({"touch", mark}, no_signals()).pid();
  EXPECT_TRUE(task_is_dead(pid));
  EXPECT_FALSE(std::filesystem::exists(mark));
}

TEST(Child, OutlivesItsOwnerOnceReleased) {
  pid_t pid = 0;
  {
    Child child({"sleep", "600"}, no_signals());
    child.release();
    pid = child.pid();
  }
  EXPECT_EQ(status_field(pid, "TracerPid"), "0");
  ::kill(pid, SIGTERM);
  int status = 0;
  ASSERT_EQ(::waitpid(pid, &status, 0), pid);
  EXPECT_EQ(status, W_EXITCODE(0, SIGTERM));
}

TEST(Child, GetsTheGivenMaskAndNotWhatWeIgnoreSinceStarting) {
  sigset_t mask = no_signals();
  sigaddset(&mask, SIGTRAP);
  const auto previous = ::signal(SIGUSR2, SIG_IGN);
  const Child child({"true"}, mask);
  ::signal(SIGUSR2, previous);
  const auto signals = [&](const char* field) { return std::stoull(status_field(child.pid(), field), nullptr, 16); };
  EXPECT_EQ(signals("SigBlk"), 1U << (SIGTRAP - 1));
  EXPECT_EQ(signals("SigIgn") & 1U << (SIGUSR2 - 1), 0U);
}

TEST(Child, SaysWhyItCannotStart) {
  const auto file = scratch_path("text");
  write_file(file, "no program\n");
  EXPECT_THAT(starting("chanwatch-no-such-program"), ThrowsMessage<Error>(HasSubstr("not found in PATH")));
  EXPECT_THAT(starting(scratch_path("missing")), ThrowsMessage<Error>(HasSubstr("program not found")));
  EXPECT_THAT(starting(file), ThrowsMessage<Error>(HasSubstr("is not executable")));
  std::filesystem::permissions(file, std::filesystem::perms::owner_all);
  EXPECT_THAT(starting(file), ThrowsMessage<Error>(HasSubstr("not executable on this machine")));
}

}  // namespace
}  // namespace chanwatch::test
