package main

import (
	"fmt"
	"log"
	"sync"
)

type op int

const (
	get op = iota
	put
	remove
)

func (o op) String() string { return fmt.Sprintf("op %d", int(o)) }

type request struct {
	op    op
	key   string
	value int
	reply chan int
}

type store struct{ requests chan *request }

//chanwatch:future serve(s.requests)
func (s *store) serve() {
	data := map[string]int{}
	for r := range s.requests {
		log.Printf("%v: %v, %d bytes", r.op, r, len([]byte(r.key)))
		switch r.op {
		case put:
			data[r.key] = r.value
			r.reply <- r.value
		case remove:
			delete(data, r.key)
			r.reply <- 0
		default:
			r.reply <- data[r.key]
		}
		for _, letter := range r.key {
			log.Print(letter)
		}
	}
}

func (s *store) do(o op, key string, value int) int {
	r := &request{o, key, value, make(chan int, 1)}
	s.requests <- r
	return <-r.reply
}

//chanwatch:future main
func run(n int) {
	s := &store{make(chan *request)}
	go s.serve()
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { //chanwatch:future client(i, s.requests)
			s.do(put, fmt.Sprint(i), i)
			fmt.Println(s.do(get, fmt.Sprint(i), 0))
		})
	}
	wg.Wait()
	close(s.requests)
}

func main() { run(3) }
