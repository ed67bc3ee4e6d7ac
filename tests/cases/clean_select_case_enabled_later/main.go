// A consumer waits on a channel whose only sender sits in a select where that case is nil.
// Nothing is stuck: an item arrives at 3 s, which switches the case on.
package main

import (
	"fmt"
	"time"
)

func buffer(in <-chan string, out chan<- string) {
	var held string
	var ready chan<- string
	for {
		select {
		case held = <-in:
			in, ready = nil, out
		case ready <- held:
			return
		}
	}
}

func main() {
	in, out := make(chan string), make(chan string)
	go buffer(in, out)
	go func() { fmt.Println("released:", <-out) }()
	time.Sleep(3 * time.Second)
	in <- "item"
	time.Sleep(time.Second)
}
