// Three producers and three consumers each use two neighbours in a line of four buffers.
//
// classic: YYYY
// default: YYYY
package main

import (
	"fmt"
	"math/rand"
)

func produce(left, right chan<- int) {
	for {
		if v := rand.Int(); v%2 == 0 {
			left <- v
		} else {
			right <- v
		}
	}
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
	a, b, c, d := make(chan int, 1), make(chan int, 1), make(chan int, 1), make(chan int, 1)
	go produce(a, b)
	go produce(b, c)
	go produce(c, d)
	go consume(a, b)
	go consume(b, c)
	consume(c, d)
}
