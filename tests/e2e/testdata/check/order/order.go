// Package order has code whose course Go leaves open, or that the model could mistake. Each function says what `check`
// must find.
package order

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"strings"
	"sync"
)

func AddedInRange() { // fails
	done := make(chan bool, 2)
	m := map[int]chan bool{1: done}
	for key, c := range m {
		if c <- true; key == 1 {
			m[2] = done
		}
	}
	<-done
	<-done
}

func RangeOverMap() { // holds
	m := map[int]chan bool{1: make(chan bool), 2: make(chan bool)}
	for _, c := range m {
		close(c)
	}
	<-m[1]
	<-m[2]
}

func NoSize() { // fails
	done := make(chan bool, 1)
	if a, b := new(struct{}), new(struct{}); a != b {
		done <- true
	}
	<-done
}

func send(c chan int, v int) { c <- v }

func ReadAroundCall() { // unknown: before or after a call
	ready := make(chan int, 1)
	c := ready
	change := func() int { c = nil; return 1 }
	send(c, change())
	<-ready
}

func ReadInLiteral() { // unknown: before or after a call
	ready := make(chan int, 1)
	c := ready
	change := func() chan int { c = nil; return nil }
	both := []chan int{c, change()}
	both[0] <- 1
}

func ReadBeforeCall() { // holds
	ready := make(chan int, 1)
	c := ready
	change := func() int { c = nil; return 1 }
	first := c
	send(first, change())
	<-ready
}

func with(all []chan int) []chan int { return append(all, make(chan int, 1)) }

func AppendedTwice() { // unknown: an append may overwrite
	base := with(with(with(nil)))
	a, b := with(base), with(base)
	close(a[3])
	close(b[3])
}

func AppendCopies() { // unknown: an append may overwrite
	a := []chan int{nil}
	b := append(a, nil)
	b[0] = make(chan int)
	close(a[0])
}

func AppendCopiesLocks() { // unknown: an append may overwrite
	a := make([]sync.WaitGroup, 1)
	a[0].Add(1)
	b := append([]sync.WaitGroup(nil), a...)
	a[0].Done()
	b[0].Wait()
}

func AppendWithRoom() { // holds
	all := make([]chan int, 0, 4)
	for range 3 {
		all = append(all, make(chan int))
	}
	for _, c := range all {
		close(c)
	}
}

func Wraps() { // unknown: cannot tell
	done := make(chan bool, 1)
	n := uint8(255)
	if n++; n > 0 {
		done <- true
	}
	<-done
}

func Detached(ctx context.Context) { // fails
	done := make(chan bool)
	go func() { <-context.WithoutCancel(ctx).Done(); close(done) }()
	<-done
}

type account struct{ mu sync.Mutex }

func (a *account) String() string { a.mu.Lock(); defer a.mu.Unlock(); return "account" }

func Printed() { // fails
	a := &account{}
	a.mu.Lock()
	fmt.Printf("%d: %v\n", 1, a)
	a.mu.Unlock()
}

func PrintedAfterwards() { // holds
	a := &account{}
	a.mu.Lock()
	a.mu.Unlock()
	fmt.Println(a)
}

func Reassigned() { // unknown: stored where
	var group sync.WaitGroup
	group.Add(1)
	group = sync.WaitGroup{}
	group.Done()
}

var spare = sync.Pool{New: func() any { return make(chan int) }}

func Pooled() any { return spare.Get() }

func ReadAroundCondition() { // unknown: before or after a call
	ready := make(chan int, 1)
	c := ready
	change := func() bool { c = nil; return true }
	func(c chan int, _ bool) { c <- 1 }(c, c != nil && change())
	<-ready
}

func AppendedToTail() { // unknown: an append may overwrite
	base := with(with(with(nil)))
	tail := base[1:]
	a, b := with(base), with(tail)
	close(a[3])
	close(b[2])
}

func Queued() { // holds
	queue := with(with(nil))
	close(queue[0])
	queue = with(queue[1:])
	close(queue[1])
}

func AddedInNestedRange() { // unknown: two loops
	done := make(chan bool, 2)
	m := map[int]chan bool{1: done}
	for key, c := range m {
		if c <- true; key == 1 {
			m[2] = done
			for _, other := range m {
				if other == nil {
					<-other
				}
			}
		}
	}
	<-done
	<-done
}

func LeftInCallback(text string) { // unknown: never returns
	done := make(chan bool)
	go func() {
		strings.Map(func(r rune) rune { runtime.Goexit(); return r }, text)
		done <- true
	}()
	<-done
}

func PrintedByCrash(bad bool) { // unknown: on the way to a crash
	a := &account{}
	a.mu.Lock()
	if bad {
		log.Fatal(a)
	}
	a.mu.Unlock()
}

type service struct{ stop chan bool }

func Leans(s *service) { // unknown: has not held
	done := make(chan bool)
	go func() { <-s.stop; close(done) }()
	<-done
}
