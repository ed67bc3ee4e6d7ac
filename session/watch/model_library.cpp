#include "session/watch/model_library.hpp"

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "collector/fingerprint/format.hpp"
#include "session/output/console.hpp"
#include "static/model/model_file.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;

// A directory of models often has other files too.
bool is_model(const fs::path& path) {
  constexpr std::string_view magic = "chanwatch-m";
  std::string start(magic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return path.extension() == ".model" || start == magic;
}

}  // namespace

ModelLibrary::ModelLibrary(fs::path directory) : directory_(std::move(directory)) {
  if (std::error_code failure; !directory_.empty() && (fs::directory_iterator(directory_, failure), failure)) {
    throw Error("cannot read " + directory_.string() + ": " + failure.message(), "give --models a directory of models");
  }
}

std::shared_ptr<const Model> ModelLibrary::load(const std::string& path, Entry& entry) {
  if (std::shared_ptr<const Model> model = entry.loaded.lock()) {
    return model;
  }
  try {
    auto model = std::shared_ptr<const Model>(std::make_unique<Model>(load_model(path)));
    if (!model->fingerprint.empty()) {
      const fingerprint::Fingerprint code = fingerprint::decode(model->fingerprint);
      entry = {entry.file, true, model->program, std::string(code.go_version), code.known ? code.known->digest : 0,
               model};
      return model;
    }
    console::warning(path + " is the model of a library, and so of no process");
  } catch (const Error& error) {
    console::warning(path + " is left out: " + error.what());
  }
  entry.usable = false;
  return nullptr;
}

std::uint64_t ModelLibrary::refresh() {
  std::map<std::string, Entry> entries;
  std::error_code failure;
  for (fs::recursive_directory_iterator file(directory_, fs::directory_options::skip_permission_denied, failure), end;
       file != end; file.increment(failure)) {
    const std::optional<FileIdentity> identity = identity_of(file->path());
    if (!identity || !file->is_regular_file(failure) || file->path().extension() == ".tmp") {
      continue;
    }
    const auto known = entries_.find(file->path());
    Entry& entry = entries[file->path()] = known != entries_.end() ? known->second : Entry{};
    if (entry.file != *identity) {
      entry = {*identity};
      edition_ += is_model(file->path()) && load(file->path(), entry) != nullptr ? 1 : 0;
    }
  }
  entries_ = std::move(entries);
  return edition_;
}

ModelLibrary::Found ModelLibrary::find(const GoBinary& binary) {
  const BuildInfo& build = binary.build();
  std::vector<std::pair<const std::string, Entry>*> likely;
  for (auto& each : entries_) {
    // A program that was built from a list of files does not know its package.
    const auto is_nameless = [](const std::string& name) {
      return name.empty() || name.starts_with("command-line-arguments");
    };
    const Entry& entry = each.second;
    if (entry.usable && entry.go_version == build.go_version &&
        (entry.program == build.main_package || is_nameless(entry.program) || is_nameless(build.main_package))) {
      likely.push_back(&each);
    }
  }
  const std::uint64_t digest = likely.empty() ? 0 : digest_of_segments(binary);
  std::ranges::sort(likely, std::greater(), [&](const auto* each) {
    return std::pair(each->second.binary_digest == digest, each->second.file.written);
  });
  for (auto* each : likely) {
    if (std::shared_ptr<const Model> model = load(each->first, each->second)) {
      if (CodeMatch match = match_fingerprint(model->fingerprint, binary); match.differing.empty()) {
        return {std::move(model), std::move(match), each->first};
      }
    }
  }
  return {};
}

}  // namespace chanwatch
