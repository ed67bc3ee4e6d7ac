// This program plays negotiation.scr on two channels of an interface. Each message's dynamic type is its label.
package main

import "fmt"

type Move interface{ isMove() }

type (
	Propose struct{ Price int }
	Accept  struct{}
	Reject  struct{}
	Confirm struct{}
)

func (Propose) isMove() {}
func (Accept) isMove()  {}
func (Reject) isMove()  {}
func (Confirm) isMove() {}

// haggle answers the other side until the matter is settled. It returns the price, or 0.
func haggle(in <-chan Move, out chan<- Move, mine int, likes func(price int) bool) int {
	for {
		switch move := (<-in).(type) {
		case Accept:
			out <- Confirm{}
			return mine
		case Reject:
			return 0
		case Propose:
			if likes(move.Price) {
				out <- Accept{}
				<-in
				return move.Price
			}
			mine = (mine + move.Price) / 2
			out <- Propose{mine}
		}
	}
}

func buyer(in <-chan Move, out chan<- Move) {
	out <- Propose{50}
	fmt.Println("sold for", haggle(in, out, 50, func(price int) bool { return price <= 70 }))
}

func seller(in <-chan Move, out chan<- Move) {
	haggle(in, out, 150, func(price int) bool { return price >= 80 })
}

func main() {
	toBuyer, toSeller := make(chan Move), make(chan Move)
	over := make(chan bool)
	go func() {
		seller(toSeller, toBuyer)
		over <- true
	}()
	buyer(toBuyer, toSeller)
	<-over
}
