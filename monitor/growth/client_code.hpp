#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <span>

#include "monitor/code_map.hpp"

namespace chanwatch {

// Tells from their code which goroutines belong with those of a client. A leak may grow just as fast, by chance.
class ClientCode {
 public:
  struct Code {
    std::vector<SourceFrame> stack;
    std::vector<SourceFrame> creator;  // At the go statement.
    Pc created_at;
  };

  explicit ClientCode(const CodeMap& code) : code_(code) {}

  void add_accept_loop(std::span<const SourceFrame> stack);
  void add(const Code& goroutine);
  bool has(const Code& goroutine) const;

 private:
  const CodeMap& code_;
  absl::flat_hash_set<std::string_view> functions_;
  absl::flat_hash_map<std::string_view, Pc> creators_;
  absl::flat_hash_set<std::string_view> types_;
  absl::flat_hash_set<std::string_view> server_types_;  // All requests share their values.
};

}  // namespace chanwatch
