// The releasing function is a value under a name from go:linkname.
package main

import (
	"time"
	_ "unsafe"
)

//go:noinline
func finish(c chan int) { close(c) }

//go:linkname otherName main.finish
func otherName(c chan int)

//go:noinline
func apply(f func(chan int), c chan int) { f(c) }

//go:noinline
func owner(c chan int) {
	time.Sleep(2 * time.Second)
	apply(otherName, c)
}

//go:noinline
func start() {
	c := make(chan int)
	go owner(c)
	go func() {
		<-c
		println("released: linked_name_as_value")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
