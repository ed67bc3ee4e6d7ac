#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

// The locks of Precision::lock, which the scope does not own. The entry procedure makes one for each that the scope can
// tell apart, and plays the part of the root's caller.
class OutsideLocks {
 public:
  std::size_t size() const { return names_.size(); }

  Value find(Emitter& out, const Target& target, ir::ValueId receiver);  // The one that a call acts on.
  void write_creation(Emitter& out) const;
  void write_final_check(Emitter& out) const;

 private:
  std::set<std::string> names_;
  bool has_readers_ = false;
};

}  // namespace chanwatch::fragments
