#include "collector/binary/truncation.hpp"

#include <sys/mman.h>

#include <csignal>
#include <cstdint>

namespace chanwatch {
namespace {

constexpr std::uintptr_t page_size = 4096;

void replace_page(int signal, siginfo_t* fault, void*) {
  void* page = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(fault->si_addr) & ~(page_size - 1));
  if (fault->si_code != BUS_ADRERR ||
      mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void survive_truncated_files() {
  struct sigaction action{};
  action.sa_sigaction = replace_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace chanwatch
