#pragma once

#include "static/futures/symbolic/go_types.hpp"
#include "static/futures/symbolic/logic.hpp"

namespace chanwatch::futures {

// The places that some function writes after another goroutine can see them, by type, label and field. A field of -1
// is the whole. Reading such a place gives any value. Any other keeps its value, which is why functions can be checked
// one at a time.
using Changes = std::set<std::tuple<ir::TypeId, std::string, std::int32_t>>;

// Go's values and memory. Whatever is not followed throws Unsupported.
class Memory {
 public:
  // Where a value that may be anything comes from.
  struct Source {
    std::string doubt;  // If not empty, why the code may allow less.
    Object::State state = Object::State::Shared;
    bool is_harmless = false;
    bool has_future = false;  // So it has shown that each logger or generator that it shares is not nil.
  };

  Memory(const ir::Program& program, Logic& logic, Changes& changes)
      : types(program), logic_(logic), changes_(changes) {}

  Datum scalar(ir::TypeId type, const expr& term) const { return {Datum::Kind::Scalar, type, {term.simplify()}}; }
  Datum opaque(ir::TypeId type, const expr& is_set, bool is_harmless) const;
  const expr& term_of(const Datum& datum) const;
  expr in_range(const expr& term, ir::TypeId type);
  Datum zero(Path& path, ir::TypeId type);
  Datum any(Path& path, ir::TypeId type, const Source& source, int depth = 0);
  Datum unknown(Path& path, ir::TypeId type, const std::string& doubt) { return any(path, type, {doubt}); }
  Datum allocate(Path& path, ir::TypeId type, const std::string& label);
  Datum make_slice(Path& path, ir::TypeId element, const expr& length);
  Datum field_address(Path& path, Datum pointer, std::int32_t field);
  Datum element_address(const Datum& slice, const expr& index);
  Datum load(Path& path, const Datum& pointer);
  void store(Path& path, const Datum& pointer, const Datum& value);
  Datum append(Path& path, const Datum& slice, const Datum& more);

  void share(Path& path, const Datum& datum);
  bool is_harmless(const Path& path, const Datum& datum) const;  // To print or to format.
  Datum elements_of(Path& path, const Datum& slice);             // As arrays, which hold any values if it may change.

  const GoTypes types;

 private:
  Datum elements(ir::TypeId type, const Source* source, bool is_top = true);  // All zero, without a source.
  Datum copy_of_array(Path& path, Datum array);
  Datum element_at(Path& path, const Datum& arrays, const expr& index);
  void put(Path& path, Datum& arrays, const expr& index, const Datum& value);
  Object& object_of(Path& path, const Datum& datum) const;
  std::string why_it_may_change(const Object& object, std::int32_t field) const;

  Logic& logic_;
  Changes& changes_;
};

}  // namespace chanwatch::futures
