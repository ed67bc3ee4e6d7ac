// Command filter is Peterson's lock for several goroutines.
//
// ltl: G "inside <= 1"
package main

import "sync/atomic"

const n = 4

var (
	level, victim [n]atomic.Int32
	inside, turns atomic.Int32
)

func compete(me int32) {
	for {
		for l := int32(1); l < n; l++ {
			level[me].Store(l)
			victim[l].Store(me)
			for k := int32(0); k < n; k++ {
				for k != me && level[k].Load() >= l && victim[l].Load() == me {
				}
			}
		}
		inside.Add(1)
		turns.Store((turns.Load() + 1) % 16)
		inside.Add(-1)
		level[me].Store(0)
	}
}

func main() {
	for me := range int32(n - 1) {
		go compete(me + 1)
	}
	compete(0)
}
