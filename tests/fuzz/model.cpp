// An input is the message of a model file. The model is then used as `project` and `replay` use one.
#include <xxhash.h>

#include "base/error.hpp"
#include "collector/fingerprint/format.hpp"
#include "collector/recording/chunk.hpp"
#include "monitor/monitor.hpp"
#include "projection/automata/chart.hpp"
#include "projection/automata/render.hpp"
#include "tests/fuzz/fixtures.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

constexpr std::size_t magic_and_version = 16;
constexpr std::size_t header_size = 32;

Model decode(std::string_view message) {
  static const std::string start = encode_model({}).substr(0, magic_and_version);
  const std::array<std::uint64_t, 2> rest{message.size(), XXH3_64bits(message.data(), message.size())};
  std::istringstream file(start + std::string(record::bytes_of(rest)) + std::string(message));
  return decode_model(file, "the input");
}

void read_fingerprint(std::vector<std::uint8_t> message) {
  const std::uint64_t checksum = XXH3_64bits(message.data(), message.size());
  std::ranges::copy(record::bytes_of(checksum), std::back_inserter(message));
  try {
    fingerprint::decode(message);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the rest of the model is still worth using.
  }
}

struct Recorded {
  Recorded() {
    while (std::optional<Record> record = playback.next()) records.push_back(std::move(*record));
  }

  Descriptor file = file_with(test::read_file(fixture("depot.trace")));
  Playback playback{file.get(), "the fixture"};
  std::vector<Record> records;
};

void monitor_with(const Model& model) {
  static const Recorded recorded;
  const Opening& opening = recorded.playback.opening();
  const Subject subject{recorded.playback.symbols(), opening.standard_prefix, &model, opening.match};
  Monitor monitor(subject, {.from_start = true});
  for (const Record& record : recorded.records) {
    if (const auto* events = std::get_if<Events>(&record)) monitor.on_events(*events);
    if (const auto* fault = std::get_if<Fault>(&record)) monitor.on_fault(*fault);
    if (const auto* look = std::get_if<Look>(&record)) monitor.on_look(*look);
  }
  const ModelCharts charts(model);
  for (const Finding& finding : monitor.take_findings()) charts.at(finding.site);
  monitor.summary();
}

void read_model_input(std::string_view input) {
  const Model model = decode(input);
  read_fingerprint(model.fingerprint);
  std::ostringstream out;
  write_text(out, model, find_entries(model), 20);
  monitor_with(model);
  if (const std::optional<CheckReport> offline = deserialise(model.offline)) {
    render(offline->findings, {}, 0);
    TextReport(false, {}).describe(offline->summary);
  }
}

// Most of a model is its fingerprint, and the names of functions that do nothing.
std::vector<std::string> model_seeds() {
  Model model = fixture_model();
  fingerprint::Fingerprint small = fingerprint::decode(fixture_model().fingerprint);
  small.functions.resize(2);
  small.objects.resize(8);
  for (fingerprint::Object& object : small.objects) std::ranges::fill(object.pointers, fingerprint::Object::Pointer{});
  for (fingerprint::Function& function : small.functions) function = {function.name, false, false, 1, {0}, {{1}}};
  small.files.resize(1);
  model.fingerprint = fingerprint::encode(small);
  model.fingerprint.resize(model.fingerprint.size() - sizeof(std::uint64_t));
  for (ModelFunction& function : model.functions) {
    if (function.origin == CodeOrigin::Standard) function.name = "f";
  }
  return {encode_model(model).substr(header_size)};
}

}  // namespace

const Target model{"model", read_model_input, model_seeds};

}  // namespace chanwatch::fuzz
