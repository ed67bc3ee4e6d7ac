#include "monitor/growth/client_code.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

// "main.(*peer" for "main.(*peer).read". Empty for all but a pointer's methods.
std::string_view receiver_of(const SourceFrame& frame) {
  const std::size_t end = frame.function.find(").");
  return frame.function.substr(0, end == std::string_view::npos ? 0 : end);
}

}  // namespace

void ClientCode::add_accept_loop(std::span<const SourceFrame> stack) {
  for (const SourceFrame& frame : stack) {
    server_types_.insert(receiver_of(frame));
  }
}

void ClientCode::add(const Code& goroutine) {
  std::string_view callee;  // Its type.
  for (const SourceFrame& frame : goroutine.stack) {
    if (frame.wrapper) {
      continue;
    }
    if (frame.function.starts_with("net/http.")) {
      server_types_.insert(callee);
    }
    callee = receiver_of(frame);
    if (!code_.is_standard(frame)) {
      functions_.insert(frame.function);
      types_.insert(callee);
    }
  }
  if (!goroutine.creator.empty() && !code_.is_standard(goroutine.creator.front())) {
    creators_.emplace(goroutine.creator.front().function, goroutine.created_at);
  }
}

bool ClientCode::has(const Code& goroutine) const {
  if (!goroutine.creator.empty()) {
    // One go statement may start anything, as errgroup's does, so it takes another in that function.
    const std::string_view creator = goroutine.creator.front().function;
    const auto sibling = creators_.find(creator);
    if (functions_.contains(creator) || (sibling != creators_.end() && sibling->second != goroutine.created_at)) {
      return true;
    }
  }
  return std::ranges::any_of(goroutine.stack, [&](const SourceFrame& frame) {
    const std::string_view type = receiver_of(frame);
    return !frame.wrapper && (functions_.contains(frame.function.substr(0, frame.function.rfind(".func"))) ||
                              (!type.empty() && types_.contains(type) && !server_types_.contains(type)));
  });
}

}  // namespace chanwatch
