#include "static/go/linker.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "static/go/instructions.hpp"

namespace chanwatch::linking {
namespace {

using namespace ir;

// Finds every function that the program could run: those it names, and the methods of every type that an interface can
// hold or reflection can derive from one. It is generous; the analyses work out the real call graph.
class Reach {
 public:
  explicit Reach(const std::vector<FunctionSymbol*>& roots) {
    std::ranges::for_each(roots, [&](FunctionSymbol* root) { add(root); });
    for (std::size_t next = 0; next < functions.size();) {
      scan(*functions[next++]);
    }
  }

  std::vector<FunctionSymbol*> functions;
  std::vector<Row> dynamic_types;

 private:
  void add(FunctionSymbol* function) {
    if (function != nullptr && !std::exchange(function->reached, true)) {
      functions.push_back(function);
    }
  }

  void scan(const FunctionSymbol& function) {
    const auto row = function_row(function);
    const Unit& unit = *function.definition.unit;
    add(function.link);
    if (!row.hasBlocks()) {
      for (const std::int32_t argument : row.getTypeArguments()) {
        add_dynamic(unit.types.at(argument));
      }
      add_dynamic(unit.types.at(row.getSignature()));
    }
    const auto values = row.getValues();
    for (const auto value : values) {
      if (unit.ops.at(value.getOp()) == Op::MakeInterface) {
        add_dynamic(unit.types.at(values[value.getOperands()[0]].getType()));
      }
      for (const ValueId operand : value.getOperands()) {
        if (operand != none && unit.ops.at(values[operand].getOp()) == Op::Function) {
          add(unit.functions.at(values[operand].getNumbers()[0]));
        }
      }
    }
  }

  // Depth first, and not by recursion, as a chain of types may be thousands long.
  void add_dynamic(TypeSymbol* first) {
    std::vector<std::pair<FunctionSymbol*, TypeSymbol*>> pending{{nullptr, first}};
    while (!pending.empty()) {
      const auto [method, type] = pending.back();
      pending.pop_back();
      add(method);
      if (type == nullptr || std::exchange(type->reached, true)) {
        continue;
      }
      const auto row = type_row(type->dynamic);
      const Unit& unit = *type->dynamic.unit;
      const auto before = std::ssize(pending);
      if (row.hasMethods() && row.getMethods()[0].getFunction() != none) {
        dynamic_types.push_back(type->dynamic);
        for (const auto each : row.getMethods()) {
          const auto selector = unit.entry.getSelectors()[each.getSelector()];
          pending.emplace_back(unit.functions.at(each.getFunction()),
                               selector.getExported() ? unit.types.at(selector.getSignature()) : nullptr);
        }
      }
      for (const std::int32_t derived : row.getDerived()) {
        pending.emplace_back(nullptr, unit.types.at(derived));
      }
      std::reverse(pending.begin() + before, pending.end());
    }
  }
};

// Copies rows into the program, each when it is first used. The functions already have their ids.
class Copier {
 public:
  explicit Copier(Program& program) : program_(program) {}

