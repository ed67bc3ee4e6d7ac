#include "static/go/sanity.hpp"

#include <gmock/gmock.h>

#include "static/go/instructions.hpp"
#include "tests/static/go/packages.hpp"

namespace chanwatch::ir {
namespace {

using Sanity = Packages;

Value& first_of(Function& function, Op op) { return *std::ranges::find(function.values, op, &Value::op); }

TEST_F(Sanity, NamesEachWayOfBreakingAProgram) {
  request.survey = [](const std::string&) { return true; };
  const Program whole = load();
  ASSERT_THAT(check_sanity(whole), testing::IsEmpty());
  const FunctionId put = function_named(whole, "packages/box.(*Box).Put");
  ASSERT_NE(put, none);
  const std::pair<const char*, void (*)(Program&, Function&)> breakages[] = {
      {"is not whole", [](Program& program, Function& f) { program.types[f.values[0].type].elem = none; }},
      {"lacks its type", [](Program& program, Function&) { program.globals[0].type = none; }},
      {"signature is missing", [](Program&, Function& f) { f.signature = none; }},
      {"a file that is missing", [](Program& program, Function& f) { f.values[0].file = program.files.size(); }},
      {"out of place", [](Program&, Function& f) { --f.params; }},
      {"uses what is no value", [](Program&, Function& f) { first_of(f, Op::FieldAddr).type = none; }},
      {"names what is missing",
       [](Program& program, Function& f) {
         f.values.push_back(first_of(program.functions[program.main], Op::Function));
         program.functions = {f};
         program.functions[0].parent = none;
         std::ranges::for_each(program.types, [](Type& type) { type.methods.clear(); });
       }},
      {"does not start the next block", [](Program&, Function& f) { ++f.blocks[0].first; }},
      {"does not end it", [](Program&, Function& f) { --f.blocks[0].end; }},
      {"wrong successors", [](Program&, Function& f) { f.blocks[0].next = {0}; }},
      {"may not have been defined",
       [](Program&, Function& f) { std::swap(first_of(f, Op::FieldAddr), first_of(f, Op::Load)); }},
      {"does not fit the types", [](Program&, Function& f) { first_of(f, Op::Load).type = f.signature; }},
  };
  for (const auto& [fault, damage] : breakages) {
    Program broken = whole;
    damage(broken, broken.functions[put]);
    EXPECT_THAT(check_sanity(broken), testing::Contains(testing::HasSubstr(fault)));
  }
}

}  // namespace
}  // namespace chanwatch::ir
