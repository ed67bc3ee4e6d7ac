package main

import (
	"reflect"
	"sync"
)

func init() { scenes["objects"] = objects }

type peer struct {
	number int
	flags  uint64
	inbox  chan int
}

type wrapped[T any] struct{ inner, spare T }

func (*wrapped[T]) Knock() {}

type knocker interface{ Knock() }

var (
	peers   []*peer
	exhibit struct {
		boxed, asserted, made any
		dynamic               knocker
		closure, static       func()
	}
	gate sync.Mutex
)

func keptAsValue() { println("kept") }

//go:noinline
func onlyCalled() { tell("called", 1) }

//go:noinline
func serveInbox(inbox chan int) { <-inbox }

//go:noinline
func closureOver(channel chan int) func() { return func() { close(channel) } }

//go:noinline
func restWith(local *[3]chan int) {
	doze()
	close(local[1])
}

//go:noinline
func keepOnStack() {
	var local [3]chan int
	local[1] = awaited("on-stack")
	defer closureOver(awaited("deferred"))()
	tellGoroutine("keeper")
	restWith(&local)
}

// objects leaves each waited channel in one kind of place.
func objects() {
	for number := 0; number < count; number++ {
		peers = append(peers, &peer{number, 5, make(chan int)})
		go serveInbox(peers[number].inbox)
	}
	exhibit.boxed = &box{channel: awaited("boxed")}
	exhibit.asserted = &wrapped[chan int]{inner: awaited("wrapped")}
	exhibit.dynamic = exhibit.asserted.(knocker)
	made := reflect.New(reflect.ArrayOf(77, reflect.TypeOf(global)))
	made.Elem().Index(70).Set(reflect.ValueOf(awaited("made")))
	exhibit.made = made.Interface()
	exhibit.closure = closureOver(awaited("captured"))
	exhibit.static = keptAsValue
	onlyCalled()
	gate.Lock()
	start("locker", gate.Lock)
	go keepOnStack()
	tellAddress("exhibit", &exhibit)
	tellAddress("gate", &gate)
	linger()
}
