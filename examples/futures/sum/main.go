// Each of n clients sends the server a number, and gets back the sum of them all.
//
//	chanwatch check . --future sum.future --param N=1..5
package main

import (
	"flag"
	"fmt"
	"math/rand"
	"sync"
)

type request struct {
	value int
	reply chan int
}

//chanwatch:future server
func server(n int, requests <-chan request) {
	sum := 0
	var waiting []chan int
	for i := 0; i < n; i++ {
		r := <-requests
		sum += r.value
		waiting = append(waiting, r.reply)
	}
	for _, reply := range waiting {
		reply <- sum
	}
}

//chanwatch:future client
func client(id int, requests chan<- request, wg *sync.WaitGroup) {
	defer wg.Done()
	reply := make(chan int)
	requests <- request{rand.Intn(100), reply}
	sum := <-reply
	fmt.Printf("client %d: the sum is %d\n", id, sum)
}

//chanwatch:future main
func run(n int) {
	requests := make(chan request)
	go server(n, requests)
	var wg sync.WaitGroup
	wg.Add(n)
	for id := range n {
		go client(id, requests, &wg)
	}
	wg.Wait()
}

func main() {
	n := flag.Int("n", 3, "how many clients")
	flag.Parse()
	run(*n)
}
