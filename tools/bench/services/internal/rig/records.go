package rig

import "fmt"

// The parts of chanwatch's JSON lines that the drivers read; see docs/reference/findings.md.

type Place struct {
	File, Function string
	Line           int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d in %s", p.File, p.Line, p.Function) }

type Finding struct {
	ID, Kind, Certainty, Proof, Message string
	Site                                Place
}

func (f Finding) String() string {
	return fmt.Sprintf("%s (%s: %s) at %v: %s", f.Kind, f.Certainty, f.Proof, f.Site, f.Message)
}

type Summary struct {
	Goroutines, Events, Dropped, Pauses int64
	MaxPauseMs                          float64 `json:"max_pause_ms"`
	Model, Inconclusive                 string
	Cost                                *Cost
	Unproven                            []struct {
		Site Place
		Why  string
	}
}

type Cost struct {
	ProbeHits     int64   `json:"probe_hits"`
	ProbeSeconds  float64 `json:"probe_seconds"`
	OwnSeconds    float64 `json:"own_seconds"`
	TargetSeconds float64 `json:"target_seconds"`
	Share         float64
}

func (c *Cost) String() string {
	if c == nil {
		return "not reported"
	}
	return fmt.Sprintf("%.2f%%: %d hits in %.3f s, and %.3f s of its own, to the target's %.1f s",
		100*c.Share, c.ProbeHits, c.ProbeSeconds, c.OwnSeconds, c.TargetSeconds)
}
