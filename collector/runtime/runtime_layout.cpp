#include "collector/runtime/runtime_layout.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "collector/arch/operands.hpp"
#include "collector/binary/bytes.hpp"
#include "collector/binary/go_types.hpp"

namespace chanwatch {
namespace {

using Offset = RuntimeLayout::Offset;
using Use = Operands::Use;
constexpr std::uint64_t word = 8;

// One struct of the runtime. Asking for a field checks its size.
class Struct {
 public:
  Struct(const GoBinary& binary, const std::string& name)
      : binary_(binary), name_("runtime." + name), layout_(binary.runtime_struct(name_)) {
    if (layout_ == nullptr) refuse_runtime(binary, "it does not describe " + name_);
  }

  std::uint64_t size() const { return layout_->size; }
  bool has(std::string_view field) const { return layout_->fields.contains(field); }

  Offset operator()(std::string_view field, std::uint64_t size = word) const {
    const auto found = layout_->fields.find(field);
    if (found == layout_->fields.end() || found->second.size != size || found->second.offset + size > layout_->size) {
      refuse_runtime(binary_, name_ + " has no field " + std::string(field) + " of " + std::to_string(size) + " bytes");
    }
    return found->second.offset;
  }

  // A field whose size differs between releases.
  RuntimeLayout::Extent extent(std::string_view field) const {
    const auto found = layout_->fields.find(field);
    if (found == layout_->fields.end()) refuse_runtime(binary_, name_ + " has no field " + std::string(field));
    return {found->second.offset, found->second.size};
  }

