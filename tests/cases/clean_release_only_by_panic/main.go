// A sentry's close is deferred before a loop that a constant flag makes endless, unless it gets a lock that stays held.
// Nothing is stuck: at 3 s its index runs out of range, and the panic runs the deferred calls.
package main

import (
	"fmt"
	"sync"
	"time"
)

type post struct {
	manned   bool
	rounds   []int
	armoury  sync.Mutex
	relieved chan struct{}
}

func (p *post) patrol() {
	defer func() {
		if recover() != nil {
			close(p.relieved)
		}
	}()
	for i := 0; p.manned; i++ {
		p.rounds[i]++
		time.Sleep(500 * time.Millisecond)
		if p.armoury.TryLock() {
			return
		}
	}
}

func main() {
	p := &post{manned: true, rounds: make([]int, 6), relieved: make(chan struct{})}
	p.armoury.Lock()
	go p.patrol()
	go func() {
		<-p.relieved
		fmt.Println("released: captain")
	}()
	time.Sleep(4 * time.Second)
}
