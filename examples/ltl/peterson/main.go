// Command peterson is Peterson's algorithm. The two goroutines are never inside together, and under a fair scheduler one
// that wants to enter does:
//
//	chanwatch check . --ltl 'G !("inside[0]" & "inside[1]")'
//	chanwatch check . --ltl 'G ("wants[0]" -> F "inside[0]")' --fair
package main

import "sync/atomic"

var (
	wants  [2]atomic.Bool
	turn   atomic.Int32
	inside [2]bool
)

func compete(me, other int32) {
	for {
		wants[me].Store(true)
		turn.Store(other)
		for wants[other].Load() && turn.Load() == other {
		}
		inside[me] = true
		inside[me] = false
		wants[me].Store(false)
	}
}

func main() {
	go compete(1, 0)
	compete(0, 1)
}
