#pragma once

#include <filesystem>
#include <map>

#include "collector/process/discovery.hpp"
#include "session/models.hpp"

namespace chanwatch {

// A directory of models, which may change at any time. For one thread at a time.
class ModelLibrary {
 public:
  struct Found {
    std::shared_ptr<const Model> model;  // Null if none is of the binary.
    CodeMatch match;
    std::string path;
  };

  explicit ModelLibrary(std::filesystem::path directory);  // Empty for none. Throws Error if it cannot be read.

  std::uint64_t refresh();  // Returns a number that changes whenever a model does.
  Found find(const GoBinary& binary);

 private:
  // Enough to pass over most models without loading them.
  struct Entry {
    FileIdentity file;
    bool usable = false;
    std::string program;
    std::string go_version;
    std::uint64_t binary_digest = 0;  // Of the binary that `infer --exe` named.
    std::weak_ptr<const Model> loaded;
  };

  static std::shared_ptr<const Model> load(const std::string& path, Entry& entry);

  std::filesystem::path directory_;
  std::map<std::string, Entry> entries_;
  std::uint64_t edition_ = 0;
};

}  // namespace chanwatch
