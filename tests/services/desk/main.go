// Command desk serves requests when its standard input says so, and leaks a goroutine in some of them.
// Tests edit copies of it, and find its lines by their "at:" marks.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
)

const impatientOneIn = 100

func lookUp(id int) int {
	answer := make(chan int)
	go func() {
		answer <- 2 * id // at: known
	}()
	if id%impatientOneIn == 0 {
		return 0
	}
	return <-answer
}

func audit(id int) {
	logged := make(chan int, 1)
	go func() {
		logged <- id // at: audit
	}()
}

func serve(requests int) {
	for id := range requests {
		if id%100 == 0 {
			audit(id)
		}
		lookUp(id)
	}
}

func main() {
	fmt.Println("ready")
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		requests, _ := strconv.Atoi(strings.TrimPrefix(orders.Text(), "serve "))
		serve(requests)
		fmt.Println("done:", orders.Text())
	}
}
