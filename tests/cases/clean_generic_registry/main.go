// Waiters are filed in a generic map of slices and in a generic list; only generic code ever wakes them.
// Nothing is stuck: at 3 s main sends to the first through a type parameter and closes the second.
package main

import (
	"fmt"
	"time"
)

type registry[K comparable, C any] map[K][]C

func (r registry[K, C]) add(key K, c C) C {
	r[key] = append(r[key], c)
	return c
}

func notify[K comparable, C ~chan T, T any](r registry[K, C], key K, value T) {
	for _, c := range r[key] {
		c <- value
	}
}

type node[T any] struct {
	value T
	next  *node[T]
}

func (n *node[T]) each(visit func(T)) {
	for ; n != nil; n = n.next {
		visit(n.value)
	}
}

func shut[T any](c chan T) { close(c) }

type pager chan string

func main() {
	pagers := registry[string, pager]{}
	go func(p pager) { fmt.Println("released:", <-p) }(pagers.add("night", make(pager)))
	gates := &node[chan int]{make(chan int), &node[chan int]{value: make(chan int)}}
	go func(gate chan int) { fmt.Println("released: gate", <-gate) }(gates.next.value)
	time.Sleep(3 * time.Second)
	notify(pagers, "night", "page")
	gates.each(shut)
	time.Sleep(time.Second)
}
