// Three philosophers each take either fork, and give it back unless the other is free.
//
// classic: YYYY
// default: YYYY
package main

import (
	"fmt"
	"time"
)

func fork(place chan struct{}) {
	for {
		place <- struct{}{}
		<-place
	}
}

// tryToEat is called with one fork in hand, and puts back whatever it holds.
func tryToEat(seat int, held, other chan struct{}) {
	select {
	case <-other:
		fmt.Println(seat, "eats")
		held <- struct{}{}
		other <- struct{}{}
	default:
		held <- struct{}{}
	}
}

func philosopher(seat int, left, right chan struct{}) {
	for {
		select {
		case <-left:
			tryToEat(seat, left, right)
		case <-right:
			tryToEat(seat, right, left)
		}
	}
}

func main() {
	const seats = 3
	var forks [seats]chan struct{}
	for i := range forks {
		forks[i] = make(chan struct{})
		go fork(forks[i])
	}
	for i := range forks {
		go philosopher(i, forks[i], forks[(i+1)%seats])
	}
	time.Sleep(time.Second)
}
