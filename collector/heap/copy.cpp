#include "collector/heap/copy.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "collector/heap/threads.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t max_spans = 1 << 26;
constexpr std::uint64_t max_specials = 1 << 26;
constexpr std::uint64_t max_regions = 1 << 14;
constexpr std::uint64_t region_size = 64 << 20;

// Go forbids keeping an address as an integer, but it works while a blocked goroutine keeps the object alive. So
// pointer-free memory is read too. The pause covers all small objects, so much of the others, and the start of each
// section, where the linker puts small variables. The rest is scanned just after it.
constexpr std::uint64_t max_plain_object = 32;
constexpr std::uint64_t max_plain_bytes = 8 << 20;
constexpr std::uint64_t max_plain_section = 1 << 20;

constexpr std::string_view damaged_spans = "the heap's list of spans is damaged";

class Copier {
 public:
  Copier(HeapCopy& copy, Memory& memory, bool stopped)
      : copy_(copy), layout_(copy.layout), memory_(memory), stopped_(stopped) {}

  bool ok() const { return memory_.defect().empty() && copy_.allowance.defect().empty(); }

  void copy_objects() {
    std::vector<Span> spans = in_order(read_spans());
    std::uint64_t pages = 0;
    std::uint64_t objects = 0;
    std::uint64_t scanned = 0;
    std::uint64_t regions = 0;
    std::uint64_t last_region = 0;
    for (const Span& span : spans) {
      pages += span.pages;
      objects += span.objects;
      scanned += span.scanned ? span.bytes() : 0;
      regions += std::exchange(last_region, span.start / region_size) != span.start / region_size ? 1 : 0;
    }
    if (pages > HeapImage::max_pages || objects > HeapImage::max_objects || regions > max_regions) {
      copy_.allowance.fail("the heap is too large to walk");
    }
    if (!ok() || !copy_.allowance.take(scanned + sizeof(ReachGraph::Node) * (objects + pages))) return;
    add_plain_spans(spans);
    copy_.image = HeapImage(spans, copy_.room.objects);
    if (!copy_.image.copy_from(copy_.target)) copy_.allowance.fail(unreadable_heap);
  }

  void copy_variables() {
    const auto& field = layout_.module;
    follow(memory_.loaded(copy_.target.binary().module_data()), field.next, [&](Address module) {
      copy_section(module + field.data, UINT64_MAX);
      copy_section(module + field.bss, UINT64_MAX);
      copy_section(module + field.plain_data, max_plain_section);
      copy_section(module + field.plain_bss, max_plain_section);
    });
  }

  // Finalizers and cleanups that are due. The runtime clears each entry once it has run.
  void copy_queues() {
    const auto copy_blocks = [&](std::uint64_t list, go_runtime::BlockList shape) {
      follow(memory_.pointer(memory_.loaded(list)), shape.link,
             [&](Address block) { copy_.add_roots(block, shape.size); });
    };
    copy_blocks(layout_.globals.allfin, go_runtime::finalizer_blocks);
    if (layout_.globals.all_cleanups) copy_blocks(*layout_.globals.all_cleanups, go_runtime::cleanup_blocks);
  }

  // Processors are in the heap, and lead to the timers. `preempting`: one may hold a goroutine's vector registers.
  void copy_processors(bool preempting) {
    const Address list = memory_.pointer(memory_.loaded(layout_.globals.allp));
    const std::uint64_t count = memory_.word(memory_.loaded(layout_.globals.allp) + 8);
    const auto leave_out = [&](Address p, RuntimeLayout::Extent part) {
      copy_.leftovers.push_back({p + part.offset, p + part.offset + part.size});
    };
    for (std::uint64_t i = 0; i < std::min(count, go_runtime::max_processors) && ok(); ++i) {
      const Address p = memory_.pointer(list + 8 * i);
      if (p == 0) continue;
      copy_.roots.push_back(p.value());
      copy_.end_part({RootPart::Kind::Processor});
      for (const RuntimeLayout::Extent part : layout_.p.leftovers) leave_out(p, part);
      const auto registers = layout_.p.vector_registers;
      if (registers && preempting) {
        copy_vector_registers(p + registers->offset + registers->size - 8);
        copy_.end_part({RootPart::Kind::InHand});
      } else if (registers) {
        leave_out(p, *registers);
      }
    }
  }

  void copy_vector_registers(Address pointer) {
    if (const Address area = memory_.pointer(pointer); area != 0)
      copy_.add_roots(area, layout_.p.vector_registers->size - 8);
  }

