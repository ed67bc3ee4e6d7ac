#include "static/slicing/type_table.hpp"

#include <numeric>

namespace chanwatch::slicing {
namespace {

constexpr std::size_t most_leaves = 4096;

// As a type's descriptor has it, less the package and the type arguments.
std::string bare_name(const ir::Program& program, ir::TypeId id) {
  const bool points = program.types[id].kind == ir::TypeKind::Pointer && program.types[id].underlying == id;
  const ir::TypeId named = points ? program.types[id].elem : id;
  const ir::TypeKind kind = program.types[named].kind;
  if (program.types[named].underlying == named && kind != ir::TypeKind::Basic && kind != ir::TypeKind::Unsafe) {
    return "?";
  }
  std::string_view name = program.types[named].name;
  name = program.types[named].underlying != named ? name : name == "byte" ? "uint8" : name == "rune" ? "int32" : name;
  name.remove_prefix(name.rfind('.') + 1);
  const auto foreign = std::ranges::find_if(name, [](unsigned char letter) { return letter >= 0x80; });
  return (points ? "*" : "") + std::string(name.begin(), foreign);
}

}  // namespace

slice::Run add_run(slice::Slice& code, std::span<const std::uint32_t> numbers) {
  if (numbers.empty()) {
    return 0;
  }
  code.words.push_back(numbers.size());
  code.words.insert(code.words.end(), numbers.begin(), numbers.end());
  return code.words.size() - numbers.size() - 1;
}

TypeTable::TypeTable(slice::Slice& code, alias::Analysis& analysis, Places& places, inference::Tables& tables)
    : code_(code),
      analysis_(analysis),
      program_(analysis.program()),
      places_(places),
      tables_(tables),
      bytes_(ir::Layout::in_bytes(program_)),
      known_(program_.types.size()),
      leaves_(program_.types.size()) {
  code_.types.resize(program_.types.size() + 1);
  for (ir::TypeId type = 0; type < std::ssize(program_.types); ++type) {
    if (const stdlib::Type known = stdlib::type_of(program_, type); known != stdlib::Type::None) {
      known_[program_.types[type].underlying] = known;
    }
  }
  for (ir::TypeId type = 0; type < std::ssize(program_.types); ++type) {
    code_.types[id(type)].kind = kind_of(type);
    code_.types[id(type)].shape = shapes_.try_emplace(places_.shape(type), id(type)).first->second;
  }
  for (ir::TypeId type = 0; type < std::ssize(program_.types); ++type) {
    describe(type);
  }
}

slice::Kind TypeTable::kind_of(ir::TypeId id) const {
  using enum slice::Kind;
  const ir::Type& type = program_.types[id];
  const auto is_basic = [&](ir::TypeId element) {
    return program_.types[ir::innermost_element(program_, element)].kind == ir::TypeKind::Basic;
  };
  switch (type.kind) {
    case ir::TypeKind::Basic: {
      const ir::Scalar scalar = ir::scalar_of(program_, id);
      return scalar.is_integer() || scalar.kind == ir::Scalar::Kind::Bool ? Scalar : Plain;
    }
    case ir::TypeKind::Unsafe:
      return Unsafe;
    case ir::TypeKind::Pointer:
      return Pointer;
    case ir::TypeKind::Slice:
      return is_basic(type.elem) ? Plain : Slice;
    case ir::TypeKind::Array:
      return is_basic(type.elem) || type.length == 0 ? Plain : Array;
    case ir::TypeKind::Chan:
      return Channel;
    case ir::TypeKind::Map:
      return Map;
    case ir::TypeKind::Func:
      return Function;
    case ir::TypeKind::Interface:
      return Interface;
    default:
      return known_[type.underlying] == stdlib::Type::Map ? Container : Struct;
  }
}

ir::TypeId TypeTable::field_type(ir::TypeId whole, std::size_t field) const {
  const ir::Type& type = program_.types[whole];
  const bool is_address = known_[type.underlying] == stdlib::Type::AtomicPointer &&
                          program_.types[type.fields[field].type].kind == ir::TypeKind::Unsafe;
  return is_address ? program_.types[type.fields[0].type].elem : type.fields[field].type;
}

void TypeTable::describe(ir::TypeId at) {
  const ir::Type& type = program_.types[at];
  const auto flag = [](bool set, std::uint16_t which) { return set ? which : std::uint16_t{0}; };
  const bool revealed = analysis_.escapes().is_revealed(at);
  std::vector<std::uint32_t> fields;
  for (std::size_t index = 0; type.kind == ir::TypeKind::Struct && index < type.fields.size(); ++index) {
    if (const ir::TypeId part = field_type(at, index); bytes_.size(part) > 0) {
      fields.insert(fields.end(), {static_cast<std::uint32_t>(bytes_.offset(at, index)), id(part),
                                   type.fields[index].open ? 1U : 0U});
    }
  }
  std::vector<std::uint32_t> methods;
  for (const auto& [selector, function] : type.methods) {
    methods.insert(methods.end(), {static_cast<std::uint32_t>(selector), static_cast<std::uint32_t>(function)});
  }
  const slice::Run cells = add(leaves(at));
  // The alias analysis says nothing of a type that holds none of its objects. A timer's inside is the runtime's.
  const bool exposed = analysis_.escapes().is_exposed(at) || places_.is_cast_to(at) ||
                       analysis_.layout().width(at) == 0 || known_[type.underlying] == stdlib::Type::Timer ||
                       known_[type.underlying] == stdlib::Type::Ticker;
  slice::Type& made = code_.types[id(at)];
  made.flags |= flag(ir::scalar_of(program_, at).is_signed, slice::Type::Signed) |
                flag(places_.is_boxed(at) || revealed, slice::Type::Boxed) | flag(revealed, slice::Type::Revealed) |
                flag(places_.is_cast_to(at), slice::Type::Cast) | flag(exposed, slice::Type::Exposed) |
                flag(known_[type.underlying] == stdlib::Type::Time, slice::Type::Time);
  made.size = std::min<std::uint64_t>(bytes_.size(at), INT32_MAX);
  made.name = tables_.text(bare_name(program_, at));
  made.element = id(type.elem);
  made.key = id(type.key);
  made.pointer = id(type.pointer);
  made.leaves = cells;
  made.fields = add_run(code_, fields);
  made.methods = add_run(code_, methods);
  if (type.kind == ir::TypeKind::Slice || type.kind == ir::TypeKind::Array) {
    code_.types[code_.types[id(type.elem)].shape].flags |= slice::Type::InArray;
  }
}

std::uint32_t TypeTable::key_number(PlaceKey place) {
  const auto [known, added] = keys_.try_emplace(place, keys_.size());
  if (added) {
    // A slice has no more keys than cells.
    code_.keys = keys_.size();
    add(slice::Cell{.key = known->second});
  }
  return known->second;
}

slice::Cell TypeTable::cell_at(ir::TypeId type, PlaceKey place, std::uint32_t offset, std::uint32_t stride) {
  const PlaceKey pointee = places_.key(Places::Class::Pointee, type);
  const bool aliased = place == pointee || places_.is_aliased(place);
  return {offset, stride, id(type), key_number(aliased ? pointee : place), aliased ? slice::Cell::Aliased : 0U};
}

TypeTable::Cells TypeTable::leaves_at(ir::TypeId type, PlaceKey place, std::uint32_t offset, std::uint32_t stride) {
  if (slice::is_leaf(kind(type)) && kind(type) != slice::Kind::Container) {
    return {cell_at(type, place, offset, stride)};
  }
  Cells cells = kind(type) == slice::Kind::Scalar ? Cells() : leaves(type);
  for (slice::Cell& cell : cells) {
    cell.offset += offset;
    cell.stride = std::gcd(cell.stride, stride);
  }
  return cells;
}

TypeTable::Cells TypeTable::find_leaves(ir::TypeId at) {
  const ir::Type& type = program_.types[at];
  if (kind(at) == slice::Kind::Array) {
    return leaves_at(type.elem, places_.key(Places::Class::Element, type.elem), 0, bytes_.size(type.elem));
  }
  if (kind(at) == slice::Kind::Container) {
    return {cell_at(at, places_.key(Places::Class::Kept, at))};
  }
  if (kind(at) != slice::Kind::Struct) {
    return kind(at) == slice::Kind::Plain ? Cells() : Cells{cell_at(at, places_.key(Places::Class::Pointee, at))};
  }
  Cells cells;
  if (known_[type.underlying] == stdlib::Type::Pool) {
    // Its own type is a struct, as the program uses its field New.
    code_.types.push_back({.kind = slice::Kind::Container, .size = static_cast<std::uint32_t>(bytes_.size(at))});
    cells.push_back({.type = static_cast<slice::TypeId>(code_.types.size() - 1),
                     .key = key_number(places_.key(Places::Class::Kept, at))});
  }
  for (std::size_t index = 0; index < type.fields.size(); ++index) {
    const ir::TypeId part = field_type(at, index);
    const Cells inner =
        type.kind == ir::TypeKind::Tuple
            ? leaves(part)
            : leaves_at(part, places_.field_key({type.fields[index].name, part}), bytes_.offset(at, index));
    cells.insert(cells.end(), inner.begin(), inner.end());
  }
  if (cells.size() > most_leaves) {
    throw TooWide();
  }
  return cells;
}

const TypeTable::Cells& TypeTable::leaves(ir::TypeId type) {
  static const Cells nothing;
  if (type != ir::none && !leaves_[type]) {
    leaves_[type] = find_leaves(type);
  }
  return type == ir::none ? nothing : *leaves_[type];
}

std::size_t TypeTable::leaf_count(ir::TypeId whole, std::size_t field) {
  const ir::TypeId part = field_type(whole, field);
  const bool has_none = kind(part) == slice::Kind::Scalar && program_.types[whole].kind != ir::TypeKind::Tuple;
  return has_none || kind(whole) == slice::Kind::Container ? 0 : leaves(part).size();
}

std::size_t TypeTable::first_leaf(ir::TypeId whole, std::size_t field) {
  std::size_t first = leaves(whole).size();
  for (; field < program_.types[whole].fields.size(); ++field) {
    first -= leaf_count(whole, field);
  }
  return first;
}

slice::CellId TypeTable::add(const slice::Cell& cell) {
  const auto [known, added] = cells_.try_emplace(
      {cell.offset, cell.stride, cell.type, cell.key, cell.flags, cell.whole, cell.makers}, code_.cells.size());
  if (added) {
    code_.cells.push_back(cell);
  }
  return known->second;
}

slice::Run TypeTable::add(const Cells& cells) {
  std::vector<std::uint32_t> ids;
  ids.reserve(cells.size());
  for (const slice::Cell& cell : cells) {
    ids.push_back(add(cell));
  }
  return add_run(code_, ids);
}

}  // namespace chanwatch::slicing
