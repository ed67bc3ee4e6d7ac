#include "static/fragments/translate/slots.hpp"

namespace chanwatch::fragments {

NodeId Slots::class_of(NodeId cell) const {
  for (auto above = classes_.find(cell); above != classes_.end(); above = classes_.find(cell)) {
    cell = above->second;
  }
  return cell;
}

std::int32_t Slots::slot_of(const std::vector<NodeId>& cells, Demand& demand) {
  const NodeId first = class_of(cells.front());
  demand.want_all(cells);
  for (const NodeId cell : cells) {
    if (const NodeId other = class_of(cell); other != first) {
      classes_[other] = first;
      demand.note_change(true);
    }
  }
  const auto slot = slots_.find(first);
  return slot == slots_.end() ? 0 : slot->second;
}

std::int32_t Slots::shared_slot(const std::string& purpose, Demand& demand) {
  const auto [known, added] = shared_slots_.try_emplace(purpose, shared_slots_.size());
  demand.note_change(added);
  return known->second;
}

void Slots::assign(const Scope& scope, const Demand& demand) {
  constexpr ObjectId shared_record = ir::none;
  std::map<NodeId, std::vector<ObjectId>> records;  // By class.
  for (ObjectId id = 0; id < std::ssize(scope.objects()); ++id) {
    const Object& object = scope.objects()[id];
    for (const auto& [offset, cell] : object.cells) {
      if (demand.wants(cell)) {
        records[class_of(cell)].push_back(object.kind == Object::Kind::Global ? shared_record : id);
      }
    }
  }
  slots_.clear();
  std::set<std::pair<ObjectId, std::int32_t>> taken;
  for (const auto& [purpose, slot] : shared_slots_) {
    taken.emplace(shared_record, slot);
  }
  for (const auto& [cells, holders] : records) {
    std::int32_t slot = 0;
    while (std::ranges::any_of(holders, [&](ObjectId holder) { return taken.contains({holder, slot}); })) {
      ++slot;
    }
    const bool distinct =
        std::ranges::all_of(holders, [&](ObjectId holder) { return taken.emplace(holder, slot).second; });
    slots_[cells] = distinct ? slot : -1;
  }
}

}  // namespace chanwatch::fragments
