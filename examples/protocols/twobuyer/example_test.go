package twobuyer

import (
	"fmt"
	"time"
)

//go:generate chanwatch protocol generate twobuyer.scr --output .

func alice(s Alice1) AliceEnd {
	price, next := s.SendTitle("Dune").ReceiveQuote()
	return next.SendShare(price / 2)
}

func bob(s Bob1) BobEnd {
	price, quoted := s.ReceiveQuote()
	share, deciding := quoted.ReceiveShare()
	if price-share > 20 {
		return deciding.SendQuit()
	}
	day, end := deciding.SendBuy("1 Sand Lane").ReceiveDelivery()
	fmt.Println("it comes on", day.Weekday())
	return end
}

func seller(s Seller1) SellerEnd {
	_, quoting := s.ReceiveTitle()
	switch answer := quoting.SendQuote(30).SendQuote(30).Receive().(type) {
	case Seller4Buy:
		return answer.Next.SendDelivery(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	default:
		return answer.(Seller4Quit).Next
	}
}

func Example() {
	Run(alice, bob, seller)
	// Output: it comes on Tuesday
}
