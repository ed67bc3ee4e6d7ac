// A loader waits for a reply that only its own first step, long over, could have asked for.
// Its caller's statement has a second call, which must not make the loader look as if it were yet to start.
package main

import (
	"fmt"
	"sync"
	"time"
)

type store struct {
	mu      sync.Mutex
	name    string
	replies chan string
}

var prices = &store{name: "prices", replies: make(chan string)}

//go:noinline
func (s *store) address() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.name
}

//go:noinline
func (s *store) load(address string) {
	go func() { s.replies <- "first page of " + address }()
	fmt.Println(<-s.replies)
	fmt.Println(<-s.replies) // want: partial-deadlock
}

func main() {
	go func() {
		prices.load(prices.address())
	}()
	time.Sleep(4 * time.Second)
	fmt.Println("stopping", prices.address())
}
