/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reports what a Go process does with channels. It only reads the process. */
#include <asm/ptrace.h>
#include <linux/bpf.h>

/* After linux/bpf.h, whose types it needs. */
#include <bpf/bpf_helpers.h>

#include "probes/control.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct cw_target target = {};

/* The loader sets the size of both rings. */
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} faults SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cw_counters);
} counters SEC(".maps");

enum {
  MAIN_GOROUTINE = 1,
  STATUS_WAITING = 4,
  STATUS_LEAKED = 10,
  SELECT_CASE_BYTES = 16,
  MAX_SELECT_SENDS = 64,
  FAN_OUT = 64,
  HITS_FOR_A_WAKEUP = 512,
};

static __always_inline struct cw_counters* get_counters(void) {
  const __u32 key = 0;
  return bpf_map_lookup_elem(&counters, &key);
}

/* A read that may sleep is cheaper, and also succeeds while the kernel is moving the page. */
static __always_inline long read_word(__u64* word, __u64 address, int may_sleep) {
  if (may_sleep) return bpf_copy_from_user(word, sizeof(*word), (const void*)address);
  return bpf_probe_read_user(word, sizeof(*word), (const void*)address);
}

/* 0 if it cannot be read. */
static __always_inline __u64 word_at(__u64 address) {
  __u64 word;
  read_word(&word, address, 0);
  return word;
}

static __always_inline __u64 link_time(__u64 pc) { return pc ? pc - target.load_bias : 0; }

/* The verifier allows only constant offsets into the registers, so the compiler must not merge these loads. */
#define REGISTER_CASE(name, field)                                                                                    \
  case name:                                                                                                          \
    asm volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(value) : "r"(regs), "i"(__builtin_offsetof(struct pt_regs, field))); \
    break

static __always_inline __u64 operand_of(const struct pt_regs* regs, union cw_cookie cookie) {
  __u64 value = 0;
  switch (cookie.probe.operand) {
    REGISTER_CASE(CW_RAX, rax);
    REGISTER_CASE(CW_RBX, rbx);
    REGISTER_CASE(CW_RCX, rcx);
    REGISTER_CASE(CW_RDX, rdx);
    REGISTER_CASE(CW_RSI, rsi);
    REGISTER_CASE(CW_RDI, rdi);
    REGISTER_CASE(CW_R8, r8);
    REGISTER_CASE(CW_R9, r9);
    REGISTER_CASE(CW_R14, r14);
    case CW_STACK:
      value = word_at(regs->rsp + cookie.probe.slot);
      break;
  }
  return value;
}

/* The reader sleeps on the ring of faults, and skips a discarded record. */
static __always_inline void wake_reader(void) {
  void* nothing = bpf_ringbuf_reserve(&faults, 8, 0);
  if (nothing) bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}

static __always_inline void count_hits(struct cw_counters* counts, __u64 kind, __u64 hits) {
  /* Tested in the very register that indexes, since Linux 6.1 does not bound a spilled copy. */
  barrier_var(kind);
  if (kind >= CW_HIT_KINDS) return;
  __sync_fetch_and_add(&counts->hits[kind], hits);
  if (target.governed && counts->hits[kind] % HITS_FOR_A_WAKEUP < hits) wake_reader();
}

static __always_inline void submit(struct cw_counters* counts, __u32 kind, __u64 id, __u64 pc, __u64 object) {
  struct cw_event* event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);
  if (!event) {
    __sync_fetch_and_add(&counts->lost_events, 1);
    return;
  }
  event->time = bpf_ktime_get_ns();
  event->goroutine = id;
  event->pc = link_time(pc);
  event->object = object;
  event->lost = counts->lost_events;
  event->kind = kind;
  /* The reader comes by on a timer: a wake-up would cost the target more than the rest of the probe. */
  bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* The pc to report is at `return_slot`, or is `pc` if that is 0. An event that cannot be read counts as lost. */
static __always_inline void report_event(__u32 kind, __u64 id_address, __u64 return_slot, __u64 pc, __u64 object,
                                         int may_sleep) {
  struct cw_counters* counts = get_counters();
  if (!counts) return;
  count_hits(counts, kind, 1);
  __u64 id = 0;
  if (read_word(&id, id_address, may_sleep) || (return_slot && read_word(&pc, return_slot, may_sleep))) {
    __sync_fetch_and_add(&counts->lost_events, 1);
  } else {
    submit(counts, kind, id, pc, object);
  }
}

/* This and the later functions that are not static are verified once each, rather than once for each call. */
__noinline int report_fault(__u64 kind, __u64 g, __u64 channel, __u64 pc, __u64 frame) {
  struct cw_counters* counts = get_counters();
  if (!counts) return 0;
  __sync_fetch_and_add(&counts->fault_hits, 1);
  struct cw_fault_record* record = bpf_ringbuf_reserve(&faults, sizeof(*record), 0);
  if (!record) {
    __sync_fetch_and_add(&counts->lost_faults, 1);
    return 0;
  }
  struct cw_fault* fault = &record->fault;
  record->start_pc = link_time(word_at(g + target.g_start_pc));
  fault->time = bpf_ktime_get_ns();
  fault->goroutine = word_at(g + target.g_id);
  fault->channel = channel;
  fault->created_at = fault->goroutine == MAIN_GOROUTINE ? 0 : link_time(word_at(g + target.g_go_pc));
  fault->lost = counts->lost_events;
  fault->kind = kind;
  fault->depth = 0;
  for (int i = 0; i < CW_FAULT_FRAMES && pc; i++) {
    fault->pcs[i] = pc - target.load_bias;
    fault->depth = i + 1;
    pc = word_at(frame + 8);
    frame = word_at(frame);
  }
  bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
  return 0;
}

