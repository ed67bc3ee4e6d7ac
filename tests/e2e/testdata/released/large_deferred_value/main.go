// A defer statement keeps its large argument behind a pointer.
package main

import "time"

type order struct {
	notes [20]int
	done  chan int
}

//go:noinline
func confirm(o order) { close(o.done) }

//go:noinline
func orderFor(c chan int) order { return order{done: c} }

//go:noinline
func confirmAll(c chan int, count int) {
	for i := 0; i < count; i++ {
		defer confirm(orderFor(c))
	}
	time.Sleep(2 * time.Second)
}

//go:noinline
func start() {
	c := make(chan int)
	go confirmAll(c, 1)
	go func() {
		<-c
		println("released: large_deferred_value")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
