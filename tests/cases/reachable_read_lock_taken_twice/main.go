// A reader takes its read lock again after a writer has queued, so each waits for the other.
package main

import (
	"fmt"
	"sync"
	"time"
)

type catalogue struct {
	mu    sync.RWMutex
	items []string
}

var shelf catalogue

func (c *catalogue) size() int {
	c.mu.RLock() // want: partial-deadlock
	defer c.mu.RUnlock()
	return len(c.items)
}

func (c *catalogue) describe() {
	c.mu.RLock()
	time.Sleep(300 * time.Millisecond)
	fmt.Println(c.size(), "items")
	c.mu.RUnlock()
}

func (c *catalogue) add(item string) {
	c.mu.Lock() // want: partial-deadlock
	defer c.mu.Unlock()
	c.items = append(c.items, item)
}

func main() {
	go shelf.describe()
	time.Sleep(100 * time.Millisecond)
	go shelf.add("tea")
	time.Sleep(4 * time.Second)
}
