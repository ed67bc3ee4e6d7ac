#include "static/futures/symbolic/view.hpp"

#include <fmt/core.h>

namespace chanwatch::futures {

using Kind = Datum::Kind;

Datum Viewer::followed(Path& path, Datum datum, bool stops_at_struct, View& view) {
  for (std::size_t depth = 0; datum.kind == Kind::Pointer && depth <= path.heap.size(); ++depth) {
    if (datum.object == no_object) {
      throw Unsupported{datum.parts.empty() ? "it passes on a nil pointer, which a future cannot describe"
                                            : "it passes on a slice of pointers, which is not followed"};
    }
    view.needs.push_back(datum.terms[0] != 0);
    if (stops_at_struct && types_[datum.type].kind == ir::TypeKind::Struct) {
      break;
    }
    datum = memory_.load(path, datum);
  }
  return datum;
}

Datum Viewer::member(Path& path, const Datum& datum, const std::string& name, View& view) {
  const Datum owner = followed(path, datum, true, view);
  const std::size_t index = ir::field_named(types_[owner.type], name);
  if (index == types_[owner.type].fields.size() || (owner.kind != Kind::Tuple && owner.kind != Kind::Pointer)) {
    throw Unsupported{fmt::format("{} has no field {} that a future can see", types_.name(owner.type), name)};
  }
  return owner.kind == Kind::Tuple ? owner.parts[index]
                                   : memory_.field_address(path, owner, static_cast<std::int32_t>(index));
}

void Viewer::view(Path& path, const Datum& datum, TypeId type, View& view) {
  const Type& wanted = spec_.types[type];
  if (wanted.sort == Sort::Struct) {
    for (const auto& [name, id] : wanted.fields) {
      this->view(path, member(path, datum, name, view), id, view);
    }
    return;
  }
  const Datum value = followed(path, datum, false, view);
  if (value.kind == Kind::Scalar && types_.sort(value.type) == wanted.sort) {
    view.terms.push_back(value.terms[0]);
    return;
  }
  if (value.kind != Kind::Slice || wanted.sort != Sort::Slice) {
    throw Unsupported{fmt::format("its future has {} where the code has {}", wanted.name,
                                  value.kind == Kind::Slice   ? "a slice"
                                  : value.kind == Kind::Timer ? "a timer"
                                                              : types_.name(value.type))};
  }
  view.terms.insert(view.terms.end(), {value.terms[1], value.terms[0]});
  this->view(path, memory_.elements_of(path, value), wanted.element, view);
}

View Viewer::arguments(Path& path, const Tie& tie, const std::vector<Datum>& roots) {
  View seen;
  for (std::size_t i = 0; i < tie.arguments.size(); ++i) {
    const Argument& argument = tie.arguments[i];
    const Parameter& parameter = spec_.futures[tie.future].parameters[i];
    if ((argument.root == ir::none || argument.is_length) && parameter.type != basic(Sort::Int)) {
      throw Unsupported{fmt::format("the comment gives a number for {}, which is not an int", parameter.name)};
    }
    if (argument.root == ir::none) {
      seen.terms.push_back(logic_.number(argument.constant));
      continue;
    }
    Datum value = roots[argument.root];
    for (const std::string& field : argument.fields) {
      value = member(path, value, field, seen);
    }
    if (!argument.is_length) {
      view(path, value, parameter.type, seen);
      continue;
    }
    value = followed(path, value, false, seen);
    if (value.kind != Kind::Slice) {
      throw Unsupported{fmt::format("the comment gives {} the length of what is not a slice", parameter.name)};
    }
    seen.terms.push_back(value.terms[1]);
  }
  return seen;
}

}  // namespace chanwatch::futures
