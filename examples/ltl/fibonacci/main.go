// Command fibonacci computes the first Fibonacci numbers, none of which reaches 10:
//
//	chanwatch check . --ltl 'G "a < 10"'
//
// The formula cannot see into fibonacci, so each call of it is one step.
package main

import "fmt"

func fibonacci(n int) int {
	current, next := 0, 1
	for i := 0; i < n; i++ {
		sum := current + next
		current = next
		next = sum
	}
	return current
}

func main() {
	var a int
	for n := 1; n <= 6; n++ {
		a = fibonacci(n)
		fmt.Println(a)
	}
}
