package main

import (
	"reflect"
	"runtime"
)

func init() {
	scenes["operations"] = operations
	scenes["faults"] = faults
	scenes["asleep"] = asleep
	scenes["flood"] = flood
}

// Each "event:" comment names the events of its line, in order.
//
//go:noinline
func perform(done chan *int) {
	c := make(chan int, 4) // event: make
	c <- 1                 // event: send
	<-c                    // event: receive
	select {
	case c <- 2: // event: send
	default:
	}
	select {
	case <-c: // event: receive
	default:
	}
	select { // event: select
	case c <- 3:
	case <-done:
	}
	close(c)              // event: close
	if _, ok := <-c; ok { // event: receive
		go neverStarts() // event: spawn
	}
	tellAddress("channel", c)
}

func operations() {
	done := make(chan *int)
	go func() {
		defer close(done)
		tellGoroutine("performer")
		descend(100, func() { perform(done) })
		mirrored := reflect.ValueOf(make(chan int, 1))
		tell("mirrored", uint64(mirrored.Pointer()))
		mirrored.Send(reflect.ValueOf(1))
		mirrored.Recv()
		survive(func() { panic("on purpose") })
		runtime.Goexit()
	}()
	<-done
	linger()
}

func survive(fault func()) {
	defer func() { recover() }()
	fault()
}

func faults() {
	tellGoroutine("main")
	closed, other := make(chan int), make(chan int)
	var none chan int
	tellAddress("closed", closed)
	close(closed)
	survive(func() { closed <- 1 })   // fault: send
	survive(func() { close(closed) }) // fault: close
	survive(func() { close(none) })   // fault: close-nil
	survive(func() {
		select { // fault: select
		case other <- 1:
		case closed <- 1:
		case <-other:
		}
	})

	// With one processor, the closer runs only once the sender has parked.
	runtime.GOMAXPROCS(1)
	tellAddress("other", other)
	go close(other)
	survive(func() { other <- 1 }) // fault: parked
}

func asleep() {
	c := make(chan int)
	tellAddress("channel", c)
	for i := 0; i < count; i++ {
		go func() { <-c }() // fault: sleeper
	}
	<-c
}

// flood makes count channels, sends on each in the same order, and ends with a fault.
func flood() {
	channels := make([]chan int, count)
	for i := range channels {
		channels[i] = make(chan int, 1)
	}
	for _, c := range channels {
		c <- 1
	}
	survive(func() { close(chan int(nil)) })
}
