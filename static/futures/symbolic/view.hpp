#pragma once

#include "static/futures/symbolic/memory.hpp"
#include "static/futures/ties.hpp"

namespace chanwatch::futures {

// Go values as a future sees them. It has no pointers, and sees what they point to.
struct View {
  std::vector<expr> terms;
  std::vector<expr> needs;  // The pointers on the way are not nil.
};

// Throws Unsupported if the values do not fit the future's types.
class Viewer {
 public:
  Viewer(const Spec& spec, Logic& logic, Memory& memory) : spec_(spec), logic_(logic), memory_(memory) {}

  void view(Path& path, const Datum& datum, TypeId type, View& view);  // It adds to the view.
  View arguments(Path& path, const Tie& tie, const std::vector<Datum>& roots);

 private:
  Datum followed(Path& path, Datum datum, bool stops_at_struct, View& view);
  Datum member(Path& path, const Datum& datum, const std::string& name, View& view);

  const Spec& spec_;
  Logic& logic_;
  Memory& memory_;
  const GoTypes& types_ = memory_.types;
};

}  // namespace chanwatch::futures
