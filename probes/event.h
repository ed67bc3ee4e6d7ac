/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the probes tell user space. Code addresses are link-time addresses: the load bias is already taken off. */
#ifndef CHANWATCH_PROBES_EVENT_H
#define CHANWATCH_PROBES_EVENT_H

#include <linux/types.h>

enum cw_event_kind {
  CW_SEND,    /* object: the channel. Fires before the operation, for non-blocking sends too. */
  CW_RECEIVE, /* object: the channel. Likewise. */
  CW_SELECT,  /* A select with two or more channel cases. */
  CW_CLOSE,   /* object: the channel. Fires before the operation. */
  CW_MAKE,    /* object: the new channel. */
  CW_SPAWN,   /* goroutine: the parent, 0 when the runtime starts it; pc: the go statement; object: the child's id. */
  CW_EXIT,    /* pc is 0. */
  CW_UNWIND,  /* A panic or runtime.Goexit starts to run deferred calls. pc is 0. */
  CW_RECOVER, /* A recovered panic ends. pc is 0. */
  CW_GAP,     /* Not from a probe: some are shed, so events are missing. Only the time and `lost` are set. */
  /* The rest come only when a protocol is monitored. The first two describe the goroutine's next event. */
  CW_ELEMENT_TYPE, /* object: the link-time descriptor of the channel's element type. */
  CW_DYNAMIC_TYPE, /* object: that of what an interface message holds, or 0 if it is nil or was thrown away. */
  CW_OFFERED,      /* object: the channel. A plain send begins. */
  CW_SENT,         /* object: the channel. A select has sent. */
  CW_RECEIVED,     /* object: the channel, or 0 for the end of an operation whose start was missed. */
  CW_FOUND_CLOSED, /* object: the channel. A receive has ended with no message. */
  CW_ROLE_ENTRY,   /* object: the role, here and below. */
  CW_ROLE_RETURN,
  CW_ROLE_CALL,        /* An inlined role makes a call. */
  CW_ROLE_LOOPED_CALL, /* Likewise, in a function that may go on to play it again. */
  CW_ROLE_LEFT,        /* That function has gone on to other code. */
  CW_EVENT_KINDS,
};

struct cw_event {
  __u64 time;      /* CLOCK_MONOTONIC, in nanoseconds. */
  __u64 goroutine; /* Go's goroutine id; 0 on a system stack. */
  __u64 pc;        /* The return address of the call that the compiler made for the operation. */
  __u64 object;
  __u32 lost; /* Rises with each event lost or gap. Equal values on two events of a goroutine mean none between. */
  __u32 kind; /* enum cw_event_kind */
};

enum cw_fault_kind {
  CW_SEND_ON_CLOSED,
  CW_DOUBLE_CLOSE,
  CW_CLOSE_NIL,
  CW_ALL_ASLEEP, /* Go's own deadlock detector is ending the process: one record for each parked goroutine. */
};

enum { CW_FAULT_FRAMES = 32 };

/* Faults travel in a ring of their own, so that a flood of events cannot push one out. */
struct cw_fault {
  __u64 time;
  __u64 goroutine;
  __u64 channel;    /* 0 when nil or not known. */
  __u64 created_at; /* The return address of the go statement that started the goroutine. */
  __u32 lost;       /* As in cw_event. */
  __u16 kind;       /* enum cw_fault_kind */
  __u16 depth;
  __u64 pcs[CW_FAULT_FRAMES]; /* Return addresses, innermost first. */
};

#endif
