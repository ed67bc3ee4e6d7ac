//go:build go1.23

// Which data races the compiler may make worse. See semantics_test.cpp.
package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var (
	x, y, r int
	done    bool
	triple  struct{ a, b, c int }
	flag    atomic.Bool
	mu      sync.Mutex
)

func main() {}

func getX() int { return x }
func getY() int { return y }
func setX()     { x = 1 } // lost

// unknown: G "r != 2" // reuse it
func reusesAcrossBranches() {
	go func() { x = 1; y = 1 }()
	if x == 0 { // lost
		if y == 1 { // lost
			r = 2 - 2*x // lost
		}
	}
}

// unknown: G "r != 10" // may swap it
func swapsThroughInlining() {
	go func() { x = 1; y = 1 }()
	r = func() int { return y }()*10 + func() int { return x }() // lost
}

// unknown: G "r != 10" // may swap it
func sinksPastABranch() {
	go func() { x = 1; y = 1 }()
	if seen := y; !done { // lost
		r = seen*10 + x // lost
	}
}

// unknown, fair: F done // reuse it
func readsItsOwnWrite() {
	go func() {
		for {
			runtime.Gosched()
			x = 2
		}
	}()
	x = 1        // lost
	for x == 1 { // lost
	}
	done = true
}

// unknown, fair: F done // reuse it
func spinsThroughACall() {
	go func() { x = 1 }()
	for func() int { return x }() == 0 { // lost
	}
	done = true
}

func awaitX() {
	for getX() == 0 {
		time.Sleep(time.Millisecond)
	}
	done = true
}

// unknown, fair: F done // or drop it
func dropsAWriteBeforeALoop() {
	go func() {
		setX()
		for {
		}
	}()
	awaitX()
}

// unknown, fair: F done // or drop it
func dropsAWriteInALoopThatCannotEnd() {
	go func() {
		for again := true; again; {
			setX()
		}
	}()
	awaitX()
}

// unknown: G (done -> "r > 0") // or drop it
func dropsAnOverwrittenWrite() {
	go func() { x = 1; y = 1; x = 2 }() // lost
	if getY() == 1 {
		runtime.Gosched()
		r = x
		done = true
	}
}

func cell() (set func(), get func() int) {
	n := 0
	return func() { n = 1 }, func() int { return n } // lost
}

// unknown: G (done -> "r > 0") // data race
func overtakesWithTwoClosures() {
	setA, getA := cell()
	setB, getB := cell()
	c := make(chan int)
	go func() { setA(); c <- getB() }()
	setB()
	r = getA()
	r += <-c
	done = true
}

// unknown: G "r != 9" // may swap it
// fails: G "r != 1"
func copiesInAnyOrder() {
	go func() { triple = struct{ a, b, c int }{1, 1, 1} }() // lost
	seen := triple                                          // lost
	r = seen.a + seen.b + seen.c
}

// holds, fair: F done
func pollsAndSleeps() {
	go func() { x = 1 }()
	awaitX()
}

// holds: G (done -> "r == 1")
func readsAroundACallOfTheRuntime() {
	go func() { x = 1; y = 1 }()
	if y == 1 {
		runtime.Gosched()
		r = x
		done = true
	}
}

// holds: G "x <= 6"
// fails: F G "x == 6"
func losesUpdatesInALoop() {
	for range 2 {
		go func() {
			for i := 0; i < 3; i++ {
				x++
			}
		}()
	}
	select {}
}

// holds: G "r <= 4"
func losesUpdatesOfACapturedVariable() {
	var wg sync.WaitGroup
	count := 0
	for range 2 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 2 {
				count++
			}
		}()
	}
	wg.Wait()
	r = count
}

// holds, fair: F "r == 11"
func hasNoRace() {
	go func() { mu.Lock(); x, y = 1, 1; mu.Unlock(); flag.Store(true) }()
	for !flag.Load() {
	}
	r = getX()*10 + getY()
}
