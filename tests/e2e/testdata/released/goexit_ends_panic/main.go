// A deferred Goexit ends a panic, and the program goes on.
package main

import (
	"runtime"
	"time"
)

//go:noinline
func quitter(c chan int) {
	defer func() { <-c }()
	defer runtime.Goexit()
	time.Sleep(2 * time.Second)
	panic("given up")
}

//go:noinline
func start() {
	c := make(chan int)
	go quitter(c)
	go func() {
		c <- 1
		println("released: goexit_ends_panic")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
