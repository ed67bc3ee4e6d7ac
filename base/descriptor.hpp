#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace chanwatch {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Never waits. Throws Error, which calls the file `name`, and has `remedy` unless rights are what is missing.
Descriptor open_to_read(const std::string& path, const std::string& name, const char* remedy);

}  // namespace chanwatch
