// Two endless sources are merged into one stream.
//
// classic: YYYY
// default: YYYY
package main

import "fmt"

func source(out chan<- int) {
	for i := 0; ; i++ {
		out <- i
	}
}

func merge(left, right <-chan int) <-chan int {
	merged := make(chan int)
	go func() {
		for {
			select {
			case v := <-left:
				merged <- v
			case v := <-right:
				merged <- v
			}
		}
	}()
	return merged
}

func main() {
	left, right := make(chan int), make(chan int)
	go source(left)
	go source(right)
	merged := merge(left, right)
	for {
		fmt.Println(<-merged)
	}
}
