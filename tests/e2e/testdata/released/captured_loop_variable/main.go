// A closure captures the variable of a three-part loop, and closes its channel.
package main

import "time"

type job struct {
	id   int
	done chan int
}

//go:noinline
func slow() int { time.Sleep(2 * time.Second); return 1 }

//go:noinline
func take(queue chan *job) *job { return <-queue }

//go:noinline
func owner(queue chan *job) {
	for j := take(queue); j != nil; j = take(queue) {
		slow()
		go func() { close(j.done) }()
	}
}

//go:noinline
func start() {
	c := make(chan int)
	queue := make(chan *job, 2)
	queue <- &job{1, c}
	queue <- nil
	go owner(queue)
	go func() {
		<-c
		println("released: captured_loop_variable")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
