#include "static/model/model_file.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <fstream>

#include "base/capnp.hpp"
#include "base/error.hpp"
#include "report/check_report.hpp"

// After base/capnp.hpp, which it needs.
#include "static/model/model.capnp.h"

namespace chanwatch {
namespace {

// A model file is this header, little-endian, then one packed Cap'n Proto message.
struct Header {
  std::array<char, 12> magic{'c', 'h', 'a', 'n', 'w', 'a', 't', 'c', 'h', '-', 'm', '\n'};
  std::uint32_t version = 1;
  std::uint64_t size = 0;      // Of the message.
  std::uint64_t checksum = 0;  // Its XXH3.
};

constexpr std::uint64_t largest_model = std::uint64_t{2} << 30;
constexpr std::size_t first_read = 16 << 20;
constexpr std::uint64_t most_expansion = 16;  // Packing shrinks a real model about twofold.
constexpr const char* infer_again = "make it again with `chanwatch infer`";

void write_routine(schema::Routine::Builder out, const Routine& routine) {
  out.setFunction(routine.function);
  out.setEntry(routine.entry);
  out.setFirst(routine.first);
  out.setEnd(routine.end);
  out.setFrameless(routine.frameless);
  write_each(out.initSites(routine.sites.size()), routine.sites, [](schema::Site::Builder to, const Site& site) {
    to.setFirstLine(site.first_line);
    to.setLastLine(site.last_line);
    to.setPoints(site.points);
    to.setResume(site.resume);
    to.setDefers(site.defers);
  });
}

void write_point(schema::Point::Builder out, const Point& point) {
  out.setAction(static_cast<std::uint8_t>(point.action));
  out.setIsCase(point.is_case);
  out.setHasDefault(point.has_default);
  out.setOptional(point.optional);
  out.setRecovers(point.recovers);
  out.setIndirect(point.indirect);
  out.setRoutine(point.routine);
  out.setLine(point.line);
  out.setTargets(point.targets);
  out.setNext(point.next);
  out.setSubject(point.subject);
  out.setPair(point.pair);
}

void write_function(schema::Function::Builder out, const ModelFunction& function) {
  out.setName(function.name);
  out.setFile(function.file);
  out.setLine(function.line);
  out.setOrigin(static_cast<std::uint8_t>(function.origin));
  out.setBuiltIn(function.built_in);
  set_each(out.initShapes(function.shapes.size()), function.shapes);
  out.setAlwaysActs(function.always_acts);
}

void write_object(schema::Object::Builder out, const Object& object) {
  out.setName(object.name);
  out.setFunction(object.function);
  out.setFile(object.file);
  out.setLine(object.line);
  out.setCapacity(object.capacity);
  out.setChannel(object.channel);
  out.setSingle(object.single);
  out.setEscaped(object.escaped);
  out.setHidden(object.hidden);
}

template <typename Record>
capnp::Data::Reader as_data(const std::vector<Record>& records) {
  static_assert(std::has_unique_object_representations_v<Record>);
  return {reinterpret_cast<const kj::byte*>(records.data()), records.size() * sizeof(Record)};
}

template <typename Record>
std::vector<Record> as_records(capnp::Data::Reader data) {
  std::vector<Record> records(data.size() / sizeof(Record));
  std::copy_n(data.begin(), records.size() * sizeof(Record), reinterpret_cast<kj::byte*>(records.data()));
  return records;
}

void write_slice(schema::Slice::Builder out, const slice::Slice& code) {
  out.setTypes(as_data(code.types));
  out.setCells(as_data(code.cells));
  out.setInstructions(as_data(code.instructions));
  out.setSites(as_data(code.sites));
  out.setCases(as_data(code.cases));
  out.setRegisters(as_data(code.registers));
  out.setFunctions(as_data(code.functions));
  out.setGlobals(as_data(code.globals));
  out.setClosings(as_data(code.closings));
  out.setWords(as_data(code.words));
  out.setKeys(code.keys);
  out.setTimers(code.timers);
  out.setBackground(code.background);
  out.setUnplaced(code.unplaced);
  out.setSignalled(code.signalled);
}

slice::Slice read_slice(schema::Slice::Reader in) {
  return {.types = as_records<slice::Type>(in.getTypes()),
          .cells = as_records<slice::Cell>(in.getCells()),
          .instructions = as_records<slice::Instruction>(in.getInstructions()),
          .sites = as_records<slice::Site>(in.getSites()),
          .cases = as_records<slice::Case>(in.getCases()),
          .registers = as_records<slice::Register>(in.getRegisters()),
          .functions = as_records<slice::Function>(in.getFunctions()),
          .globals = as_records<slice::Global>(in.getGlobals()),
          .closings = as_records<slice::Closing>(in.getClosings()),
          .words = as_records<std::uint32_t>(in.getWords()),
          .keys = in.getKeys(),
          .timers = in.getTimers(),
          .background = in.getBackground(),
          .unplaced = in.getUnplaced(),
          .signalled = in.getSignalled()};
}

void write_model(schema::Model::Builder out, const Model& model) {
  out.setProgram(model.program);
  out.setGoVersion(model.go_version);
  set_each(out.initFiles(model.files.size()), model.files);
  set_each(out.initBuiltInPackages(model.built_in_packages.size()), model.built_in_packages);
  set_each(out.initTexts(model.texts.size()), model.texts);
  write_each(out.initFunctions(model.functions.size()), model.functions, write_function);
  write_each(out.initRoutines(model.routines.size()), model.routines, write_routine);
  write_each(out.initPoints(model.points.size()), model.points, write_point);
  write_each(out.initObjects(model.objects.size()), model.objects, write_object);
  set_each(out.initListStarts(model.list_starts.size()), model.list_starts);
  set_each(out.initListItems(model.list_items.size()), model.list_items);
  out.setMain(model.main);
  out.setTimers(model.timers);
  out.setBackground(model.background);
  out.setUnbounded(model.unbounded);
  out.setFingerprint({model.fingerprint.data(), model.fingerprint.size()});
  out.setOffline(model.offline);
  write_slice(out.initSlice(), model.slice);
}

Model read_model(schema::Model::Reader in) {
  const auto number = [](std::uint32_t value) { return value; };
  const auto site = [](schema::Site::Reader from) {
    return Site{from.getFirstLine(), from.getLastLine(), from.getPoints(), from.getResume(), from.getDefers()};
  };
  const auto routine = [&](schema::Routine::Reader from) {
    return Routine{from.getFunction(), from.getEntry(),     from.getFirst(),
                   from.getEnd(),      from.getFrameless(), read_each(from.getSites(), site)};
  };
  const auto function = [](schema::Function::Reader from) {
    return ModelFunction{read_text(from.getName()),
                         from.getFile(),
                         from.getLine(),
                         static_cast<CodeOrigin>(from.getOrigin()),
                         from.getBuiltIn(),
                         read_each(from.getShapes(), read_text),
                         from.getAlwaysActs()};
  };
  const auto point = [](schema::Point::Reader from) {
    return Point{static_cast<Action>(from.getAction()),
                 from.getIsCase(),
                 from.getHasDefault(),
                 from.getOptional(),
                 from.getRecovers(),
                 from.getIndirect(),
                 from.getRoutine(),
                 from.getLine(),
                 from.getTargets(),
                 from.getNext(),
                 from.getSubject(),
                 from.getPair()};
  };
  const auto object = [](schema::Object::Reader from) {
    return Object{read_text(from.getName()), from.getFunction(), from.getFile(),    from.getLine(),  from.getCapacity(),
                  from.getChannel(),         from.getSingle(),   from.getEscaped(), from.getHidden()};
  };
  const capnp::Data::Reader fingerprint = in.getFingerprint();
  return {.program = read_text(in.getProgram()),
          .go_version = read_text(in.getGoVersion()),
          .files = read_each(in.getFiles(), read_text),
          .built_in_packages = read_each(in.getBuiltInPackages(), read_text),
          .texts = read_each(in.getTexts(), read_text),
          .functions = read_each(in.getFunctions(), function),
          .routines = read_each(in.getRoutines(), routine),
          .points = read_each(in.getPoints(), point),
          .objects = read_each(in.getObjects(), object),
          .list_starts = read_each(in.getListStarts(), number),
          .list_items = read_each(in.getListItems(), number),
          .main = in.getMain(),
          .timers = in.getTimers(),
          .background = in.getBackground(),
          .unbounded = read_text(in.getUnbounded()),
          .fingerprint = {fingerprint.begin(), fingerprint.end()},
          .offline = read_text(in.getOffline()),
          .slice = read_slice(in.getSlice())};
}

}  // namespace

std::string encode_model(const Model& model) {
  capnp::MallocMessageBuilder message;
  write_model(message.initRoot<schema::Model>(), model);
  kj::VectorOutputStream packed;
  capnp::writePackedMessage(packed, message);
  const auto body = packed.getArray().asChars();
  const Header header{.size = body.size(), .checksum = XXH3_64bits(body.begin(), body.size())};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(body.begin(), body.size());
}

void save_model(const Model& model, const std::filesystem::path& path) {
  std::error_code failure;
  const bool in_place = std::filesystem::is_other(path, failure) || std::filesystem::is_symlink(path, failure);
  const std::string written = in_place ? path.string() : fmt::format("{}.{}.tmp", path.string(), getpid());
  std::ofstream file(written, std::ios::binary);
  file << encode_model(model);
  file.close();
  if (!file || (!in_place && std::rename(written.c_str(), path.c_str()) != 0)) {
    const int cause = errno;
    if (!in_place) {
      std::filesystem::remove(written, failure);
    }
    errno = cause;
    throw system_error("cannot write the model " + path.string(), "name a file that can be written with -o");
  }
}

Model load_model(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw system_error("cannot open the model " + path.string(), "name a file that `chanwatch infer` wrote");
  }
  return decode_model(file, path.string());
}