static __always_inline void report_fault_here(const struct pt_regs* regs, __u64 kind, __u64 channel) {
  report_fault(kind, regs->r14, channel, word_at(regs->rbp + 8), word_at(regs->rbp));
}

/* The closed channel among a select's sends. With several, the one that it chose is not known. */
static __always_inline __u64 closed_send(__u64 cases, __u64 sends) {
  __u64 found = 0;
  if (sends > MAX_SELECT_SENDS) return 0;
  /* Linux 6.1 forgets a bound on a value that was spilled before its test, so the loop's own bound is a constant. */
  for (__u64 i = 0; i < MAX_SELECT_SENDS; i++) {
    barrier_var(sends);
    if (i >= sends) break;
    const __u64 channel = word_at(cases + i * SELECT_CASE_BYTES);
    if (!channel || !(__u32)word_at(channel + target.channel_closed)) continue;
    if (found && found != channel) return 0;
    found = channel;
  }
  return found;
}

__noinline int report_sleeper(__u64 g) {
  const __u32 status = word_at(g + target.g_status);
  if (status != STATUS_WAITING && status != STATUS_LEAKED) return 0;
  const __u64 sudog = word_at(g + target.g_waiting);
  const __u64 channel = sudog && !word_at(sudog + target.sudog_wait_link) ? word_at(sudog + target.sudog_channel) : 0;
  return report_fault(CW_ALL_ASLEEP, g, channel, word_at(g + target.g_saved_pc), word_at(g + target.g_saved_bp));
}

/* Nested short loops reach 262,144 goroutines without bpf_loop, which Linux 5.15 lacks. */
__noinline int report_sleeper_row(__u64 list, __u64 first, __u64 count) {
  for (__u64 i = 0; i < FAN_OUT && first + i < count; i++) report_sleeper(word_at(list + (first + i) * 8));
  return 0;
}

__noinline int report_sleeper_block(__u64 list, __u64 first, __u64 count) {
  for (__u64 i = 0; i < FAN_OUT; i++) report_sleeper_row(list, first + i * FAN_OUT, count);
  return 0;
}

static __always_inline void report_sleepers(void) {
  const __u64 reach = FAN_OUT * FAN_OUT * FAN_OUT;
  const __u64 count = word_at(target.allglen);
  const __u64 list = word_at(target.allgptr);
  for (__u64 i = 0; i < FAN_OUT; i++) report_sleeper_block(list, i * FAN_OUT * FAN_OUT, count);
  struct cw_counters* counts = get_counters();
  if (counts && count > reach) __sync_fetch_and_add(&counts->lost_faults, count - reach);
}

#include "probes/protocol.bpf.h"

static __always_inline int handle(struct pt_regs* regs, int may_sleep) {
  const union cw_cookie cookie = {.bits = bpf_get_attach_cookie(regs)};
  const __u64 operand = operand_of(regs, cookie);
  const __u32 kind = cookie.probe.kind;
  switch (cookie.probe.action) {
    case CW_AT_OPERATION:
      report_event(kind, regs->r14 + target.g_id, regs->rsp, 0, operand, may_sleep);
      break;
    case CW_AT_INNER_CALL:
      report_event(kind, regs->r14 + target.g_id, 0, regs->rdi, operand, may_sleep);
      break;
    case CW_AT_CALL_SITE:
      report_event(kind, regs->r14 + target.g_id, 0, regs->rip + CW_CALL_BYTES, operand, may_sleep);
      break;
    case CW_AT_MAKE:
      report_event(kind, regs->r14 + target.g_id, regs->rbp + 8, 0, operand, may_sleep);
      break;
    case CW_AT_SPAWN:
      report_event(kind, operand + target.g_parent_id, operand + target.g_go_pc, 0, word_at(operand + target.g_id),
                   may_sleep);
      break;
    case CW_AT_TRANSITION:
      report_event(kind, operand + target.g_id, 0, 0, 0, may_sleep);
      break;
    case CW_AT_OFFER:
    case CW_AT_ATTEMPT:
    case CW_AT_OUTCOME:
    case CW_AT_ROLE:
      follow_protocol(regs, cookie, may_sleep);
      break;
    case CW_AT_FAULT:
      report_fault_here(regs, kind, operand);
      break;
    case CW_AT_SELECT_FAULT:
      report_fault_here(regs, kind, closed_send(regs->rax, operand));
      break;
    case CW_AT_ALL_ASLEEP:
      report_sleepers();
      break;
  }
  return 0;
}

/* The loader takes one of the two. Only Linux 6.0 and later run the second. */
SEC("uprobe")
int on_probe(struct pt_regs* regs) { return handle(regs, 0); }

SEC("uprobe.s")
int on_probe_sleepable(struct pt_regs* regs) { return handle(regs, 1); }
