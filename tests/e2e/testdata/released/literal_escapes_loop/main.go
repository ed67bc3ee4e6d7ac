// The channel is closed through a literal that is on the heap only because its variable is outside the loop.
package main

import "time"

type job struct {
	id   int
	done chan int
}

//go:noinline
func slow() int { time.Sleep(2 * time.Second); return 1 }

//go:noinline
func owner(queue chan chan int) {
	var current *job
	for done := range queue {
		current = &job{done: done}
		current.id = slow()
		close(current.done)
	}
}

//go:noinline
func start() {
	c := make(chan int)
	queue := make(chan chan int, 1)
	queue <- c
	close(queue)
	go owner(queue)
	go func() {
		<-c
		println("released: literal_escapes_loop")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
