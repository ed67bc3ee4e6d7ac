/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the loader tells the probes, and the records that only the loader reads. */
#ifndef CHANWATCH_PROBES_CONTROL_H
#define CHANWATCH_PROBES_CONTROL_H

#include "probes/event.h"

/* Where a probe sits, which decides what it reads. */
enum cw_action {
  CW_AT_OPERATION,    /* Before the frame is made. The operand is the channel. */
  CW_AT_INNER_CALL,   /* The same, further on, where RDI holds the return address. */
  CW_AT_CALL_SITE,    /* The same, but on the call that the compiler made for the operation. */
  CW_AT_MAKE,         /* Inside makechan's frame. The operand is the channel. */
  CW_AT_SPAWN,        /* The operand is the new g. */
  CW_AT_TRANSITION,   /* The operand is the g that exits, unwinds or recovers. */
  CW_AT_OFFER,        /* The entry of a plain send. */
  CW_AT_ATTEMPT,      /* The entry of any other send or receive. */
  CW_AT_OUTCOME,      /* Its return. The slot is an enum cw_signature. */
  CW_AT_ROLE,         /* The operand is the event's kind, and the slot is the role. */
  CW_AT_FAULT,        /* The operand is the channel. From here on, a probe is never shed. */
  CW_AT_SELECT_FAULT, /* RAX points to the cases. The operand is the number of sends. */
  CW_AT_ALL_ASLEEP,
};

/* Which registers a function of the runtime takes its channel and message in, and says how it went in. */
enum cw_signature { CW_CHANRECV1, CW_CHANRECV2, CW_SELECTNBSEND, CW_SELECTNBRECV, CW_REFLECT_CHANRECV, CW_SELECTGO };

enum {
  CW_CALL_BYTES = 5,
  CW_PROTOCOL_HITS = CW_GAP, /* The kind under which all the probes for a protocol count. */
  CW_HIT_KINDS,
};

enum cw_operand { CW_NOTHING, CW_STACK, CW_RAX, CW_RBX, CW_RCX, CW_RDX, CW_RSI, CW_RDI, CW_R8, CW_R9, CW_R14 };

/* One program serves every probe, and learns from the probe's cookie what to do. */
union cw_cookie {
  __u64 bits;
  struct {
    __u8 action;  /* enum cw_action */
    __u8 kind;    /* enum cw_event_kind or enum cw_fault_kind */
    __u8 operand; /* enum cw_operand */
    __u8 turn;    /* Changes each time that the probe comes back after being shed. */
    __u32 slot;   /* For CW_STACK, the offset from RSP. */
  } probe;
};

/* The target's addresses and field offsets. */
struct cw_target {
  __u64 load_bias;
  __u64 allglen;
  __u64 allgptr;
  __u64 g_id;
  __u64 g_parent_id;
  __u64 g_go_pc;
  __u64 g_start_pc;
  __u64 g_status;
  __u64 g_saved_pc;
  __u64 g_saved_bp;
  __u64 g_waiting;
  __u64 sudog_channel;
  __u64 sudog_wait_link;
  __u64 channel_closed;
  __u64 channel_element_type;
  __u64 governed; /* A budget applies, so the reader must hear soon of a probe that turns hot. */
};

struct cw_counters {
  __u64 lost_events;
  __u64 lost_faults;
  __u64 fault_hits;
  __u64 hits[CW_HIT_KINDS]; /* By enum cw_event_kind. */
};

struct cw_fault_record {
  struct cw_fault fault;
  __u64 start_pc; /* Tells the runtime's own goroutines from the program's. */
};

#endif
