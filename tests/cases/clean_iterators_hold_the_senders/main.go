//go:build go1.23

// The senders are a suspended iter.Pull coroutine, a range-over-func body, and a defer made inside that body.
// Nothing is stuck: at 3 s main resumes the coroutine and the slow iterator yields.
package main

import (
	"fmt"
	"iter"
	"time"
)

func slowly[T any](value T) iter.Seq[T] {
	return func(yield func(T) bool) {
		yield(value)
		time.Sleep(3 * time.Second)
		yield(value)
	}
}

func deliver(letters chan<- string, finished chan<- bool) {
	first := true
	for box := range slowly(letters) {
		if first {
			first = false
			defer close(finished)
			continue
		}
		box <- "letter"
		return
	}
}

func main() {
	resumed, letters, finished := make(chan int), make(chan string), make(chan bool)
	go func() { fmt.Println("released: coroutine", <-resumed) }()
	go func() { fmt.Println("released:", <-letters) }()
	go func() { fmt.Println("released: defer", <-finished) }()
	go deliver(letters, finished)
	next, stop := iter.Pull(func(yield func(int) bool) {
		yield(1)
		resumed <- 2
	})
	defer stop()
	next()
	time.Sleep(3 * time.Second)
	next()
	time.Sleep(time.Second)
}
