// This program plays twobuyer.scr on plain channels, many times at once. Each message's type is its label.
package main

import (
	"flag"
	"fmt"
	"sync"
	"time"
)

type (
	Title    string
	Quote    int
	Share    int
	Buy      struct{ Address string }
	Quit     struct{}
	Delivery struct{ On time.Time }
)

type sale struct {
	number         int
	titles         chan Title
	toAlice, toBob chan Quote
	shares         chan Share
	orders         chan Buy
	refusals       chan Quit
	dates          chan Delivery
}

func alice(s *sale) {
	s.titles <- "Dune"
	price := <-s.toAlice
	s.shares <- Share(price / 2)
}

func bob(s *sale) {
	price := <-s.toBob
	share := <-s.shares
	if int(price)-int(share) > 20 {
		s.refusals <- Quit{}
		return
	}
	s.orders <- Buy{"1 Sand Lane"}
	<-s.dates
}

func seller(s *sale) {
	<-s.titles
	price := Quote(30 + s.number%2*20)
	s.toAlice <- price
	s.toBob <- price
	select {
	case <-s.orders:
		s.dates <- Delivery{time.Now()}
	case <-s.refusals:
	}
}

func main() {
	sessions := flag.Int("sessions", 2, "how many sales to run at once")
	flag.Parse()
	var running sync.WaitGroup
	start := make(chan struct{})
	for number := range *sessions {
		s := &sale{number, make(chan Title, 1), make(chan Quote, 1), make(chan Quote, 1), make(chan Share, 1),
			make(chan Buy, 1), make(chan Quit, 1), make(chan Delivery, 1)}
		for _, role := range []func(*sale){alice, bob, seller} {
			running.Add(1)
			go func() {
				defer running.Done()
				<-start
				role(s)
			}()
		}
	}
	close(start)
	running.Wait()
	fmt.Println(*sessions, "sales are over")
}
