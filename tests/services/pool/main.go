// Command pool is a healthy HTTP service in front of a worker pool. It serves until its standard input ends.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
)

const workers = 4

type job struct {
	number int
	result chan<- int
}

type pool struct{ jobs chan job }

func (p *pool) work() {
	for j := range p.jobs {
		j.result <- j.number * j.number
	}
}

func (p *pool) square(w http.ResponseWriter, r *http.Request) {
	number, err := strconv.Atoi(r.FormValue("n"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	result := make(chan int, 1)
	select {
	case p.jobs <- job{number, result}:
		fmt.Fprint(w, <-result)
	case <-r.Context().Done():
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	p := &pool{jobs: make(chan job, workers)}
	for range workers {
		go p.work()
	}
	go func() { log.Fatal(http.Serve(listener, http.HandlerFunc(p.square))) }()
	fmt.Printf("listening on http://%s\n", listener.Addr())
	io.Copy(io.Discard, os.Stdin)
}
