// A new timer has the only reference, and is not on a heap yet.
package main

import "time"

func tick(c chan int, until time.Time) {
	if time.Now().After(until) {
		close(c)
		return
	}
	time.AfterFunc(0, func() { tick(c, until) })
}

//go:noinline
func start() {
	for i := 0; i < 8; i++ {
		c := make(chan int)
		tick(c, time.Now().Add(2*time.Second))
		go func() {
			<-c
			println("released: timer_chain")
		}()
	}
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
