// The frame that releases the waiter has made the map that holds the channel.
package main

import "time"

//go:noinline
func mapOwner(c chan int) {
	waiting := map[string]chan int{"a": c}
	time.Sleep(2 * time.Second)
	close(waiting["a"])
}

//go:noinline
func start() {
	c := make(chan int)
	go mapOwner(c)
	go func() {
		<-c
		println("released: made_map")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
