#include "collector/objects/types.hpp"

#include <array>
#include <cstring>

#include "collector/binary/go_types.hpp"
#include "collector/fingerprint/identity.hpp"

namespace chanwatch::objects {
namespace {

constexpr std::uint64_t max_itab_reads = 1 << 17;
constexpr const char* unnamed_type = "?";

// Of "pkg.List[int]", "List".
std::string bare_name(std::string_view name) {
  name = name.substr(0, name.find('['));
  name.remove_prefix(name.rfind('.') + 1);
  return {name.begin(), std::ranges::find_if(name, [](unsigned char byte) { return byte >= 0x80; })};
}

template <typename Field>
Field field_at(Words words, RuntimeLayout::Offset offset) {
  Field value{};
  std::memcpy(&value, std::as_bytes(words).subspan(offset, sizeof value).data(), sizeof value);
  return value;
}

}  // namespace

std::uint32_t Types::type_in(std::uint64_t word) {
  if (word % 8 != 0 || word < system_page_size || word >> 47 != 0) return 0;
  if (live_.in.copy.image.slot_at(Address(word))) return is_made_type(word) ? intern(unnamed_type) : 0;
  if (const auto known = types_.find(word); known != types_.end()) return known->second;
  if (live_.in.stacks.contains(Address(word)) || unmapped_pages_.contains(word / system_page_size)) return 0;
  return types_[word] = type_outside_heap(word);
}

bool Types::is_static_type(std::uint64_t word) {
  const std::uint64_t descriptor = target_.link_time(Address(word));
  if (!target_.binary().module().types.contains(descriptor)) return false;
  const auto [known, added] = static_types_.try_emplace(word);
  if (added) known->second = fingerprint::is_type(target_.binary(), descriptor);
  return known->second;
}

// Package reflect makes types in the heap. None is named, and their spellings have negative numbers.
bool Types::is_made_type(std::uint64_t word) const {
  const auto slot = live_.in.copy.image.slot_at(Address(word));
  if (!slot || Address(word) - slot->start + sizeof(GoType) > slot->words.size_bytes()) return false;
  const auto type = field_at<GoType>(slot->words, Address(word) - slot->start);
  return type.kind() >= GoType::kArray && type.kind() <= GoType::kStruct && type.alignment <= 8 &&
         type.pointer_bytes <= type.size && static_cast<std::int32_t>(type.name) < 0;
}

// An itab begins with its interface and its type. One that the runtime made never changes, so it is read only now.
std::uint32_t Types::type_outside_heap(std::uint64_t word) {
  const GoBinary& binary = target_.binary();
  const std::uint64_t linked = target_.link_time(Address(word));
  if (is_static_type(word)) return static_type(linked);
  if (fingerprint::is_variable(binary, linked)) return 0;
  std::array<std::uint64_t, 2> itab{};
  if (binary.file_offset(linked)) {
    itab = binary.image().value_at<decltype(itab)>(linked);
    for (std::uint64_t& part : itab) part = target_.loaded(part).value();
  } else if (!room_.require(++reads_ <= max_itab_reads)) {
    return 0;
  } else if (!target_.read(Address(word), std::as_writable_bytes(std::span(itab)))) {
    if (word % system_page_size + sizeof itab <= system_page_size) unmapped_pages_.insert(word / system_page_size);
    return 0;
  }
  const auto [interface, type] = itab;
  if (!is_static_type(interface) ||
      binary.image().value_at<GoType>(target_.link_time(Address(interface))).kind() != GoType::kInterface) {
    return 0;
  }
  if (is_static_type(type)) return static_type(target_.link_time(Address(type)));
  return is_made_type(type) ? intern(unnamed_type) : 0;
}

std::uint32_t Types::static_type(std::uint64_t descriptor) {
  const GoBinary& binary = target_.binary();
  const auto is_named = [&](std::uint64_t type) {
    return (binary.image().value_at<GoType>(type).flags & GoType::kNamed) != 0;
  };
  if (is_named(descriptor)) return intern(bare_name(type_name(binary, descriptor)));
  const std::uint64_t element = binary.image().value_at(descriptor + sizeof(GoType));
  if (binary.image().value_at<GoType>(descriptor).kind() == GoType::kPointer && is_named(element)) {
    return intern("*" + bare_name(type_name(binary, element)));
  }
  return intern(unnamed_type);
}

std::uint32_t Types::intern(const std::string& name) {
  const auto [index, added] = indices_.try_emplace(name, names_.size());
  if (added) names_.push_back(name);
  return index->second;
}

// A channel is either small or pointer-free, so it never has a header.
std::optional<Types::Channel> Types::as_channel(const LiveGraph::Object& object) {
  const auto& field = live_.in.copy.layout.channel;
  if (object.kind != ObjectGraph::Kind::Heap || object.size < field.size) return std::nullopt;
  if (object.words.empty()) return Channel{};
  const auto word = [&](RuntimeLayout::Offset offset) { return field_at<std::uint64_t>(object.words, offset); };
  if (word(field.count) > word(field.capacity) || field_at<std::uint32_t>(object.words, field.closed) > 1 ||
      word(field.element_type) == 0) {
    return std::nullopt;
  }
  return Channel{field_at<std::uint16_t>(object.words, field.element_size), is_static_type(word(field.element_type))};
}

}  // namespace chanwatch::objects
