#include "static/go/sanity.hpp"

#include <fmt/format.h>

#include "static/go/control_flow.hpp"
#include "static/go/data_flow.hpp"
#include "static/go/types.hpp"

namespace chanwatch::ir {
namespace {

template <typename Table>
bool is_in(const Table& table, std::int32_t id) {
  return id >= 0 && id < std::ssize(table);
}

template <typename Table>
bool is_in_or_none(const Table& table, std::int32_t id) {
  return id == none || is_in(table, id);
}

bool is_whole(const Program& program, const Type& type) {
  const auto is_type = [&](TypeId id) { return is_in(program.types, id); };
  const bool has_element = type.kind >= TypeKind::Pointer && type.kind <= TypeKind::Map;
  return is_type(type.underlying) && program.types[type.underlying].underlying == type.underlying &&
         program.types[type.underlying].kind == type.kind && has_element == is_type(type.elem) &&
         (type.kind == TypeKind::Map) == is_type(type.key) && is_in_or_none(program.types, type.pointer) &&
         std::ranges::all_of(type.fields, is_type, &Field::type) && std::ranges::all_of(type.results, is_type) &&
         std::ranges::is_sorted(type.methods) && std::ranges::all_of(type.methods, [&](const auto& method) {
           return is_in(program.selectors, method.first) &&
                  (type.kind == TypeKind::Interface ? method.second == none : is_in(program.functions, method.second));
         });
}

class FunctionCheck {
 public:
  FunctionCheck(const Program& program, const Function& function) : program_(program), function_(function) {}

  // Each step relies on those before it.
  std::vector<std::string> run() {
    for (const auto step : {&FunctionCheck::check_ids, &FunctionCheck::check_blocks, &FunctionCheck::check_order,
                            &FunctionCheck::check_types}) {
      if (faults_.empty()) {
        (this->*step)();
      }
    }
    return faults_;
  }

 private:
  void expect(bool holds, ValueId at, std::string_view otherwise) {
    if (!holds) {
      faults_.push_back(fmt::format("{}: v{} {}", function_.name, at, otherwise));
    }
  }

  const Type& type_of(ValueId id) const { return program_.types[function_.values[id].type]; }
  bool are_alike(TypeId a, TypeId b) const { return program_.types[a].underlying == program_.types[b].underlying; }

  void check_ids() {
    expect(is_in_or_none(program_.packages, function_.package) && is_in_or_none(program_.functions, function_.parent) &&
               is_in_or_none(program_.functions, function_.link) && is_in(program_.types, function_.signature),
           0, "is in a function whose package, parent, link or signature is missing");
    for (ValueId id = 0; id < std::ssize(function_.values); ++id) {
      const Value& value = function_.values[id];
      expect(is_in_or_none(program_.types, value.type) && is_in_or_none(program_.files, value.file), id,
             "has a type or a file that is missing");
      expect((value.op == Op::Param) == (id < function_.params) &&
                 (value.op == Op::Capture) == (id >= function_.params && id < function_.params + function_.captures),
             id, "is out of place among the parameters and captures");
      for (const Use& use : uses_in(value)) {
        expect(is_in(function_.values, use.value) && function_.values[use.value].type != none, id,
               "uses what is no value");
      }
      expect((value.op != Op::Global || is_in(program_.globals, as<GlobalAddress>(value).global)) &&
                 (value.op != Op::Function || is_in(program_.functions, as<FunctionValue>(value).function)) &&
                 (value.op != Op::Invoke || is_in(program_.selectors, as<Invoke>(value).selector)) &&
                 (value.op != Op::TypeAssert || is_in(program_.types, as<TypeAssert>(value).asserted)),
             id, "names what is missing");
    }
  }

  void check_blocks() {
    ValueId first = function_.params + function_.captures;
    for (const Block& block : function_.blocks) {
      expect(block.first == first && block.end > first && block.end <= std::ssize(function_.values), first,
             "does not start the next block");
      for (ValueId id = first; faults_.empty() && id < block.end; ++id) {
        const Op op = function_.values[id].op;
        const bool ends = op == Op::If || op == Op::Jump || op == Op::Return || op == Op::Panic;
        expect(ends == (id + 1 == block.end), id, "ends its block too early, or does not end it");
        expect(op != Op::Phi || id == first || function_.values[id - 1].op == Op::Phi, id, "is a Phi after other code");
        expect(!ends || (block.next.size() == (op == Op::If     ? 2U
                                               : op == Op::Jump ? 1U
                                                                : 0U) &&
                         std::ranges::all_of(block.next, [&](BlockId to) { return is_in(function_.blocks, to); })),
               id, "has the wrong successors");
      }
      first = block.end;
    }
  }

