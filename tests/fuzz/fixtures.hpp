#pragma once

#include <sys/mman.h>

#include "base/descriptor.hpp"
#include "collector/recording/playback.hpp"
#include "report/page.hpp"
#include "report/profile.hpp"
#include "report/text.hpp"
#include "static/model/model_file.hpp"
#include "tests/collector/go_build.hpp"

namespace chanwatch::fuzz {

inline std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(CHANWATCH_TESTS_DIR) / "fixtures" / "v1" / name;
}

inline const Model& fixture_model() {
  static const Model model = load_model(fixture("depot.model"));
  return model;
}

inline Descriptor file_with(std::string_view content) {
  Descriptor file(memfd_create("input", MFD_CLOEXEC));
  if (pwrite(file.get(), content.data(), content.size(), 0) != std::ssize(content)) {
    throw std::runtime_error("cannot hold the input");
  }
  return file;
}

inline void render(const std::vector<Finding>& findings, const Summary& summary, std::int64_t wall_offset) {
  TextReport text(true, {});
  Profile profile;
  Page page{.wall_offset = wall_offset, .summary = summary};
  for (const Finding& finding : findings) {
    text.describe(finding);
    profile.add(finding);
    page.findings.push_back({finding, {{finding.time, finding.goroutines.size()}}});
  }
  text.describe(summary);
  text.describe_unproven(summary);
  profile.encode("", wall_offset);
  html_page(page);
}

}  // namespace chanwatch::fuzz
