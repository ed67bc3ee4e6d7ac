// Package panics has goroutines that are cut short. Each function says what `check` must find.
package panics

import (
	"fmt"
	"log"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"sync"
)

func shrug() { recover() }

func giveUp(reason string) { log.Panicln(reason) }

func Logged(bad bool) { // fails
	done := make(chan bool)
	go func() {
		defer shrug()
		if bad {
			log.Panicf("bad")
		}
		done <- true
	}()
	<-done
}

func LoggedByHelper(bad bool) { // fails
	done := make(chan bool)
	go func() {
		defer shrug()
		if bad {
			giveUp("bad")
		}
		done <- true
	}()
	<-done
}

func Fatal(bad bool) { // holds
	done := make(chan bool)
	go func() {
		defer shrug()
		if bad {
			log.Fatal("bad")
		}
		fmt.Println("fine")
		done <- true
	}()
	<-done
}

func Repeated(n int) { // unknown: no run-time panic
	done := make(chan string)
	go func() { defer shrug(); done <- strings.Repeat("-", n) }()
	<-done
}

func RepeatedSafely(n int) { // holds
	var group sync.WaitGroup
	group.Add(1)
	go func() { defer group.Done(); defer shrug(); println(strings.Repeat("-", n)) }()
	group.Wait()
}

func Shifted(n int) { // unknown: no run-time panic
	done := make(chan int)
	go func() { defer shrug(); done <- 1 << n }()
	<-done
}

func Compared(a, b any) { // unknown: no run-time panic
	done := make(chan bool)
	go func() { defer shrug(); done <- a == b }()
	<-done
}

func NilFunction() { // unknown: no run-time panic
	done := make(chan bool)
	var hook func()
	go func() { defer shrug(); hook(); done <- true }()
	<-done
}

type guard struct{}

func (guard) rescue() { recover() }

func RecoveredByValue(bad bool) { // fails
	done := make(chan bool)
	go func(g interface{ rescue() }) {
		defer g.rescue()
		if bad {
			panic("bad")
		}
		done <- true
	}(guard{})
	<-done
}

func InDeferredCall(bad bool) { // fails
	done := make(chan bool)
	go func() {
		defer shrug()
		defer func() {
			if bad {
				panic("bad")
			}
			done <- true
		}()
	}()
	<-done
}

func leaves(items []int) { // unknown: no run-time panic
	done := make(chan int)
	go func() { <-done }()
	done <- items[3]
}

func Guarded(items []int) { defer shrug(); leaves(items) }

func quit(bad bool) {
	if bad {
		runtime.Goexit()
	}
}

func Exits(bad bool) { // fails
	done := make(chan bool)
	go func() { quit(bad); done <- true }()
	<-done
}

func WaitsInDefer(bad bool) { // unknown: after a panic
	jobs, done := make(chan int), make(chan bool)
	go func() { <-jobs; close(done) }()
	defer func() { <-done }()
	if bad {
		panic("bad")
	}
	close(jobs)
}

func ClosesInDefer(items []int) { // holds
	jobs, done := make(chan int), make(chan bool)
	go func() { <-jobs; close(done) }()
	defer func() { close(jobs); <-done }()
	println(items[0])
}

type named struct { // unknown: recovered
	mu    sync.Mutex
	names []string
}

func (n *named) String() string { n.mu.Lock(); name := n.names[0]; n.mu.Unlock(); return name }

func PrintedTwice() { // unknown: no run-time panic
	n := &named{}
	fmt.Println(n, n)
}

type unmade struct { // unknown: recovered
	mu     sync.Mutex
	visits map[string]int
}

func (u *unmade) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	u.mu.Lock()
	u.visits[r.URL.Path]++
	u.mu.Unlock()
}

type made struct { // holds
	mu    sync.Mutex
	hits  map[string]int
	paths []string
}

func (m *made) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	for _, path := range m.paths {
		m.hits[r.URL.Path+path]++
	}
	m.mu.Unlock()
}

type late struct { // unknown: recovered
	mu    sync.Mutex
	sizes []int
}

func (l *late) ServeHTTP(http.ResponseWriter, *http.Request) {
	l.mu.Lock()
	size := l.sizes[0]
	defer l.mu.Unlock()
	println(size)
}

// Only net/http's Request is sure to have a URL.
type Request struct{ URL *url.URL }

type forwarded struct { // unknown: recovered
	mu   sync.Mutex
	last Request
	path string
}

func (f *forwarded) ServeHTTP(http.ResponseWriter, *http.Request) {
	f.mu.Lock()
	f.path = f.last.URL.Path
	f.mu.Unlock()
}

func Handlers() []http.Handler {
	return []http.Handler{&unmade{}, &made{hits: map[string]int{}}, &late{}, &forwarded{}}
}
