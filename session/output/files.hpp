#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "session/commands.hpp"

namespace chanwatch {

std::filesystem::path working_directory();  // Empty if it has been deleted.

struct NamedFile {
  std::string option;
  std::string path;  // Empty if the option was not given, and "-" for a standard stream.
};

// Throws Error if one of `outputs` is another, one of `inputs`, or a source file.
void refuse_shared_files(const std::vector<NamedFile>& inputs, const std::vector<NamedFile>& outputs);
// The same, with the files of these options added.
void refuse_shared_files(const WatchOptions& options, std::vector<NamedFile> inputs,
                         std::vector<NamedFile> outputs = {});

// A file that is written once the work is done. A mistyped path is refused first, and until then it keeps its content.
class LateFile {
 public:
  explicit LateFile(NamedFile file);  // Throws Error.

  explicit operator bool() const { return !file_.path.empty(); }
  std::ostream& open();
  void close();  // Throws Error if any write failed.

 private:
  void refuse() const;

  NamedFile file_;
  std::ofstream stream_;
};

}  // namespace chanwatch
