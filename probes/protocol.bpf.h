/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The part of channels.bpf.c that a protocol needs: what type each message has, and how each operation ends. */

/* The arguments of an operation, which are gone from the registers by its return. */
struct attempt {
  __u64 rax, rbx, rcx, rdi;
  __u64 stack_low, stack_high;
  __u64 turn;
};

/* By g. The loader makes room only when a protocol is monitored. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __type(key, __u64);
  __type(value, struct attempt);
} attempts SEC(".maps");

enum {
  HITS_FOR_A_STEP = 10, /* What a probe costs on an instruction that the kernel must single-step. */
  TYPE_KIND = 23,       /* In abi.Type. */
  KIND_MASK = 31,
  KIND_INTERFACE = 20,
  INTERFACE_METHOD_COUNT = 64, /* In abi.InterfaceType. */
  ITAB_TYPE = 8,
};

struct exchange {
  __u64 kind; /* CW_GAP if nothing was exchanged. */
  __u64 channel;
  __u64 message; /* Where it is. */
};

/* Adds to `failed` rather than branching, which keeps the verifier's work small. */
static __always_inline __u64 checked_word(__u64 address, long* failed, int may_sleep) {
  __u64 word = 0;
  *failed |= read_word(&word, address, may_sleep);
  return word;
}

/* The stack may have moved while the goroutine waited. */
static __always_inline __u64 moved(__u64 pointer, const struct attempt* attempt, __u64 stack_high) {
  const int on_stack = pointer >= attempt->stack_low && pointer < attempt->stack_high;
  return on_stack ? pointer + stack_high - attempt->stack_high : pointer;
}

static __always_inline struct exchange outcome_of(const struct attempt* attempt, __u32 signature, __u64 first,
                                                  __u8 second, __u64 stack_high, long* failed, int may_sleep) {
  const __u64 reception = second ? CW_RECEIVED : CW_FOUND_CLOSED;
  const __u64 in_rax = moved(attempt->rax, attempt, stack_high);
  const __u64 in_rbx = moved(attempt->rbx, attempt, stack_high);
  const __u8 flag = first;
  switch (signature) {
    case CW_CHANRECV1:
      return (struct exchange){reception, attempt->rax, in_rbx};
    case CW_CHANRECV2:
      return (struct exchange){flag ? CW_RECEIVED : CW_FOUND_CLOSED, attempt->rax, in_rbx};
    case CW_SELECTNBSEND:
      return (struct exchange){flag ? CW_SENT : CW_GAP, attempt->rax, in_rbx};
    case CW_SELECTNBRECV:
      return (struct exchange){flag ? reception : CW_GAP, attempt->rbx, in_rax};
    case CW_REFLECT_CHANRECV:
      return (struct exchange){flag ? reception : CW_GAP, attempt->rax, moved(attempt->rcx, attempt, stack_high)};
  }
  if ((__s64)first < 0) return (struct exchange){.kind = CW_GAP};
  const __u64 chosen = in_rax + first * SELECT_CASE_BYTES;
  return (struct exchange){first < attempt->rdi ? CW_SENT : reception, checked_word(chosen, failed, may_sleep),
                           checked_word(chosen + 8, failed, may_sleep)};
}

static __always_inline void report_exchange(struct cw_counters* counts, struct exchange done, __u64 id, __u64 pc,
                                            long* failed, int may_sleep) {
  if (done.kind == CW_GAP || *failed) return;
  if (done.channel) {
    const __u64 element = checked_word(done.channel + target.channel_element_type, failed, may_sleep);
    const int is_interface = (checked_word(element + TYPE_KIND, failed, may_sleep) & KIND_MASK) == KIND_INTERFACE;
    __u64 held = is_interface && done.message ? checked_word(done.message, failed, may_sleep) : 0;
    if (held && checked_word(element + INTERFACE_METHOD_COUNT, failed, may_sleep)) {
      held = checked_word(held + ITAB_TYPE, failed, may_sleep);
    }
    if (*failed) return;
    submit(counts, CW_ELEMENT_TYPE, id, 0, link_time(element));
    if (is_interface) submit(counts, CW_DYNAMIC_TYPE, id, 0, link_time(held));
  }
  submit(counts, done.kind, id, pc, done.channel);
}

static __always_inline void follow_protocol(const struct pt_regs* regs, union cw_cookie cookie, int may_sleep) {
  struct cw_counters* counts = get_counters();
  if (!counts) return;
  const __u8 action = cookie.probe.action;
  count_hits(counts, CW_PROTOCOL_HITS, action == CW_AT_OFFER || action == CW_AT_ATTEMPT ? 1 : HITS_FOR_A_STEP);
  const __u64 g = regs->r14;
  long failed = 0;
  const __u64 stack_high = checked_word(g + 8, &failed, may_sleep);
  if (action == CW_AT_ATTEMPT) {
    const struct attempt attempt = {
        regs->rax, regs->rbx, regs->rcx, regs->rdi, checked_word(g, &failed, may_sleep), stack_high, cookie.probe.turn};
    failed |= bpf_map_update_elem(&attempts, &g, &attempt, BPF_ANY);
  } else if (action == CW_AT_ROLE) {
    const __u64 id = checked_word(g + target.g_id, &failed, may_sleep);
    if (!failed) submit(counts, cookie.probe.operand, id, regs->rip + 1, cookie.probe.slot);
  } else {
    struct exchange done = {regs->rax ? CW_OFFERED : CW_GAP, regs->rax, regs->rbx};
    if (action == CW_AT_OUTCOME) {
      const struct attempt* attempt = bpf_map_lookup_elem(&attempts, &g);
      done = attempt && attempt->turn == cookie.probe.turn
                 ? outcome_of(attempt, cookie.probe.slot, regs->rax, regs->rbx, stack_high, &failed, may_sleep)
                 : (struct exchange){.kind = CW_RECEIVED};
      bpf_map_delete_elem(&attempts, &g);
    }
    const __u64 id = checked_word(g + target.g_id, &failed, may_sleep);
    report_exchange(counts, done, id, checked_word(regs->rsp, &failed, may_sleep), &failed, may_sleep);
  }
  if (failed) __sync_fetch_and_add(&counts->lost_events, 1);
}
