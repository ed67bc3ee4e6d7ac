#pragma once

#include "static/futures/conformance/follower.hpp"
#include "static/futures/symbolic/invariant.hpp"
#include "static/futures/symbolic/memory.hpp"

namespace chanwatch::futures {

// Cuts every path at the headers of the code's loops. Paths that get there in the same shape, which is where both sides
// stand and what points to what, are summed up by one invariant over their terms. So finitely many stand for all runs.
class Cuts {
 public:
  Cuts(const ir::Program& program, const Spec& spec, Logic& logic, Memory& memory, Follower& follower)
      : program_(program), spec_(spec), logic_(logic), memory_(memory), follower_(follower) {}

  void arrive(Path path);

  // The most general path from a cut whose invariant has changed since it was last followed.
  std::optional<Path> next();

 private:
  struct Term {
    expr* place;
    bool is_number;
    ir::TypeId type = ir::none;  // If it is a Go value,
    const Leaf* leaf = nullptr;  // or else a future's.
  };
  struct Shape {
    std::string key;
    std::vector<Term> terms;
  };
  struct Cut {
    std::size_t number;
    Path path;
    std::unique_ptr<Invariant> invariant;
  };

  bool is_live(const Frame& frame, ir::ValueId value);
  void drop_garbage(Path& path);
  Shape shape_of(Path& path);
  void describe(Datum& datum, Shape& shape) const;
  std::vector<std::int64_t> constants_of(const Path& path) const;

  const ir::Program& program_;
  const Spec& spec_;
  Logic& logic_;
  Memory& memory_;
  Follower& follower_;
  std::map<std::string, Cut> cuts_;
  std::vector<Cut*> changed_;
  std::map<std::tuple<ir::FunctionId, ir::ValueId, ir::ValueId>, bool> live_values_;
  std::map<std::pair<FutureId, NodeId>, std::vector<bool>> live_slots_;
};

}  // namespace chanwatch::futures
