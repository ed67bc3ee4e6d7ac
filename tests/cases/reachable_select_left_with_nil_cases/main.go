// Two mergers set each input to nil when it closes, and forget to stop.
// One is left with only nil cases; the other with a nil case and an input whose producer left without closing.
package main

import (
	"fmt"
	"time"
)

var left, right, abandoned = make(chan int), make(chan int), make(chan int)

func mergeToTheEnd(a, b <-chan int) {
	for {
		select { // want: partial-deadlock
		case <-a:
			a = nil
		case <-b:
			b = nil
		}
	}
}

func mergeAndPrint(a, b <-chan int) {
	for {
		select { // want: partial-deadlock
		case <-a:
			a = nil
		case n := <-b:
			fmt.Println("merged", n)
		}
	}
}

func main() {
	go mergeToTheEnd(left, right)
	go mergeAndPrint(left, abandoned)
	abandoned <- 1
	close(left)
	close(right)
	time.Sleep(4 * time.Second)
}
