//go:build go1.23

// What Go leaves open, what printing may run, and what a race may do. See semantics_test.cpp.
package main

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var (
	x, y, r int
	ok      bool
	done    bool
	name    string
	list    []int
	jobs    chan int
	p, q    *struct{}
	boxed   any
	flag    atomic.Bool
	mu      sync.Mutex
	wg      sync.WaitGroup
)

func main() {}

func set() bool               { x = 1; return true }
func first(a int, _ bool) int { return a }
func last(_ bool, a int) int  { return a }

// fails: G "r == 0"
// fails: F "r == 1"
func readsAroundAnAnd() {
	ok = true
	r = first(x, ok && set())
}

// fails: G "r == 0"
// fails: F "r == 1"
func readsAfterANestedOr() {
	r = last((ok && done) || !(ok || !set()), x)
}

// holds: F "r == 1"
func andIsOrdered() {
	if ok = set() && x == 1; ok {
		r = x
	}
}

// fails: G "r == 0"
// fails: F "r == 1"
func declaresTwo() {
	var a, _, b = x, 0, set()
	r = first(a, b)
}

// fails: F "y == 1"
// fails: G "y == 0"
// holds: G "r == 0" & F done
func panicsAroundACall() {
	defer func() { done = recover() != nil }()
	r = list[3] + func() int { y = 1; return 1 }()
}

// fails: F "y == 1"
// fails: G "y == 0"
func panicsOnADroppedValue() {
	_, _ = list[3], func() int { y = 1; return 1 }()
}

// holds: F "y == 1"
func assignsLast() {
	list[3] = func() int { y = 1; return 1 }()
}

// fails: G "r != 0" | G !done
// fails: G "r != 5"
func readsAroundAReceive() {
	c := make(chan int)
	go func() { <-c; x = 5; c <- 0 }()
	r = x + func() int { c <- 0; return 0 }() + <-c
	done = true
}

type tree struct {
	left, right *tree
	value       int
}

func (t *tree) sum() int {
	if t == nil {
		return 0
	}
	y++
	return t.value + t.left.sum() + t.right.sum()
}

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1), depth}
}

// holds: F "r == 247"
func orderDoesNotMatter() {
	r = grow(7).sum()
}

// fails: G "r != 3"
// fails: G "r != 2"
func appendsTwice() {
	path := append([]int(nil), 1)
	left := append(path, 2)
	right := append(path, 3)
	r = left[1] + right[0] - 1
}

// fails: G "r != 1"
// fails: G "r != 9"
func writesAfterAnAppend() {
	list = append(list, 1, 2, 3)
	old := list
	list = append(list, 4)
	list[0] = 9
	r = old[0]
}

// fails: G "r != 1"
// fails: G "r != 4"
// holds: G "r <= 4" & G !done
func asksForTheCapacity() {
	s := append([]int(nil), 1)
	r = cap(s)
	t := append(s, 2)
	done = (&s[0] == &t[0]) != (r > 1) || cap(s) != r
}

// fails: F done
// fails: G !done
func slicesIntoTheCapacity() {
	list = append(list, 1)
	list = list[:2]
	done = true
}

// unknown: G "cap(list) < 2" // the capacity that append gave
func watchesTheCapacity() {
	list = append(list, 1)
	done = true // lost
} // lost

// holds: F G "r == 2 && cap(list) == 2"
func madeRoomIsKnown() {
	list = make([]int, 1, 2)
	_ = append(list, 2)
	r = list[:2][1]
}

type graph struct{ edges [40][]int }

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

// holds: F "r == 280"
func buildsManySlices() {
	g := new(graph)
	var own struct{ rows [][]int }
	for i := range g.edges {
		for j := range 3 {
			g.edges[i] = append(g.edges[i], j)
		}
		own.rows = append(own.rows, slices.Clone(upTo(4)))
	}
	for i, row := range own.rows {
		r += len(row) + len(g.edges[i])
	}
}

// holds: G "len(list) <= 2"
func queuesForEver() {
	list = append(list, 1)
	for {
		list = append(list, 1)
		list = list[1:]
	}
}

// fails: G !done
// fails: F done
// unknown: G "p != q || p == nil" // pointers to values of no size
func comparesEmptyPointers() {
	p, q = new(struct{}), new(struct{})
	done = p == q // lost
}

type empty struct{}

func (*empty) Error() string { return "" }

// fails: G "x == 0"
// fails: G "y == 0"
// fails: G "r == 0"
// holds: F done
func comparesThemWithin() {
	a, b := new(empty), new(empty)
	if any(a) == any(b) {
		x = 1
	}
	if [2]struct{ e *empty }{{a}, {a}} == [2]struct{ e *empty }{{a}, {b}} {
		y = 1
	}
	if errors.Is(a, b) {
		r = 1
	}
	done = a == a && any(a) == any(a) && a != nil && any(a) != any(new([0]int))
}

type (
	endless   int
	recursive int
	exiting   int
	counting  int
	holder    struct{ Items []endless }
	colour    int
	row       []int
	cause     struct{ inner failure }
	failure   interface {
		error
		fails()
	}
	ring []ring
)

func (e endless) String() string {
	for e != 5 {
		e += 2
	}
	return ""
}
func (n recursive) String() string { return fmt.Sprintf("%v!", n) }
func (exiting) String() string     { runtime.Goexit(); return "" }
func (counting) Error() string     { x++; return "" }
func (c colour) String() string    { return fmt.Sprintf("colour(%d)", c) }
func (c *cause) Error() string     { return "because " + c.inner.Error() }
func (c *cause) fails()            {}
func (cells row) String() string {
	var text strings.Builder
	for _, cell := range cells {
		text.WriteString(strconv.Itoa(cell))
	}
	for i := 0; i < len(cells); i++ {
		fmt.Fprintf(&text, " %v", colour(i))
	}
	return text.String()
}