  void add_function(const FunctionSymbol& symbol) {
    const auto row = function_row(symbol);
    const Unit& unit = *symbol.definition.unit;
    Function function{.name = read_text(row.getName()),
                      .kind = static_cast<FunctionKind>(row.getKind()),
                      .package = symbol.package,
                      .parent = row.getParent() == none ? none : unit.functions.at(row.getParent())->id,
                      .link = symbol.link == nullptr ? none : symbol.link->id,
                      .file = file(unit, row.getFile()),
                      .line = static_cast<std::uint32_t>(row.getLine()),
                      .signature = type(unit, row.getSignature()),
                      .type_arguments = types(unit, row.getTypeArguments()),
                      .params = row.getParams(),
                      .captures = row.getCaptures()};
    for (unsigned at = 0; at < row.getSpans().size(); at += 2) {
      function.spans.emplace_back(row.getSpans()[at], row.getSpans()[at + 1]);
    }
    function.blocks = read_each(row.getBlocks(), [](auto block) {
      return Block{block.getFirst(), block.getEnd(), read_each(block.getNext(), [](std::int32_t to) { return to; })};
    });
    const ValueId code_end = function.blocks.empty() ? function.params : function.blocks.back().end;
    const auto values = row.getValues();
    function.values.resize(values.size());
    for (ValueId id = 0; id < code_end; ++id) {
      function.values[id].type = type(unit, values[id].getType());
    }
    // What an instruction names comes after the code, in the order of first use.
    ValueId named = code_end;
    for (ValueId id = 0; id < code_end; ++id) {
      Value& value = function.values[id];
      copy_value(unit, values[id], function, value);
      for (const ValueId operand : value.uses()) {
        for (; named <= operand; ++named) {
          copy_value(unit, values[named], function, function.values.at(named));
        }
      }
    }
    for (; named < std::ssize(function.values); ++named) {
      copy_value(unit, values[named], function, function.values[named]);
    }
    program_.functions.push_back(std::move(function));
  }

  void add_methods(Row row) {
    const TypeId id = type(*row.unit, row.index);
    auto found = methods(*row.unit, type_row(row));
    Type& owner = program_.types[id];
    owner.methods = std::move(found);
    if (owner.kind == TypeKind::Pointer && owner.underlying == id) {
      program_.types[owner.elem].pointer = id;
    }
  }

  std::int32_t global(Symbol& symbol) {
    if (symbol.id == none) {
      const auto row = global_row(symbol);
      const Unit& unit = *symbol.definition.unit;
      symbol.id = std::ssize(program_.globals);
      program_.globals.push_back({read_text(row.getName()), type(unit, row.getType()),
                                  unit.packages.at(row.getPackage()), file(unit, row.getFile()),
                                  static_cast<std::uint32_t>(row.getLine())});
    }
    return symbol.id;
  }

 private:
  void copy_value(const Unit& unit, exported::Value::Reader row, const Function& function, Value& value) {
    value.op = unit.ops.at(row.getOp());
    value.file = file(unit, row.getFile());
    value.file = function.kind == FunctionKind::Initializer ? value.file : function.file;
    value.line = row.getLine();
    Encoding raw;
    for (const ValueId operand : row.getOperands()) {
      raw.operands.push_back(operand);
    }
    for (const std::int32_t number : row.getNumbers()) {
      raw.numbers.push_back(number);
    }
    raw.texts = read_each(row.getTexts(), read_text);
    if (value.op == Op::BinOp || value.op == Op::UnOp) {
      raw.code = static_cast<std::uint8_t>(operator_spelled(raw.texts.at(0), value.op == Op::UnOp));
    } else if (value.op == Op::Builtin) {
      raw.code = static_cast<std::uint8_t>(builtin_named(raw.texts.at(0)));
    } else if (value.op == Op::Global) {
      raw.numbers[0] = global(*unit.globals.at(raw.numbers.at(0)));
    } else if (value.op == Op::Function) {
      raw.numbers[0] = unit.functions.at(raw.numbers.at(0))->id;
    } else if (value.op == Op::TypeAssert) {
      raw.numbers[0] = type(unit, raw.numbers.at(0));
    } else if (value.op == Op::Invoke) {
      raw.numbers[1] = selector(unit, raw.numbers.at(1));
    }
    value.type = type(unit, row.getType());
    value.encode(std::move(raw));
  }

  std::int32_t file(const Unit& unit, std::int32_t index) {
    if (index == none) {
      return none;
    }
    const auto [known, added] = files_.emplace(view_of(unit.entry.getFiles()[index]), program_.files.size());
    if (added) {
      program_.files.emplace_back(known->first);
    }
    return known->second;
  }

