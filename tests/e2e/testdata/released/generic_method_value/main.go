// A method value of a generic type is compiled as a closure on the line of its function.
package main

import "time"

type future[T any] struct{ c chan T }

func (f *future[T]) finish() { close(f.c) }

func (f *future[T]) expire(d time.Duration) { time.AfterFunc(d, f.finish) }

//go:noinline
func start() {
	c := make(chan int)
	(&future[int]{c}).expire(2 * time.Second)
	go func() {
		<-c
		println("released: generic_method_value")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
