#include "collector/details/field_names.hpp"

#include <algorithm>

#include "base/go_names.hpp"
#include "collector/runtime/runtime_layout.hpp"

namespace chanwatch::details {
namespace {

constexpr int deepest_field = 8;

// Of a pointer or an array.
std::uint64_t element_of(const GoBinary& binary, std::uint64_t type) {
  return binary.image().value_at(type + sizeof(GoType));
}

}  // namespace

std::uint64_t FieldNames::receiver_of(std::string_view method) {
  const std::string name = source_name(method);
  const std::size_t open = name.find(".(*");
  const std::size_t close = name.find(").");
  const bool is_closure = close != std::string::npos && name.find_first_of(".-", close + 2) != std::string::npos;
  if (open == std::string::npos || close == std::string::npos || close < open || is_closure) return 0;
  const std::string package = name.substr(0, open);
  const auto [structs, added] = structs_.try_emplace(package);
  if (added) {
    const GoBinary& binary = routines_.binary();
    structs->second =
        find_structs(binary.image(), binary.module(), [&](std::string_view each) { return each == package; });
  }
  const std::string type = package + "." + name.substr(open + 3, close - open - 3);
  auto found = structs->second.find(type);
  if (found == structs->second.end()) found = structs->second.lower_bound(type + "[");
  return found != structs->second.end() && without_type_arguments(found->first) == type ? found->second : 0;
}

// The name is that of the innermost named struct, so that every method gives the same.
FieldNames::Field FieldNames::field_at(std::uint64_t type, std::uint64_t offset) const {
  const GoBinary& binary = routines_.binary();
  Field found{.type = type};
  for (int depth = 0; depth < deepest_field && found.type != 0; ++depth) {
    const auto whole = binary.image().value_at<GoType>(found.type);
    const std::string name = without_type_arguments(type_name(binary, found.type));
    if (name.starts_with("sync.") || (whole.kind() != GoType::kStruct && whole.kind() != GoType::kArray)) {
      return offset == 0 || name == "sync.Cond" ? found : Field{};
    }
    if (whole.kind() == GoType::kArray) {
      found = {found.name + "[]", element_of(binary, found.type)};
      offset %= std::max<std::uint64_t>(binary.image().value_at<GoType>(found.type).size, 1);
      continue;
    }
    const StructLayout layout = read_struct_layout(binary.image(), found.type).value_or(StructLayout{});
    const auto field = std::ranges::find_if(
        layout.fields, [&](const auto& each) { return offset - each.second.offset < each.second.size; });
    if (field == layout.fields.end()) break;
    const bool is_named = (whole.flags & GoType::kNamed) != 0;
    found = {(is_named ? name.substr(name.find('.') + 1) : found.name) + "." + field->first, field->second.type};
    offset -= field->second.offset;
  }
  return {};
}

std::uint64_t FieldNames::pointee_of(const CompiledFunction& function, Pc after, locks::TermId pointer) {
  const GoBinary& binary = routines_.binary();
  const locks::Term term = routines_.terms()[pointer];
  if (term.kind == locks::Term::Kind::Argument && term.index == 0 && receiver_of(function.name) != 0) {
    return receiver_of(function.name);
  }
  if (term.kind == locks::Term::Kind::Load) {
    const std::uint64_t type = field_at(pointee_of(function, {}, term.left.term), term.left.offset).type;
    if (binary.image().value_at<GoType>(type).kind() == GoType::kPointer) return element_of(binary, type);
  }
  // An inlined method most likely uses its own receiver.
  const SourceFrame user =
      after == 0 || pointer <= locks::unknown_term ? SourceFrame{} : locks::locker_at(binary, after);
  return user.function == function.name ? 0 : receiver_of(user.function);
}

std::string FieldNames::of(const CompiledFunction& function, Pc after, locks::Value object) {
  const GoBinary& binary = routines_.binary();
  const Field direct = field_at(pointee_of(function, after, object.term), object.offset);
  if (!direct.name.empty() && type_name(binary, direct.type).starts_with("sync.")) return direct.name;
  const locks::Term term = routines_.terms()[object.term];
  if (term.kind != locks::Term::Kind::Load) return {};
  const Field holder = field_at(pointee_of(function, after, term.left.term), term.left.offset);
  const bool is_channel = binary.image().value_at<GoType>(holder.type).kind() == GoType::kChan && object.offset == 0;
  return is_channel || type_name(binary, holder.type).starts_with("*sync.") ? holder.name : "";
}

}  // namespace chanwatch::details