Model decode_model(std::istream& file, const std::string& name) {
  const auto damaged = [&](const std::string& how) {
    return Error(fmt::format("the model {} is damaged: {}", name, how), infer_again);
  };
  Header header{.magic = {}};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (header.magic != Header{}.magic) {
    throw Error(name + " is not a chanwatch model", "name a file that `chanwatch infer` wrote");
  }
  if (header.version > Header{}.version) {
    throw Error(fmt::format("the model {} has format version {}, and this chanwatch reads up to {}", name,
                            header.version, Header{}.version),
                "upgrade chanwatch, or make the model again with this one");
  }
  if (header.version == 0 || header.size > largest_model) {
    throw damaged("its header is not valid");
  }
  // The header's word is not enough to allocate on.
  kj::Vector<char> body;
  while (body.size() < header.size) {
    const std::size_t had = body.size();
    body.resize(std::min<std::size_t>(header.size, std::max(2 * had, first_read)));
    if (!file.read(body.begin() + had, static_cast<std::streamsize>(body.size() - had))) {
      throw damaged("it is cut short");
    }
  }
  if (XXH3_64bits(body.begin(), body.size()) != header.checksum || file.peek() != std::ifstream::traits_type::eof()) {
    throw damaged("its checksum is wrong");
  }
  Model model;
  try {
    kj::ArrayInputStream stream(body.asPtr().asBytes());
    capnp::PackedMessageReader message(stream, {.traversalLimitInWords = header.size * most_expansion / 8 + 1024});
    model = read_model(message.getRoot<schema::Model>());
  } catch (const kj::Exception& error) {
    throw damaged(error.getDescription().cStr());
  }
  if (const std::string defect = find_model_defect(model); !defect.empty()) {
    throw damaged(defect);
  }
  if (!model.offline.empty() && !deserialise(model.offline)) {
    throw damaged("its offline verdicts cannot be read");
  }
  return model;
}

}  // namespace chanwatch
