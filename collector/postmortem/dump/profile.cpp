#include "collector/postmortem/dump/profile.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace chanwatch::dump {
namespace {

constexpr std::size_t frames_of_a_channel_wait = 3;  // gopark, chanrecv and chanrecv1, or those of a send.

}  // namespace

Profile::Profile(const Line& heading, std::size_t number, Names& names)
    : names_(names), first_line_(number), total_(heading.number), only_leaks_(heading.name != "goroutine") {}

void Profile::take(const Line& line, std::size_t number) {
  if (overfull_at_ != 0) {
    return;
  }
  if (line.kind == Line::Kind::Sample) {
    if (line.number == 0 || line.number > total_ - counted_) {
      overfull_at_ = number;
      return;
    }
    counted_ += line.number;
    addresses_.clear();
    for (const absl::string_view word : absl::StrSplit(std::string(line.name), ' ', absl::SkipEmpty())) {
      if (std::uint64_t address = 0; absl::SimpleHexAtoi(word, &address)) {
        addresses_.emplace_back(address);
      }
    }
    samples_.push_back({{.count = line.number, .line = number}, addresses_.empty() ? Address() : addresses_.front()});
  } else if (!samples_.empty() && !line.name.empty() && samples_.back().printed.frames.size() < most_frames) {
    Sample& sample = samples_.back();
    if (sample.printed.frames.empty()) {
      // A frame has the address of its call, and the sample that of the return.
      const auto own =
          std::ranges::find_if(addresses_, [&](Address address) { return address - Address(line.number) <= 1; });
      sample.hidden = own - addresses_.begin();
      sample.printed.damaged |= own == addresses_.end();
    }
    sample.printed.frames.push_back({names_.keep(line.name), names_.keep(line.file), line.line});
  }
}

void Profile::lose_text() {
  if (!samples_.empty()) {
    samples_.back().printed.damaged = true;
  }
}

// Every wait ends in runtime.gopark, which is hidden. The waits that are known by their frames give its address away,
// or else those that hide as many frames as a channel's does, or else the most goroutines.
Address Profile::parking_address() const {
  std::map<Address, std::tuple<bool, bool, std::uint64_t>> evidence;
  for (const Sample& sample : samples_) {
    if (sample.hidden > 0 && !sample.printed.damaged) {
      auto& [known, like_channel, count] = evidence[sample.innermost];
      known |= !state_shown_by(sample.printed.frames).empty();
      like_channel |= sample.hidden == frames_of_a_channel_wait;
      count += sample.printed.count;
    }
  }
  const auto best = std::ranges::max_element(evidence, {}, [](const auto& each) { return each.second; });
  return best == evidence.end() ? Address() : best->first;
}

Traceback Profile::finish() && {
  Traceback traceback(names_);
  if (counted_ < total_ && !samples_.empty() && overfull_at_ == 0) {
    traceback.note_defect(fmt::format("it is cut short, with {} of its {} goroutines", counted_, total_));
    lose_text();
  }
  const Address parked = parking_address();
  GoroutineId next = main_goroutine + 1;
  for (auto& [printed, innermost, hidden] : samples_) {
    const bool is_main = printed.count == 1 && !traceback.has(main_goroutine) && !printed.frames.empty() &&
                         printed.frames.back().function == "runtime.main";
    printed.id = is_main ? main_goroutine : std::exchange(next, next + printed.count);
    const std::string_view shown = state_shown_by(printed.frames);
    printed.state = innermost != parked ? "runnable" : shown.empty() ? unnamed_wait : shown;
    printed.damaged |= printed.frames.empty();
    printed.is_whole = true;
    traceback.add(std::move(printed));
  }
  traceback.first_line = first_line_;
  traceback.is_profile = true;
  if (overfull_at_ != 0) {
    traceback.mixed = fmt::format("line {} counts more goroutines than line {} announces", overfull_at_, first_line_);
  }
  traceback.note_defect(fmt::format(
      "a debug=1 profile has no states or go statements, and its goroutines' ids are made up here{}; ask for debug=2",
      only_leaks_ ? ", and this one has only those that Go found leaked" : ""));
  return traceback;
}

}  // namespace chanwatch::dump
