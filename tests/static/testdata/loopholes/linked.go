package main

import (
	"sync"
	"unsafe"

	dotted "loopholes/dotted.v2"
)

//go:linkname finishDotted loopholes/dotted%2ev2.finish
func finishDotted()

func linkToAnEscapedPath() {
	meet(func() {
		<-dotted.Done // released
	}, finishDotted)
}

type queue struct{ drained chan int }

type queueMirror struct{ drained chan uint }

func drain(q *queue) { close(q.drained) }

//go:linkname drainMirror main.drain
func drainMirror(*queueMirror)

func linkWithOtherTypes() {
	q := &queueMirror{make(chan uint)}
	meet(func() {
		<-q.drained // released
	}, func() { drainMirror(q) })
}

//go:linkname semrelease sync.runtime_Semrelease
func semrelease(word *uint32, handoff bool, skip int)

func semaphoreIsReleasedDirectly() {
	type group struct {
		state uint64
		sema  uint32
	}
	var wg sync.WaitGroup
	wg.Add(1)
	meet(func() {
		wg.Wait() // released
	}, func() {
		inside := (*group)(unsafe.Pointer(&wg))
		inside.state = 0
		semrelease(&inside.sema, false, 0)
	})
}

type hooks struct{ done func() }

// In assembly.
func callFirst(*hooks)

func assemblyCallsAField() {
	done := make(chan int)
	meet(func() {
		<-done // released
	}, func() { callFirst(&hooks{func() { close(done) }}) })
}
