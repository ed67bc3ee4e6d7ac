package negotiation

import "fmt"

//go:generate chanwatch protocol generate negotiation.scr --output .

func buyer(s Buyer1) BuyerEnd {
	offer := 50
	for waiting := s.SendPropose(offer); ; {
		switch answer := waiting.Receive().(type) {
		case Buyer2Accept:
			fmt.Println("sold for", offer)
			return answer.Next.SendConfirm()
		case Buyer2Reject:
			return answer.Next
		case Buyer2Propose:
			offer = (offer + answer.Price) / 2
			waiting = answer.Next.SendPropose(offer)
		}
	}
}

func seller(s Seller1) SellerEnd {
	offer, deciding := s.ReceivePropose()
	for offer < 80 {
		switch answer := deciding.SendPropose(100).Receive().(type) {
		case Seller4Accept:
			return answer.Next.SendConfirm()
		case Seller4Reject:
			return answer.Next
		case Seller4Propose:
			offer, deciding = answer.Price, answer.Next
		}
	}
	return deciding.SendAccept().ReceiveConfirm()
}

func Example() {
	Run(buyer, seller)
	// Output: sold for 87
}
