// Two goroutines take two package-level mutexes in opposite orders.
package main

import (
	"sync"
	"time"
)

var (
	accounts, audit sync.Mutex
	balance, lines  int
)

func transfer() {
	accounts.Lock()
	defer accounts.Unlock()
	time.Sleep(100 * time.Millisecond)
	audit.Lock() // want: partial-deadlock
	defer audit.Unlock()
	balance--
	lines++
}

func reconcile() {
	audit.Lock()
	defer audit.Unlock()
	time.Sleep(100 * time.Millisecond)
	accounts.Lock() // want: partial-deadlock
	defer accounts.Unlock()
	lines += balance
}

func main() {
	go transfer()
	go reconcile()
	time.Sleep(4 * time.Second)
}
