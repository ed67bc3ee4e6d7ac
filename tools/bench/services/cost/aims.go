package main

import (
	"slices"
	"time"

	"chanwatch/tools/bench/services/internal/rig"
)

const (
	allowedLoss        = 0.02
	allowedOfBpftrace  = 1.0 / 3
	allowedAttachTime  = time.Second
	allowedProofTime   = 5 * time.Second
	allowedInferTime   = 2 * time.Minute
	allowedInferMemory = 6000 * rig.Megabyte
)

// ofBpftrace is the time that unlimited tracing adds to a request, as a share of the time that bpftrace adds.
func (r *result) ofBpftrace() (share float64, measured bool) {
	ours, haveOurs := r.comparisons["unlimited"]
	theirs, haveTheirs := r.comparisons["bpftrace"]
	return ours.slowdown() / max(theirs.slowdown(), 0), haveOurs && haveTheirs
}

func (r *result) judge() {
	rig.Aim(r.Inference.Elapsed < allowedInferTime, "%s: infer takes %v or more", r.Name, allowedInferTime)
	rig.Aim(r.Inference.PeakBytes < allowedInferMemory,
		"%s: infer takes %.0f MB or more", r.Name, allowedInferMemory/rig.Megabyte)
	if c, measured := r.comparisons["default"]; measured {
		rig.Aim(c.loss <= allowedLoss, "%s: a default attach loses %v, over %g%%", r.Name, c, 100*allowedLoss)
	}
	if share, measured := r.ofBpftrace(); measured {
		rig.Aim(share <= allowedOfBpftrace,
			"%s: unlimited adds %.2f of the time that bpftrace does, over %.2f", r.Name, share, allowedOfBpftrace)
	}
	if len(r.attachTimes) > 0 {
		rig.Aim(slices.Max(r.attachTimes) < allowedAttachTime, "%s: an attach took %v or more", r.Name, allowedAttachTime)
	}
	if r.steady != nil {
		rig.Aim(r.steady.Cost != nil, "%s: no accounted cost, as start-up had not ended", r.Name)
		rig.Aim(r.steady.Pauses == 0, "%s: paused %d times with no deadlock planted", r.Name, r.steady.Pauses)
	}
	if p := r.planted; p != nil {
		rig.Aim(p.proof != "" && p.elapsed <= allowedProofTime,
			"%s: the planted deadlock was not proven in %v", r.Name, allowedProofTime)
	}
	rig.Aim(len(r.surplus) == 0, "%s: %d findings that were not planted", r.Name, len(r.surplus))
}
