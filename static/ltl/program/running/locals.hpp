#pragma once

#include "static/ltl/program/running/call_stack.hpp"
#include "static/ltl/program/running/store.hpp"

namespace chanwatch::data {

// Converts a goroutine between its running form and its stored one.
class LocalCodec {
 public:
  LocalCodec(CallStack& stack, Store& store) : stack_(stack), store_(store) {}

  const Local* suspend(Op op);  // The request's operands have been gathered.
  const Local* halt(Op op, std::string_view why, Site where);
  const Local* park(const Local& local);
  void restore(const Local& local);

 private:
  const Local* intern(Site where);
  bool keeps_array() const;
  std::uint64_t overtaken_writes() const;

  CallStack& stack_;
  Store& store_;
  std::vector<Word> key_;
};

}  // namespace chanwatch::data
