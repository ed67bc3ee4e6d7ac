//go:build go1.23

// Each function with claims above it is run as a program. See semantics_test.cpp.
package main

import (
	"container/list"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type point struct{ x, y int }

func twice[T int | int8](n T) T { sum := n + n; return sum }

type colour uint8

const (
	red colour = iota
	green
	huge = 1<<64 - 1
)

var (
	x, y    int
	five    = 5
	done    bool
	small   int8
	wide    uint64
	hue     colour
	name    string
	grid    [2][2]int
	at      *point
	labeled struct {
		point
		tags []int
	}
	jobs    chan int
	failure error
	count   atomic.Int64
	latest  atomic.Pointer[point]
	mu      sync.Mutex
	rw      sync.RWMutex
	wg      sync.WaitGroup
	ratio   float64
)

// holds: G "five == 5 && main.five == 5"
// holds: G "x == 0 && at == nil && len(jobs) == 0 && !closed(jobs) && failure == nil"
// holds: G !"at.x == 0" & G !"at.x != 0" & G !"labeled.tags[0] == 0" & G !"five/x == 0"
// holds: G "at == nil || at.x == 3"
// holds: G "-five%3 == -2 && five<<62 == 1<<62 && ^five == -6 && five&^1 == 0b100 && uint8(five-6) == 0xff"
// holds: G "small < 1000 && wide > -1 && wide-1 == huge && 'a' == 97"
// fails: G "five > 5" // from the start, with five = 5
// error: G "nothing > 1" // no variable nothing
// error: G "five" // not a truth value
// error: G "five = 5" // did not expect =
// error: G "five + small > 0" // types of these integers differ
// error: G "small + 200 > 0" // does not fit
// error: G "grid[2][0] > 0" // out of range
// error: G "at.z > 0" // no field z
// error: G "ratio > 0" // float64 is not modelled
// error: G "five > 1<<64" // more than 64 bits
// error: G "(five > 1" // at column 10
// error: G "mu.state == 0" // inside of a sync.Mutex
// error: G "closed(five)" // needs a channel
// error: G "n > 0" // may mean
func main() {}

// holds: F G "small == -128 && wide == huge && hue == green && name == `ab` && grid[1][x] == 7"
// holds: F G "at.y == 2 && (*at).x == 1 && labeled.y == 4 && len(labeled.tags) == 2 && labeled.tags[1] == 9"
// holds: F G "count == 2 && count.Load() == 2 && latest.Load().x == 1 && latest == at"
// holds: "small == 0" U ("small == 127" U "small < 0")
// holds: X "small == 127" & X X X "small == -128"
func values() {
	small = 127
	small++
	wide--
	hue, name = green, "a"
	name += "b"
	grid[1][0] = 7
	at = &point{1, 2}
	labeled.y = 4
	labeled.tags = append(labeled.tags, 8, 9)
	count.Add(2)
	latest.Store(at)
}

// holds: F G "locals.n == 3"
// holds: G ("fresh == 4" -> G "fresh == 4")
// fails: G "fresh == 4" // a local is zero until it is first assigned
// holds: F ("reset == 1" & F ("reset == 0" & F "reset == 1"))
// holds: F G "shared == 3"
func locals() {
	shared := 0
	for n := 0; n < 3; n++ {
		fresh := 4
		var reset int
		reset++
		func() { shared += fresh / 4 }()
	}
}

func worker(limit int) {
	n := 0
	add := func() { n++ }
	for range limit {
		add()
	}
	wg.Done()
}

// holds: G "worker.n <= 3"
// fails: G "worker.n <= 2" // with worker.n = 3
func instances() {
	wg.Add(2)
	go worker(3)
	go worker(1)
	wg.Wait()
}

// fails: G ("done" -> "x == 2")
// holds: G ("done" -> "x >= 1 && y == 2 && count == 2")
func lostUpdate() {
	for range 2 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			x++
			count.Add(1)
			mu.Lock()
			y++
			mu.Unlock()
		}()
	}
	wg.Wait()
	done = true
}

// fails: F "x == 1" // ends here
// fails: G "x == 0"
// fails, fair: F "x == 1"
func mainDoesNotWait() {
	go func() { x = 1 }()
}

// fails: F "done" // --fair rules this run out
// holds, fair: F "done"
func spins() {
	go func() { x = 1 }()
	for x == 0 {
		runtime.Gosched()
	}
	done = true
}

// fails: F "done"
// holds, fair: F "done"
func computesForEver() {
	go func() {
		for i := 0; ; i = (i + 1) % 1000 {
		}
	}()
	done = true
}

// fails, fair: F "done"
func lockCanStarve() {
	go func() {
		for {
			mu.Lock()
			mu.Unlock()
		}
	}()
	mu.Lock()
	done = true
}