 private:
  const GoBinary& binary_;
  std::string name_;
  const StructLayout* layout_;
};

void read_scheduler(const GoBinary& binary, RuntimeLayout& layout) {
  const Struct g(binary, "g");
  const Struct gobuf(binary, "gobuf");
  const Offset saved = g("sched", gobuf.size());
  const Offset stack = g("stack", 2 * word);
  layout.g = {.stack_low = stack,
              .stack_high = stack + word,
              .top_sp = g("stktopsp"),
              .m = g("m"),
              .saved_sp = saved + gobuf("sp"),
              .saved_pc = saved + gobuf("pc"),
              .saved_bp = saved + gobuf("bp"),
              .self = saved + gobuf("g"),
              .syscall_sp = g("syscallsp"),
              .syscall_pc = g("syscallpc"),
              .param = g("param"),
              .status = g("atomicstatus", 4),
              .id = g("goid"),
              .parent_id = g("parentGoid"),
              .wait_reason = g("waitreason", 1),
              .go_pc = g("gopc"),
              .start_pc = g("startpc"),
              .waiting = g("waiting"),
              .select_done = g("selectDone", 4),
              .waiting_since = g("waitsince"),
              .labels = g("labels"),
              .closure = saved + gobuf("ctxt"),
              .defers = g("_defer"),
              .panics = g("_panic"),
              .size = g.size()};
  if (g.has("trackingSeq")) layout.g.turn = g("trackingSeq", 1);
  layout.labels_in_map = binary.build().go_minor < 24;
  if (binary.build().go_minor >= 24) layout.g.bubble = g(g.has("syncGroup") ? "syncGroup" : "bubble");

  const Struct m(binary, "m");
  layout.m = {.g0 = m("g0"),
              .signal_g = m("gsignal"),
              .current_g = m("curg"),
              .vdso_sp = m("vdsoSP"),
              .vdso_pc = m("vdsoPC"),
              .p = m("p"),
              .next = m("alllink")};
}

void read_channels(const GoBinary& binary, RuntimeLayout& layout) {
  const Struct sudog(binary, "sudog");
  // From Go 1.26 these pointers are kept twice, and leak detection clears the first copy.
  const auto pointer = [&](std::string_view field) {
    return binary.build().go_minor >= 26 ? sudog(field, 2 * word) + word : sudog(field);
  };
  layout.sudog = {.g = sudog("g"),
                  .next = sudog("next"),
                  .previous = sudog("prev"),
                  .element = pointer("elem"),
                  .wait_link = sudog("waitlink"),
                  .channel = pointer("c"),
                  .size = sudog.size()};

  const Struct channel(binary, "hchan");
  const Struct queue(binary, "waitq");
  // A one-word lock also vouches for the layouts of semaRoot and notifyList, which have no descriptors.
  layout.channel = {.count = channel("qcount"),
                    .capacity = channel("dataqsiz"),
                    .element_size = channel("elemsize", 2),
                    .closed = channel("closed", 4),
                    .first_receiver = channel("recvq", queue.size()) + queue("first"),
                    .first_sender = channel("sendq", queue.size()) + queue("first"),
                    .lock = channel("lock"),
                    .buffer = channel("buf"),
                    .element_type = channel("elemtype"),
                    .size = channel.size()};
  if (binary.build().go_minor >= 23) layout.channel.timer = channel("timer");
}

void read_timers(const GoBinary& binary, RuntimeLayout& layout) {
  const Struct p(binary, "p");
  const Struct timer(binary, "timer");
  layout.timer = {.when = timer("when"), .function = timer("f"), .argument = timer("arg", 2 * word) + word};
  layout.p.status = p("status", 4);
  layout.p.m = p("m");
  if (binary.build().go_minor < 23) {
    layout.timer.status = timer("status", 4);
    layout.p.timers_lock = p("timersLock");
    layout.p.timers = p("timers", 3 * word);
    layout.p.timer_stride = word;
    return;
  }
  const Struct timers(binary, "timers");
  const Struct entry(binary, "timerWhen");
  if (entry("timer") != 0) refuse_runtime(binary, "its timer heap has unfamiliar entries");
  layout.p.timers_lock = p("timers", timers.size()) + timers("mu");
  layout.p.timers = p("timers", timers.size()) + timers("heap", 3 * word);
  layout.p.timer_stride = entry.size();
}

void read_spans(const GoBinary& binary, RuntimeLayout& layout) {
  const int minor = binary.build().go_minor;
  const Struct span(binary, "mspan");
  layout.span = {.start = span("startAddr"),
                 .pages = span("npages"),
                 .object_size = span("elemsize"),
                 .objects = span("nelems", minor >= 22 ? 2 : word),  // Its low half-word is enough.
                 .span_class = span("spanclass", 1),
                 .state = span("state", 1),
                 .sweep_generation = span("sweepgen", 4),
                 .specials = span("specials")};
  const Struct special(binary, "special");
  const std::uint64_t offset_size = special.extent("offset").size == 2 ? 2 : word;
  const std::uint8_t finalizer = minor >= 25 ? 2 : 1;
  layout.special = {.next = special("next"),
                    .kind = special("kind", 1),
                    .object = {special("offset", offset_size), offset_size},
                    .size = special.size(),
                    .finalizer = finalizer,
                    .cleanup_words = minor >= 26 ? 3U : 1U};
  if (minor >= 23) layout.special.weak_handle = finalizer + 1;
  if (minor >= 24) layout.special.cleanup = finalizer + 5;
}

void read_roots(const GoBinary& binary, RuntimeLayout& layout) {
  const Struct module(binary, "moduledata");
  const auto section = [&](const std::string& name) {
    if (module("e" + name) != module(name) + word) refuse_runtime(binary, "its modules have unfamiliar sections");
    return module(name);
  };
  layout.module = {module("next"), section("data"), section("bss"), section("noptrdata"), section("noptrbss")};
  const Struct defer(binary, "_defer");
  layout.defer = {.function = defer("fn"), .link = defer("link"), .sp = defer("sp")};
  const Struct p(binary, "p");
  layout.p.leftovers = {p.extent("wbBuf"), p.extent("gcw"), p.extent("pcache")};
  if (binary.build().go_minor >= 26) {
    const Struct registers(binary, "xRegPerP");
    if (registers("cache") + word != registers.size())
      refuse_runtime(binary, "it saves registers in an unfamiliar way");
    layout.p.vector_registers = {p("xRegs", registers.size()), registers.size()};
    layout.g.vector_registers = Struct(binary, "g")("xRegs");
  }
}

Operands operands_in(const GoBinary& binary, std::string_view name) {
  const CompiledFunction* function = binary.function_named(name);
  if (function == nullptr) refuse_runtime(binary, "it has no function " + std::string(name));
  return operands_of(binary, *function);
}

// The globals that a function names, in order: all, or those that it uses in one way.
std::vector<std::uint64_t> globals_in(const GoBinary& binary, std::string_view function, std::optional<Use> use = {}) {
  std::vector<std::uint64_t> globals;
  for (const Operands::Global global : operands_in(binary, function).globals) {
    if (use.value_or(global.use) == global.use) globals.push_back(global.address);
  }
  return globals;
}

// A stripped binary names no globals, so they come from the code that uses them, and each is checked a second way.
void read_globals(const GoBinary& binary, RuntimeLayout& layout) {
  const auto named_in = [&](std::string_view function, std::uint64_t global) {
    return std::ranges::count(globals_in(binary, function), global) != 0;
  };

  // atomicAllG is a function of its own only when inlining is off.
  const bool inlined = binary.function_named("runtime.atomicAllG") == nullptr;
  const auto list = globals_in(binary, inlined ? "runtime.forEachGRace" : "runtime.atomicAllG", Use::Move);
  if (list.size() != 2 || !named_in("runtime.allgadd", list[0]) || !named_in("runtime.allgadd", list[1])) {
    refuse_runtime(binary, "its list of goroutines cannot be found");
  }
  const auto processors = globals_in(binary, "runtime.preemptall", Use::Move);
  if (processors.size() < 2 || processors[1] != processors[0] + word ||
      !named_in("runtime.procresize", processors[0])) {
    refuse_runtime(binary, "its list of processors cannot be found");
  }
  const auto semaphores = globals_in(binary, "runtime.semrelease1", Use::TakeAddress);
  if (semaphores.empty() || !named_in("runtime.semacquire1", semaphores[0])) {
    refuse_runtime(binary, "its table of semaphores cannot be found");
  }
  layout.globals = {.allglen = list[0], .allgptr = list[1], .allp = processors[0], .semtable = semaphores[0]};
}

void read_heap_globals(const GoBinary& binary, RuntimeLayout& layout) {
  // The one global among `candidates` that is `distance` past one of `others`.
  const auto only = [&](const std::string& what, const auto& candidates, const auto& others,
                        std::uint64_t distance = 0) {
    std::set<std::uint64_t> found;
    for (const std::uint64_t global : candidates) {
      if (std::ranges::count(others, global - distance) != 0) found.insert(global);
    }
    if (found.size() != 1) refuse_runtime(binary, "its " + what + " cannot be found");
    return *found.begin();
  };
  auto& globals = layout.globals;
  globals.allm = only("list of threads", globals_in(binary, "runtime.mcommoninit", Use::Move),
                      globals_in(binary, "runtime.mexit"));
  globals.allfin = only("queue of finalizers", globals_in(binary, "runtime.queuefinalizer", Use::Move),
                        globals_in(binary, "runtime.markroot"));
  if (binary.build().go_minor >= 25) {
    globals.all_cleanups = only("queue of cleanups", globals_in(binary, "runtime.markroot"),
                                globals_in(binary, "runtime.freeSpecial"), go_runtime::cleanup_queue_all);
  }
  globals.sweepgen = only("sweep generation", globals_in(binary, "runtime.gcSweep", Use::Add),
                          globals_in(binary, "runtime.(*sweepLocked).sweep"));

  // The list of spans comes next. recordspan reaches its three words from the start of the heap's struct.
  globals.allspans = globals.sweepgen + word;
  std::set<std::uint64_t> starts;
  for (const std::int64_t displacement : operands_in(binary, "runtime.recordspan").displacements) {
    starts.insert(globals.allspans - displacement);
  }
  std::erase_if(starts, [&, all = starts](std::uint64_t start) {
    return start >= globals.sweepgen || !all.contains(start - word) || !all.contains(start - 2 * word);
  });
  globals.mheap = only("list of spans", globals_in(binary, "runtime.gcSweep", Use::TakeAddress), starts);
}

struct ReasonName {
  std::string_view text;
  WaitReason reason;
  int since = 0;  // The first Go release that must have it.
};

constexpr ReasonName reason_names[] = {
    {"chan send", WaitReason::Send},
    {"chan receive", WaitReason::Receive},
    {"select", WaitReason::Select},
    {"chan send (nil chan)", WaitReason::NilSend},
    {"chan receive (nil chan)", WaitReason::NilReceive},
    {"select (no cases)", WaitReason::EmptySelect},
    {"sync.Mutex.Lock", WaitReason::Lock},
    {"sync.RWMutex.RLock", WaitReason::ReadLock},
    {"sync.RWMutex.Lock", WaitReason::WriteLock},
    {"sync.WaitGroup.Wait", WaitReason::WaitGroup, 24},
    {"semacquire", WaitReason::Semaphore},
    {"sync.Cond.Wait", WaitReason::Cond},
    {"finalizer wait", WaitReason::NoFinalizers},
    {"cleanup wait", WaitReason::NoFinalizers, 25},
};

// waitReason.String compares its argument with the length of the table of names, then indexes it.
void read_wait_reasons(const GoBinary& binary, RuntimeLayout& layout) {
  const Operands operands = operands_in(binary, "runtime.waitReason.String");
  const std::uint64_t count = std::min(operands.last_compared_constant.value_or(0), layout.wait_reasons.size());
  std::uint64_t table = 0;
  for (const Operands::Global global : operands.globals) {
    if (!string_at(binary, global.address + 2 * word).empty()) table = global.address;
  }
  auto& names = layout.wait_reason_names;
  while (names.size() < count) names.push_back(string_at(binary, table + names.size() * 2 * word));
  for (const ReasonName& name : reason_names) {
    const std::uint64_t number = std::ranges::find(names, name.text) - names.begin();
    if (number < count) {
      layout.wait_reasons[number] = name.reason;
    } else if (binary.build().go_minor >= name.since) {
      refuse_runtime(binary, "it has no wait reason \"" + std::string(name.text) + "\"");
    }
  }
}

}  // namespace

RuntimeLayout read_runtime_layout(const GoBinary& binary) {
  RuntimeLayout layout;
  read_scheduler(binary, layout);
  read_channels(binary, layout);
  read_timers(binary, layout);
  read_spans(binary, layout);
  read_roots(binary, layout);
  read_globals(binary, layout);
  read_heap_globals(binary, layout);
  read_wait_reasons(binary, layout);
  return layout;
}

Owner owner_of(const GoBinary& binary, Pc start) {
  const CompiledFunction* function = binary.function_at(start);
  if (function == nullptr || !function->name.starts_with("runtime.")) return Owner::Program;
  const std::string_view name = function->name;
  // A goroutine that serves calls from a C thread starts at the stack's base.
  if (name == go_runtime::main || name == "runtime.corostart" || name == go_runtime::stack_base) return Owner::Program;
  if (name == "runtime.runfinq" || name == "runtime.runFinalizers" || name == "runtime.runCleanups") {
    return Owner::Finalizers;
  }
  return Owner::Runtime;
}

bool is_runtime_code(const CompiledFunction& function) {
  return function.name.starts_with("runtime") || function.name.starts_with("internal/") || function.assembly;
}

std::string_view string_at(const GoBinary& binary, std::uint64_t address) {
  const auto header = bytes::load<std::array<std::uint64_t, 2>>(binary.bytes_at(address, 2 * word));
  if (!header) return {};
  const auto [start, size] = *header;
  const std::string_view text = bytes::text(binary.bytes_at(start, size));
  return text.size() == size ? text : std::string_view();
}

std::uint64_t element_type_offset(const GoBinary& binary) {
  const StructLayout* channel = binary.runtime_struct("runtime.hchan");
  if (channel == nullptr || !channel->fields.contains("elemtype")) refuse_runtime(binary, "hchan has no elemtype");
  return channel->fields.find("elemtype")->second.offset;
}

std::string type_name(const GoBinary& binary, std::uint64_t descriptor) {
  constexpr std::size_t longest = 1024;
  const auto type = bytes::load<GoType>(binary.bytes_at(descriptor, sizeof(GoType)), 0);
  if (!type || !binary.module().types.contains(descriptor)) return {};
  const std::string_view name = read_go_name(binary.image(), binary.module().types.begin + type->name);
  return std::string(name.substr((type->flags & GoType::kExtraStar) != 0 && !name.empty() ? 1 : 0, longest));
}

void refuse_runtime(const GoBinary& binary, std::string_view problem) {
  throw Error(binary.name() + " has a " + binary.build().go_version +
                  " runtime that chanwatch does not recognise: " + std::string(problem),
              "build it with an unmodified Go 1.21 to 1.27 toolchain, without -linkshared or obfuscation");
}

}  // namespace chanwatch
