// The prime sieve, which grows by one goroutine and one channel for each prime.
//
// classic: YYYY
// default: YYYY
// control: fenced
package main

import "fmt"

func count(out chan<- int) {
	for n := 2; ; n++ {
		out <- n
	}
}

func dropMultiples(prime int, in <-chan int, out chan<- int) {
	for {
		if n := <-in; n%prime != 0 {
			out <- n
		}
	}
}

func main() {
	candidates := make(chan int)
	go count(candidates)
	for {
		prime := <-candidates
		fmt.Println(prime)
		rest := make(chan int)
		go dropMultiples(prime, candidates, rest)
		candidates = rest
	}
}
