#pragma once

#include <string>
#include <string_view>
#include <vector>

// Each reader of untrusted input, with what uses its result. A reader may throw Error, and nothing else.
// A target mends its input's checksums, or no mutation would get past them.
namespace chanwatch::fuzz {

struct Target {
  std::string_view name;
  void (*read)(std::string_view input);
  std::vector<std::string> (*seeds)();
};

extern const Target trace;
extern const Target model;
extern const Target migo;
extern const Target binary;
extern const Target dump;
extern const Target scribble;
extern const Target formula;
extern const Target hoa;
extern const Target future;

inline std::vector<const Target*> targets() {
  return {&trace, &model, &migo, &binary, &dump, &scribble, &formula, &hoa, &future};
}

}  // namespace chanwatch::fuzz
