// A variable's address is taken only in code that a constant turns off.
package main

import "time"

const debug = false

//go:noinline
func dump(c *chan int) { println(*c) }

//go:noinline
func same(c chan int) chan int { return c }

//go:noinline
func owner(given chan int) {
	c := same(given)
	same(nil)
	if debug {
		dump(&c)
	}
	time.Sleep(2 * time.Second)
	close(c)
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c)
	go func() {
		<-c
		println("released: local_address_in_dead_code")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
