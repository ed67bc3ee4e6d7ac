#include <gmock/gmock.h>

#include "static/alias/built_ins.hpp"
#include "static/go/library_table.hpp"

namespace chanwatch::alias {
namespace {

bool is_built_in(const std::string& name) {
  return BuiltIns::replace({.name = name, .kind = ir::FunctionKind::Source}, stdlib::function_named(name));
}

// These packages have no source here. That their every exported function has a row is the table's own test.
TEST(Meanings, EveryRowOfAnOpaquePackageHasOne) {
  int rows = 0;
  for (const stdlib::FunctionRow& row : stdlib::function_rows()) {
    const std::string_view package = row.owners.substr(0, row.owners.find_first_of(". "));
    if (package == "reflect" || package == "unsafe" || package == "runtime") {
      EXPECT_TRUE(BuiltIns::understand({.operation = row.operation, .traits = row.traits})) << row.names;
      ++rows;
    }
  }
  EXPECT_GT(rows, 0);
}

TEST(Meanings, WhatTheTableLacksIsUnknown) {
  for (const char* name : {"reflect.Value.Teleport", "reflect.(*rtype).Teleport", "runtime.Teleport", "unsafe.Teleport",
                           "sync/atomic.TeleportPointer", "example.com/reflect.ValueOf", "sync.(*Mutex).Teleport"}) {
    EXPECT_FALSE(BuiltIns::understand(stdlib::function_named(name))) << name;
  }
  EXPECT_TRUE(is_built_in("sync.(*Mutex).Teleport"));
  EXPECT_FALSE(is_built_in("sync.Teleport"));
  EXPECT_FALSE(is_built_in("sync.(*WaitGroup).Go"));
}

}  // namespace
}  // namespace chanwatch::alias
