#include "base/descriptor.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/error.hpp"

namespace chanwatch {

Descriptor open_to_read(const std::string& path, const std::string& name, const char* remedy) {
  const std::string action = "cannot open " + name;
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (file) return file;
  throw system_error(action, errno == EACCES || errno == EPERM ? "run chanwatch as a user who may read it" : remedy);
}

}  // namespace chanwatch
