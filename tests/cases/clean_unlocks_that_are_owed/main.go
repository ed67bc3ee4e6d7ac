//go:build go1.23

// Each lock is one of many, and its only Unlock comes after a Lock. But either that Lock is already taken, or it is
// not of the same lock, or it can be skipped. All are released at 3 s.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

var end = time.Now().Add(3 * time.Second)

func linger() { time.Sleep(time.Until(end)) }

// Each scene has a type of its own, so that no Unlock of one can be taken for another's.
type locks[Scene any] struct{ all []*sync.RWMutex }

var kept []any

func scene[Scene any](name string, hold func(waited, other *sync.RWMutex)) {
	own := &locks[Scene]{}
	for range 2 {
		own.all = append(own.all, new(sync.RWMutex))
	}
	kept = append(kept, own)
	go hold(own.all[0], own.all[1])
	go func() {
		time.Sleep(200 * time.Millisecond)
		own.all[0].Lock()
		fmt.Println("released:", name)
	}()
}

func direct(waited, _ *sync.RWMutex) {
	waited.Lock()
	linger()
	waited.Unlock()
}

func deferred(waited, _ *sync.RWMutex) {
	waited.RLock()
	defer waited.RUnlock()
	linger()
}

func deferredLate(waited, _ *sync.RWMutex) {
	waited.Lock()
	linger()
	defer waited.Unlock()
}

func whileUnwinding(waited, _ *sync.RWMutex) {
	waited.Lock()
	defer waited.Unlock()
	defer linger()
	runtime.Goexit()
}

func inLoopBody(waited, _ *sync.RWMutex) {
	for range func(yield func() bool) { yield() } {
		waited.Lock()
		defer waited.Unlock()
	}
	linger()
}

func handOverHand(waited, other *sync.RWMutex) {
	waited.Lock()
	linger()
	for _, next := range []*sync.RWMutex{other} {
		next.Lock()
		waited.Unlock()
		waited = next
	}
}

func reassigned(waited, other *sync.RWMutex) {
	waited.Lock()
	linger()
	current := other
	swap := func() { current = waited }
	func() {
		current.Lock()
		swap()
		current.Unlock()
	}()
}

func unlockMaybeHeld(lock *sync.RWMutex, held bool) {
	if !held {
		lock.Lock()
	}
	lock.Unlock()
}

func skipped(waited, _ *sync.RWMutex) {
	waited.Lock()
	linger()
	unlockMaybeHeld(waited, true)
}

func main() {
	scene[[1]int]("direct", direct)
	scene[[2]int]("deferred", deferred)
	scene[[3]int]("deferred late", deferredLate)
	scene[[4]int]("while unwinding", whileUnwinding)
	scene[[5]int]("in a loop body", inLoopBody)
	scene[[6]int]("hand over hand", handOverHand)
	scene[[7]int]("reassigned", reassigned)
	scene[[8]int]("skipped", skipped)
	time.Sleep(4 * time.Second)
}
