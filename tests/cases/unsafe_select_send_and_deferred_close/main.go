// A feed is closed early. A select then sends on it, and a deferred close closes it again.
// Both panics are recovered.
package main

import (
	"fmt"
	"time"
)

func survive(action func()) {
	defer func() { fmt.Println("survived:", recover()) }()
	action()
}

func main() {
	feed, quit := make(chan int), make(chan struct{})
	close(feed)
	survive(func() {
		select { // want: send-on-closed
		case feed <- 1:
		case <-quit:
		}
	})
	survive(func() { defer close(feed) }) // want: double-close
	time.Sleep(4 * time.Second)
}
