#include "base/small_file.hpp"

#include <fstream>

#include "base/error.hpp"

namespace chanwatch {

std::string read_small_file(const std::string& path, const std::string& remedy) {
  constexpr std::size_t largest = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string bytes(largest + 1, '\0');
  if (!file || file.read(bytes.data(), std::ssize(bytes)).bad()) {
    throw system_error("cannot read " + path, remedy);
  }
  bytes.resize(file.gcount());
  if (bytes.size() > largest) {
    throw Error(path + " is over 1 MiB long", remedy);
  }
  return bytes;
}

}  // namespace chanwatch