  SelectorId selector(const Unit& unit, std::int32_t index) {
    const auto row = unit.entry.getSelectors()[index];
    const TypeId signature = type(unit, row.getSignature());
    const auto [known, added] =
        selectors_.emplace(std::pair(view_of(row.getName()), signature), program_.selectors.size());
    if (added) {
      program_.selectors.push_back({read_text(row.getName()), signature, row.getExported()});
    }
    return known->second;
  }

  std::vector<std::pair<SelectorId, FunctionId>> methods(const Unit& unit, exported::Type::Reader row) {
    auto found = read_each(row.getMethods(), [&](auto method) {
      return std::pair(selector(unit, method.getSelector()),
                       method.getFunction() == none ? FunctionId{none} : unit.functions.at(method.getFunction())->id);
    });
    std::ranges::sort(found);
    return found;
  }

  std::vector<TypeId> types(const Unit& unit, capnp::List<std::int32_t>::Reader rows) {
    return read_each(rows, [&](std::int32_t index) { return type(unit, index); });
  }

  TypeId type(const Unit& unit, std::int32_t index) {
    if (index == none) {
      return none;
    }
    TypeSymbol& symbol = *unit.types.at(index);
    if (symbol.id == none) {
      symbol.id = std::ssize(program_.types);
      program_.types.emplace_back();
      // The first use decides between two names of one type, such as byte and uint8.
      Type made = copy_type(type_row({&unit, index}).getKind() == none ? symbol.definition : Row{&unit, index});
      program_.types[symbol.id] = std::move(made);
    }
    return symbol.id;
  }

  Type copy_type(Row from) {
    auto row = type_row(from);
    const Unit& unit = *from.unit;
    const std::int32_t underlying = row.getKind() == none ? row.getUnderlying() : from.index;
    Type made{.name = read_text(row.getName()), .underlying = type(unit, underlying)};
    row = type_row({&unit, underlying});
    made.kind = static_cast<TypeKind>(row.getKind());
    made.key = type(unit, row.getKey());
    made.elem = type(unit, row.getElem());
    made.length = row.getLength();
    made.fields = read_each(row.getFields(), [&](auto field) {
      return Field{read_text(field.getName()), type(unit, field.getType()), field.getOpen()};
    });
    made.results = types(unit, row.getResults());
    if (made.kind == TypeKind::Interface) {
      made.methods = methods(unit, row);
    }
    return made;
  }

