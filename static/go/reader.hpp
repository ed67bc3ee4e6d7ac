#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "static/go/ir.hpp"

namespace chanwatch {

using Progress = std::function<void(const std::string& stage)>;

// Assembles a program from the front end's records.
class IrReader {
 public:
  explicit IrReader(Progress progress) : progress_(std::move(progress)) {}

  // Throws the Error that a record holds.
  void read_record(std::string_view line);

  bool complete() const { return complete_; }
  const std::string& digest() const { return digest_; }  // Of a survey's source files, once that is known.
  ir::Program take() { return std::move(program_); }

 private:
  Progress progress_;
  ir::Program program_;
  std::string digest_;
  bool complete_ = false;
};

}  // namespace chanwatch