// holds, fair: F "done"
// fails: G "x == 0"
func pollerIsStopped() {
	stop := make(chan bool)
	go func() {
		for {
			select {
			case <-stop:
				return
			default:
				x = 1
			}
		}
	}()
	stop <- true
	done = true
}

// holds: G "x == 0"
func pollersNeverMeet() {
	c := make(chan int)
	go func() {
		select {
		case c <- 1:
		default:
		}
	}()
	select {
	case x = <-c:
	default:
	}
}

// holds: F "len(jobs) == 2" & F G "closed(jobs) && x == 12 && cap(jobs) == 2 && !done"
func buffered() {
	jobs = make(chan int, 2)
	jobs <- 1
	jobs <- 2
	close(jobs)
	for job := range jobs {
		x = x*10 + job
	}
	y, done = <-jobs
}

// holds: F G "x == 42"
func channelOfChannels() {
	requests := make(chan chan point)
	go func() {
		reply := <-requests
		defer close(reply)
		reply <- point{40, 2}
	}()
	reply := make(chan point)
	requests <- reply
	p := <-reply
	<-reply
	x = p.x + p.y
}

// fails: G "x != 1"
// fails: G "x != 2"
// holds: F "x != 0"
func timeout() {
	c := make(chan int, 1)
	go func() { c <- 1 }()
	select {
	case x = <-c:
	case <-time.After(time.Second):
		x = 2
	}
}

// holds: G !"done" // can deadlock at main.go
// fails: F "done" // deadlocks here
func blocks() {
	<-jobs
	done = true
}

// holds: F G "x == 1" // can end in a panic
func sendsOnClosed() {
	defer func() { x = 1 }()
	c := make(chan int)
	go close(c)
	c <- 1
	x = 2
}

// holds: G "x == 0" // can end in a panic
func fatalUnlock() {
	defer func() { recover(); x = 1 }()
	mu.Unlock()
}

func safely(f func()) (result int) {
	defer func() {
		if r := recover(); r != nil {
			result += 10
		}
	}()
	result = 1
	f()
	return 2
}

// holds: F G "x == 68"
func recovers() {
	x = safely(func() { at.x = 1 }) + safely(func() { grid[five][0] = 1 }) + safely(func() { panic("no") }) +
		safely(func() { close(jobs) }) + safely(func() { wg.Done() }) + safely(func() { _ = failure.(*os.PathError) }) +
		safely(func() {})
}

// holds: F G "x == 1 && y == 0"
func exitsGoroutine() {
	wg.Add(1)
	go func() {
		defer wg.Done()
		defer func() { x = 1 }()
		runtime.Goexit()
		y = 1
	}()
	wg.Wait()
	defer func() { y = 2 }()
	os.Exit(0)
}

// fails: G "count < 2"
// holds: G !("count > 0" & "done")
func readersAndWriter() {
	for range 2 {
		go func() {
			rw.RLock()
			count.Add(1)
			count.Add(-1)
			rw.RUnlock()
		}()
	}
	rw.Lock()
	done = true
	done = false
	rw.Unlock()
}

// fails: F "done" // deadlocks here
func readsTwice() {
	go func() {
		rw.Lock()
		rw.Unlock()
	}()
	rw.RLock()
	rw.RLock()
	done = true
}

// holds: G "x <= 1" & G ("done" -> "x == 1")
func runsOnce() {
	var once sync.Once
	for range 2 {
		go func() {
			once.Do(func() { x++ })
			done = true
		}()
	}
	select {}
}

// holds: G "x < 3"
// fails: G "x < 2"
func draws() {
	time.Sleep(time.Duration(rand.Float64()) * time.Second)
	start := time.Now()
	x = rand.Intn(3)
	fmt.Printf("%.1f s\n", time.Since(start).Seconds())
}

// holds: G F "x == 1"
func makesGarbage() {
	for {
		c := make(chan *point)
		go func() { c <- &point{x: 1} }()
		x = 0
		x = (<-c).x
	}
}

// holds: F "x == 3"
// fails: G "x < 3000" // with x = 3000
// unknown: G "x >= 0" // more than 20000 states
func countsForEver() {
	for {
		x++
	}
}

