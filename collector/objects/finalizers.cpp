#include "collector/objects/finalizers.hpp"

namespace chanwatch::objects {

Finalizers::Finalizers(const HeapCopy& copy) : copy_(copy), is_put_off_(copy.roots.size()) {
  const auto for_each_root = [&](auto visit) {
    for (const FinalizerRoots& finalizer : copy.finalizers) {
      const auto object = copy.image.slot_at(finalizer.object);
      for (std::size_t root = finalizer.begin; object && root < finalizer.end; ++root) {
        if (const auto given = copy.image.slot_at(Address(copy.roots[root]))) visit(object->id, root, given->id);
      }
    }
  };
  constexpr std::uint64_t several = UINT64_MAX;
  absl::flat_hash_map<std::uint64_t, std::uint64_t> owners;
  for_each_root([&](std::uint64_t object, std::size_t /*root*/, std::uint64_t given) {
    std::uint64_t& owner = owners.try_emplace(given, object).first->second;
    owner = owner == object ? object : several;
  });
  for_each_root([&](std::uint64_t object, std::size_t root, std::uint64_t given) {
    if (owners[given] == object) roots_[object].push_back(root);
  });
}

std::vector<std::uint64_t> Finalizers::put_off(Address pointer) {
  const auto slot = roots_.empty() ? std::nullopt : copy_.image.slot_at(pointer);
  const auto found = slot ? roots_.find(slot->id) : roots_.end();
  std::vector<std::uint64_t> words;
  for (const std::size_t root : found == roots_.end() ? std::span<std::size_t>() : found->second) {
    is_put_off_[root] = true;
    words.push_back(copy_.roots[root]);
  }
  return words;
}

}  // namespace chanwatch::objects
