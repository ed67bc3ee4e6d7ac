#include "static/go/reader.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "static/go/instructions.hpp"

namespace chanwatch {
namespace {

using nlohmann::json;
using namespace ir;

constexpr int stream_version = 1;  // static/frontend/main.go holds the other copy.
constexpr const char* reinstall = "install chanwatch and chanwatch-frontend from the same build";

// Reads an enum from its spelling. The names are in the order of its values.
template <typename Enum>
class Spelling {
 public:
  Spelling(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      values_.emplace(name, static_cast<Enum>(values_.size()));
    }
  }

  Enum operator()(const json& name) const {
    const auto found = values_.find(name.get_ref<const std::string&>());
    if (found == values_.end()) {
      throw Error("the front end wrote " + name.dump() + ", which this chanwatch does not know", reinstall);
    }
    return found->second;
  }

 private:
  absl::flat_hash_map<std::string, Enum> values_;
};

// Go writes an empty list as null, or leaves it out.
const json& list(const json& record, const char* key) {
  static const json empty;
  const auto found = record.find(key);
  return found == record.end() ? empty : *found;
}

template <typename List>
void append(List& to, const json& from) {
  for (const json& item : from) {
    to.push_back(item.get<typename List::value_type>());
  }
}

Value read_value(const json& record) {
  // clang-format off
  static const Spelling<Op> op_named{
      "Param", "Capture", "Const", "Global", "Function", "Alloc", "BinOp", "UnOp", "Builtin", "Call", "Invoke",
      "ChangeInterface", "ChangeType", "Convert", "MultiConvert", "SliceToArrayPointer", "Extract", "Field",
      "FieldAddr", "If", "Index", "IndexAddr", "Jump", "Load", "Lookup", "MakeChan", "MakeClosure", "MakeInterface",
      "MakeMap", "MakeSlice", "MapUpdate", "Next", "Panic", "Phi", "Range", "Receive", "Return", "RunDefers", "Select",
      "Send", "Slice", "Store", "TypeAssert"};
  // clang-format on
  Value value{.op = op_named(record.at(0)), .type = record.at(1), .file = record.at(3), .line = record.at(2)};
  if (record.size() > 4) {
    append(value.operands, record[4]);
  }
  if (record.size() > 5) {
    append(value.numbers, record[5]);
  }
  if (record.size() > 6) {
    append(value.texts, record[6]);
  }
  if (value.op == Op::BinOp || value.op == Op::UnOp) {
    value.code = static_cast<std::uint8_t>(operator_spelled(value.texts[0], value.op == Op::UnOp));
  } else if (value.op == Op::Builtin) {
    value.code = static_cast<std::uint8_t>(builtin_named(value.texts[0]));
  }
  return value;
}

Function read_function(const json& record) {
  static const Spelling<FunctionKind> kind_named{"external", "initializer", "loop-body", "wrapper", "source"};
  Function function{.name = record.at("name"),
                    .kind = kind_named(record.at("kind")),
                    .package = record.at("package"),
                    .parent = record.at("parent"),
                    .link = record.at("link"),
                    .file = record.at("file"),
                    .line = record.at("line"),
                    .signature = record.at("signature"),
                    .params = record.at("params"),
                    .captures = record.at("captures")};
  append(function.type_arguments, list(record, "typeArgs"));
  append(function.spans, list(record, "spans"));
  for (const json& block : list(record, "blocks")) {
    function.blocks.push_back({.first = block.at("first"), .end = block.at("end")});
    append(function.blocks.back().next, list(block, "next"));
  }
  const json& values = list(record, "values");
  function.values.reserve(values.size());
  for (const json& value : values) {
    function.values.push_back(read_value(value));
    if (function.kind != FunctionKind::Initializer) {
      function.values.back().file = function.file;
    }
  }
  return function;
}

Type read_type(const json& record) {
  static const Spelling<TypeKind> kind_named{"basic", "unsafe", "pointer", "slice", "array",    "chan",
                                             "map",   "struct", "tuple",   "func",  "interface"};
  Type type{.kind = kind_named(record.at("kind")),
            .name = record.at("name"),
            .underlying = record.at("underlying"),
            .elem = record.at("elem"),
            .key = record.at("key"),
            .length = record.value("length", std::int64_t{0}),
            .pointer = record.at("pointer")};
  for (const json& field : list(record, "fields")) {
    type.fields.push_back({field.at("name"), field.at("type"), field.value("open", false)});
  }
  append(type.results, list(record, "results"));
  append(type.methods, list(record, "methods"));
  std::ranges::sort(type.methods);
  return type;
}

void read_tables(const json& record, Program& program) {
  static const Spelling<Origin> origin_named{"main", "dependency", "standard"};
  program.name = record.at("name");
  program.go_version = record.at("goVersion");
  program.stale_ticks = record.at("staleTicks");
  program.nil_panics = record.at("nilPanics");
  program.main = record.at("main");
  for (const json& package : list(record, "packages")) {
    program.packages.push_back({package.at("path"), origin_named(package.at("origin")), package.at("opaque"),
                                package.at("unsafe"), package.at("init")});
  }
  for (const json& type : list(record, "types")) {
    program.types.push_back(read_type(type));
  }
  for (const json& selector : list(record, "selectors")) {
    program.selectors.push_back({selector.at("name"), selector.at("signature"), selector.at("exported")});
  }
  for (const json& global : list(record, "globals")) {
    program.globals.push_back(
        {global.at("name"), global.at("type"), global.at("package"), global.at("file"), global.at("line")});
  }
  append(program.files, list(record, "files"));
  append(program.exported, list(record, "exported"));
  append(program.uninstantiated, list(record, "uninstantiated"));
  append(program.unread, list(record, "unread"));
  append(program.foreign, list(record, "exposedFunctions"));
  append(program.foreign, list(record, "callbacks"));
  append(program.exposed_globals, list(record, "exposedGlobals"));
}

}  // namespace

void IrReader::read_record(std::string_view line) try {
  const json record = json::parse(line);
  if (record.contains("function")) {
    program_.functions.push_back(read_function(record["function"]));
  } else if (record.contains("progress")) {
    progress_(record["progress"].get<std::string>());
  } else if (record.contains("digest")) {
    digest_ = record["digest"];
  } else if (record.contains("program")) {
    read_tables(record["program"], program_);
    complete_ = true;
  } else if (record.contains("error")) {
    throw Error(record["error"].at("cause").get<std::string>(), record["error"].at("remedy").get<std::string>());
  } else if (record.at("version") != stream_version) {
    throw Error("chanwatch-frontend belongs to another release of chanwatch", reinstall);
  }
} catch (const json::exception& error) {
  throw Error(std::string("cannot read what chanwatch-frontend wrote: ") + error.what(), reinstall);
}

}  // namespace chanwatch
