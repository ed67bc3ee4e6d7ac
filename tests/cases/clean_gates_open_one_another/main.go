// The close that a diner waits for is behind a running Once, which waits for a lock, whose holder waits for a WaitGroup,
// whose last task waits for a full buffer. Nothing is stuck: at 3 s main takes from the buffer, and each opens the next.
package main

import (
	"fmt"
	"sync"
	"time"
)

type kitchen struct {
	hatch   chan int
	cooks   sync.WaitGroup
	stove   sync.RWMutex
	preheat sync.Once
	served  chan struct{}
}

func (k *kitchen) heat() {
	k.stove.Lock()
	defer k.stove.Unlock()
}

func (k *kitchen) serve() {
	time.Sleep(100 * time.Millisecond)
	k.preheat.Do(k.heat)
	close(k.served)
}

func leave(cooks *sync.WaitGroup, stove sync.Locker) {
	defer stove.Unlock()
	cooks.Wait()
}

func main() {
	k := &kitchen{hatch: make(chan int, 1), served: make(chan struct{})}
	k.hatch <- 1
	k.cooks.Add(1)
	k.stove.RLock()
	go func() {
		k.hatch <- 2
		k.cooks.Add(-1)
	}()
	go leave(&k.cooks, k.stove.RLocker())
	go k.preheat.Do(k.heat)
	go k.serve()
	go func() {
		<-k.served
		fmt.Println("released: diner")
	}()
	time.Sleep(3 * time.Second)
	<-k.hatch
	time.Sleep(time.Second)
}
