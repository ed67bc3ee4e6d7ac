package futures

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/bits"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"time"
)

var (
	leaked chan int
	step   = 1
	lock   sync.Mutex
	unset  *log.Logger
)

//chanwatch:future one
func leaksToAVariable(out chan int) {
	leaked = out // unknown: where other goroutines can reach it
	out <- 1
}

//chanwatch:future one
func leaksToReflection(out chan int) {
	reflect.ValueOf(out).Close() // unknown: reflect.ValueOf
	out <- 1
}

type noisy struct{ out chan int }

func (n noisy) String() string { n.out <- 2; return "" }

//chanwatch:future one
func leaksToAMethod(out chan int) {
	fmt.Println(noisy{out}) // unknown: with methods
	out <- 1
}

type loud int

func (loud) String() string { select {} }

//chanwatch:future one
func leaksToAFieldsMethod(out chan int) {
	fmt.Println(struct{ Items []loud }{[]loud{1}}) // unknown: with methods
	out <- 1
}

//chanwatch:future one
func leaksToATimer(out chan int) {
	time.AfterFunc(time.Second, func() { close(out) }) // unknown: time.AfterFunc
	out <- 1
}

//chanwatch:future one
func leaksToAGoroutine(out chan int) {
	go func() { out <- 2 }() // unknown: no //chanwatch:future comment
	out <- 1
}

//chanwatch:future one(out)
func leaksToACallback(out chan int, callback func(chan int)) {
	callback(out) // unknown: comes from outside
	out <- 1
}

//chanwatch:future main
func leaksToItsCaller() chan int {
	return leaked // unknown: returns a channel
}

//chanwatch:future one
func readsAVariable(out chan int) {
	out <- step // unknown: the package variable step
}

//chanwatch:future one
func locks(out chan int) {
	lock.Lock() // unknown: other code can lock
	out <- 1
}

//chanwatch:future one
func endsItsGoroutine(out chan int) {
	runtime.Goexit() // unknown: Goexit
	out <- 1
}

//chanwatch:future one(out)
func waitsForAContext(ctx context.Context, out chan int) {
	<-ctx.Done() // unknown: comes from outside
	out <- 1
}

//chanwatch:future echo
func spins(in, out chan int) {
	v := <-in
	for v == 3 { // unknown: not proved to end
	}
	out <- v
}

//chanwatch:future one
func recursesForEver(out chan int) {
	recursesForEver(out) // unknown: recursive
}

//chanwatch:future count
func departsLate(n int, out chan int) {
	for i := range n {
		out <- i % 100000 // unknown: no invariant was found
	}
	close(out)
}

//chanwatch:future patientTwice
func usesATimerTwice(in chan int) {
	late := time.After(time.Second)
	for range 2 {
		select { // unknown: fired already
		case <-in:
		case <-late:
		}
	}
}

//chanwatch:future lateCoin
func choosesLate(a, b chan int) {
	a <- 1
	b <- 2 // unknown: a choice of its future
}

//chanwatch:future one
func overwritesThroughAppend(out chan int) {
	items := make([]int, 1, 2)
	first := append(items, 1)
	_ = append(items, 2) // unknown: appended to
	out <- first[1]
}

//chanwatch:future startCount
func changesWhatItShares(limit int, out chan int) {
	//chanwatch:future count(limit, out)
	go func() { // unknown: limit, which is written after goroutines share it
		for i := range limit {
			out <- i
		}
		close(out) // unknown: limit, which is written after goroutines share it
	}()
	limit++
}

type outbox struct {
	sent int
	out  chan int
}

//chanwatch:future one(t.out)
func readsAFieldThatItsFutureLacks(t *outbox) {
	t.out <- t.sent + 1 // unknown: t.sent, which its future is not given
}

type racy struct{ a, b int }

//chanwatch:future startPair
func changesAStructThatItShares(out chan int) {
	p := &racy{1, 2}
	go addPair(p, out) // unknown: b, which is written after goroutines share it
	p.b = 5
}

//chanwatch:future addPair
func addPair(p *racy, out chan int) {
	out <- p.a + p.b // unknown: b, which is written after goroutines share it
}

type parcel struct{ a, b int }