  // A sweeper takes a record off its span before it queues what the record holds. In between, only the sweeper's
  // registers or stack have the record, so whatever they point to is read as if it were one.
  void copy_specials_in_hand(Words hand) {
    if (!sweeping_) return;
    const auto& field = layout_.special;
    std::vector<std::uint64_t> record(field.size / 8 + field.cleanup_words);
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(record));
    for (const std::uint64_t word : absl::flat_hash_set<std::uint64_t>(hand.begin(), hand.end())) {
      if (word % 8 != 0 || word < go_runtime::page_size || !copy_.target.read(Address(word), bytes)) continue;
      const auto kind = static_cast<std::uint8_t>(bytes[field.kind]);
      if (kind != field.finalizer && kind != field.cleanup) continue;
      copy_.roots.insert(copy_.roots.end(), record.end() - field.cleanup_words, record.end());
    }
  }

 private:
  // Those with the smallest objects first.
  void add_plain_spans(std::vector<Span>& spans) {
    std::vector<Span*> plain;
    for (Span& span : spans) {
      if (!span.scanned) plain.push_back(&span);
    }
    std::ranges::stable_sort(plain, {}, &Span::object_size);
    std::uint64_t room = std::min(max_plain_bytes, copy_.allowance.left() / 4);
    for (Span* span : plain) {
      span->scanned = span->bytes() <= room && copy_.allowance.take(span->bytes());
      room -= span->scanned ? span->bytes() : 0;
      if (!span->scanned) leave_uncopied({span->start, span->start + span->bytes()});
    }
  }

  // A look at a running target only says whether a pause is worthwhile, so it need not pay for these.
  void leave_uncopied(AddressRange range) {
    if (stopped_ && range.begin < range.end) copy_.uncopied.push_back(range);
  }

  // Visits a linked list. One that leads back into itself is damage.
  template <typename Visit>
  void follow(Address first, RuntimeLayout::Offset link, Visit visit) {
    absl::flat_hash_set<Address> seen;
    for (Address at = first; at != 0 && ok(); at = memory_.pointer(at + link)) {
      if (!seen.insert(at).second) return copy_.allowance.fail("a list of the runtime's is circular");
      visit(at);
    }
  }

  void copy_section(Address bounds, std::uint64_t limit) {
    const Address begin = (memory_.pointer(bounds) + 7).rounded_down(8);
    const Address end = memory_.pointer(bounds + 8);
    if (end + 7 < begin) return copy_.allowance.fail("a module's variables have implausible bounds");
    const std::span<std::uint64_t> words = copy_.add_roots(begin, std::min(std::max(begin, end) - begin, limit));
    copy_.end_part({RootPart::Kind::Variables, begin});
    // The table of semaphores knows every lock that has a waiter, and the allocator knows addresses of its own.
    const auto& globals = layout_.globals;
    std::array<LinkedRange, 2> blanks{
        {{globals.semtable, globals.semtable + go_runtime::semaphore_roots * go_runtime::semaphore_root_size},
         {globals.mheap, globals.sweepgen + go_runtime::heap_head_size}}};
    std::ranges::sort(blanks, {}, &LinkedRange::begin);
    const Address copied = begin + words.size_bytes();
    const auto index = [&](Address at) { return (std::clamp(at, begin, copied) - begin) / 8; };
    Address rest = copied;
    for (const LinkedRange blank : blanks) {
      const AddressRange loaded{memory_.loaded(blank.begin), memory_.loaded(blank.end)};
      std::ranges::fill(words.first(index(loaded.end)).subspan(index(loaded.begin)), 0);
      copy_.blanked.push_back(loaded);
      leave_uncopied({rest, std::min(loaded.begin, end)});
      rest = std::max(rest, loaded.end);
    }
    leave_uncopied({rest, end});
  }

  std::vector<Span> read_spans() {
    const auto& field = layout_.span;
    const Address header = memory_.loaded(layout_.globals.allspans);
    const std::uint64_t count = memory_.word(header + 8);
    const Address list = memory_.pointer(header);
    const auto generation = memory_.read<std::uint32_t>(memory_.loaded(layout_.globals.sweepgen));
    if (count == 0 || count > max_spans || generation % 2 != 0) copy_.allowance.fail(damaged_spans);
    std::vector<Span> spans;
    for (std::uint64_t i = 0; i < count && ok(); ++i) {
      const Address record = memory_.pointer(list + 8 * i);
      // The list grows before its new entry is written.
      if (record == 0 && i + 1 == count) break;
      if (memory_.read<std::uint8_t>(record + field.state) != go_runtime::span_in_use) continue;
      Span span{.start = memory_.pointer(record + field.start),
                .pages = memory_.word(record + field.pages),
                .object_size = memory_.word(record + field.object_size),
                .objects = memory_.read<std::uint16_t>(record + field.objects)};
      span.plain = (memory_.read<std::uint8_t>(record + field.span_class) & go_runtime::span_is_plain) != 0;
      span.scanned = span.object_size <= max_plain_object || !span.plain;
      if (!span.plausible()) {
        reject_span();
        continue;
      }
      spans.push_back(span);
      copy_specials(span, memory_.pointer(record + field.specials));
      if (stopped_ && memory_.read<std::uint32_t>(record + field.sweep_generation) == generation - 1) {
        sweeping_ = true;  // Any of its objects may be on its way to its finalizer.
        if (!copy_.allowance.take(8 * span.objects)) break;
        for (std::uint64_t slot = 0; slot < span.objects; ++slot) {
          copy_.roots.push_back(span.start.value() + slot * span.object_size);
        }
      }
    }
    return spans;
  }

  // In a running target, spans change hands while they are read.
  void reject_span() {
    if (stopped_) copy_.allowance.fail(damaged_spans);
  }

  std::vector<Span> in_order(std::vector<Span> spans) {
    std::ranges::sort(spans, {}, &Span::start);
    Address end;
    std::size_t kept = 0;
    for (const Span& span : spans) {
      if (span.start < end) {
        reject_span();
        continue;
      }
      end = span.start + span.bytes();
      spans[kept++] = span;
    }
    spans.resize(kept);
    return spans;
  }

  // A finalizer is given its object, and a weak pointer gives it back. A cleanup has only its own argument.
  void copy_specials(const Span& span, Address first) {
    const auto& field = layout_.special;
    Address landmark;  // Moves on at each power of two, so a circular list comes back to it.
    std::uint64_t steps = 0;
    for (Address record = first; record != 0 && ok(); record = memory_.pointer(record + field.next)) {
      const std::uint64_t offset = field.object.size == 2 ? memory_.read<std::uint16_t>(record + field.object.offset)
                                                          : memory_.word(record + field.object.offset);
      if (record == landmark || offset >= span.bytes() || ++specials_ > max_specials) return reject_span();
      if (std::has_single_bit(++steps)) landmark = record;
      const auto kind = memory_.read<std::uint8_t>(record + field.kind);
      const std::size_t begin = copy_.roots.size();
      if (kind == field.finalizer || kind == field.weak_handle) copy_.roots.push_back(span.start.value() + offset);
      const std::uint64_t payload = kind == field.cleanup ? field.cleanup_words : kind == field.finalizer ? 1 : 0;
      for (std::uint64_t i = 0; i < payload; ++i) copy_.roots.push_back(memory_.word(record + field.size + 8 * i));
      if (payload > 0) copy_.finalizers.push_back({span.start + offset, begin, copy_.roots.size()});
    }
  }

  HeapCopy& copy_;
  const RuntimeLayout& layout_;
  Memory& memory_;
  bool stopped_;
  bool sweeping_ = false;
  std::uint64_t specials_ = 0;
};

