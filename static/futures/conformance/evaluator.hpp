#pragma once

#include "static/futures/conformance/obligations.hpp"
#include "static/go/instructions.hpp"

namespace chanwatch::futures {

// Runs the instructions that neither branch, call nor communicate.
class Evaluator {
 public:
  Evaluator(Context& context, Obligations& obligations) : context_(context), obligations_(obligations) {}

  Datum operand(Path& path, ir::ValueId id);
  std::vector<Datum> operands(Path& path, std::span<const ir::ValueId> ids);
  Datum evaluate(Path& path, ir::ValueId id);
  void change_map(const Datum& map) const;

 private:
  using Operands = std::map<ir::ValueId, Datum>;

  Datum constant_of(Path& path, const ir::Value& value);
  Datum wrapped(Path& path, ir::TypeId type, const expr& exact);
  Datum binary(Path& path, ir::TypeId type, ir::Operator op, const Datum& left, const Datum& right);
  Datum bitwise(Path& path, ir::TypeId type, ir::Operator op, const expr& left, const expr& right);
  expr equality(Path& path, const Datum& left, const Datum& right);
  Datum unary(Path& path, const ir::Value& value, const Datum& given);
  Datum convert(Path& path, const ir::Value& value, Datum given);
  Datum slice(Path& path, const ir::Slice& bounds, const Operands& given);
  Datum read_map(Path& path, const ir::Value& value, const Datum& map);
  Datum assert_type(Path& path, const ir::Value& value, const Datum& given);
  Datum load(Path& path, ir::ValueId id, const Datum& pointer);

  Context& context_;
  Logic& logic_ = context_.logic;
  Memory& memory_ = context_.memory;
  const GoTypes& types_ = context_.memory.types;
  Obligations& obligations_;
};

}  // namespace chanwatch::futures
