// The alternating bit protocol: each peer sends its bit, and repeats it until the other's answer lets it go on.
//
// classic: YYYY
// default: YYYY
package main

import "math/rand"

func peer(out chan<- bool, in <-chan bool) {
	for bit := false; ; bit = !bit {
		out <- bit
		for accepted := false; !accepted; {
			select {
			case out <- bit:
			case <-in:
				accepted = rand.Intn(2) == 0 // The answer may be garbled.
			}
		}
	}
}

func main() {
	data, acks := make(chan bool, 1), make(chan bool, 1)
	go peer(data, acks)
	peer(acks, data)
}