  // A definition dominates its uses.
  void check_order() {
    const ControlFlow flow(function_);
    const std::vector<BlockId> nearest =
        function_.blocks.empty() ? std::vector<BlockId>() : dominators(flow.next(), flow.previous(), 0);
    const auto reaches = [&](ValueId value, BlockId block) {
      const BlockId home = block_of(function_, value);
      while (block != home && block > 0) {
        block = nearest[block];
      }
      return home == none || block == home || block == none;
    };
    for (const BlockId block : flow.order()) {
      for (ValueId id = function_.blocks[block].first; id < function_.blocks[block].end; ++id) {
        if (const auto phi = as_if<Phi>(function_.values[id])) {
          for (const BlockId from : flow.previous()[block]) {
            expect(phi->from(from) != none && reaches(phi->from(from), from), id, "lacks a value for a way in");
          }
          continue;
        }
        for (const Use& use : uses_in(function_.values[id])) {
          expect(reaches(use.value, block) && (block_of(function_, use.value) != block || use.value < id), id,
                 "uses a value that may not have been defined");
        }
      }
    }
  }

  bool is_well_typed(const Value& value) const {
    switch (value.op) {
      case Op::Load:
        return type_of(as<Load>(value).address).kind == TypeKind::Pointer &&
               are_alike(type_of(as<Load>(value).address).elem, value.type);
      case Op::Store:
        return type_of(as<Store>(value).address).kind == TypeKind::Pointer &&
               are_alike(type_of(as<Store>(value).address).elem, function_.values[as<Store>(value).value].type);
      case Op::Field:
      case Op::FieldAddr: {
        const auto access = as<FieldAccess>(value);
        const TypeId owner = value.op == Op::Field ? function_.values[access.base].type : type_of(access.base).elem;
        return owner != none && is_in(program_.types[owner].fields, access.field);
      }
      case Op::Extract:
        return is_in(type_of(as<Extract>(value).tuple).fields, as<Extract>(value).index);
      case Op::If:
        return scalar_of(program_, function_.values[as<If>(value).condition].type).kind == Scalar::Kind::Bool;
      case Op::Return:
        return as<Return>(value).results.size() == program_.types[function_.signature].results.size();
      case Op::MakeClosure:
        return function_.values[as<MakeClosure>(value).function].op == Op::Function &&
               program_.functions[function_of(function_, as<MakeClosure>(value).function)].captures ==
                   std::ssize(as<MakeClosure>(value).bindings);
      case Op::Call: {
        const FunctionId callee = static_callee(function_, value);
        return callee == none ? type_of(as<Call>(value).callee).kind == TypeKind::Func
                              : program_.functions[callee].params == std::ssize(as<Call>(value).arguments);
      }
      case Op::Invoke:
        return std::ranges::binary_search(type_of(as<Invoke>(value).callee).methods,
                                          std::pair(as<Invoke>(value).selector, none));
      default:
        return std::ranges::all_of(uses_in(value), [&](const Use& use) {
          return use.usage != Usage::Channel || type_of(use.value).kind == TypeKind::Chan;
        });
    }
  }

  void check_types() {
    for (ValueId id = 0; id < std::ssize(function_.values); ++id) {
      expect(is_well_typed(function_.values[id]), id, "does not fit the types of what it uses");
    }
  }

  const Program& program_;
  const Function& function_;
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> check_sanity(const Program& program) {
  std::vector<std::string> faults;
  for (TypeId id = 0; id < std::ssize(program.types); ++id) {
    if (!is_whole(program, program.types[id])) {
      faults.push_back(fmt::format("type {} ({}) is not whole", id, program.types[id].name));
    }
  }
  for (const Global& global : program.globals) {
    if (!is_in(program.types, global.type) || !is_in(program.packages, global.package)) {
      faults.push_back(fmt::format("the variable {} lacks its type or its package", global.name));
    }
  }
  for (auto function = program.functions.begin(); faults.empty() && function != program.functions.end(); ++function) {
    faults = FunctionCheck(program, *function).run();
    if (!faults.empty()) {
      faults.back() += "\n" + listing(program, *function);
    }
  }
  return faults;
}

std::string listing(const Program& program, const Function& function) {
  std::string text = fmt::format("func {}\n", function.name);
  for (ValueId id = 0; id < std::ssize(function.values); ++id) {
    const Value& value = function.values[id];
    if (const BlockId block = block_of(function, id); block != none && function.blocks[block].first == id) {
      text += fmt::format("block {} -> {}\n", block, fmt::join(function.blocks[block].next, " "));
    }
    text += fmt::format("  v{} = {}({}) {}, line {}\n", id, spelling(value.op), fmt::join(value.uses(), " "),
                        is_in(program.types, value.type) ? short_name(program, value.type) : "-", value.line);
  }
  return text;
}

}  // namespace chanwatch::ir
