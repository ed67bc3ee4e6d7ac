#pragma once

#include <stdexcept>
#include <string>

namespace chanwatch {

// A reason why chanwatch cannot do the job: what is wrong and where, then what the user can do about it.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, std::string remedy = {});

  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

// "<action>: <text of errno>".
Error system_error(const std::string& action, std::string remedy = {});

}  // namespace chanwatch
