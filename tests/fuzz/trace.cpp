// An input is a trace, or the bare messages of one, as `zstd -d` gives them.
#include "collector/recording/chunk_reader.hpp"
#include "collector/recording/codec.hpp"
#include "monitor/protocol/monitored_protocol.hpp"
#include "report/perfetto.hpp"
#include "session/replay/replayer.hpp"
#include "tests/fuzz/fixtures.hpp"
#include "tests/fuzz/targets.hpp"

namespace chanwatch::fuzz {
namespace {

namespace wire = record::wire;

std::string framed(std::string_view messages) {
  std::string file(record::bytes_of(record::FileHeader{}));
  std::vector<capnp::word> words(messages.size() / sizeof(capnp::word));
  std::ranges::copy(messages.substr(0, words.size() * sizeof(capnp::word)), reinterpret_cast<char*>(words.data()));
  for (std::size_t at = 0, sequence = 0; at < words.size();) {
    const kj::ArrayPtr<const capnp::word> rest(words.data() + at, words.size() - at);
    const std::size_t size = std::clamp<std::size_t>(capnp::expectedSizeInWordsFromPrefix(rest), 1, rest.size());
    const record::PackedChunk chunk =
        record::pack(messages.substr(at * sizeof(capnp::word), size * sizeof(capnp::word)));
    file.append(record::bytes_of(chunk.header(sequence++))).append(chunk.stored);
    at += size;
  }
  return file;
}

// With no binary to name them, types are taken for labels in turn.
std::shared_ptr<const MonitoredProtocol> monitored_protocol(const Opening& opening) {
  if (opening.contract.empty()) return nullptr;
  MonitoredProtocol monitored{protocol::decode_contract(opening.contract, "the input")};
  for (std::uint32_t role = 0; role < monitored.contract.roles.size(); ++role)
    monitored.probed.push_back(protocol::only(role));
  monitored.type_name = [labels = monitored.contract.labels](std::uint64_t descriptor) {
    const std::size_t index = descriptor / 32 % (labels.size() + 1);
    return "main." + (index < labels.size() ? labels[index].text : "Other");
  };
  return std::make_shared<const MonitoredProtocol>(std::move(monitored));
}

void replay(std::string_view file, const Model* model) {
  const Descriptor descriptor = file_with(file);
  Playback playback(descriptor.get(), "the input");
  const Opening& opening = playback.opening();
  const Subject subject{playback.symbols(), opening.standard_prefix, model, opening.match};
  std::ostringstream timeline_text;
  PerfettoTimeline perfetto(timeline_text, opening.program, opening.time);
  Timeline timeline(subject, [&](const TraceStep& step) {
    if (step.operation != "send" && step.operation != "receive") perfetto.add(step);
  });
  std::vector<Finding> findings;
  Replayer replayer(playback, subject,
                    {.own_model = false,
                     .with_traces = true,
                     .monitored = monitored_protocol(opening),
                     .timeline = &timeline,
                     .on_finding = [&](const Finding& finding) { perfetto.add(findings.emplace_back(finding)); }});
  render(findings, replayer.replay(), opening.wall_offset);
  perfetto.finish(replayer.end());
  for (GoroutineState& goroutine : timeline.goroutines()) replayer.monitor().add_verdicts(goroutine);
  if (findings.empty()) playback.match(fixture_model().fingerprint);
}

void read_trace_input(std::string_view input) {
  const std::string file =
      input.starts_with(record::bytes_of(record::FileHeader{})) ? std::string(input) : framed(input);
  replay(file, input.size() / sizeof(capnp::word) % 4 == 0 ? nullptr : &fixture_model());
}

std::string flat(capnp::MessageBuilder& message) {
  const kj::Array<capnp::word> words = capnp::messageToFlatArray(message);
  return {words.asChars().begin(), words.asChars().size()};
}

std::string opening_for(const Opening& opening, std::uint32_t outline_chunks) {
  capnp::MallocMessageBuilder message;
  wire::Opening::Builder out = message.initRoot<wire::Chunk>().initOpening();
  record::write_opening(out, opening);
  out.setOutlineChunks(outline_chunks);
  out.setImageSize(1 << 16);
  return flat(message);
}

// A fixture without its bulky parts.
std::vector<std::string> seeds_from(const std::string& name) {
  const Descriptor file = file_with(test::read_file(fixture(name)));
  record::ChunkReader chunks(file.get(), "the fixture", [](std::uint64_t, std::uint64_t) {});
  Opening opening = record::read_opening(chunks.next()->content.getOpening());
  opening.match.files.clear();
  std::vector<std::string> made{opening_for(opening, 0), opening_for(opening, 2)};
  while (const auto chunk = chunks.next()) {
    capnp::MallocMessageBuilder message;
    message.setRoot(chunk->content);
    const wire::Chunk::Builder copy = message.getRoot<wire::Chunk>();
    if (copy.asReader().isFacts()) {
      made[0] += flat(message);
      if (made.size() < 5) made.push_back(made[0]);
    } else if (copy.asReader().isImage() && made[1] == opening_for(opening, 2)) {
      made[1] += flat(message);
    } else if (copy.asReader().isCode()) {
      capnp::MallocMessageBuilder few;
      wire::Code::Builder code = few.initRoot<wire::Chunk>().initCode();
      code.initFiles(1).set(0, "main.go");
      code.initFunctions(1).setWithCaveats(0, chunk->content.getCode().getFunctions()[0]);
      made[1] += flat(few);
    }
  }
  made.push_back(framed(made[2]));
  return made;
}

std::vector<std::string> trace_seeds() {
  std::vector<std::string> made = seeds_from("depot.trace");
  made.push_back(seeds_from("sales.trace").front());
  return made;
}

}  // namespace

const Target trace{"trace", read_trace_input, trace_seeds};

}  // namespace chanwatch::fuzz
