/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Signals a thread that is about to end its program, so that its tracer gets a stop. */
#include <linux/bpf.h>

/* After linux/bpf.h, whose types it needs. */
#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "Dual BSD/GPL";

enum { SIGNAL_URGENT = 23 }; /* SIGURG, which Go expects at any moment. */

static __always_inline int handle(void) {
  bpf_send_signal_thread(SIGNAL_URGENT);
  return 0;
}

/* The loader takes one of the two. Only Linux 6.0 and later run the second. */
SEC("uprobe")
int on_probe(void) { return handle(); }

SEC("uprobe.s")
int on_probe_sleepable(void) { return handle(); }