// holds: F done
func printsHarmlessly() {
	fmt.Println(colour(1), row{1, 2}, &cause{&cause{}}, time.Second)
	fmt.Printf("%d %T\n", endless(0), exiting(0))
	done = true
}

// unknown: F done // may never return
func printsALoop() {
	fmt.Printf("%d %v\n", 1, &holder{[]endless{0}}) // lost
	done = true
}

type padded int

func (padded) String() string {
	text := ""
	for len(text) < 3 {
	}
	return text
}

// unknown: F done // may never return
func printsALoopOnAnEmptyString() {
	fmt.Println(padded(0)) // lost
	done = true
}

// unknown: F done // may never return
func printsItself() {
	log.Print(recursive(0)) // lost
	done = true
}

// unknown: F done // may never return
func printsAnExit() {
	boxed = exiting(0)
	_ = fmt.Sprint(boxed) // lost
	done = true
}

// unknown: F done // may never return
func printsACycle() {
	cycle := make(ring, 1)
	cycle[0] = cycle
	fmt.Println(cycle) // lost
	done = true
}

// unknown: G "x == 0" // may call a method that changes something
func printsBeforeExiting() {
	log.Fatal(counting(0)) // lost
}

// unknown: G "x == 0" // printing this panic
func printsAPanic() {
	panic(counting(0)) // lost
}

// holds: G "x == 0"
func recoversInstead() {
	defer func() { recover() }()
	panic(counting(0))
}

// unknown: G "r == 0" // a channel of times
func measuresATimer() {
	r = 1 - len(time.After(time.Hour)) // lost
}

// fails: F "len(jobs) == 1"
func handsOver() {
	jobs = make(chan int, 1)
	go func() { jobs <- 1 }()
	<-jobs
}

// fails, fair: G ("len(jobs) == 1" -> F "len(jobs) == 0")
// holds: F G "r == 12"
func refills() {
	jobs = make(chan int, 1)
	go func() {
		for n := 1; ; n = 2 {
			jobs <- n
		}
	}()
	r = <-jobs*10 + <-jobs
	for {
		<-jobs
	}
}

// unknown: G !done // can tear
func racesOnAString() {
	name = "a"
	go func() { name = "bc" }() // lost
	done = name == "b"          // lost
}

// unknown: G (done -> "r > 0") // an earlier write
func overtakesAWrite() {
	c := make(chan int)
	go func() {
		x = 1
		c <- y // lost
	}()
	y = 1
	seen := x // lost
	r = seen + <-c
	done = true
}

// unknown: G (done -> "r > 0") // an earlier write
func overtakesWithAnAtomic() {
	c := make(chan int)
	go func() {
		flag.Store(true)
		c <- x
	}()
	x = 1
	if flag.Load() { // lost
		r = 1
	}
	r += <-c
	done = true
}

// unknown: G "r != 10" // may swap it
func swapsReads() {
	go func() { x = 1; y = 1 }()
	r = y*10 + x // lost
}

// unknown, fair: F done // or drop it
func reusesARead() {
	go func() { x = 1 }()
	if x == 0 {
		for x == 0 { // lost
		}
	}
	done = true
}

// unknown, fair: F done // or drop it
func dropsAWrite() {
	go func() {
		for {
			x = 1 // lost
		}
	}()
	for x == 0 {
		runtime.Gosched()
	}
	done = true
}

// holds: G "x <= 4"
func racesOnOneWord() {
	for range 2 {
		go func() { x++; x++ }()
	}
	select {}
}

// unknown, fair: F done // races with a Wait
func reusesAGroup() {
	wg.Add(1)
	go func() { wg.Wait() }()
	wg.Done()
	wg.Add(1) // lost
	done = true
}

// fails: F done
// holds: F "x == 1"
func copiesACond() {
	cond := *sync.NewCond(&mu)
	cond.Signal()
	x = 1
	other := cond
	other.Signal()
	done = true
}

// fails: G !done
func triesTogether() {
	var rw sync.RWMutex
	rw.RLock()
	c := make(chan bool)
	go func() { c <- rw.TryLock() }()
	rw.RUnlock()
	has := rw.TryLock()
	done = !<-c && !has
}

type pair struct{ a, b int }

func (*pair) ignore() {}

// fails: G "r == 0"
// fails: F "r == 1"
func declaresAStructFirst() {
	var two, _ = pair{y, x}, set()
	r = two.b
}

// holds: F "r == 7"
func rangesWithoutEvaluating() {
	var whole *[2]int
	var owner *struct{ part [3]int }
	var rows []*[1]int
	for i := range *whole {
		r += i + 1
	}
	for range owner.part {
		r++
	}
	for range rows[5] {
		r++
	}
}

// holds: G "r == 0" & F "x == 1"
func rangesOverACall() {
	for range *func() *[2]int { x = 1; return nil }() {
		r++
	}
}

// holds: G "r == 0" & F "y == 1"
func callsThroughAStar() {
	var none *pair
	none.ignore()
	y = 1
	(*none).ignore()
	r = 1
}

// unknown: F done // from the runtime
func recoversFromARangeFunction() {
	defer func() { _, done = recover().(string) }() // lost
	for range func(yield func() bool) { yield(); yield() } {
		break
	}
}

func halfBuilt() pair {
	defer func() { recover() }()
	return pair{1, list[0]} // lost
} // lost

// unknown: G "r == 0" // half assigned
func recoversWithinALiteral() {
	r = halfBuilt().a
}

// holds: F "r == 1"
func recoversBeforeALiteral() {
	r = 1 + func() pair {
		defer func() { recover() }()
		return pair{x + 1, func() int { return list[0] }()}
	}().a
}
