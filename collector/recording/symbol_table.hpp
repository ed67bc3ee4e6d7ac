#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_set.h>

#include <span>

#include "collector/recording/record.hpp"
#include "collector/recording/schema.hpp"

// A trace names each code address in the first chunk that has it.
namespace chanwatch::record {

class SymbolWriter {
 public:
  explicit SymbolWriter(const Symbols& symbols) : symbols_(symbols) {}

  std::vector<Pc> take_new(std::span<const Record> records);
  void write(wire::Facts::Builder out, std::span<const Pc> pcs) const;
  void forget() { known_.clear(); }  // For when a chunk could not be written.

 private:
  const Symbols& symbols_;
  absl::flat_hash_set<Pc> known_;
};

class SymbolTable final : public Symbols {
 public:
  void read(wire::Facts::Reader in);
  void fall_back_on(const Symbols& symbols) { fallback_ = &symbols; }  // For those that a damaged chunk had.

  std::vector<SourceFrame> frames_at(Pc pc) const override;

 private:
  std::string_view keep(capnp::Text::Reader text);

  absl::node_hash_set<std::string> names_;
  absl::flat_hash_map<Pc, std::vector<SourceFrame>> frames_;
  std::size_t bytes_ = 0;
  const Symbols* fallback_ = nullptr;
};

}  // namespace chanwatch::record