//chanwatch:future pair
func changesWhatItSent(out chan *parcel) {
	p := &parcel{1, 2}
	out <- p // unknown: a, which is written after goroutines share it
	p.a = 3
}

//chanwatch:future startOne
func swapsTheChannelThatItShares(out chan int) {
	//chanwatch:future one
	go func() { out <- 1 }()
	out = nil // unknown: where other goroutines can reach it
}

//chanwatch:future twoGroups
func resetsAGroup() {
	var a, b sync.WaitGroup
	a.Add(1)
	a = sync.WaitGroup{} // unknown: WaitGroup
	a.Done()
	b.Wait()
}

//chanwatch:future quadruple
func hidesBehindAWrongGuess(out chan int) {
	out <- 1<<59 + 1 // unknown: a choice of its future
	panic("unseen")
}

//chanwatch:future startFlag
func changesAFlagThatItShares(n int, out chan bool) {
	up := n > 0
	//chanwatch:future flag
	go func() { // unknown: up, which is written after goroutines share it
		out <- up // unknown: up, which is written after goroutines share it
	}()
	up = n > 1
}

type setting struct{ a, b int }

var current setting

//chanwatch:future addPair
func changesItsArgumentThroughAVariable(p *setting, out chan int) {
	current.a++
	out <- p.a + p.b // unknown: a, which is written after goroutines share it
}

//chanwatch:future triangle
func usesAFormula(n int, out chan int) {
	out <- max(n, 0) * (n - 1) / 2 // unknown: no loop of the code keeps step
}

//chanwatch:future one
func sendsUnderALock(out chan int) {
	var mu sync.Mutex
	mu.Lock()
	out <- 1 // unknown: holds a mutex
	mu.Unlock()
}

//chanwatch:future one
func locksTwice(out chan int) {
	var mu sync.Mutex
	for range 2 {
		mu.Lock() // unknown: does not pair up
	}
	out <- 1
}

//chanwatch:future one
func unlocksAnother(out chan int) {
	var both struct{ a, b sync.Mutex }
	both.a.Lock()
	both.b.Unlock() // unknown: does not pair up
	out <- 1
}

//chanwatch:future nothing
func returnsWithALock() { // unknown: holds a mutex
	new(sync.Mutex).Lock()
}

//chanwatch:future each
func sendsEach(items []int16, out chan int) {
	for _, item := range items {
		out <- int(item) // unknown: written after goroutines share it
	}
}

//chanwatch:future each
func changesASliceThatItWasGiven(items []int16, out chan int) {
	for i := range items {
		out <- int(items[i]) // unknown: written after goroutines share it
		items[0] = 0
	}
}

//chanwatch:future one
func readsAroundACall(out chan int) {
	n := 1
	bump := func() int { n++; return 0 }
	out <- n + bump() // unknown: which Go leaves open
}

//chanwatch:future two
func picksAChannelAroundACall(a, b chan int) {
	c := a
	turn := func() bool { c = b; return true }
	func(to chan int, _ bool) { to <- 1 }(c, a == nil || turn()) // unknown: which Go leaves open
	b <- 2
}

//chanwatch:future one
func dividesInALibrary(out chan int) {
	bits.Div(0, 1, 0) // unknown: math/bits.Div
	out <- 1
}

//chanwatch:future one
func copiesABuilder(out chan int) {
	var a strings.Builder
	a.WriteString("a")
	b := a // unknown: copies a strings.Builder
	b.WriteString("b")
	out <- 1
}

//chanwatch:future one
func logsThroughNil(out chan int) {
	unset.Print("hello") // unknown: is nil
	out <- 1
}

type ring []ring

//chanwatch:future one
func printsWhatMayHoldItself(out chan int) {
	fmt.Println(make(ring, 1)) // unknown: with methods
	out <- 1
}

//chanwatch:future one
func parsesTheCommandLine(out chan int) {
	flag.Parse() // unknown: exits on a bad command line
	out <- 1
}

//chanwatch:future one
func declaresAroundACall(out chan int) {
	n := 1
	var a, _ = n, func() int { n++; return 0 }()
	out <- func() int { return a }() // unknown: which Go leaves open
}
