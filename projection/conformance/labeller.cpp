#include "projection/conformance/labeller.hpp"

#include <algorithm>

namespace chanwatch::protocol {

Labeller::Labeller(const Contract& contract, role::Operations& operations)
    : contract_(contract), operations_(operations), sends_(contract.labels.size()) {
  const ir::Program& program = operations.program();
  std::set<ir::TypeId> sent;
  for (const role::Operation& operation : operations.all()) {
    sent.insert(operation.types.begin(), operation.types.end());
  }
  // A program that sends a type has chosen between it and its pointer.
  std::set<std::uint32_t> met;
  std::vector<std::pair<ir::TypeId, std::uint32_t>> others;
  for (ir::TypeId type = 0; type < std::ssize(program.types); ++type) {
    const Labels* labels = contract.labels_of({operations.name_of_type(type)});
    if (labels == nullptr || labels->empty() || program.types[type].kind == ir::TypeKind::Interface) {
      continue;
    }
    if (sent.contains(type)) {
      met.insert(labels->front());
      operations.expect(type);
    } else {
      others.emplace_back(type, labels->front());
    }
  }
  for (const auto& [type, label] : others) {
    if (!met.contains(label) && !program.types[type].name.empty()) {
      operations.expect(type);
    }
  }
  for (const role::Operation& operation : operations.all()) {
    const auto is_label = [&](ir::TypeId type) { return !of_message(operation, type).labels.empty(); };
    if (operation.is_dynamic && operations.name_of_type(operation.element).find('.') != std::string::npos &&
        !program.types[operation.element].methods.empty() && std::ranges::any_of(operation.types, is_label)) {
      carriers_.insert(operation.element);
    }
    for (const ir::TypeId type : operation.types.empty() ? std::vector{ir::none} : operation.types) {
      if (operation.action != Action::Receive) {
        const Reading reading = operation.action == Action::Send ? of_message(operation, type) : of_closing(operation);
        for (const std::uint32_t label : reading.labels) {
          sends_[label].push_back(&operation);
        }
      }
    }
  }
}

template <typename Read>
Labeller::Reading Labeller::by_each_name(const role::Operation& operation, Read read) const {
  std::set<Labels> meanings;
  for (const role::Channel channel : operation.channels) {
    meanings.insert(read(operations_.name_of(channel)));
  }
  Reading reading{meanings.empty() ? Labels() : *meanings.rbegin(), meanings.size() > 1};
  reading.text = contract_.text_of(reading.labels);
  return reading;
}

Labeller::Reading Labeller::of_message(const role::Operation& operation, ir::TypeId held) const {
  const std::string dynamic_type = operations_.name_of_type(held);
  const std::string element_type = operations_.name_of_type(operation.element);
  Reading reading = by_each_name(operation, [&](const std::string& made_as) {
    const Labels* labels = contract_.labels_of({dynamic_type, element_type, made_as, operation.subject});
    return labels == nullptr ? Labels() : *labels;
  });
  if (reading.labels.empty()) {
    reading.text = dynamic_type.empty() ? "a message" : dynamic_type;
  }
  return reading;
}

Labeller::Reading Labeller::of_closing(const role::Operation& operation) const {
  const bool is_only_closed = operations_.on(operation.channels, Action::Send).empty();
  return by_each_name(operation, [&](const std::string& made_as) {
    const Contract::Closing closing =
        contract_.closing_of({"", operations_.name_of_type(operation.element), made_as, operation.subject});
    return closing.is_certain || is_only_closed ? closing.labels : Labels();
  });
}

bool Labeller::is_exempt(const role::Operation& operation) const {
  return std::ranges::all_of(operation.channels, [&](role::Channel channel) {
    const Labels* labels = contract_.labels_of({"", "", operations_.name_of(channel), operation.subject});
    return labels != nullptr && labels->empty();
  });
}

bool Labeller::is_carrier(const role::Operation& operation) const {
  const auto has_labels = [&](const role::Operation* send) {
    return std::ranges::any_of(send->types, [&](ir::TypeId type) { return !of_message(*send, type).labels.empty(); });
  };
  return operation.is_dynamic && !is_exempt(operation) &&
         (carriers_.contains(operation.element) ||
          std::ranges::any_of(operations_.on(operation.channels, Action::Send), has_labels));
}

bool Labeller::matters(const role::Operation& operation) const {
  return has_label(operation) || (operation.action == Action::Close &&
                                  std::ranges::any_of(operations_.on(operation.channels, Action::Send),
                                                      [&](const role::Operation* send) { return has_label(*send); }));
}

bool Labeller::has_label(const role::Operation& operation) const {
  if (operation.is_reflected) {
    return !operation.channels.empty();
  }
  const auto is_label = [&](ir::TypeId type) { return !of_message(operation, type).labels.empty(); };
  return (operation.action != Action::Send && !of_closing(operation).labels.empty()) ||
         (operation.action != Action::Close &&
          (is_label(ir::none) || std::ranges::any_of(operation.types, is_label) || is_carrier(operation)));
}

}  // namespace chanwatch::protocol
