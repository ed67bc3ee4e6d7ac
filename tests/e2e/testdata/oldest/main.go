// Command oldest holds the cases that Go 1.21 can build. Some goroutines are stuck, and the others only look it:
// they are released when the standard input ends. Loop variables are shared, and timer channels are buffered.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"
)

type account struct {
	name *string // Keeps the locks out of the allocator's shared tiny blocks.
	sync.Mutex
	books sync.RWMutex
	open  sync.WaitGroup
}

func leakOnChannels() {
	results := make(chan int)
	for i := 0; i < 3; i++ {
		go func() {
			results <- i // want: partial-deadlock
		}()
	}
	go func(ctx context.Context, more chan int) {
		select { // want: partial-deadlock
		case <-ctx.Done():
		case <-more:
		}
	}(context.Background(), make(chan int))
	go func(never chan int) {
		<-never // want: partial-deadlock
	}(nil)
}

func leakOnLocks() {
	a := new(account)
	a.Lock()
	go func() {
		a.Lock() // want: partial-deadlock
	}()
	a.books.RLock()
	go func() {
		a.books.Lock() // want: partial-deadlock
	}()
	a.open.Add(1)
	go func() {
		a.open.Wait() // want: partial-deadlock
	}()
	changed := sync.NewCond(new(account))
	go func() {
		changed.L.Lock()
		changed.Wait() // want: partial-deadlock
	}()
}

var (
	orders = make(chan int)
	ledger sync.Mutex
)

func stickOnGlobals() {
	go func() {
		orders <- 1 // With a model. // want: partial-deadlock
	}()
	ledger.Lock()
	go func() {
		ledger.Lock() // With a model. // want: partial-deadlock
	}()
}

func closeTwice() {
	defer func() { _ = recover() }()
	done := make(chan int)
	close(done)
	close(done) // want: double-close
}

type lease struct{ ended chan int }

var (
	released sync.WaitGroup
	current  *lease
	alarm    *time.Timer
	table    = make([]chan int, 1<<14) // Has a span to itself.
	nested   = make(chan chan int, 1)
)

func awaitRelease(signal chan int) {
	released.Add(1)
	go func() {
		defer released.Done()
		<-signal
	}()
}

func waitForRelease() {
	current = &lease{make(chan int)}
	runtime.SetFinalizer(current, func(l *lease) { close(l.ended) })
	awaitRelease(current.ended)

	rung := make(chan int)
	alarm = time.AfterFunc(time.Hour, func() { close(rung) })
	awaitRelease(rung)

	table[len(table)-1] = make(chan int)
	awaitRelease(table[len(table)-1])

	inner := make(chan int)
	nested <- inner
	awaitRelease(inner)

	// Only the runtime's timers hold these two channels.
	go func() { <-time.After(time.Hour) }()
	later := make(chan int)
	time.AfterFunc(time.Hour, func() { close(later) })
	go func() { <-later }()
}

func release() {
	current = nil
	runtime.GC()
	alarm.Reset(0)
	close(table[len(table)-1])
	close(<-nested)
	released.Wait()
	fmt.Println("released: all")
}

func main() {
	for _, begin := range []func(){leakOnChannels, leakOnLocks, stickOnGlobals, closeTwice, waitForRelease} {
		go begin()
	}
	for dump := make([]byte, 1<<16); bytes.Count(dump[:runtime.Stack(dump, true)], []byte("[runn")) > 1; {
		time.Sleep(time.Millisecond)
	}
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
	release()
}