// Whether a signal may be putting the goroutine aside, or it may be coming back from that.
bool may_be_in_preemption(const StackCopy& stack_copy, const Stack& stack) {
  return !stack_copy.unwound || std::ranges::any_of(std::span(stack.frames).subspan(1), &StackFrame::interrupted);
}

}  // namespace

std::span<std::uint64_t> HeapCopy::add_roots(Address from, std::uint64_t size) {
  if (size < 8 || !allowance.take(size)) return {};
  roots.resize(roots.size() + size / 8);
  const std::span<std::uint64_t> words = std::span(roots).last(size / 8);
  if (!target.read(from, std::as_writable_bytes(words))) allowance.fail(unreadable_heap);
  return words;
}

void HeapCopy::end_part(RootPart part) {
  part.begin = parts.empty() ? 0 : parts.back().end;
  part.end = roots.size();
  if (part.begin < part.end) parts.push_back(part);
}

std::string copy_heap(HeapCopy& copy, Memory& memory, const Snapshot& snapshot,
                      std::span<const StoppedThread> threads) {
  memory.begin_look();
  Copier copier(copy, memory, !threads.empty());
  if (copier.ok()) copy_threads(copy, memory, threads);
  copy.end_part({RootPart::Kind::InHand});
  std::vector<std::uint64_t> in_hand(copy.roots.begin(), copy.roots.end());
  bool preempting = false;
  for (std::size_t i = 0; i < copy.goroutines.size() && !threads.empty(); ++i) {
    const StackCopy& stack_copy = copy.goroutines[i];
    const Goroutine& goroutine = snapshot.goroutines[i];
    if (copy.layout.g.vector_registers && goroutine.wait == Wait::None) {
      copier.copy_vector_registers(stack_copy.g + *copy.layout.g.vector_registers);
      copy.end_part({.kind = RootPart::Kind::Registers, .goroutine = i});
    }
    if (!stack_copy.on_thread) continue;
    preempting = preempting || may_be_in_preemption(stack_copy, snapshot.stacks[goroutine.stack]);
    in_hand.insert(in_hand.end(), copy.goroutines.stack(i).begin(), copy.goroutines.stack(i).end());
  }
  copier.copy_processors(preempting);
  copier.copy_variables();
  copier.copy_queues();
  copier.copy_objects();
  copier.copy_specials_in_hand(in_hand);
  copy.end_part({RootPart::Kind::Lent});
  return memory.defect().empty() ? copy.allowance.defect() : memory.defect();
}

}  // namespace chanwatch
