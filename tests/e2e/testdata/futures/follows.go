// Package futures holds functions against those in all.future. A line that must be reported is marked, and any other
// function must be shown to follow its future. In this file, all do.
package futures

import (
	"flag"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

//chanwatch:future count
func countFromOne(n int, out chan int) {
	for i := 1; i <= n; i++ {
		out <- i - 1
	}
	close(out)
}

//chanwatch:future count
func countWhatIsLeft(n int, out chan int) {
	defer func() { close(out) }()
	for left := n; left > 0; left-- {
		put(out, n-left)
	}
}

func put[T any](out chan<- T, v T) { out <- v }

//chanwatch:future count
func countInTwos(n int, out chan int) {
	i := 0
again:
	if i/2 < n {
		out <- i / 2
		i += 2

		goto again
	}
	close(out)
}

func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if !yield(i) {
				return
			}
		}
	}
}

//chanwatch:future count
func countWithAnIterator(n int, out chan int) {
	for i := range upTo(n) {
		out <- i
	}
	close(out)
}

//chanwatch:future count(len(names), out)
func countNames(names []string, out chan int) {
	for i, name := range names {
		log.Printf("%d: %s", i, strings.ToUpper(name))
		time.Sleep(time.Millisecond)
		out <- i
	}
	close(out)
}

//chanwatch:future count(10, out)
func countToTen(out chan int) {
	for i := range 10 {
		out <- i
	}
	close(out)
}

type counter struct {
	limit int
	out   chan int
	sent  int
}

//chanwatch:future count(c.limit, c.out)
func (c *counter) run() {
	for i := 0; i < c.limit; i++ {
		c.out <- i
		c.sent++
	}
	close(c.out)
}

//chanwatch:future countDown
func countDownInALoop(n int, out chan int) {
	for ; n > 0; n-- {
		out <- n
	}
}

//chanwatch:future countDown
func countDownByRecursion(n int, out chan int) {
	if n <= 0 {
		return
	}
	out <- n
	countDownByRecursion(n-1, out)
}

//chanwatch:future evens
func evensWithAMask(n int, out chan int) {
	for i := 0; i < n; i++ {
		if i&1 == 0 {
			out <- i
		}
	}
}

type point struct{ a, b int }

//chanwatch:future grid
func grid(n, m int, out chan point) {
	for i := range n {
		for j := 0; j < m; j++ {
			out <- point{b: j, a: i}
		}
	}
}

//chanwatch:future triangle
func triangle(n int, out chan int) {
	sum := 0
	for i := 0; i < n; i++ {
		sum += i
	}
	out <- sum
}

//chanwatch:future fibonacci
func fibonacci(n int, out chan int) {
	x, y := 0, 1
	for i := 0; i < n; i++ {
		out <- x
		x, y = y, x+y
	}
}

type tally struct{ sum, count int }

func (t *tally) add(v int) { t.sum += v; t.count++ }

//chanwatch:future total
func totalInAStruct(in, out chan int) {
	var t tally
	seen := map[int]int{}
	for {
		v, ok := <-in
		if !ok {
			break
		}
		seen[v]++
		t.add(v)
	}
	fmt.Println(t.count, len(seen))
	out <- t.sum
}

//chanwatch:future smallTotal
func totalInThirtyTwoBits(in, out chan int32) {
	var sum int32
	for v := range in {
		sum += v
	}
	out <- sum
}

//chanwatch:future greatest
func greatest(n int, in, out chan int) {
	best := 0
	for range n {
		best = max(best, <-in)
	}
	out <- best
}

//chanwatch:future mean
func mean(n int, in, out chan int) { out <- <-in / n }

//chanwatch:future each
func each(items []int, out chan int) {
	for i := 0; i < len(items); i++ {
		out <- items[i]
	}
}

//chanwatch:future reverse
func reverse(n int, in, out chan int) {
	items := make([]int, n)
	for i := range items {
		items[i] = <-in
	}
	for i := n - 1; i >= 0; i-- {
		out <- items[i]
	}
}

//chanwatch:future merge
func merge(a, b, out chan int) {
	defer close(out)
	for a != nil || b != nil {
		select {
		case v, ok := <-b:
			if !ok {
				b = nil
				continue
			}
			out <- v
		case v, ok := <-a:
			if !ok {
				a = nil
				continue
			}
			out <- v
		}
	}
}

