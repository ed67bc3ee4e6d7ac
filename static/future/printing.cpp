#include "static/future/printing.hpp"

#include <algorithm>
#include <array>

#include "static/termination/loops.hpp"

namespace chanwatch::future {
namespace {

constexpr auto printers = std::to_array<std::string_view>(
    {"fmt.Errorf", "fmt.Fprint", "fmt.Print", "fmt.Sprint", "log.Print", "log.(*Logger).Print"});
constexpr auto called_methods = std::to_array<std::string_view>({".Error", ".Format", ".GoString", ".String"});

bool may_be_called(const ir::Function& function) {
  return std::ranges::any_of(called_methods, [&](std::string_view method) {
    return function.name.ends_with(method) || function.name.find(std::string(method) + '[') != std::string::npos;
  });
}

bool is_local(const ir::Function& function, ir::ValueId address) {
  const ir::Value& value = function.values[address];
  return value.op == ir::Op::Alloc ||
         ((value.op == ir::Op::FieldAddr || value.op == ir::Op::IndexAddr) && is_local(function, value.operands[0]));
}

// A panic does no harm, since `fmt` recovers it.
bool is_quiet(const ir::Program& program, const ir::Function& function, const ir::Value& value) {
  switch (value.op) {
    case ir::Op::Store:
      return is_local(function, value.operands[0]);
    case ir::Op::Builtin:
      return value.texts[0] == "len";
    case ir::Op::Call: {
      const ir::Value& callee = function.values[value.operands[0]];
      const std::string name = callee.op == ir::Op::Function ? program.functions[callee.numbers[0]].name : "";
      // Without a slice of its own making, it could print itself for ever.
      const bool formats = name.starts_with("fmt.Sprint") &&
                           function.values[value.operands.back()].op == ir::Op::Slice &&
                           is_local(function, function.values[value.operands.back()].operands[0]);
      return value.mode() == ir::CallMode::Call && (formats || name == "strconv.Itoa");
    }
    case ir::Op::MakeInterface: {
      const ir::TypeId type = function.values[value.operands[0]].type;
      return program.types[type].kind == ir::TypeKind::Basic && program.types[type].underlying == type;
    }
    case ir::Op::ChangeInterface:
    case ir::Op::Invoke:
    case ir::Op::MakeChan:
    case ir::Op::MapUpdate:
    case ir::Op::Receive:
    case ir::Op::Select:
    case ir::Op::Send:
      return false;
    default:
      return value.op != ir::Op::Load || program.types[value.type].kind != ir::TypeKind::Interface;
  }
}

bool is_quiet(const ir::Program& program, const ir::Function& function) {
  const termination::LoopNest nest(function);
  for (std::int32_t block = 0; block < std::ssize(function.blocks); ++block) {
    if (nest.headed_by(block) != nullptr) {
      return false;
    }
  }
  return !function.blocks.empty() && std::ranges::all_of(function.values, [&](const ir::Value& value) {
    return is_quiet(program, function, value);
  });
}

}  // namespace

bool only_prints(std::string_view function) {
  return std::ranges::any_of(printers, [&](std::string_view printer) { return function.starts_with(printer); });
}

bool prints_quietly(const ir::Program& program) {
  // Only the main module's functions are all known, and an expvar.Func is printed by calling it.
  const auto hides_code = [](const ir::Package& package) {
    return package.origin == ir::Origin::Dependency || package.path == "expvar";
  };
  return std::ranges::none_of(program.packages, hides_code) &&
         std::ranges::all_of(program.functions, [&](const ir::Function& function) {
           return function.kind == ir::FunctionKind::Wrapper || program.origin_of(function) == ir::Origin::Standard ||
                  !may_be_called(function) || is_quiet(program, function);
         });
}

}  // namespace chanwatch::future
