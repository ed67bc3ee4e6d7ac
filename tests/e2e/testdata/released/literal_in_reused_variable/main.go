// The channel is closed through a literal that is on the heap only because its variable is used again.
package main

import "time"

type job struct {
	id   int
	done chan int
}

//go:noinline
func slow() int { time.Sleep(2 * time.Second); return 1 }

var last *job

//go:noinline
func owner(c chan int) {
	j := &job{1, c}
	slow()
	close(j.done)
	j = &job{id: 2}
	last = j
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c)
	go func() {
		<-c
		println("released: literal_in_reused_variable")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
