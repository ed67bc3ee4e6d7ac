// A watchman loops for ever above defers made in a loop; a clerk sleeps in a deferred call while it panics.
// Nothing is stuck: at 3 s Goexit runs the watchman's defers, and the clerk recovers and returns to a send.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

func watch(shift *sync.WaitGroup, doors []chan int) {
	defer shift.Done()
	for _, door := range doors {
		defer close(door)
	}
	for {
		time.Sleep(3 * time.Second)
		runtime.Goexit()
	}
}

func file() {
	defer func() { _ = recover() }()
	defer time.Sleep(3 * time.Second)
	panic("misfiled")
}

func main() {
	var shift sync.WaitGroup
	shift.Add(1)
	door, filed := make(chan int), make(chan string)
	go watch(&shift, []chan int{door, make(chan int)})
	go func() {
		file()
		filed <- "report"
	}()
	go func() { fmt.Println("released: door", <-door) }()
	go func() { fmt.Println("released:", <-filed) }()
	go func() {
		shift.Wait()
		fmt.Println("released: relief")
	}()
	time.Sleep(4 * time.Second)
}
