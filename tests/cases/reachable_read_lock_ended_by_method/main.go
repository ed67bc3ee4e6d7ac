// A cursor keeps its table's read lock until it is closed. A migration alters a table while its own cursor is open.
// Main goes on opening and closing cursors on another table.
package main

import (
	"sync"
	"time"
)

type table struct {
	mu      sync.RWMutex
	columns int
}

type cursor struct{ over *table }

var catalogue = map[string]*table{}

func create(name string) *table {
	t := new(table)
	catalogue[name] = t
	return t
}

func (t *table) open() cursor {
	t.mu.RLock()
	return cursor{t}
}

func (c cursor) close() { c.over.mu.RUnlock() }

func (t *table) alter() {
	t.mu.Lock() // want: partial-deadlock
	defer t.mu.Unlock()
	t.columns++
}

func migrate(t *table) {
	rows := t.open()
	defer rows.close()
	t.alter()
}

func main() {
	go migrate(create("invoices"))
	visits := create("visits")
	for range 8 {
		rows := visits.open()
		time.Sleep(500 * time.Millisecond)
		rows.close()
	}
}
