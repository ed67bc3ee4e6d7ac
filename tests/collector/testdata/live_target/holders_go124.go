//go:build go1.24

package main

import (
	"runtime"
	"weak"
)

var (
	weakly  weak.Pointer[box]
	cleaned *box
)

func init() {
	release := func(channel chan int) { close(channel) }
	morePlaces = append(morePlaces, func() {
		target := &box{channel: make(chan int)}
		weakly = weak.Make(target)
		start("held-by-weak-pointer", func() { <-target.channel; runtime.KeepAlive(target) })

		cleaned = new(box)
		captured := awaited("held-by-cleanup-closure")
		runtime.AddCleanup(cleaned, func(int) { close(captured) }, 0)
		runtime.AddCleanup(cleaned, release, awaited("held-by-cleanup-argument"))
	})
	// The cleanups of one object are queued together, and whichever runs first holds up the other.
	beforeLastCollection = append(beforeLastCollection, func() {
		dead := new(box)
		for _, name := range []string{"held-by-queued-cleanup", "held-by-other-queued-cleanup"} {
			runtime.AddCleanup(dead, func(channel chan int) { doze(); close(channel) }, awaited(name))
		}
	})
	relays = append(relays, func() { cleanUpAgain(awaited("held-by-cleanups")) })
}

func cleanUpAgain(channel chan int) { runtime.AddCleanup(new(box), cleanUpAgain, channel) }
