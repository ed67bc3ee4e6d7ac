// This program plays ring.scr through the generated package.
package main

import (
	"fmt"

	"chanwatch/examples/protocols/ring"
)

//go:generate chanwatch protocol generate ../ring.scr --output ..

func first(s ring.First1) ring.FirstEnd {
	hops := 0
	for range 3 {
		hops, s = s.SendToken(hops + 1).ReceiveToken()
	}
	fmt.Println("hops:", hops)
	return s.SendStop()
}

func second(s ring.Second1) ring.SecondEnd {
	for {
		switch m := s.Receive().(type) {
		case ring.Second1Token:
			s = m.Next.SendToken(m.Hops + 1)
		case ring.Second1Stop:
			return m.Next.SendStop()
		}
	}
}

func third(s ring.Third1) ring.ThirdEnd {
	for {
		switch m := s.Receive().(type) {
		case ring.Third1Token:
			s = m.Next.SendToken(m.Hops + 1)
		case ring.Third1Stop:
			return m.Next
		}
	}
}

func main() {
	ring.Run(first, second, third)
}
