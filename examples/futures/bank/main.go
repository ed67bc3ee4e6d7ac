// An account serves deposits and withdrawals in a select, and refuses a withdrawal that would overdraw it.
//
//	chanwatch check . --future bank.future --param N=1..3
package main

import (
	"fmt"
	"math/rand"
)

type withdrawal struct {
	amount  int
	granted chan bool
}

type account struct {
	deposits    chan int
	withdrawals chan *withdrawal
	closing     chan int
}

//chanwatch:future serve
func (a *account) serve() {
	balance := 0
	for {
		select {
		case amount := <-a.deposits:
			balance += amount
		case w := <-a.withdrawals:
			enough := w.amount <= balance
			if enough {
				balance -= w.amount
			}
			w.granted <- enough
		case a.closing <- balance:
			return
		}
	}
}

//chanwatch:future customer
func customer(a *account, done chan<- struct{}) {
	amount := 1 + rand.Intn(3)
	if rand.Intn(2) == 0 {
		a.deposits <- amount
	} else {
		w := &withdrawal{amount, make(chan bool)}
		a.withdrawals <- w
		if !<-w.granted {
			fmt.Println("refused:", amount)
		}
	}
	done <- struct{}{}
}

//chanwatch:future main
func day(customers int) int {
	a := &account{make(chan int), make(chan *withdrawal), make(chan int)}
	go a.serve()
	done := make(chan struct{})
	for i := 0; i < customers; i++ {
		go customer(a, done)
	}
	for left := customers; left > 0; left-- {
		<-done
	}
	return <-a.closing
}

func main() {
	fmt.Println("balance:", day(3))
}
