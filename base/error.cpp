#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace chanwatch {

Error::Error(const std::string& cause, std::string remedy) : std::runtime_error(cause), remedy_(std::move(remedy)) {}

Error system_error(const std::string& action, std::string remedy) {
  const std::string reason = std::generic_category().message(errno);
  return Error(action + ": " + reason, std::move(remedy));
}

}  // namespace chanwatch
