#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "collector/binary/go_binary.hpp"

namespace chanwatch {

// The reasons for parking that we tell apart. Their numbers change between releases.
enum class WaitReason : std::uint8_t {
  Other,
  Send,
  Receive,
  Select,
  NilSend,
  NilReceive,
  EmptySelect,
  Lock,
  ReadLock,
  WriteLock,
  WaitGroup,
  Semaphore,  // Also WaitGroup.Wait, before Go 1.24.
  Cond,
  NoFinalizers,  // The goroutine that runs finalizers or cleanups has none to run.
};

// Everything that we read of Go's runtime. Fields are offsets into their struct; globals are link-time addresses.
struct RuntimeLayout {
  using Offset = std::uint64_t;
  struct Extent {
    Offset offset = 0;
    std::uint64_t size = 0;
  };

  struct {
    Offset stack_low, stack_high, top_sp, m, saved_sp, saved_pc, saved_bp, self, syscall_sp, syscall_pc, param, status,
        id, parent_id, wait_reason, go_pc, start_pc, waiting, select_done, waiting_since, labels, closure, defers,
        panics;
    std::uint64_t size;
    std::optional<Offset> vector_registers;  // Where a preemption saved them, from Go 1.26.
    std::optional<Offset> turn;              // A counter for the scheduler's statistics.
    std::optional<Offset> bubble;            // testing/synctest, from Go 1.24.
  } g{};
  struct {
    Offset g0, signal_g, current_g, vdso_sp, vdso_pc, p, next;
  } m{};
  struct {
    Offset status, m, timers_lock, timers;
    std::uint64_t timer_stride;       // Of the heap's entries, each of which begins with a pointer to its timer.
    std::array<Extent, 3> leftovers;  // Hold addresses for the collector and the allocator, never for the program.
    std::optional<Extent> vector_registers;  // From Go 1.26: a save area, then a pointer to another.
  } p{};
  struct {
    Offset g, next, previous, element, wait_link, channel;
    std::uint64_t size;
  } sudog{};
  struct {
    Offset count, capacity, element_size, closed, first_receiver, first_sender, lock, buffer, element_type;
    std::uint64_t size;
    std::optional<Offset> timer;  // From Go 1.23.
  } channel{};
  struct {
    Offset when, function, argument;
    std::optional<Offset> status;  // Before Go 1.23.
  } timer{};
  struct {
    Offset function, link, sp;
  } defer{};
  struct {
    Offset start, pages, object_size, objects, span_class, state, sweep_generation, specials;
  } span{};
  struct {
    Offset next, kind;
    Extent object;           // Holds the object's offset in its span.
    std::uint64_t size;      // Of the header, which the payload follows.
    std::uint8_t finalizer;  // The numbers of the kinds.
    std::optional<std::uint8_t> weak_handle, cleanup;
    std::uint64_t cleanup_words;
  } special{};
  struct {
    Offset next, data, bss, plain_data, plain_bss;  // Each section's end follows its start.
  } module{};
  bool labels_in_map = false;  // Before Go 1.24. Since then they are in a slice.

