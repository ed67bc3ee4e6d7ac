// This program plays negotiation.scr through the generated package.
package main

import (
	"fmt"

	"chanwatch/examples/protocols/negotiation"
)

//go:generate chanwatch protocol generate ../negotiation.scr --output ..

func buyer(s negotiation.Buyer1) negotiation.BuyerEnd {
	offer := 50
	for waiting := s.SendPropose(offer); ; {
		switch answer := waiting.Receive().(type) {
		case negotiation.Buyer2Accept:
			fmt.Println("sold for", offer)
			return answer.Next.SendConfirm()
		case negotiation.Buyer2Reject:
			return answer.Next
		case negotiation.Buyer2Propose:
			offer = (offer + answer.Price) / 2
			waiting = answer.Next.SendPropose(offer)
		}
	}
}

func seller(s negotiation.Seller1) negotiation.SellerEnd {
	offer, deciding := s.ReceivePropose()
	for offer < 80 {
		switch answer := deciding.SendPropose(100).Receive().(type) {
		case negotiation.Seller4Accept:
			return answer.Next.SendConfirm()
		case negotiation.Seller4Reject:
			return answer.Next
		case negotiation.Seller4Propose:
			offer, deciding = answer.Price, answer.Next
		}
	}
	return deciding.SendAccept().ReceiveConfirm()
}

func main() {
	negotiation.Run(buyer, seller)
}
