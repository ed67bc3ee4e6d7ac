// Command election is Chang and Roberts's leader election on a ring. However the ring is numbered, there is never more
// than one leader, and in the end it is the highest node:
//
//	chanwatch check . --ltl 'G "leaders <= 1" & F G "leaders == 1 && leader == nodes"'
package main

import (
	"sync"
	"sync/atomic"
)

const nodes = 5

var (
	leaders atomic.Int32
	leader  int
)

type message struct {
	id      int
	elected bool
}

func node(id int, in <-chan message, out chan<- message) {
	out <- message{id: id}
	for m := range in {
		switch {
		case m.elected:
			if m.id != id {
				out <- m
			}
			return
		case m.id == id:
			leaders.Add(1)
			leader = id
			out <- message{id, true}
		case m.id > id:
			out <- m
		}
	}
}

func main() {
	stride := 1 //chanwatch:input 1..4
	var links [nodes]chan message
	for i := range links {
		links[i] = make(chan message, nodes)
	}
	var running sync.WaitGroup
	for i := range nodes {
		running.Add(1)
		go func(id int, in, out chan message) {
			defer running.Done()
			node(id, in, out)
		}(i*stride%nodes+1, links[i], links[(i+1)%nodes])
	}
	running.Wait()
}
