package main

import "fmt"

type request struct {
	value int
	reply chan int
}

//chanwatch:future server
func server(n int, in chan *request) {
	sum := 0
	var pending []*request
	for len(pending) < n {
		r := <-in
		sum += r.value
		pending = append(pending, r)
	}
	for _, r := range pending {
		r.reply <- sum
	}
}

//chanwatch:future client
func client(v int, in chan *request, done chan error) {
	r := &request{v, make(chan int)}
	in <- r
	done <- fmt.Errorf("%v got %d", r, <-r.reply)
}

//chanwatch:future main
func run(n int) {
	in, done := make(chan *request), make(chan error)
	go server(n, in)
	for i := range n {
		go client(i, in, done)
	}
	for range n {
		fmt.Println(<-done)
	}
	close(in)
}

func main() { run(3) }
