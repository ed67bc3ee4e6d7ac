package main

import (
	"math/rand/v2"
	"syscall"
	"time"

	"chanwatch/tools/bench/services/internal/rig"
)

// A pair is the requests a second in two neighbouring turns.
type pair struct{ observed, plain float64 }

// A twin is one of two processes of a service, which take turns at the machine.
type twin struct {
	*rig.Service
	observer *rig.Process // Runs only when the service does. May be nil.
	served   int64
}

// The observer stops first and goes on last, so that it never finds its target stopped.
func (t *twin) stop() {
	t.served = t.Ask("count")
	if t.observer != nil {
		t.observer.Signal(syscall.SIGSTOP)
	}
	t.Signal(syscall.SIGSTOP)
}

func (t *twin) resume() {
	t.Signal(syscall.SIGCONT)
	if t.observer != nil {
		t.observer.Signal(syscall.SIGCONT)
	}
}

// rate counts a whole turn: an observer does its overdue work at the very start of one.
func (t *twin) rate(length time.Duration) float64 {
	before, begun := t.served, time.Now()
	t.resume()
	time.Sleep(length)
	t.stop()
	return float64(t.served-before) / time.Since(begun).Seconds()
}

// compare measures the throughput that an observer takes.
//
// A shared machine's speed wanders by more than the loss to be measured, so turns must be short: too short to attach
// and settle in. So one twin is observed throughout, and each is stopped during the other's turns. Half-way they swap
// roles, which cancels any luck that one of them had with its memory.
func compare(program rig.Program, pairs int, observe observer) comparison {
	var twins [2]*twin
	for i := range twins {
		twins[i] = &twin{Service: program.Launch()}
		defer twins[i].Close()
		time.Sleep(*settle)
		twins[i].stop()
	}
	var halves [2][]pair
	for i := range halves {
		halves[i] = alternate(twins[i], twins[1-i], pairs/2, observe)
	}
	return estimate(halves)
}

func alternate(observed, plain *twin, count int, observe observer) (pairs []pair) {
	observed.resume()
	process, finish := observe(observed.Service)
	observed.observer = process
	time.Sleep(*settle)
	observed.stop()
	plain.rate(*turn) // Its first turn catches up on the timers of a long stop.

	var total pair
	for range count {
		// Turns of one length could fall into step with periodic work.
		length := *turn*3/4 + rand.N(*turn/2+1)
		p := pair{observed.rate(length), plain.rate(length)}
		total = pair{total.observed + p.observed, total.plain + p.plain}
		pairs = append(pairs, p)
	}
	if total.observed == 0 {
		observed.Fail("served nothing while observed")
	}
	if total.plain == 0 {
		plain.Fail("served nothing")
	}

	observed.resume()
	finish()
	observed.observer = nil
	observed.stop()
	return pairs
}
