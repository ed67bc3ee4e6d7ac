//go:build go1.23

// Each lock is one of several, and its only Unlock comes after a Lock. But either that Lock is already taken, or it is
// not of the same lock, or it can be skipped. All are released at 3 s.
//
// Each scene has its own lock and waiter in the source, so that no Unlock of one can be taken for another's.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

var end = time.Now().Add(3 * time.Second)

func linger() { time.Sleep(time.Until(end)) }

func direct() {
	waited := new(sync.Mutex)
	waited.Lock()
	go func() {
		waited.Lock()
		fmt.Println("released: direct")
	}()
	linger()
	waited.Unlock()
}

func deferred() {
	waited := new(sync.RWMutex)
	waited.RLock()
	defer waited.RUnlock()
	go func() {
		waited.Lock()
		fmt.Println("released: deferred")
	}()
	linger()
}

func deferredLate() {
	waited := new(sync.Mutex)
	waited.Lock()
	go func() {
		waited.Lock()
		fmt.Println("released: deferred late")
	}()
	linger()
	defer waited.Unlock()
}

func whileUnwinding() {
	waited := new(sync.Mutex)
	waited.Lock()
	defer waited.Unlock()
	go func() {
		waited.Lock()
		fmt.Println("released: while unwinding")
	}()
	defer linger()
	runtime.Goexit()
}

func inLoopBody() {
	waited := new(sync.Mutex)
	for range func(yield func() bool) { yield() } {
		waited.Lock()
		defer waited.Unlock()
	}
	go func() {
		waited.Lock()
		fmt.Println("released: in a loop body")
	}()
	linger()
}

func handOverHand() {
	waited := new(sync.Mutex)
	waited.Lock()
	go func() {
		waited.Lock()
		fmt.Println("released: hand over hand")
	}()
	linger()
	held := waited
	for _, next := range []*sync.Mutex{{}} {
		next.Lock()
		held.Unlock()
		held = next
	}
}

func reassigned() {
	waited := new(sync.Mutex)
	waited.Lock()
	go func() {
		waited.Lock()
		fmt.Println("released: reassigned")
	}()
	linger()
	current := new(sync.Mutex)
	swap := func() { current = waited }
	func() {
		current.Lock()
		swap()
		current.Unlock()
	}()
}

func unlockMaybeHeld(lock *sync.Mutex, held bool) {
	if !held {
		lock.Lock()
	}
	lock.Unlock()
}

func skipped() {
	waited := new(sync.Mutex)
	waited.Lock()
	go func() {
		waited.Lock()
		fmt.Println("released: skipped")
	}()
	linger()
	unlockMaybeHeld(waited, true)
}

func main() {
	scenes := []func(){direct, deferred, deferredLate, whileUnwinding, inLoopBody, handOverHand, reassigned, skipped}
	for _, scene := range scenes {
		go scene()
		go scene()
	}
	time.Sleep(4 * time.Second)
}
