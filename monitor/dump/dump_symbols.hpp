#pragma once

#include "collector/postmortem/dump.hpp"
#include "monitor/code_map.hpp"

namespace chanwatch {

// Finds a dump's files and functions in a model, by their names. Both outlive it.
class DumpSymbols final : public Symbols {
 public:
  DumpSymbols(const Dump& dump, const Model* model);

  std::vector<SourceFrame> frames_at(Pc pc) const override;
  const CodeMatch& match() const { return match_; }

 private:
  std::vector<SourceFrame> frames_;
  CodeMatch match_;
};

}  // namespace chanwatch
