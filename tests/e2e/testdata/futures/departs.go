package futures

import (
	"log"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
)

//chanwatch:future count
func countsOneTooMany(n int, out chan int) {
	for i := 0; i <= n; i++ {
		out <- i // departs: sends 0 on out where its future would close out
	}
	close(out)
}

//chanwatch:future count
func skipsTheEighth(n int, out chan int) {
	for i := range n {
		if i != 7 {
			out <- i // departs: sends 8 on out where its future would send 7 on out
		}
	}
	if n == 8 {
		out <- 7
	}
	close(out)
}

//chanwatch:future count
func forgetsToClose(n int, out chan int) { // departs: returns where its future would close out
	for i := range n {
		out <- i
	}
}

//chanwatch:future count
func closesTwice(n int, out chan int) {
	defer close(out) // departs: closes out where its future would return
	for i := range n {
		out <- i
	}
	close(out)
}

//chanwatch:future two
func defersInTheWrongOrder(a, b chan int) {
	defer func() { a <- 1 }()
	defer func() { b <- 2 }() // departs: sends 2 on b where its future would send 1 on a
}

//chanwatch:future two
func aliases(a, b chan int) {
	p, q := &a, &a
	*q = b
	*p <- 1 // departs: sends 1 on *p where its future would send 1 on a
	b <- 2
}

//chanwatch:future two
func aliasesThroughASlice(a, b chan int) {
	both := []chan int{a, b}
	rest := both[1:]
	rest[0] = a
	both[0] <- 1
	both[1] <- 2 // departs: where its future would send 2 on b
}

//chanwatch:future one
func changesInAClosure(out chan int) {
	v := 1
	func() { v++ }()
	out <- v // departs: sends 2
}

//chanwatch:future total
func overflowsThirtyTwoBits(in, out chan int32) {
	var sum int32
	for v := range in {
		sum += v
	}
	out <- sum // departs: sends
}

//chanwatch:future echo
func overflowsOnTheWay(in, out chan int) {
	out <- <-in * 16 / 16 // departs: sends
}

//chanwatch:future echo
func wrapsAround(in, out chan int) {
	v := <-in
	if v+math.MaxInt < 0 && v > 0 {
		v = 0
	}
	out <- v // departs: sends 0
}

//chanwatch:future echo
func narrows(in, out chan int) { out <- int(uint8(<-in)) } // departs: sends

//chanwatch:future echo
func roundsDown(in, out chan int) {
	v := <-in
	out <- v>>1*2 + v%2 // departs: sends -
}

//chanwatch:future echo
func dividesByZero(in, out chan int) {
	v := <-in
	println(100 / v) // departs: panics on a division by zero
	out <- v
}

//chanwatch:future echo
func indexesOutOfRange(in, out chan int) {
	var seen [4]bool
	v := <-in
	seen[v] = true // departs: panics on an index out of range
	out <- v
}

//chanwatch:future echo
func recovers(in, out chan int) {
	defer func() { recover() }()
	v := <-in
	if v == 13 {
		panic("unlucky") // departs: panics where its future would send 13 on out
	}
	out <- v
}

//chanwatch:future one
func exits(out chan int) {
	if os.Getenv("QUIT") != "" {
		log.Fatal("bye") // departs: calls log.Fatal
	}
	out <- 1
}

//chanwatch:future one
func writesANilMap(out chan int) {
	var seen map[int]bool
	seen[1] = true // departs: panics on a nil map
	out <- 1
}

//chanwatch:future one
func blocks(out chan int) {
	select {} // departs: selects among {}
}

//chanwatch:future poll
func doesNotPoll(out chan int) { out <- 1 } // departs: where its future would select among {send on out; default}

//chanwatch:future one
func mayNotSend(out chan int) {
	select { // departs: selects among {send on out; default}
	case out <- 1:
	default:
	}
}

//chanwatch:future merge
func listensToOneSide(a, b, out chan int) {
	if a == nil && b == nil {
		close(out)
		return
	}
	select { // departs: selects among {receive from a; receive from a}
	case <-a:
	case <-a:
	}
}

//chanwatch:future die
func rollsASeven(out chan int) { out <- 1 + rand.IntN(7) } // departs: sends 7

//chanwatch:future coin
func mixesTheWays(a, b chan int) { a <- 2 } // departs: would send on a, or send on b

//chanwatch:future excused
func hidesBehindAnAssertion(out chan int) {
	out <- 100
	out <- 2 // departs: sends 2
}

//chanwatch:future pair
func swapsFields(out chan *point) { out <- &point{2, 1} } // departs: sends {a: 2, b: 1}

//chanwatch:future nothing
func startsMore() {
	go one(nil) // departs: starts one where its future would return
}

//chanwatch:future startCount
func startsWithAnotherCount(n int, out chan int) {
	go countFromOne(n+1, out) // departs: starts count {n: 1} where its future would start count {n: 0}
}

//chanwatch:future startOne
func startsOnAnotherChannel(out chan int) {
	go one(nil) // departs: but a channel
}

//chanwatch:future fanOut
func makesNoBuffer(n int) {
	for range n {
		go one(make(chan int)) // departs: capacity 0
	}
}

//chanwatch:future twoGroups
func waitsForTheOtherGroup() {
	var a, b sync.WaitGroup
	a.Add(1)
	b.Done() // departs: adds -1 to
	b.Wait()
}

//chanwatch:future something
func hidesBehindAHugeNumber(out chan int) {
	out <- math.MaxInt // departs: within 1<<60
	panic("unseen")
}

//chanwatch:future deal
func dealsFromASliceThatItChanges(out chan int) {
	cards := []int{3, 1, 4}
	for i, card := range cards {
		cards[(i+1)%3] = 0
		out <- card // departs: sends 0 on out where its future would send 1
	}
}

//chanwatch:future audit
func departsAfterAnAudit(n int, in, out chan int) { out <- 1 + <-in } // departs: where its future would send

//chanwatch:future ask
func choosesEarlyAndWrongly(in chan int, out chan point) {
	spare := make(chan int)
	<-in
	out <- point{1, 7} // departs: with b in
	close(spare)
}

//chanwatch:future ask
func skipsWhatComesAfterAChoice(in chan int, out chan point) {
	spare := make(chan int)
	out <- point{1, 6} // departs: would receive from in
	close(spare)
}

//chanwatch:future echo
func repeatsWhatItGets(in, out chan int) {
	n := <-in
	_ = strings.Repeat("-", n) // departs: panics in strings.Repeat
	out <- n
}

//chanwatch:future one
func formatsInNoBase(out chan int) {
	_ = strconv.FormatInt(5, 1) // departs: panics in strconv.FormatInt
	out <- 1
}

type idle struct{ n int }

func (*idle) ignore() {}

//chanwatch:future one
func callsThroughAStar(out chan int) {
	var none *idle
	(*none).ignore() // departs: nil pointer
	out <- 1
}
