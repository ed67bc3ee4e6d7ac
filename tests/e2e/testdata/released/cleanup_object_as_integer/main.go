// The waiter has a cleanup's object only as an integer, which does not keep it alive.
package main

import (
	"runtime"
	"time"
	"unsafe"
)

type permit struct{ holder *string }

//go:noinline
func await(id uintptr, c chan int) {
	<-c
	println("released: cleanup_object_as_integer", id != 0)
}

//go:noinline
func start() {
	p, c := new(permit), make(chan int)
	runtime.AddCleanup(p, func(c chan int) { close(c) }, c)
	go await(uintptr(unsafe.Pointer(p)), c)
	go func() {
		time.Sleep(2 * time.Second)
		runtime.GC()
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