  struct {
    std::uint64_t allglen, allgptr, allp, semtable, allm, mheap, sweepgen, allspans, allfin;
    std::optional<std::uint64_t> all_cleanups;  // From Go 1.25.
  } globals{};
  std::array<WaitReason, 256> wait_reasons{};
  std::vector<std::string_view> wait_reason_names;
};

// What no type descriptor gives. It is the same in every supported release.
namespace go_runtime {

enum GoroutineStatus : std::uint32_t {
  Idle = 0,
  Runnable = 1,
  Running = 2,
  Syscall = 3,
  Waiting = 4,
  Dead = 6,
  MovingStack = 8,
  Preempted = 9,
  Leaked = 10,
  DeadExtra = 11,
  Scanning = 0x1000,  // A flag.
};
enum ProcessorStatus : std::uint32_t { ProcessorIdle = 0, ProcessorRunning = 1, ProcessorInSyscall = 2 };
enum OldTimerStatus : std::uint32_t { TimerDeleted = 3, TimerRemoving = 4, TimerRemoved = 5 };

constexpr std::uint64_t max_processors = 1 << 14;  // More is taken for damage.
constexpr std::uint64_t semaphore_roots = 251;
constexpr std::uint64_t semaphore_root_size = 64;  // Its lock comes first.
constexpr std::uint64_t semaphore_root_treap = 8;
constexpr std::uint64_t notify_list_lock = 8;
constexpr std::uint64_t notify_list_head = 16;
constexpr std::uint64_t time_size = 24;  // Of time.Time.

constexpr std::uint64_t page_size = 8192;
constexpr std::uint8_t span_in_use = 1;        // The state of a span of objects. Stacks have another.
constexpr std::uint8_t span_is_plain = 1;      // A bit of the span class: its objects hold no pointers.
constexpr std::uint64_t heap_head_size = 512;  // The allocator's cursors end within this many bytes of mheap.sweepgen.
constexpr std::uint64_t cleanup_queue_all = 128;

// A list of blocks outside the heap.
struct BlockList {
  std::uint64_t size, link;
};
constexpr BlockList finalizer_blocks{4096, 0};
constexpr BlockList cleanup_blocks{512, 16};

// A map[string]string before Go 1.24. A bucket has a tag for each slot, the keys, the values and a link.
namespace old_map {
constexpr std::uint64_t log_buckets = 9;
constexpr std::uint64_t flags = 8;
constexpr std::uint8_t same_size_growth = 8;
constexpr std::uint64_t buckets = 16;
constexpr std::uint64_t old_buckets = 24;
constexpr std::uint64_t slots = 8;
constexpr std::uint8_t least_full_tag = 5;
}  // namespace old_map

// Functions that mean something on a stack.
constexpr std::string_view park = "runtime.gopark";
constexpr std::string_view park_and_unlock = "runtime.goparkunlock";
constexpr std::string_view channel_send = "runtime.chansend";
constexpr std::string_view channel_receive = "runtime.chanrecv";
constexpr std::string_view select = "runtime.selectgo";
constexpr std::string_view empty_select = "runtime.block";
constexpr std::string_view semaphore_acquire = "runtime.semacquire1";
constexpr std::string_view stack_base = "runtime.goexit";
constexpr std::string_view main = "runtime.main";
constexpr std::string_view cgo_callback = "runtime.cgocallback";
constexpr std::string_view recovery = "runtime.recovery";
constexpr std::string_view notify_list_wait = "sync.runtime_notifyListWait";
constexpr std::string_view wait_group_wait = "sync.(*WaitGroup).Wait";
constexpr std::string_view wait_group_acquire = "sync.runtime_Semacquire";
// A signal handler makes it look as if the interrupted instruction had called one of these.
constexpr std::array<std::string_view, 4> injected_calls = {"runtime.asyncPreempt", "runtime.sigpanic",
                                                            "runtime.sigpanic0", "runtime.debugCallV2"};
// Below one of these on the system stack, the thread's goroutine has its position saved in its g.
constexpr std::array<std::string_view, 4> system_stack_entries = {"runtime.systemstack", "runtime.mcall",
                                                                  "runtime.morestack", "runtime.mstart"};
// System calls in assembly. Go has no callee-saved registers, so a thread in one of these keeps nothing in its own.
constexpr std::array<std::string_view, 4> bare_system_calls = {"runtime.exit", "runtime.futex", "runtime.usleep",
                                                               "runtime.osyield"};
constexpr std::array<std::string_view, 2> own_timer_prefixes = {"runtime.(*scavengerState).",
                                                                "runtime.newWakeableSleep."};

}  // namespace go_runtime

// Throws Error unless every part is found and has the expected shape.
RuntimeLayout read_runtime_layout(const GoBinary& binary);

// Whose code a goroutine runs, going by the function that it started in.
enum class Owner : std::uint8_t { Program, Runtime, Finalizers };
Owner owner_of(const GoBinary& binary, Pc start);

// Whether a function belongs to the runtime, or else does not keep to the compiler's rules.
bool is_runtime_code(const CompiledFunction& function);

// The text of the Go string whose header is at `address` in the file. Empty if there is none.
std::string_view string_at(const GoBinary& binary, std::uint64_t address);

std::uint64_t element_type_offset(const GoBinary& binary);  // In a channel.

// As reflection spells it, such as "*main.Quote". Empty unless the binary has a descriptor at that address.
std::string type_name(const GoBinary& binary, std::uint64_t descriptor);

[[noreturn]] void refuse_runtime(const GoBinary& binary, std::string_view problem);

}  // namespace chanwatch
