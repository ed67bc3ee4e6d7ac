#include <gmock/gmock.h>

#include <functional>

#include "static/model/model_file.hpp"
#include "tests/static/inferred.hpp"

namespace chanwatch {
namespace {

const Model& sliced_model() {
  static const Model model = inferred("cases/reachable_close_behind_held_lock");
  return model;
}

TEST(Slice, IsSavedWhole) {
  const std::string path = testing::TempDir() + "sliced.model";
  save_model(sliced_model(), path);
  const Model loaded = load_model(path);
  EXPECT_FALSE(loaded.slice.empty());
  EXPECT_EQ(loaded.slice.words, sliced_model().slice.words);
  EXPECT_EQ(loaded.slice.instructions.size(), sliced_model().slice.instructions.size());
}

TEST(Slice, AReferenceToNothingIsADefect) {
  const auto first = [](slice::Slice& code, slice::Op op) -> slice::Instruction& {
    return *std::ranges::find(code.instructions, op, &slice::Instruction::op);
  };
  const std::vector<std::function<void(slice::Slice&)>> damages{
      [&](slice::Slice& code) { first(code, slice::Op::Load).x = code.cells.size(); },
      [&](slice::Slice& code) { first(code, slice::Op::Branch).y = code.instructions.size(); },
      [&](slice::Slice& code) { first(code, slice::Op::Call).operands = code.words.size(); },
      [&](slice::Slice& code) { first(code, slice::Op::Select).y = code.cases.size() + 1; },
      [](slice::Slice& code) { code.cells.back().key = code.keys; },
      [](slice::Slice& code) { code.types.back().fields = code.words.size(); },
      [](slice::Slice& code) { code.functions.pop_back(); },
  };
  EXPECT_EQ(slice::find_defect(sliced_model()), "");
  for (std::size_t index = 0; index < damages.size(); ++index) {
    Model model = sliced_model();
    damages[index](model.slice);
    EXPECT_NE(slice::find_defect(model), "") << index;
  }
}

}  // namespace
}  // namespace chanwatch
