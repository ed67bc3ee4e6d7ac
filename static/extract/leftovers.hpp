#pragma once

#include "static/extract/scope.hpp"

namespace chanwatch::extract {

// Primitives that the model loses sight of, or code that it never sees.
struct Escape {
  Site made;
  std::string reason;
  bool foreign = false;  // A dependency both made it and lost it, so it is no fragment of the checked code.
};

// Finds what no fragment answers for. Primitives are traced from where they are made, which misses one that nothing
// makes, such as a nil channel or a library's package-level WaitGroup, and the timers and locks that need no owner.
class Leftovers {
 public:
  explicit Leftovers(const Catalog& catalog) : catalog_(catalog) {}

  void note(const Scope& scope);
  // The first operation of each package, and the code that was not loaded. A program answers for what it `covers`.
  std::vector<Escape> find(const std::function<bool(ir::FunctionId)>& covers) const;

 private:
  // The primitive that an instruction acts on.
  struct Use {
    Site site;
    ir::ValueId operand = ir::none;

    auto operator<=>(const Use&) const = default;
  };

  std::vector<Use> uses_at(Site site) const;
  bool is_supplied(Use use) const;

  const Catalog& catalog_;
  std::set<Use> traced_;  // Some scope knows where its primitive is made.
  std::set<Use> lost_;    // Some scope cannot follow it, and no Escape says so.
};

}  // namespace chanwatch::extract