func upTo(n int) func(func(int) bool) {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

// holds: F G "x == 3 && iterates.square == 9"
func iterates() {
	for i := range upTo(9) {
		square := i * i
		if square > 4 {
			return
		}
		x += i
	}
}

// holds: G F "x == 0"
func handsOver() {
	go relay()
	select {}
}

func relay() { go relay() }

func depth(n int) int {
	if n == 1 {
		return 1
	}
	return 1 + depth(n-1) // lost
}

// holds: F "x == 64"
// unknown: F "y == 65" // recurses more than 64 deep
func recurses() {
	x = depth(64)
	y = depth(65)
}

// unknown: G "x == 0" // more than 64 goroutines
func multiplies() {
	for {
		go func() { select {} }() // lost
	}
}

// unknown: G "x == 0" // more than 1024 objects
func hoards() {
	var all []*point
	for {
		all = append(all, new(point)) // lost
	}
}

// unknown: G "x < 2" // strings.Count is not modelled
// fails: G "x < 1"
func callsOut() {
	x = 1
	x = strings.Count("a", "a") // lost
}

// holds: G "x == 0"
func neverCallsOut() {
	if five > 5 {
		x = len(os.Args)
	}
}

// unknown: G "x == 0" // float64 is not modelled
func floats() {
	ratio = 0.5 // lost
}

// unknown: G "x == 0" // formatted
func formats() {
	text := fmt.Sprint(five)
	if text == "5" { // lost
		x = 1
	}
}

type loud int

func (loud) String() string { x++; return "" }

// unknown: G "x == 0" // may call a method that changes something
func printsLoudly() {
	fmt.Fprintln(os.Stderr, five, "quiet")
	fmt.Println(loud(1)) // lost
}

type shape interface{ area() int }

func (p point) area() int { return p.x * p.y }

func largest[T int | int8](values ...T) T { return slices.Max(values) }

var errEmpty = errors.New("empty")

// holds: F G "x == 6 && y == 123 && small == 3 && done && failure != nil"
func usesLibraries() {
	queue := list.New()
	queue.PushBack(point{2, 3})
	if s, ok := queue.Front().Value.(shape); ok {
		area := s.area
		x = area()
	}
	digits := []int{3, 1, 2}
	sort.Ints(digits)
	for _, digit := range digits {
		y = y*10 + digit
	}
	small = largest[int8](1, 3, 2)
	failure = errEmpty
	done = failure == errEmpty
}

var (
	spot  point
	row   = [3]int{1, 2, 3}
	large [100]int
)

// fails: G !done
// fails: G "spot.x == spot.y"
func seesHalfAnAssignment() {
	go func() { spot = point{1, 1} }()
	done = spot.x > spot.y
}

// fails: G !done
func copiesHalfOfAChange() {
	go func() {
		row[0] = 9
		row[2] = 9
	}()
	seen := row
	done = seen[0] == 1 && seen[2] == 9
}

// holds: G !done & G "spot.x == spot.y"
func assignsUnderALock() {
	go func() {
		mu.Lock()
		spot = point{1, 1}
		mu.Unlock()
	}()
	mu.Lock()
	seen := spot
	mu.Unlock()
	done = seen.x != seen.y
}

// fails: G !done
// unknown: F G "row[0] == 1 && row[1] == 1 && row[2] == 2" // may swap it
func seesHalfACopyUpwards() {
	wg.Add(1)
	go func() {
		copy(row[1:], row[:])
		wg.Done()
	}()
	done = row[2] == 2 && row[1] == 2
	wg.Wait()
}

// fails: G !done
// unknown: F G "row[0] == 2 && row[1] == 3 && row[2] == 3" // may swap it
func seesHalfACopyDownwards() {
	wg.Add(1)
	go func() {
		copy(row[:], row[1:])
		wg.Done()
	}()
	done = row[0] == 2 && row[1] == 2
	wg.Wait()
}

// unknown: G "x < 2" // a race on a value of more than 64 words
func racesOnALargeValue() {
	go func() { large[7] = 1 }()
	seen := large // lost
	x = seen[7]
}

type wrapped struct{ cause error }

func (w wrapped) Error() string { return "wrapped" }
func (w wrapped) Unwrap() error { return w.cause }

// holds: F "x == 1" & G "y == 0"
func looksIntoErrors() {
	if errors.Is(wrapped{errEmpty}, errEmpty) && errors.Is(nil, nil) {
		x = 1
	}
	if errors.Is(wrapped{}, errEmpty) || errors.Is(wrapped{}, nil) || errors.Is(nil, errEmpty) {
		y = 1
	}
	name = fmt.Errorf("at %d", x).Error()
}

var began time.Time

// holds: F "x == 1"
// unknown: F "x == 2" // comparing a formatted value, a time
// error: G "began.wall == 0" // the inside of a time.Time
func keepsTheTime() {
	began = time.Now()
	x = 1
	if began == time.Now() { // lost
		x = 2
	}
}

type (
	deep    struct{ point }
	shallow struct{ x int }
)

var nested struct {
	deep
	*shallow
}

// holds: F G "nested.x == 2 && nested.y == 3" & !"nested.x == 0"
func promotesFields() {
	nested.shallow = &shallow{2}
	nested.deep.x = 1
	nested.y = 3
}

// error: G "twice.sum > 0" // @1 or twice.sum@
// holds: F G ("twice.sum@23@1 == 200" & "twice.sum@23@2 == -56" | "twice.sum@23@1 == -56" & "twice.sum@23@2 == 200")
func instantiates() {
	twice[int](100)
	twice[int8](100)
}

// holds: F done
func ignoresBlankFields() {
	type padded struct{ _, n int }
	done = padded{1, 2} == padded{3, 2}
}
