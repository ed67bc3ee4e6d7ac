// libFuzzer's entry points. CHANWATCH_FUZZ names the target, and the seeds are written to CHANWATCH_FUZZ_CORPUS.
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "base/error.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

const chanwatch::fuzz::Target* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const char* name = std::getenv("CHANWATCH_FUZZ");
  for (const chanwatch::fuzz::Target* target : chanwatch::fuzz::targets()) {
    chosen = name != nullptr && target->name == name ? target : chosen;
  }
  if (chosen == nullptr) {
    std::cerr << "set CHANWATCH_FUZZ to trace, model, migo, binary, dump, scribble, formula, hoa or future\n";
    std::exit(2);
  }
  if (const char* corpus = std::getenv("CHANWATCH_FUZZ_CORPUS")) {
    for (int number = 0; const std::string& seed : chosen->seeds()) {
      std::ofstream(std::string(corpus) + "/seed-" + std::to_string(++number), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen->read({reinterpret_cast<const char*>(data), size});
  } catch (const chanwatch::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}
