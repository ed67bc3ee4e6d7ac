// Command event_load makes requests of its own HTTP worker pool, for the events that this gives.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

const (
	workers = 4
	clients = 16
)

var requests = flag.Int("requests", 96_000, "how many requests to make")

type pool struct{ jobs chan chan<- int }

func (p *pool) work() {
	for result := range p.jobs {
		result <- 1
	}
}

func (p *pool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result := make(chan int, 1)
	select {
	case p.jobs <- result:
		fmt.Fprint(w, <-result)
	case <-r.Context().Done():
	}
}

func visit(url string) {
	client := &http.Client{Transport: &http.Transport{}}
	for range *requests / clients {
		response, err := client.Get(url)
		if err != nil {
			log.Fatal(err)
		}
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func main() {
	flag.Parse()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	p := &pool{jobs: make(chan chan<- int, workers)}
	for range workers {
		go p.work()
	}
	go http.Serve(listener, p)
	var visits sync.WaitGroup
	for range clients {
		visits.Go(func() { visit("http://" + listener.Addr().String()) })
	}
	visits.Wait()
}
