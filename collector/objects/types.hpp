#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <optional>
#include <string>
#include <vector>

#include "collector/objects/live_graph.hpp"

namespace chanwatch::objects {

// What the runtime's type descriptors tell of objects, which have no types of their own.
class Types {
 public:
  struct Channel {
    std::uint16_t element_size = UINT16_MAX;  // That, if the object was not copied.
    bool evident = false;                     // Its element type is one of the binary's.
  };

  Types(const LiveGraph& live, Room& room) : live_(live), target_(live.in.copy.target), room_(room) {}

  // An index into names(), or 0 unless the word could be the first of an interface.
  std::uint32_t type_in(std::uint64_t word);
  const std::vector<std::string>& names() const { return names_; }

  // Nothing only if the object is certainly no channel.
  std::optional<Channel> as_channel(const LiveGraph::Object& object);

 private:
  bool is_static_type(std::uint64_t word);
  bool is_made_type(std::uint64_t word) const;
  std::uint32_t type_outside_heap(std::uint64_t word);
  std::uint32_t static_type(std::uint64_t descriptor);
  std::uint32_t intern(const std::string& name);

  const LiveGraph& live_;
  const Target& target_;
  Room& room_;
  std::vector<std::string> names_{""};
  absl::flat_hash_map<std::string, std::uint32_t> indices_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> types_;  // By word.
  absl::flat_hash_map<std::uint64_t, bool> static_types_;
  absl::flat_hash_set<std::uint64_t> unmapped_pages_;
  std::uint64_t reads_ = 0;
};

}  // namespace chanwatch::objects
