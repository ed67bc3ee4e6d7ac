#include <algorithm>
#include <set>

#include "base/go_names.hpp"
#include "collector/binary/elf_image.hpp"
#include "collector/fingerprint/data_match.hpp"
#include "collector/fingerprint/fingerprint.hpp"
#include "collector/fingerprint/identity.hpp"

namespace chanwatch {
namespace fingerprint {
namespace {

// A function of the binary and its namesake in the reference. One of them may be missing.
struct Pair {
  const FunctionCode* code = nullptr;
  const Function* reference = nullptr;

  std::string_view name() const { return code != nullptr ? code->function->name : reference->name; }
  bool exempt() const { return (code == nullptr || code->exempt) && (reference == nullptr || reference->exempt); }
  bool complete() const { return code != nullptr && reference != nullptr; }
  bool same_code() const {
    return complete() && code->digest == reference->digest && code->operands.size() == reference->operands.size();
  }
};

// A function shares its name with its ABI wrapper. Any other namesakes are paired in order.
std::vector<Pair> pair_by_name(std::span<const FunctionCode> functions, const Fingerprint& whole) {
  std::multimap<std::pair<std::string_view, bool>, const Function*> unpaired;
  for (const Function& function : whole.functions) {
    unpaired.emplace(std::pair(function.name, function.wrapper), &function);
  }
  std::vector<Pair> pairs;
  for (const FunctionCode& code : functions) {
    const std::pair key(code.function->name, code.function->wrapper);
    Pair& pair = pairs.emplace_back(Pair{.code = &code});
    if (const auto found = unpaired.lower_bound(key); found != unpaired.end() && found->first == key) {
      pair.reference = found->second;
      unpaired.erase(found);
    }
  }
  for (const auto& [key, function] : unpaired) pairs.push_back({.reference = function});
  return pairs;
}

// External linking adds runtime/cgo to a program without cgo, and with it what that package imports.
bool only_one_links_cgo(const std::vector<Pair>& pairs) {
  const auto is_cgo = [](const Pair& pair) { return is_in_package(pair.name(), "runtime/cgo"); };
  return std::ranges::any_of(pairs, is_cgo) &&
         std::ranges::none_of(pairs, [&](const Pair& pair) { return is_cgo(pair) && pair.complete(); });
}

bool is_imported_by_cgo(std::string_view function) {
  return is_in_package(function, "sync") || is_in_package(function, "sync/atomic") ||
         function.starts_with("type:.eq.") || is_in_package(function, "internal/sync");
}

void pair_files(const Pair& pair, const Fingerprint& whole, std::size_t count, CodeMatch& match) {
  count = std::min({count, pair.code->files.size(), pair.reference->files.size()});
  for (std::size_t i = 0; i < count; ++i) {
    const std::string_view file = pair.code->files[i];
    const std::string_view reference_file = whole.files[pair.reference->files[i]];
    if (!file.empty() && !match.files.contains(file) && base_name(file) == base_name(reference_file)) {
      match.files.emplace(file, reference_file);
    }
  }
}

std::set<std::string_view> differing_functions(const Fingerprint& whole, const GoBinary& binary,
                                               const std::vector<Pair>& pairs, DataMatch& data) {
  const bool same_release = whole.go_version == binary.build().go_version;
  const bool cgo_added = same_release && only_one_links_cgo(pairs);
  std::set<std::string_view> differing;
  for (std::uint32_t index = 0; index < pairs.size(); ++index) {
    const Pair& pair = pairs[index];
    // The package's code is not compared, but it is what places the table of handles.
    const bool places_variables = pair.same_code() && is_in_package(pair.name(), "runtime/cgo");
    if (same_release && pair.exempt() && !places_variables) continue;
    if (cgo_added && !pair.complete() && is_imported_by_cgo(pair.name())) continue;
    if (!pair.same_code()) {
      differing.insert(pair.name());
      continue;
    }
    for (std::size_t i = 0; i < pair.code->operands.size(); ++i) {
      data.claim(index, pair.reference->operands[i], pair.code->operands[i].address);
    }
  }
  for (const std::uint32_t index : data.refuted_functions()) {
    if (!same_release || !pairs[index].exempt()) differing.insert(pairs[index].name());
  }
  return differing;
}

CodeMatch compare(const Fingerprint& whole, const GoBinary& binary, std::span<const FunctionCode> functions,
                  Scalars scalars) {
  const auto pairs = pair_by_name(functions, whole);
  DataMatch data(whole.objects, binary, functions, scalars);
  const auto differing = differing_functions(whole, binary, pairs, data);
  CodeMatch match{.differing = {differing.begin(), differing.end()}, .variables = data.variables()};

  // Equal code comes from its files in the same order. Of other code, only the function's own file is certain.
  for (const auto& pair : pairs) {
    if (pair.same_code()) pair_files(pair, whole, SIZE_MAX, match);
  }
  for (const auto& pair : pairs) {
    if (pair.complete()) pair_files(pair, whole, 1, match);
  }
  return match;
}

CodeMatch compare(const Fingerprint& whole, const GoBinary& binary) {
  return compare(whole, binary, read_function_code(binary), Scalars::kPresent);
}

}  // namespace
}  // namespace fingerprint

std::uint64_t digest_of_segments(const GoBinary& binary) {
  fingerprint::Hasher hasher;
  for (const ElfImage::Segment& segment : binary.image().segments()) {
    hasher.add(segment.address);
    hasher.add(bytes::text(segment.data));
  }
  return hasher.digest();
}

std::vector<std::uint8_t> remember_match(std::span<const std::uint8_t> fingerprint, const GoBinary& binary) {
  auto whole = fingerprint::decode(fingerprint);
  whole.known = {digest_of_segments(binary), fingerprint::compare(whole, binary)};
  return fingerprint::encode(whole);
}

CodeMatch match_fingerprint(std::span<const std::uint8_t> fingerprint, const GoBinary& binary) {
  auto whole = fingerprint::decode(fingerprint);
  if (whole.known && whole.known->digest == digest_of_segments(binary)) {
    return std::move(whole.known->match);
  }
  return fingerprint::compare(whole, binary);
}

CodeMatch match_outline(std::span<const std::uint8_t> fingerprint, const GoBinary& outline,
                        std::span<const fingerprint::FunctionCode> functions, std::uint64_t segments_digest) {
  auto whole = fingerprint::decode(fingerprint);
  if (whole.known && whole.known->digest == segments_digest) return std::move(whole.known->match);
  return fingerprint::compare(whole, outline, functions, fingerprint::Scalars::kLeftOut);
}

}  // namespace chanwatch
