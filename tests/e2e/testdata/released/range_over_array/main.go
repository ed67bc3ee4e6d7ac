// A goroutine waits on one element of an array, and then closes another.
package main

import "time"

//go:noinline
func broadcast(first, second chan int) {
	for _, each := range [2]chan int{first, second} {
		each <- 1
	}
}

//go:noinline
func start() {
	slow, c := make(chan int), make(chan int)
	go broadcast(slow, c)
	go func() {
		time.Sleep(2 * time.Second)
		<-slow
	}()
	go func() {
		<-c
		println("released: range_over_array")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
