// A migration alters a table while its own cursor keeps the read lock.
// Nothing is stuck: open cursors are the keys of a sync.Map, and at 3 s main closes all that are left.
package main

import (
	"fmt"
	"sync"
	"time"
)

type table struct{ mu sync.RWMutex }

type cursor struct{ over *table }

var cursors sync.Map

func (t *table) open() {
	t.mu.RLock()
	cursors.Store(cursor{t}, true)
}

func migrate(t *table) {
	t.open()
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Println("released: migration")
}

func main() {
	go migrate(new(table))
	time.Sleep(3 * time.Second)
	cursors.Range(func(key, _ any) bool {
		key.(cursor).over.mu.RUnlock()
		return true
	})
	time.Sleep(time.Second)
}
