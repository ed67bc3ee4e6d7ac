// Command philosophers is the dining philosophers, who each take the lower fork first.
//
// ltl: G F "eating > 0"
package main

import (
	"sync"
	"sync/atomic"
)

const n = 11

var (
	forks  [n]sync.Mutex
	eating atomic.Int32
)

func dine(first, second int) {
	for {
		forks[first].Lock()
		forks[second].Lock()
		eating.Add(1)
		eating.Add(-1)
		forks[second].Unlock()
		forks[first].Unlock()
	}
}

func main() {
	for i := range n - 1 {
		go dine(i, i+1)
	}
	dine(0, n-1)
}
