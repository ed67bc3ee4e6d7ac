// A select sends on a private channel, and on one that fmt can reach.
package main

import (
	"fmt"
	"time"
)

type finisher interface{ finish() }
type job struct {
	id   int
	done chan int
}

func (j job) finish() { close(j.done) }

type status struct {
	Notes  chan string
	Errors chan error
}

//go:noinline
func owner(c chan int, queue chan finisher, s *status) {
	_ = fmt.Sprint(s)
	time.Sleep(2 * time.Second)
	select {
	case queue <- job{1, c}:
	case <-s.Errors:
	}
	(<-queue).finish()
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c, make(chan finisher, 1), &status{Errors: make(chan error)})
	go func() {
		<-c
		println("released: select_with_shared_case")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
