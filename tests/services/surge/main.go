// Command surge turns its load, its heap and its deadlocks on and off, at one order a line from its standard input.
package main

import (
	"bufio"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

type record struct {
	next *record
	_    [7]uint64
}

var (
	flooding atomic.Bool
	floods   sync.WaitGroup
	notices  = make(chan int, 1)
	audits   = make(chan int)
	tangled  = make(chan int)
	hoard    *record
)

func double(n int, reply chan<- int) { reply <- 2 * n }

func flood() {
	defer floods.Done()
	for n := 0; flooding.Load(); n++ {
		reply := make(chan int)
		go double(n, reply)
		if <-reply != 2*n {
			panic("a wrong reply")
		}
		close(reply)
	}
}

func notify() {
	defer func() { _ = recover() }()
	notices <- 1 // at: notify
	<-notices
}

// A global holds audits, so only the model proves this stuck.
func audit() {
	<-audits // at: forgotten
}

func abandon(reply chan int) {
	<-reply // at: abandoned
}

// Some of these channels are closed, so only memory proves a goroutine stuck on one.
func ask() chan int {
	reply := make(chan int)
	go abandon(reply)
	return reply
}

// tangle waits under a stack that only this path has.
//
//go:noinline
func tangle(path, depth int, gate chan int) {
	switch {
	case depth == 0:
		<-gate
	case path%2 == 0:
		tangle(path/2, depth-1, gate)
	default:
		tangle(path/2, depth-1, gate)
	}
}

func spike() {
	var ended sync.WaitGroup
	gate := make(chan int)
	for range 100_000 {
		ended.Add(1)
		go func() {
			defer ended.Done()
			<-gate
		}()
	}
	close(gate)
	ended.Wait()
}

func obey(order string) {
	switch order {
	case "flood":
		flooding.Store(true)
		floods.Add(1)
		go flood()
	case "calm":
		flooding.Store(false)
		floods.Wait()
	case "notify":
		notify()
	case "close":
		close(notices) // at: close
	case "audit":
		go audit()
	case "abandon":
		go ask()
	case "answer":
		close(ask())
	case "crowd":
		for range 50_000 {
			ask()
		}
	case "tangle":
		for path := range 15_000 {
			go tangle(path, 60, tangled)
		}
	case "spike":
		spike()
	case "hoard":
		for range 4 << 20 {
			hoard = &record{next: hoard}
		}
	default:
		panic("unknown order " + order)
	}
}

func main() {
	fmt.Println("ready")
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		obey(orders.Text())
		fmt.Println("done:", orders.Text())
	}
}
