#include "collector/recording/codec.hpp"

namespace chanwatch::record {
namespace {

constexpr std::size_t most_operations = 64;
constexpr std::uint64_t most_decoded_bytes = 256 << 20;

struct Writer {
  wire::Record::Builder out;

  void operator()(Gap) { out.setGap(); }
  void operator()(const Events& events) { write_events(out.initEvents(), events); }
  void operator()(const Look& look) { write_look(out.initLook(), look); }

  void operator()(const Fault& fault) {
    wire::Fault::Builder to = out.initFault();
    to.setTime(fault.time);
    to.setGoroutine(fault.goroutine.value());
    to.setChannel(fault.channel.value());
    to.setCreatedAt(fault.created_at.value());
    to.setLost(fault.lost);
    to.setKind(fault.kind);
    auto pcs = to.initPcs(fault.stack().size());
    for (unsigned index = 0; index < pcs.size(); ++index) pcs.set(index, fault.pcs[index].value());
  }

  void operator()(const TracingChange& change) {
    wire::Tracing::Builder to = out.initTracing();
    to.setTime(change.time);
    set_each(to.initTraced(change.tracing.traced.size()), change.tracing.traced);
    write_each(to.initShed(change.tracing.shed.size()), change.tracing.shed,
               [](wire::Tracing::Shed::Builder each, const Tracing::Shed& shed) {
                 each.setOperation(shed.operation);
                 each.setTracedSites(shed.traced_sites);
                 each.setSites(shed.sites);
               });
  }

  void operator()(const Closing& closing) {
    wire::Closing::Builder to = out.initClosing();
    to.setTime(closing.time);
    to.setDropped(closing.dropped);
    to.setInconclusive(closing.inconclusive);
    to.setTargetSeconds(closing.target_seconds);
    to.setCutShort(closing.cut_short);
    if (closing.cost) {
      wire::Closing::Cost::Builder cost = to.initCost();
      cost.setProbeHits(closing.cost->probe_hits);
      cost.setProbeSeconds(closing.cost->probe_seconds);
      cost.setOwnSeconds(closing.cost->own_seconds);
      cost.setTargetSeconds(closing.cost->target_seconds);
      cost.setSeconds(closing.cost->seconds);
    }
  }
};

Fault read_fault(wire::Fault::Reader in) {
  require(in.getKind() <= CW_ALL_ASLEEP && in.getPcs().size() <= CW_FAULT_FRAMES, "a fault is of no known kind");
  Fault fault{
      in.getTime(), GoroutineId(in.getGoroutine()), Address(in.getChannel()), Pc(in.getCreatedAt()), in.getLost(),
      in.getKind()};
  for (const std::uint64_t pc : in.getPcs()) fault.pcs[fault.depth++] = Pc(pc);
  return fault;
}

TracingChange read_tracing(wire::Tracing::Reader in) {
  require(in.getTraced().size() + in.getShed().size() <= most_operations, "it names too many operations");
  const auto shed = [](wire::Tracing::Shed::Reader from) {
    return Tracing::Shed{read_text(from.getOperation()), from.getTracedSites(), from.getSites()};
  };
  return {in.getTime(), {read_each(in.getTraced(), read_text), read_each(in.getShed(), shed)}};
}

Closing read_closing(wire::Closing::Reader in) {
  Closing closing{in.getTime(), in.getDropped(),       read_text(in.getInconclusive()),
                  {},           in.getTargetSeconds(), read_text(in.getCutShort())};
  if (const wire::Closing::Cost::Reader cost = in.getCost(); in.hasCost()) {
    closing.cost = {cost.getProbeHits(), cost.getProbeSeconds(), cost.getOwnSeconds(), cost.getTargetSeconds(),
                    cost.getSeconds()};
  }
  return closing;
}

}  // namespace

void write_record(wire::Record::Builder out, const Record& record) { std::visit(Writer{out}, record); }

Record read_record(wire::Record::Reader in) {
  switch (in.which()) {
    case wire::Record::GAP:
      return Gap{};
    case wire::Record::EVENTS:
      return read_events(in.getEvents());
    case wire::Record::FAULT:
      return read_fault(in.getFault());
    case wire::Record::LOOK:
      return read_look(in.getLook());
    case wire::Record::TRACING:
      return read_tracing(in.getTracing());
    case wire::Record::CLOSING:
      return read_closing(in.getClosing());
  }
  throw Malformed("a record is of no known kind");
}

bool fits_in_memory(capnp::List<wire::Record>::Reader records) {
  std::uint64_t bytes = 0;
  for (const wire::Record::Reader record : records) {
    bytes += record.isLook() ? decoded_bytes(record.getLook()) : 0;
    bytes += record.isEvents() ? record.getEvents().getCount() * sizeof(Event) : 0;
  }
  return bytes <= most_decoded_bytes;
}

void write_opening(wire::Opening::Builder out, const Opening& opening) {
  out.setProgram(opening.program);
  out.setTime(opening.time);
  out.setWallOffset(opening.wall_offset);
  out.setStandardPrefix(opening.standard_prefix);
  out.setFromStart(opening.from_start);
  out.setThrifty(opening.budgeted);
  out.setOneVerdict(opening.one_verdict);
  out.setStall(opening.stall);
  out.setPid(opening.pid);
  out.setContainer(opening.container);
  out.setContract(opening.contract);
  set_each(out.initDiffering(opening.match.differing.size()), opening.match.differing);
  auto file = out.initFiles(opening.match.files.size());
  for (unsigned index = 0; const auto& [in_binary, in_model] : opening.match.files) {
    file[index].setInBinary(in_binary);
    file[index++].setInModel(in_model);
  }
}

Opening read_opening(wire::Opening::Reader in) {
  Opening opening{.program = read_text(in.getProgram()),
                  .time = in.getTime(),
                  .wall_offset = in.getWallOffset(),
                  .standard_prefix = read_text(in.getStandardPrefix()),
                  .from_start = in.getFromStart(),
                  .budgeted = in.getThrifty(),
                  .one_verdict = in.getOneVerdict(),
                  .stall = in.getStall(),
                  .match = {read_each(in.getDiffering(), read_text)},
                  .pid = in.getPid(),
                  .container = read_text(in.getContainer()),
                  .contract = read_text(in.getContract())};
  for (const wire::FileName::Reader file : in.getFiles()) {
    opening.match.files.emplace(read_text(file.getInBinary()), read_text(file.getInModel()));
  }
  return opening;
}

}  // namespace chanwatch::record
