// Many goroutines queue on locks that a slow one holds, and others take turns at a hot one. Contention is not deadlock.
package main

import (
	"fmt"
	"sync"
	"time"
)

var (
	slow  sync.RWMutex
	hot   sync.Mutex
	once  sync.Once
	turns int
)

func main() {
	end := time.Now().Add(3 * time.Second)
	var waiters sync.WaitGroup
	start := func(work func()) {
		waiters.Add(1)
		go func() {
			defer waiters.Done()
			work()
		}()
	}
	slow.RLock()
	time.AfterFunc(time.Until(end), slow.RUnlock)
	for range 8 {
		start(func() { slow.Lock(); defer slow.Unlock() })
		start(func() { time.Sleep(50 * time.Millisecond); slow.RLock(); defer slow.RUnlock() })
		start(func() { once.Do(func() { time.Sleep(time.Until(end)) }) })
		start(func() {
			for time.Now().Before(end) {
				hot.Lock()
				turns++
				time.Sleep(time.Millisecond)
				hot.Unlock()
			}
		})
	}
	waiters.Wait()
	fmt.Println("released: after", turns, "turns")
	time.Sleep(time.Second)
}
