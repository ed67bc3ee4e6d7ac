// A frame has a global's address as a constant unsafe.Pointer.
package main

import (
	"time"
	"unsafe"
)

type server struct{ done chan int }

var only server

func handle() unsafe.Pointer { return unsafe.Pointer(&only) }

//go:noinline
func owner() {
	p := handle()
	time.Sleep(2 * time.Second)
	close((*server)(p).done)
}

//go:noinline
func start() {
	c := make(chan int)
	only.done = c
	go owner()
	go func() {
		<-c
		println("released: unsafe_pointer_to_global")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
