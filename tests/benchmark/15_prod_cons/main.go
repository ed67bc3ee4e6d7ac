// The consumer is given the first producer's channel twice, so the second producer is never heard.
//
// classic: YNYY
// default: YNYY
package main

import "fmt"

func produce(out chan<- int) {
	for i := range 5 {
		out <- i
	}
	close(out)
}

func consume(first, second <-chan int) {
	for {
		select {
		case v := <-first:
			fmt.Println("first:", v)
		case v := <-second:
			fmt.Println("second:", v)
		}
	}
}

func main() {
	first, second := make(chan int), make(chan int)
	go produce(first)
	go produce(second)
	consume(first, first)
}
