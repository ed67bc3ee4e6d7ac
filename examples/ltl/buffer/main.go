// Command buffer passes numbers through a bounded buffer. It never overflows, and every number arrives:
//
//	chanwatch check . --ltl 'G "0 <= queue.count && queue.count <= size" & F G "total == 12"'
package main

import "sync"

const size = 2

type ring struct {
	mu      sync.Mutex
	changed *sync.Cond
	items   [size]int
	first   int
	count   int
}

func (r *ring) put(item int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.count == size {
		r.changed.Wait()
	}
	r.items[(r.first+r.count)%size] = item
	r.count++
	r.changed.Broadcast()
}

func (r *ring) take() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.count == 0 {
		r.changed.Wait()
	}
	item := r.items[r.first]
	r.first = (r.first + 1) % size
	r.count--
	r.changed.Broadcast()
	return item
}

var (
	queue ring
	total int
)

func produce() {
	for item := 1; item <= 3; item++ {
		queue.put(item)
	}
}

func main() {
	queue.changed = sync.NewCond(&queue.mu)
	go produce()
	go produce()
	for range 6 {
		total += queue.take()
	}
}