//chanwatch:future patient
func patient(in, out chan int) {
	v := -1
	select {
	case <-time.After(time.Second):
	case v = <-in:
	}
	out <- v
}

//chanwatch:future poll
func poll(out chan int) {
	select {
	default:
	case out <- 1:
	}
}

//chanwatch:future coin
func coin(a, b chan int) {
	if rand.IntN(2) == 0 {
		b <- 2
	} else {
		a <- 1
	}
}

//chanwatch:future die
func die(out chan int) { out <- 1 + rand.IntN(6) }

//chanwatch:future even
func even(out chan int) { out <- 6 - 2*rand.IntN(4) }

func factorial(n int) int {
	product := 1
	for i := 2; i < n; i++ {
		product *= i
	}
	return product
}

//chanwatch:future something(out)
func computes(n int, out chan int) { out <- factorial(n) % 1000 }

//chanwatch:future obey
func obey(in chan string, out chan int) {
	for command := range in {
		switch command {
		case "stop":
			return
		case "skip", "go":
			out <- 1
		default:
			out <- 1
		}
	}
}

type sink interface{ take(v int) }
type channelSink chan int

func (s channelSink) take(v int) { s <- v }

//chanwatch:future one
func one(out chan int) {
	var s sink = channelSink(out)
	s.take(1)
}

//chanwatch:future fanOut
func fanOut(n int) {
	outs := make([]chan int, n)
	for i := range n {
		outs[i] = make(chan int, 1)
		go one(outs[i])
	}
	for i := range n {
		<-outs[i]
	}
}

//chanwatch:future gather
func gather(n int, out chan int) {
	var wg sync.WaitGroup
	for range n {
		//chanwatch:future one
		wg.Go(func() { out <- 1 })
	}
	wg.Wait()
}

//chanwatch:future queue
func queue(room int, in, out chan int) {
	var waiting []int
	for {
		from, to, next := in, out, 0
		if len(waiting) >= room {
			from = nil
		}
		if len(waiting) == 0 {
			to = nil
		} else {
			next = waiting[0]
		}
		select {
		case to <- next:
			waiting = waiting[1:]
		case v := <-from:
			waiting = append(waiting, v)
		}
	}
}

//chanwatch:future deal
func dealFromAnArray(out chan int) {
	cards := [...]int{3, 1, 4}
	for i, card := range cards {
		cards[(i+1)%3] = 0 // The range is over a copy.
		out <- card
	}
}

//chanwatch:future startSome
func startsAsManyAsAFlagSays(out chan int) {
	n := flag.Int("n", 3, "")
	go countFromOne(*n, out)
}

//chanwatch:future audit
func leavesTheAuditToItsFuture(n int, in, out chan int) { out <- <-in }

type statistics struct {
	sync.RWMutex
	sum   int
	calls atomic.Int64
}

func (s *statistics) note(v int) {
	s.calls.Add(1)
	s.Lock()
	defer s.Unlock()
	s.sum += v
}

//chanwatch:future count
func countsWithStatistics(n int, out chan int) {
	s, mu := &statistics{}, new(sync.Mutex)
	for i := range n {
		mu.Lock()
		fmt.Println(i)
		mu.Unlock()
		s.note(i)
		out <- i
	}
	close(out)
}

//chanwatch:future one(s.out)
func locksWhatItIsGiven(s *struct {
	out chan int
	mu  sync.Mutex
}) {
	s.mu.Lock()
	s.mu.Unlock()
	s.out <- 1
}

//chanwatch:future ask
func choosesEarly(in chan int, out chan point) {
	p := point{rand.IntN(100), 6}
	spare := make(chan int)
	<-in
	out <- p
	close(spare)
}

//chanwatch:future one
func readsBeforeACall(out chan int) {
	n, other := 1, 0
	bump := func() int { n++; return 0 }
	old := n
	bump()
	out <- old + other + bump()
}

var audit = log.New(os.Stderr, "", 0)

//chanwatch:future one(out)
func usesLibrariesRightly(out chan int, given *log.Logger) {
	audit.Print(time.Now().In(time.UTC))
	given.Print("hello")
	var text strings.Builder
	text.WriteString(strings.Repeat("-", 3) + strconv.FormatInt(rand.New(rand.NewPCG(1, 2)).Int64N(5), 16))
	fmt.Fprintf(&text, "%.1f", time.Since(time.Now()).Seconds())
	log.Default().Println(text.String())
	out <- 1
}
