// One statement calls the same function twice. The first call is asleep, and only the second sends.
package main

import (
	"fmt"
	"time"
)

var done = make(chan int)

//go:noinline
func step(n int) int {
	if n > 0 {
		done <- n
		return n
	}
	time.Sleep(3 * time.Second)
	return n + 1
}

func main() {
	go func() { fmt.Println("released:", <-done) }()
	go func() { step(step(0)) }()
	time.Sleep(4 * time.Second)
}
