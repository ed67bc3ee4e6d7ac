#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

namespace chanwatch {

// Whether the file could be written or made, without touching it. If not, errno says why.
inline bool can_write(std::filesystem::path file) {
  if (std::error_code absent; !std::filesystem::exists(file, absent)) file = file.remove_filename() / ".";
  return faccessat(AT_FDCWD, file.c_str(), W_OK, AT_EACCESS) == 0;
}

}  // namespace chanwatch
