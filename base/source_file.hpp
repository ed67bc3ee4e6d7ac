#pragma once

#include <filesystem>
#include <fstream>

namespace chanwatch {

// A target or a model chooses the path, so only a modest file that is named as source is opened. Any other is empty.
inline std::ifstream open_source(const std::string& file) {
  constexpr std::uintmax_t largest = 16 << 20;
  std::error_code failure;
  const bool is_source =
      file.ends_with(".go") || file.ends_with(".migo") || file.ends_with(".scr") || file.ends_with(".future");
  return is_source && std::filesystem::file_size(file, failure) <= largest ? std::ifstream(file) : std::ifstream();
}

}  // namespace chanwatch