  Program& program_;
  absl::flat_hash_map<std::string_view, std::int32_t> files_;
  absl::flat_hash_map<std::pair<std::string_view, TypeId>, SelectorId> selectors_;
};

bool uses_concurrency(const Program& program, std::vector<FunctionId> pending) {
  for (absl::flat_hash_set<FunctionId> seen; !pending.empty();) {
    const Function& function = program.functions[pending.back()];
    pending.pop_back();
    if (function.package != none && program.packages[function.package].path == "sync") {
      return true;
    }
    for (const Value& user : function.values) {
      for (const ValueId used : user.uses()) {
        if (used != none && program.types[function.values[used].type].kind == TypeKind::Chan) {
          return true;
        }
      }
      if (const auto named = as_if<FunctionValue>(user); named && seen.insert(named->function).second) {
        pending.push_back(named->function);
      }
    }
  }
  return false;
}

// Whether a test uses concurrency itself, or through a function or variable of its package that only it and the package
// can name. A library's exported functions are checked for any caller.
bool is_concurrent(exported::TestFile::Reader test, bool of_program, const Unit& unit,
                   const std::vector<FunctionSymbol*>& functions, const Program& program) {
  const auto names = read_each(test.getNames(), view_of);
  const auto is_named = [&](capnp::Text::Reader name) { return std::ranges::binary_search(names, view_of(name)); };
  bool concurrent = test.getConcurrent();
  for (const auto global : unit.entry.getGlobals()) {
    concurrent = concurrent || (global.getIsChannel() && is_named(global.getName()));
  }
  std::vector<FunctionId> named;
  for (const FunctionSymbol* function :
       std::ranges::equal_range(functions, test.getPackage(), {}, &FunctionSymbol::package)) {
    if (const auto row = function_row(*function); is_named(row.getDeclaredAs()) && (of_program || !row.getExported())) {
      named.push_back(function->id);
    }
  }
  return concurrent || uses_concurrency(program, named);
}

}  // namespace

Program link(exported::Manifest::Reader manifest, std::span<const exported::Entry::Reader> entries) {
  const Symbols symbols(manifest, entries);
  const auto packages = manifest.getPackages();
  const auto named = read_each(manifest.getRoots(), [](std::int32_t id) { return id; });
  Program program{.name = read_text(packages[named.at(0)].getPath()),
                  .go_version = read_text(manifest.getGoVersion()),
                  .stale_ticks = manifest.getStaleTicks(),
                  .nil_panics = manifest.getNilPanics()};

  std::vector<FunctionSymbol*> roots;
  std::vector<FunctionSymbol*> exported;
  roots.reserve(symbols.units.size());
  for (const Unit& unit : symbols.units) {
    roots.push_back(unit.functions.at(unit.entry.getInit()));
  }
  const Unit& first = symbols.units.at(named[0]);
  const bool has_main = named.size() == 1 && packages[named[0]].getIsProgram() && first.entry.getMain() != none;
  FunctionSymbol* const main = roots.emplace_back(has_main ? first.functions.at(first.entry.getMain()) : nullptr);
  for (const std::int32_t id : named) {
    const Unit& unit = symbols.units.at(id);
    for (const std::int32_t index : unit.entry.getDeclared()) {
      FunctionSymbol* const function = unit.functions.at(index);
      const bool is_exported = !packages[id].getIsProgram() && function_row(*function).getExported();
      if (is_exported) {
        exported.push_back(function);
      }
      roots.push_back(is_exported || manifest.getSurvey() ? function : nullptr);
    }
    std::ranges::move(read_each(unit.entry.getUninstantiated(), read_text), std::back_inserter(program.uninstantiated));
  }
  roots.insert(roots.end(), symbols.foreign.begin(), symbols.foreign.end());

  Reach reach(roots);
  std::ranges::stable_sort(reach.functions, {}, [](auto* each) { return std::pair(each->package, each->identity); });
  for (FunctionId id = 0; FunctionSymbol* const function : reach.functions) {
    function->id = id++;
    // These stand for every instance that a library's users may make.
    if (const auto row = function_row(*function); manifest.getSurvey() && row.getInstance() && row.getExported() &&
                                                  std::ranges::count(named, function->package) != 0 &&
                                                  !packages[function->package].getIsProgram()) {
      exported.push_back(function);
    }
  }

  Copier copier(program);
  program.functions.reserve(reach.functions.size());
  std::ranges::for_each(reach.functions, [&](const FunctionSymbol* function) { copier.add_function(*function); });
  std::ranges::for_each(reach.dynamic_types, [&](Row type) { copier.add_methods(type); });
  for (const auto package : packages) {
    program.packages.push_back({read_text(package.getPath()), static_cast<Origin>(package.getOrigin()),
                                package.getOpaque(), package.getImportsUnsafe(), roots[program.packages.size()]->id});
  }
  program.main = has_main ? main->id : none;
  std::ranges::transform(exported, std::back_inserter(program.exported), &Symbol::id);
  std::ranges::transform(symbols.foreign, std::back_inserter(program.foreign), &Symbol::id);
  for (Symbol* const global : symbols.exposed) {
    program.exposed_globals.push_back(copier.global(*global));
  }
  for (const auto test : manifest.getTests()) {
    const std::int32_t id = test.getPackage();
    if (is_concurrent(test, packages[id].getIsProgram(), symbols.units.at(id), reach.functions, program)) {
      program.unread.push_back(read_text(test.getPath()));
    }
  }
  return program;
}

}  // namespace chanwatch::linking
