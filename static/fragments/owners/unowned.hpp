#pragma once

#include "static/fragments/scope/scope.hpp"

namespace chanwatch::fragments {

// Primitives that the model loses sight of, or code that it never sees.
struct Escape {
  Site made;
  std::string reason;
  bool foreign = false;  // A dependency both made it and lost it, so it is no fragment of the checked code.
};

// The primitive that an instruction acts on.
struct Use {
  Site site;
  ir::ValueId operand = ir::none;

  auto operator<=>(const Use&) const = default;
};

// Where the checked code makes it, or calls the library that does.
Site maker_of(const Scope& scope, const Object& object);

// Finds what no fragment answers for. Primitives are traced from where they are made, which misses one that nothing
// makes, such as a nil channel or a library's package-level WaitGroup, and the timers and locks that need no owner.
class UnownedUses {
 public:
  explicit UnownedUses(const Catalog& catalog) : catalog_(catalog) {}

  void note(const Scope& scope);
  // The first operation of each package, and the code that was not loaded. A program answers for what it `covers`.
  std::vector<Escape> find(const std::function<bool(ir::FunctionId)>& covers) const;

  // The scope's operations on primitives that are not its own, which it takes to respond.
  std::vector<Use> borrowed_by(const Scope& scope) const;
  // Whether no fragment answers for it, given where the primitives that have escaped are made.
  bool is_unowned(Use use, bool covered, const std::set<Site>& escaped) const;

 private:
  std::vector<Use> uses_at(Site site) const;
  bool is_supplied(Use use) const;

  const Catalog& catalog_;
  std::map<Use, std::set<Site>> makers_;  // Where its primitives are made, as far as some scope knows.
  std::set<Use> lost_;                    // Some scope cannot follow it, and no Escape says so.
};

}  // namespace chanwatch::fragments
