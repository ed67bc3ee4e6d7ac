#include "static/inference/tables.hpp"

#include <algorithm>

#include "static/go/instructions.hpp"

namespace chanwatch::inference {
namespace {

void sort_and_deduplicate(std::vector<std::uint32_t>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace

ListId Tables::add_list(std::vector<std::uint32_t> items) {
  if (items.empty()) {
    return 0;
  }
  sort_and_deduplicate(items);
  model_.list_items.insert(model_.list_items.end(), items.begin(), items.end());
  model_.list_starts.push_back(static_cast<std::uint32_t>(model_.list_items.size()));
  return static_cast<ListId>(model_.list_starts.size() - 2);
}

ListId Tables::shared_list(std::vector<std::uint32_t> items) {
  sort_and_deduplicate(items);
  const auto [known, added] = lists_.try_emplace(items);
  if (added) {
    known->second = add_list(std::move(items));
  }
  return known->second;
}

std::uint32_t Tables::text(std::string_view text) {
  const auto [known, added] = texts_.try_emplace(std::string(text), model_.texts.size());
  if (added) {
    model_.texts.emplace_back(text);
  }
  return known->second;
}

ListId Tables::objects(alias::NodeId node) {
  const alias::ConstraintGraph& graph = analysis_.graph();
  const auto [known, added] = object_lists_.try_emplace(graph.representative(node));
  if (added) {
    const alias::SparseSet locations = analysis_.escapes().with_retyped(graph.members(node));
    std::vector<ObjectId> found;
    locations.for_each([&](alias::Location location) { found.push_back(object(location)); });
    known->second = shared_list(std::move(found));
  }
  return known->second;
}

ListId Tables::objects_among(const alias::SparseSet& locations) {
  std::vector<ObjectId> found;
  for (const auto& [location, id] : objects_) {
    if (locations.contains(location)) {
      found.push_back(id);
    }
  }
  return shared_list(std::move(found));
}

bool Tables::may_be_overwritten(alias::NodeId node) const {
  bool found = false;
  analysis_.graph().members(node).for_each(
      [&](alias::Location location) { found = found || analysis_.escapes().is_overwritten(location); });
  return found;
}

ObjectId Tables::object(alias::Location location) {
  const auto [known, added] = objects_.try_emplace(location, model_.objects.size());
  if (!added) {
    return known->second;
  }
  const ir::Program& program = analysis_.program();
  const alias::HeapObject& whole = analysis_.heap().object_at(location);
  const bool channel = whole.kind == alias::ObjectKind::Channel;
  const alias::NodeId escaped = channel ? analysis_.escapes().channels() : analysis_.escapes().primitives();
  Object object{.name = program.types[whole.type].name,
                .channel = channel,
                .escaped = analysis_.graph().members(escaped).contains(location),
                .hidden = hidden_.contains(location)};
  if (whole.global != ir::none) {
    const ir::Global& global = program.globals[whole.global];
    object.name = global.name;
    object.file = global.file;
    object.line = global.line;
    object.single = true;
  } else if (whole.maker != alias::no_instance) {
    object.function = analysis_.instances()[whole.maker].function;
    const ir::Function& function = program.functions[object.function];
    const ir::Value& made = function.values[whole.site];
    object.file = channel ? made.file : function.file;
    object.line = made.line;
    object.single = (channel || made.op == ir::Op::Alloc) && calls_.runs_at_most_once(whole.maker, whole.site);
    if (const auto make = ir::as_if<ir::MakeChan>(made)) {
      object.name = make->name.empty() ? object.name : std::string(make->name);
      object.capacity = ir::integer_constant(function.values[make->capacity]).value_or(object.capacity);
    }
  }
  for (const alias::Layout::Part& part : analysis_.layout().parts(whole.type)) {
    object.single = object.single && !(part.repeated && whole.first + part.offset == location);
  }
  object.single = object.single && !analysis_.escapes().is_overwritten(location);
  model_.objects.push_back(std::move(object));
  return known->second;
}

}  // namespace chanwatch::inference
