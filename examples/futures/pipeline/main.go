// A pipeline adds up the squares of the odd numbers below 2n. Each stage closes its output when its input ends.
//
//	chanwatch check . --future pipeline.future --param N=0..8
package main

import "fmt"

func count(limit int) <-chan int {
	out := make(chan int)
	//chanwatch:future count(0, limit, out)
	go func() {
		for i := 0; i < limit; i++ {
			out <- i
		}
		close(out)
	}()
	return out
}

//chanwatch:future squareOdd
func squareOdd(in <-chan int, out chan<- int) {
	defer close(out)
	for v := range in {
		if v%2 == 0 {
			continue
		}
		out <- v * v
	}
}

//chanwatch:future main
func total(n int) int {
	numbers := count(2 * n)
	squares := make(chan int, 2)
	go squareOdd(numbers, squares)
	sum := 0
	for square := range squares {
		sum += square
	}
	return sum
}

func main() {
	fmt.Println(total(5))
}
