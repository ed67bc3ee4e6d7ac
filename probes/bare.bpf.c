/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The least that a tracing probe can do: write one record. The benchmark's baseline. */
#include <asm/ptrace.h>
#include <linux/bpf.h>

/* After linux/bpf.h, whose types it needs. */
#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual BSD/GPL";

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

static __always_inline int handle(struct pt_regs* regs) {
  __u64* record = bpf_ringbuf_reserve(&events, 4 * sizeof(*record), 0);
  if (!record) return 0;
  record[0] = regs->rip;
  record[1] = regs->rax;
  record[2] = regs->rbx;
  record[3] = regs->r14;
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return 0;
}

/* The loader takes one of the two. Only Linux 6.0 and later run the second. */
SEC("uprobe")
int on_probe(struct pt_regs* regs) { return handle(regs); }

SEC("uprobe.s")
int on_probe_sleepable(struct pt_regs* regs) { return handle(regs); }
