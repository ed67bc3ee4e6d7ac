// A message is a magic string, a version byte, the body, and a checksum of all that. Numbers are LEB128.
#include "collector/fingerprint/format.hpp"

#include "base/error.hpp"
#include "collector/binary/bytes.hpp"
#include "collector/fingerprint/hasher.hpp"

namespace chanwatch::fingerprint {
namespace {

constexpr std::string_view kMagic = "chanwatch code\n";
constexpr std::uint8_t kVersion = 2;  // Raise it when the layout, or what goes into any digest, changes.
constexpr std::uint8_t kVersionWithoutNames = 1;
constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 40;
constexpr const char* kRemedy = "write the model again with `chanwatch infer`";

Error damaged() { return Error("the model's fingerprint of the compiled code is damaged", kRemedy); }

class Writer {
 public:
  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) message.push_back(value | 0x80);
    message.push_back(value);
  }

  void digest(Digest value) {
    for (unsigned shift = 0; shift < 64; shift += 8) message.push_back(value >> shift);
  }

  void text(std::string_view value) {
    number(value.size());
    message.insert(message.end(), value.begin(), value.end());
  }

  void reference(const Reference& value) {
    number(value.object);
    number(value.offset);
  }

  template <typename Items, typename Write>
  void list(const Items& items, Write write) {
    number(items.size());
    for (const auto& item : items) write(item);
  }

  std::vector<std::uint8_t> message{kMagic.begin(), kMagic.end()};
};

class Reader {
 public:
  explicit Reader(bytes::Span body) : rest_(body) {}

  bool done() const { return rest_.empty(); }

  std::uint64_t below(std::uint64_t limit) {
    const auto value = bytes::take_varint(rest_);
    if (!value || *value >= limit) throw damaged();
    return *value;
  }

  Digest digest() {
    const auto value = bytes::load<Digest>(rest_);
    if (!value) throw damaged();
    rest_ = rest_.subspan(sizeof(Digest));
    return *value;
  }

  std::string_view text() {
    const auto value = bytes::take_string(rest_);
    if (!value) throw damaged();
    return *value;
  }

  Reference reference(std::uint64_t objects) { return {static_cast<std::uint32_t>(below(objects)), below(kMaxSize)}; }

  // Every item takes at least a byte.
  std::uint64_t count() { return below(std::min<std::uint64_t>(rest_.size(), UINT32_MAX)); }

 private:
  bytes::Span rest_;
};

Object read_object(Reader& in, std::uint64_t objects, bool named) {
  constexpr auto kKinds = static_cast<std::uint64_t>(Object::Kind::kRuntimeVariable) + 1;
  Object object{.kind = static_cast<Object::Kind>(in.below(kKinds)),
                .digest = in.digest(),
                .size = in.below(kMaxSize),
                .slack = in.below(64)};
  for (std::uint64_t left = in.count(); left > 0; --left) {
    object.pointers.push_back({in.below(object.size), in.reference(objects)});
  }
  if (named) object.name = in.text();
  return object;
}

Function read_function(Reader& in, const Fingerprint& whole) {
  Function function{.name = in.text(), .wrapper = in.below(2) != 0, .exempt = in.below(2) != 0, .digest = in.digest()};
  for (std::uint64_t left = in.count(); left > 0; --left) function.files.push_back(in.below(whole.files.size()));
  for (std::uint64_t left = in.count(); left > 0; --left) {
    function.operands.push_back(in.reference(whole.objects.size()));
  }
  return function;
}

KnownBinary read_known_binary(Reader& in, bool named) {
  KnownBinary known{.digest = in.digest()};
  for (std::uint64_t left = in.count(); left > 0; --left) known.match.differing.emplace_back(in.text());
  for (std::uint64_t left = in.count(); left > 0; --left) {
    const std::string_view file = in.text();
    known.match.files.emplace(file, in.text());
  }
  for (std::uint64_t left = named ? in.count() : 0; left > 0; --left) {
    known.match.variables.push_back({std::string(in.text()), in.below(UINT64_MAX), in.below(kMaxSize)});
  }
  return known;
}

bytes::Span checked_body(bytes::Span message) {
  constexpr std::size_t kHeaderSize = kMagic.size() + 1;
  if (message.size() < kHeaderSize + sizeof(Digest) || !bytes::text(message).starts_with(kMagic)) throw damaged();
  if (message[kMagic.size()] != kVersion && message[kMagic.size()] != kVersionWithoutNames) {
    throw Error("the model's fingerprint of the compiled code is from another version of chanwatch", kRemedy);
  }
  const bytes::Span covered = message.first(message.size() - sizeof(Digest));
  if (bytes::load<Digest>(message, covered.size()) != digest_of(bytes::text(covered))) throw damaged();
  return covered.subspan(kHeaderSize);
}

}  // namespace

std::vector<std::uint8_t> encode(const Fingerprint& fingerprint) {
  Writer out;
  out.number(kVersion);
  out.text(fingerprint.go_version);
  out.list(fingerprint.files, [&](std::string_view file) { out.text(file); });
  out.list(fingerprint.objects, [&](const Object& object) {
    out.number(static_cast<std::uint64_t>(object.kind));
    out.digest(object.digest);
    out.number(object.size);
    out.number(object.slack);
    out.list(object.pointers, [&](const Object::Pointer& pointer) {
      out.number(pointer.offset);
      out.reference(pointer.target);
    });
    out.text(object.name);
  });
  out.list(fingerprint.functions, [&](const Function& function) {
    out.text(function.name);
    out.number(function.wrapper ? 1 : 0);
    out.number(function.exempt ? 1 : 0);
    out.digest(function.digest);
    out.list(function.files, [&](std::uint32_t file) { out.number(file); });
    out.list(function.operands, [&](const Reference& operand) { out.reference(operand); });
  });
  if (fingerprint.known) {
    out.digest(fingerprint.known->digest);
    out.list(fingerprint.known->match.differing, [&](std::string_view name) { out.text(name); });
    out.list(fingerprint.known->match.files, [&](const auto& names) {
      out.text(names.first);
      out.text(names.second);
    });
    out.list(fingerprint.known->match.variables, [&](const ProgramVariable& variable) {
      out.text(variable.name);
      out.number(variable.address);
      out.number(variable.size);
    });
  }
  out.digest(digest_of(bytes::text(out.message)));
  return std::move(out.message);
}

Fingerprint decode(std::span<const std::uint8_t> message) {
  Reader in(checked_body(message));
  const bool named = message[kMagic.size()] != kVersionWithoutNames;
  Fingerprint whole{.go_version = in.text()};
  for (std::uint64_t left = in.count(); left > 0; --left) whole.files.push_back(in.text());
  const std::uint64_t objects = in.count();
  while (whole.objects.size() < objects) whole.objects.push_back(read_object(in, objects, named));
  for (std::uint64_t left = in.count(); left > 0; --left) whole.functions.push_back(read_function(in, whole));
  if (!in.done()) whole.known = read_known_binary(in, named);
  if (!in.done()) throw damaged();
  return whole;
}

}  // namespace chanwatch::fingerprint
