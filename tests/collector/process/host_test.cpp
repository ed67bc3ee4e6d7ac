#include "collector/process/host.hpp"

#include <gmock/gmock.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include "base/error.hpp"
#include "collector/probing/tracer.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using testing::HasSubstr;

// Capabilities belong to a thread, so the rest of the test program keeps its own.
template <typename Work>
void without_capabilities(Work work) {
  std::jthread([&] {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, 2> none{};
    ASSERT_EQ(::syscall(SYS_capset, &header, none.data()), 0);
    work();
  }).join();
}

TEST(Host, GivesARemedyExactlyWhereACheckFails) {
  without_capabilities([] {
    std::map<std::string, bool> passed;
    for (const HostCheck& check : check_host()) {
      passed[check.name] = check.ok;
      EXPECT_EQ(check.remedy.empty(), check.ok) << check.name;
      EXPECT_FALSE(check.detail.empty()) << check.name;
    }
    EXPECT_EQ(passed.size(), 5U);
    EXPECT_FALSE(passed.at("capabilities"));
    EXPECT_FALSE(passed.at("bpf"));
  });
}

TEST(Host, TracerFailsWithTheSameRemedy) {
  const LiveTarget target("idle");
  without_capabilities([&] {
    const std::vector<HostCheck> checks = check_probing();
    const HostCheck& failed = *std::ranges::find(checks, false, &HostCheck::ok);
    try {
      const Tracer tracer(target.process, {});
      ADD_FAILURE() << "probes were attached without capabilities";
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(failed.detail));
      EXPECT_EQ(error.remedy(), failed.remedy);
    }
  });
}

}  // namespace
}  // namespace chanwatch::test
