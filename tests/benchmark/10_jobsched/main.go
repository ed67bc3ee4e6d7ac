// Two workers take jobs until main has no more, and closes done.
//
// classic: YYYY
// default: YYYY
package main

import (
	"fmt"
	"time"
)

func work(id int, jobs <-chan int, done <-chan struct{}) {
	for {
		select {
		case job := <-jobs:
			fmt.Println(id, "does", job)
		case <-done:
			return
		}
	}
}

func main() {
	jobs, done := make(chan int), make(chan struct{})
	go work(1, jobs, done)
	go work(2, jobs, done)
	for start := time.Now(); time.Since(start) < time.Millisecond; {
		jobs <- 7
	}
	close(done)
}
