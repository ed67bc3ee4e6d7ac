#include "collector/process/discovery.hpp"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "collector/process/procfs.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t container_digits = 64;

// A host with both versions of cgroups has the second below the first.
std::optional<fs::path> directory_of(const std::string& cgroup) {
  for (const char* root : {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/", "/sys/fs/cgroup/systemd/"}) {
    if (std::error_code absent; fs::exists(fs::path(root + cgroup) / "cgroup.procs", absent)) return root + cgroup;
  }
  return std::nullopt;
}

// Cgroups come and go meanwhile, so no failure ends the search.
void add_members(const fs::path& cgroup, std::set<pid_t>& pids) {
  std::ifstream members(cgroup / "cgroup.procs");
  for (pid_t pid = 0; members >> pid;) pids.insert(pid);
  std::error_code gone;
  for (fs::directory_iterator entry(cgroup, gone), end; entry != end; entry.increment(gone)) {
    if (entry->is_directory(gone) && !entry->is_symlink(gone)) add_members(entry->path(), pids);
  }
}

std::set<pid_t> processes_in(const std::vector<std::string>& cgroups) {
  std::set<pid_t> pids;
  for (const std::string& cgroup : cgroups) {
    if (const auto directory = directory_of(cgroup)) add_members(*directory, pids);
  }
  if (cgroups.empty()) std::ranges::copy(list_processes(), std::inserter(pids, pids.end()));
  pids.erase(0);  // Those of other PID namespaces.
  pids.erase(getpid());
  return pids;
}

bool matches(const std::string& pattern, const std::string& path) {
  const std::string name = pattern.find('/') == std::string::npos ? fs::path(path).filename().string() : path;
  return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

std::optional<FileIdentity> identity_of(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  return FileIdentity{file.st_dev, file.st_ino, static_cast<std::uint64_t>(file.st_size),
                      static_cast<std::int64_t>(static_cast<std::uint64_t>(file.st_mtim.tv_sec) * 1'000'000'000 +
                                                file.st_mtim.tv_nsec)};
}

std::optional<std::string> missing_cgroup(const Selector& selector) {
  const auto missing =
      std::ranges::find_if(selector.cgroups, [](const std::string& each) { return !directory_of(each); });
  return missing == selector.cgroups.end() ? std::nullopt : std::optional(*missing);
}

Discovery discover(const Selector& selector) {
  constexpr std::string_view deleted = " (deleted)";
  // The kernel gives a whole path, past any link.
  std::vector<std::string> patterns = selector.executables;
  for (const std::string& pattern : selector.executables) {
    if (std::error_code absent; pattern.find('/') != std::string::npos) {
      patterns.push_back(fs::weakly_canonical(fs::absolute(pattern, absent), absent));
    }
  }
  Discovery found;
  for (const pid_t pid : processes_in(selector.cgroups)) {
    const std::string link = proc_path(pid, "exe");
    std::error_code failure;
    std::string path = fs::read_symlink(link, failure);
    found.unreadable += failure == std::errc::permission_denied ? 1 : 0;
    if (path.ends_with(deleted)) path.resize(path.size() - deleted.size());
    const auto is_it = [&](const std::string& pattern) { return matches(pattern, path); };
    if (failure || (!patterns.empty() && std::ranges::none_of(patterns, is_it))) continue;
    if (const auto file = identity_of(link)) found.candidates.push_back({pid, start_time(pid), *file, std::move(path)});
  }
  return found;
}

std::string container_of(pid_t pid) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::ifstream cgroups(proc_path(pid, "cgroup"));
  std::string id;
  for (std::string line; std::getline(cgroups, line);) {
    for (std::size_t start = 0; (start = line.find_first_of(digits, start)) != std::string::npos;) {
      const std::size_t end = std::min(line.find_first_not_of(digits, start), line.size());
      if (end - start == container_digits) id = line.substr(start, container_digits);
      start = end;
    }
  }
  return id;
}

}  // namespace chanwatch
