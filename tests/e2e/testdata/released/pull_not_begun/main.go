// An iterator from iter.Pull, which has not begun, closes the channel.
package main

import (
	"iter"
	"time"
)

//go:noinline
func slow() int { time.Sleep(2 * time.Second); return 1 }

//go:noinline
func numbers(c chan int) iter.Seq[int] {
	return func(yield func(int) bool) {
		close(c)
		yield(1)
	}
}

//go:noinline
func owner(c chan int) {
	next, stop := iter.Pull(numbers(c))
	defer stop()
	slow()
	next()
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c)
	go func() {
		<-c
		println("released: pull_not_begun")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
