// Three philosophers each take the left fork, and wait for the right.
//
// classic: NNYY
// default: YNYY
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

func philosopher(seat int, left, right chan struct{}) {
	for {
		<-left
		<-right
		fmt.Println(seat, "eats")
		left <- struct{}{}
		right <- struct{}{}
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
