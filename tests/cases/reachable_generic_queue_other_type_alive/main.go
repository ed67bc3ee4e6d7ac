// Two queues share generic code. The consumer of numbers stops early while the consumer of words goes on.
// The producer of numbers is stuck: the live consumer runs the same source line, but at another type.
package main

import (
	"fmt"
	"time"
)

type queue[T any] struct{ items chan T }

func newQueue[T any](limit int) *queue[T] {
	q := &queue[T]{items: make(chan T)}
	go q.consume(limit)
	return q
}

func (q *queue[T]) consume(limit int) {
	for range limit {
		fmt.Println("took", <-q.items)
	}
}

func (q *queue[T]) put(items ...T) {
	for _, item := range items {
		q.items <- item // want: partial-deadlock
	}
}

var numbers *queue[int]

func main() {
	numbers = newQueue[int](1)
	words := newQueue[string](4)
	go numbers.put(1, 2)
	for range 4 {
		time.Sleep(time.Second)
		words.put("tick")
	}
}
