// Hang stops in the way that its argument names, prints "ready" and what a test must know, and then waits.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"
)

type hub struct {
	published int
	mu        sync.Mutex
	index     sync.RWMutex
	peer      io.Writer
	events    chan int
}

// Nothing can be proved of what a global holds.
var shared = &hub{events: make(chan int)}

var stop atomic.Bool

//go:noinline
func (h *hub) publish() {
	h.mu.Lock() // at: publish
	h.published++
	h.mu.Unlock()
}

//go:noinline
func (h *hub) flush() {
	h.mu.Lock() // at: flush
	defer h.mu.Unlock()
	h.peer.Write(make([]byte, 64<<20)) // at: write
}

//go:noinline
func (h *hub) compute() {
	h.mu.Lock() // at: compute
	for !stop.Load() {
		h.published++
	}
	h.mu.Unlock()
}

//go:noinline
func (h *hub) check(limit int) bool {
	h.mu.Lock() // at: check
	if h.published < limit {
		return false // at: early return
	}
	h.mu.Unlock()
	return true
}

//go:noinline
func (h *hub) announce() {
	h.index.RLock() // at: announce
	defer h.index.RUnlock()
	h.events <- 1
}

//go:noinline
func (h *hub) reindex() {
	for range h.events {
		h.index.Lock() // at: reindex
		h.published++
		h.index.Unlock()
	}
}

func work(jobs <-chan int) {
	for range jobs {
	}
}

var jobs = make(chan int)

func listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func settle() { time.Sleep(200 * time.Millisecond) }

func main() {
	for i := 0; i < 200; i++ {
		go work(jobs)
	}
	go http.Serve(listen(), nil)
	silent := listen()
	defer silent.Close()
	publishers := 161
	switch os.Args[1] {
	case "socket":
		peer, err := net.Dial("tcp", silent.Addr().String())
		if err != nil {
			log.Fatal(err)
		}
		shared.peer = peer
		go pprof.Do(context.Background(), pprof.Labels("tenant", "acme"), func(context.Context) { shared.flush() })
	case "spin":
		go shared.compute()
	case "leak":
		go shared.check(1)
	case "cycle":
		publishers = 0
		go shared.announce()
		go shared.announce()
		settle()
		go shared.reindex()
	default:
		publishers = 0
	}
	settle()
	for i := 0; i < publishers; i++ {
		go shared.publish()
	}
	settle()
	fmt.Println("ready", silent.Addr())
	io.Copy(io.Discard, os.Stdin)
}
