#include "monitor/protocol/labeller.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::size_t most_kept = 100'000;

}  // namespace

const Labeller::Reading& Labeller::read(const Operation& operation) {
  if (const auto known = readings_.find(operation); known != readings_.end()) {
    return known->second;
  }
  if (readings_.size() >= most_kept) {
    readings_.clear();
  }
  return readings_.emplace(operation, work_out(operation)).first->second;
}

// The makes of one statement run from left to right, and line tables have no columns.
void Labeller::saw_make(Pc pc) {
  if (code_.subject().model == nullptr || makes_.contains(pc) || makes_.size() >= most_kept) {
    return;
  }
  std::string line;
  for (const SourceFrame& frame : code_.frames_of(pc)) {
    line += fmt::format("{}:{} ", frame.function, frame.line);
  }
  makes_[pc] = makes_by_line_[line]++;
}

std::vector<ObjectId> Labeller::objects_made_at(Pc pc) const {
  const Model& model = *code_.subject().model;
  const std::vector<SourceFrame> frames = code_.frames_of(pc);
  const auto ordinal = makes_.find(pc);
  if (frames.empty() || ordinal == makes_.end()) {
    return {};
  }
  std::map<RoutineId, std::set<PointId>> makes;
  for (const PointId id : code_.points_on_line(frames.front())) {
    if (model.points[id].action == Action::Make && model.points[id].line == frames.front().line) {
      makes[model.points[id].routine].insert(id);
    }
  }
  std::vector<ObjectId> objects;
  for (const auto& [routine, points] : makes) {
    const PointId point = *std::next(points.begin(), static_cast<std::ptrdiff_t>(ordinal->second % points.size()));
    std::ranges::copy(model.list(model.points[point].targets), std::back_inserter(objects));
  }
  return objects;
}

Labeller::Names Labeller::channel_names(const Operation& operation) const {
  const std::vector<SourceFrame> frames = code_.frames_of(operation.pc);
  if (code_.subject().model == nullptr || !code_.subject().match.differing.empty() || frames.empty()) {
    return {};
  }
  const Model& model = *code_.subject().model;
  const std::vector<ObjectId> made = objects_made_at(operation.made_at);
  std::vector<PointId> points = code_.points_on_line(frames.front());
  for (std::size_t index = 0; index < points.size(); ++index) {
    if (const Point& point = model.points[points[index]]; point.action == Action::Select) {
      std::ranges::copy_if(model.list(point.next), std::back_inserter(points),
                           [&](PointId next) { return model.points[next].is_case; });
    }
  }
  Names names;
  const auto add = [&](ObjectId id, std::string_view used_as) {
    const Object& object = model.objects[id];
    const bool is_own = object.function == no_id || model.functions[object.function].origin != CodeOrigin::Standard;
    names.emplace(is_own ? std::string_view(object.name) : "", is_own ? used_as : "");
  };
  for (const PointId id : points) {
    const Point& point = model.points[id];
    for (const ObjectId object : model.list(point.action == operation.action ? point.targets : 0)) {
      if (made.empty() || std::ranges::count(made, object) != 0) {
        add(object, model.texts[point.subject]);
      }
    }
  }
  if (names.empty()) {
    std::ranges::for_each(made, [&](ObjectId object) { add(object, ""); });
  }
  return names;
}

Labeller::Reading Labeller::work_out(const Operation& operation) {
  const protocol::Contract& contract = monitored_.contract;
  const std::string element = monitored_.type_name(operation.element_type);
  const std::string held = monitored_.type_name(operation.dynamic_type.value_or(0));
  const std::vector<SourceFrame> frames = code_.frames_of(operation.pc);
  Reading reading{.is_foreign = frames.empty() || (code_.is_standard(frames.front()) &&
                                                   frames.front().function.find("reflect") == std::string_view::npos),
                  .is_signal = element == "struct {}",
                  .is_of_own_interface = operation.dynamic_type && element.find('.') != std::string::npos,
                  .text = operation.dynamic_type ? (held.empty() ? "a message" : held) : element};
  const protocol::Labels* labels = contract.labels_of({held, element});
  if (labels != nullptr && !reading.is_foreign) {
    typed_.insert(labels->begin(), labels->end());
  }
  reading.closing = contract.closing_of({held, element});
  std::set<std::pair<const protocol::Labels*, protocol::Labels>> meanings;
  const Names names = channel_names(operation);
  for (const auto& [made_as, used_as] : names) {
    meanings.emplace(contract.labels_of({held, element, made_as, used_as}),
                     contract.closing_of({held, element, made_as, used_as}).labels);
  }
  if (meanings.size() == 1) {
    labels = meanings.begin()->first;
    reading.closing = contract.closing_of({held, element, names.begin()->first, names.begin()->second});
  }
  reading.is_unnamed = labels == nullptr && meanings.size() != 1 && !(reading.is_of_own_interface && !held.empty());
  reading.is_foreign = reading.is_foreign || (labels != nullptr && labels->empty());
  if (labels != nullptr) {
    reading.labels = *labels;
    reading.text = contract.text_of(*labels);
  }
  return reading;
}

protocol::Labels Labeller::guesses(const Reading& reading) const {
  protocol::Labels labels;
  for (std::uint32_t label = 0; label < monitored_.contract.labels.size(); ++label) {
    if (!typed_.contains(label) && (!reading.is_signal || monitored_.contract.labels[label].is_bare)) {
      labels.push_back(label);
    }
  }
  return labels;
}

}  // namespace chanwatch
