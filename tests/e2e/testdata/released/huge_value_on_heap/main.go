// A local value is so large that the compiler keeps it in the heap.
package main

import "time"

type image struct {
	pixels [11 << 20]byte
	done   chan int
}

var shown image

//go:noinline
func show(from *image) {
	copied := *from
	time.Sleep(2 * time.Second)
	shown = copied
	close(shown.done)
}

//go:noinline
func start() {
	c := make(chan int)
	go show(&image{done: c})
	go func() {
		<-c
		println("released: huge_value_on_heap")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
