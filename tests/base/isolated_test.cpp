#include "base/isolated.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"

namespace chanwatch {
namespace {

std::string failure_of(const std::function<void()>& fault) {
  const Isolated::Outcome outcome = Isolated([&] {
                                      const rlimit no_core{};
                                      setrlimit(RLIMIT_CORE, &no_core);
                                      fault();
                                      return std::string();
                                    }).wait();
  EXPECT_FALSE(outcome.result);
  return outcome.failure;
}

TEST(Isolated, ReturnsResultsOfAnySize) {
  for (const std::size_t size : {0, 1 << 20}) {
    EXPECT_EQ(Isolated([&] { return std::string(size, '\0'); }).wait().result, std::string(size, '\0'));
  }
}

TEST(Isolated, SaysHowItFailed) {
  EXPECT_EQ(failure_of([] { raise(SIGSEGV); }), "crashed: Segmentation fault");
  EXPECT_EQ(failure_of([] { raise(SIGKILL); }), "was killed, perhaps for lack of memory");
  EXPECT_EQ(failure_of([] { _exit(0); }), "ended with no answer");
  EXPECT_EQ(failure_of([] { throw std::bad_alloc(); }), "ran out of memory");
  EXPECT_EQ(failure_of([] { throw std::out_of_range("at"); }), "met a bug in chanwatch: at");
}

TEST(Isolated, StopsAHangAtTheDeadline) {
  Isolated hung([] { return std::to_string(pause()); });
  EXPECT_EQ(hung.wait(Isolated::Clock::now()).failure, "did not end in time");
}

TEST(Isolated, PassesAnErrorOn) {
  Isolated refuses([]() -> std::string { throw Error("the cause", "the remedy"); });
  EXPECT_THAT([&] { refuses.wait(); },
              testing::Throws<Error>(testing::AllOf(testing::Property(&Error::what, testing::StrEq("the cause")),
                                                    testing::Property(&Error::remedy, "the remedy"))));
}

TEST(Isolated, KeepsNoneOfTheParentsDescriptors) {
  const int held = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 100);
  ASSERT_GE(held, 0);
  EXPECT_EQ(Isolated([&] { return std::to_string(fcntl(held, F_GETFD)); }).wait().result, "-1");
  close(held);
}

}  // namespace
}  // namespace chanwatch
