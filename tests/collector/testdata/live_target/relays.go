package main

import (
	"runtime"
	"time"

	"livetarget/spin"
)

// In these scenes the only pointer to each "held-" channel is never at rest.
func init() {
	scenes["relays"] = func() {
		for _, relay := range relays {
			go relay()
		}
		awaited("lost-channel")
		go func() {
			for {
				runtime.GC()
			}
		}()
		linger()
	}
	for name, hold := range map[string]func(chan int){"register": spin.InRegister, "vector": spin.InVector} {
		hold := hold
		scenes[name] = func() {
			go func() { hold(awaited("held-by-register")) }()
			linger()
		}
	}
}

var relays = []func(){
	func() { spawnAgain(awaited("held-by-go-statements")) },
	func() { fireAgain(awaited("held-by-timers")) },
	func() { finalizeAgain(&box{channel: awaited("held-by-finalizers")}) },
	func() { finalizeAnother(awaited("held-by-finalizer-closures")) },
	func() { growAgain(awaited("held-by-moving-stacks")) },
	func() { compute(awaited("held-by-preempted-loop")) },
	func() {
		there, back := make(chan chan int), make(chan chan int)
		go func() {
			for {
				back <- <-there
			}
		}()
		there <- awaited("held-by-messages")
		for {
			there <- <-back
		}
	},
}

func spawnAgain(channel chan int) { go spawnAgain(channel) }

func fireAgain(channel chan int) { time.AfterFunc(0, func() { fireAgain(channel) }) }

func finalizeAgain(dead *box) { runtime.SetFinalizer(dead, finalizeAgain) }

func finalizeAnother(channel chan int) {
	runtime.SetFinalizer(new(box), func(*box) { finalizeAnother(channel) })
}

//go:noinline
func dive(levels int, outer *box) chan int {
	if levels == 0 {
		return outer.channel
	}
	inner := box{channel: outer.channel}
	outer.channel = nil
	return dive(levels-1, &inner)
}

func growAgain(channel chan int) { go growAgain(dive(300, &box{channel: channel})) }

//go:noinline
func compute(channel chan int) {
	for len(channel) == 0 {
		for i := 0; i < 1<<20; i++ {
		}
	}
}
