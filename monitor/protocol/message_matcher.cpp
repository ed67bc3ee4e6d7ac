#include "monitor/protocol/message_matcher.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_unpaired = 4096;
constexpr std::ptrdiff_t most_compared = 64;
constexpr std::size_t most_recent = 4;

bool may_be_one(const MessageEnd& sending, const MessageEnd& receipt) {
  return sending.dynamic_type == receipt.dynamic_type || receipt.dynamic_type == 0;
}

}  // namespace

void MessageMatcher::keep(std::list<MessageEnd>& ends, const MessageEnd& end) {
  if (ends.size() == most_unpaired) {
    ends.clear();
    doubt();
  }
  ends.push_back(end);
}

void MessageMatcher::note(const MessageEnd& sending, std::uint64_t now) {
  std::erase_if(recent_, [&](const RecentSend& each) {
    return each.sender == sending.goroutine && each.dynamic_type == sending.dynamic_type;
  });
  if (recent_.size() == most_recent) {
    recent_.erase(recent_.begin());
  }
  recent_.push_back({sending.goroutine, sending.dynamic_type, now});
}

std::optional<MessageEnd> MessageMatcher::send(const MessageEnd& sending, bool has_happened, std::uint64_t now) {
  // While its select ran, another's message may have been taken for this one.
  const auto has_raced = [&](const RecentSend& each) {
    return each.time >= sending.time && each.sender != sending.goroutine && each.dynamic_type == sending.dynamic_type;
  };
  if (has_happened && (std::ranges::any_of(recent_, has_raced) ||
                       (recent_.size() == most_recent && recent_.front().time >= sending.time))) {
    doubt();
  }
  note(sending, now);
  const auto receipt =
      std::ranges::find_if(received_, [&](const MessageEnd& each) { return may_be_one(sending, each); });
  if (!has_happened || receipt == received_.end()) {
    keep(sent_, sending);
    return std::nullopt;
  }
  MessageEnd found = std::move(*receipt);
  received_.erase(receipt);
  return found;
}

std::optional<MessageEnd> MessageMatcher::receive(const MessageEnd& receipt, std::uint64_t now) {
  const auto first = std::ranges::find_if(sent_, [&](const MessageEnd& each) { return may_be_one(each, receipt); });
  if (first == sent_.end()) {
    keep(received_, receipt);
    return std::nullopt;
  }
  if (std::any_of(first, std::ranges::next(first, most_compared, sent_.end()), [&](const MessageEnd& each) {
        return each.goroutine != first->goroutine && may_be_one(each, receipt);
      })) {
    doubt();
  }
  MessageEnd found = std::move(*first);
  sent_.erase(first);
  note(found, now);
  return found;
}

}  // namespace chanwatch
