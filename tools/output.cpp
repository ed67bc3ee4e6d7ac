#include "tools/output.hpp"

#include <fcntl.h>

#include "report/error.hpp"
#include "report/json.hpp"
#include "tools/commands.hpp"
#include "tools/console.hpp"

namespace chanwatch {
namespace {

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

bool takes_standard_output(const WatchOptions& options) {
  return options.json == "-" || options.html == "-" || options.pprof == "-" || options.record == "-";
}

}  // namespace

std::filesystem::path working_directory() {
  std::error_code deleted;
  return std::filesystem::current_path(deleted);
}

Output::Output(int text_descriptor, std::string command, const WatchOptions& options)
    : text_descriptor_(takes_standard_output(options) ? STDERR_FILENO : text_descriptor),
      text_(console::wants_colour(text_descriptor_), working_directory()),
      json_name_(options.json),
      documents_(std::move(command), options) {
  if (json_name_.empty()) {
    return;
  }
  json_ = Descriptor(json_name_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(json_name_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!json_) {
    throw system_error("cannot write " + json_name_,
                       "give --json a file that can be written, or - for standard output");
  }
}

void Output::begin(std::uint64_t start, std::int64_t wall_offset) {
  start_ = start;
  wall_offset_ = wall_offset;
  if (json_ && json_name_ != "-") {
    std::ignore = ftruncate(json_.get(), 0);  // Fails harmlessly on a pipe or device.
  }
}

void Output::write_json(const std::string& line) {
  if (json_ && !write_all(json_.get(), line)) {
    console::error(system_error("cannot write " + json_name_).what(), "the text report still has every finding");
    json_ = {};
    failed_ = true;
  }
}

void Output::copy_text_to(const std::string& path) {
  copy_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!copy_) {
    throw system_error("cannot write " + path, "give --output-dir a directory that can be written");
  }
}

void Output::write_text(const std::function<std::string(TextReport&)>& describe) {
  write_all(text_descriptor_, describe(text_));
  if (copy_) {
    write_all(copy_.get(), describe(copy_text_));
  }
}

void Output::write(const Finding& finding) {
  write_json(json_line(finding, wall_offset_));
  write_text([&](TextReport& report) { return report.describe(finding); });
  documents_.add(finding);
}

void Output::write(const TraceStep& step) {
  write_json(json_line(step, wall_offset_));
  write_text([&](TextReport& report) { return report.describe(step, start_); });
}

void Output::write(const GoroutineState& goroutine) {
  write_json(json_line(goroutine, wall_offset_));
  write_text([&](TextReport& report) { return report.describe(goroutine, start_); });
}

void Output::write(const Tracing& tracing, std::uint64_t time) {
  write_json(json_line(tracing, time, wall_offset_));
  write_text([&](TextReport&) { return TextReport::describe(tracing); });
}

void Output::write(const Summary& summary, bool with_unproven) {
  write_json(json_line(summary));
  write_text([&](TextReport& report) {
    return (with_unproven ? report.describe_unproven(summary) : "") + report.describe(summary);
  });
}

void Output::write(const CheckSummary& summary) {
  write_json(json_line(summary));
  write_text([&](TextReport& report) { return report.describe(summary); });
}

void Output::write_documents(const std::string& program, const Subject& subject, const Summary& summary,
                             std::uint64_t end) {
  failed_ = !documents_.write(program, subject, summary, {start_, end, wall_offset_}) || failed_;
}

int Output::exit_status(const Summary& summary) const {
  return summary.findings > 0            ? status::findings
         : failed_                       ? status::failed
         : !summary.inconclusive.empty() ? status::inconclusive
                                         : status::clean;
}

}  // namespace chanwatch
