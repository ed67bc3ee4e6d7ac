package ring

import "fmt"

//go:generate chanwatch protocol generate ring.scr --output .

func first(s First1) FirstEnd {
	hops := 0
	for range 3 {
		hops, s = s.SendToken(hops + 1).ReceiveToken()
	}
	fmt.Println("hops:", hops)
	return s.SendStop()
}

func second(s Second1) SecondEnd {
	for {
		switch m := s.Receive().(type) {
		case Second1Token:
			s = m.Next.SendToken(m.Hops + 1)
		case Second1Stop:
			return m.Next.SendStop()
		}
	}
}

func third(s Third1) ThirdEnd {
	for {
		switch m := s.Receive().(type) {
		case Third1Token:
			s = m.Next.SendToken(m.Hops + 1)
		case Third1Stop:
			return m.Next
		}
	}
}

func Example() {
	Run(first, second, third)
	// Output: hops: 9
}
