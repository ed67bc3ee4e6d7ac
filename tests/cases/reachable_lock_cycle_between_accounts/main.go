// Two transfers lock two of many accounts in opposite orders. The auditor and later transfers run the same Unlocks,
// but each only after a Lock of the same account.
package main

import (
	"sync"
	"time"
)

type account struct {
	mu      sync.Mutex
	balance int
}

var accounts []*account

func transfer(from, to *account) {
	from.mu.Lock()
	defer from.mu.Unlock()
	time.Sleep(200 * time.Millisecond)
	to.mu.Lock() // want: partial-deadlock
	from.balance--
	to.balance++
	to.mu.Unlock()
}

func audit(audited *account) func() {
	return func() {
		for range time.Tick(50 * time.Millisecond) {
			audited.mu.Lock()
			audited.balance = max(audited.balance, 0)
			audited.mu.Unlock()
		}
	}
}

func main() {
	for range 4 {
		accounts = append(accounts, &account{})
	}
	go audit(accounts[2])()
	for first := range 2 {
		go transfer(accounts[first], accounts[1-first])
	}
	time.Sleep(4 * time.Second)
	transfer(accounts[2], accounts[3])
}
