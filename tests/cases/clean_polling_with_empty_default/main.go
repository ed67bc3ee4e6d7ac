// A goroutine polls in a loop that holds nothing but a select with an empty default, then passes the word on.
package main

import (
	"fmt"
	"time"
)

var start, started = make(chan struct{}), make(chan struct{})

func poll() {
	for {
		select {
		case <-start:
			close(started)
			return
		default:
		}
	}
}

func main() {
	go func() {
		<-started
		fmt.Println("released: by the poller")
	}()
	time.Sleep(2950 * time.Millisecond)
	go poll()
	time.Sleep(50 * time.Millisecond)
	close(start)
	time.Sleep(time.Second)
}
