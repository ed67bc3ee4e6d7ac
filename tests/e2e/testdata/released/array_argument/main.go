// An array is passed whole, and two of its elements are used together.
package main

import "time"

type rower struct {
	ready bool
	start chan int
}

var crew [2]*rower

//go:noinline
func launch(pair [2]*rower) {
	if pair[0].ready {
		close(pair[1].start)
	}
}

//go:noinline
func start() {
	c := make(chan int)
	crew = [2]*rower{{ready: true, start: make(chan int)}, {start: c}}
	go func() {
		time.Sleep(2 * time.Second)
		launch(crew)
	}()
	go func() {
		<-c
		println("released: array_argument")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
