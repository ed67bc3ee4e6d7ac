// Three producers fill their own buffers and close them. Two consumers poll overlapping pairs.
//
// classic: YYYY
// default: YYYY
package main

import "fmt"

func produce(out chan<- int) {
	for i := range 10 {
		out <- i
	}
	close(out)
}

func consume(left, right <-chan int) {
	for {
		select {
		case v := <-left:
			fmt.Println(v)
		case v := <-right:
			fmt.Println(v)
		default:
		}
	}
}

func main() {
	a, b, c := make(chan int, 4), make(chan int, 4), make(chan int, 4)
	go produce(a)
	go produce(b)
	go produce(c)
	go consume(a, b)
	consume(b, c)
}
