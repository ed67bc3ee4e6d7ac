// This program plays ring.scr on channels of any. Each message's dynamic type is its label.
package main

import (
	"fmt"
	"sync"
)

type Token struct{ Hops int }

type Stop struct{}

func first(in <-chan any, out chan<- any) {
	var token Token
	for range 3 {
		out <- Token{token.Hops + 1}
		token = (<-in).(Token)
	}
	out <- Stop{}
	fmt.Println("hops:", token.Hops)
}

func second(in <-chan any, out chan<- any) {
	for {
		message := <-in
		token, isToken := message.(Token)
		if !isToken {
			out <- message
			return
		}
		out <- Token{token.Hops + 1}
	}
}

func third(in <-chan any, out chan<- any) {
	for {
		switch message := (<-in).(type) {
		case Token:
			out <- Token{message.Hops + 1}
		case Stop:
			return
		}
	}
}

func main() {
	toFirst, toSecond, toThird := make(chan any, 1), make(chan any, 1), make(chan any, 1)
	var running sync.WaitGroup
	running.Add(2)
	go func() {
		defer running.Done()
		second(toSecond, toThird)
	}()
	go func() {
		defer running.Done()
		third(toThird, toFirst)
	}()
	first(toFirst, toSecond)
	running.Wait()
}
