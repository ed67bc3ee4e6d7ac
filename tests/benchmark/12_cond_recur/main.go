// A goroutine sends values until it decides to say that it is done.
//
// classic: YYYY
// default: YYYY
package main

import (
	"fmt"
	"math/rand"
)

func roll(values chan<- int, done chan<- struct{}) {
	for {
		die := rand.Intn(6)
		if die == 0 {
			done <- struct{}{}
			return
		}
		values <- die
	}
}

func main() {
	values, done := make(chan int), make(chan struct{})
	go roll(values, done)
	for {
		select {
		case v := <-values:
			fmt.Println(v)
		case <-done:
			return
		}
	}
}
