// This program plays twobuyer.scr through the generated package.
package main

import (
	"fmt"
	"time"

	"chanwatch/examples/protocols/twobuyer"
)

//go:generate chanwatch protocol generate ../twobuyer.scr --output ..

func alice(s twobuyer.Alice1) twobuyer.AliceEnd {
	price, next := s.SendTitle("Dune").ReceiveQuote()
	return next.SendShare(price / 2)
}

func bob(s twobuyer.Bob1) twobuyer.BobEnd {
	price, quoted := s.ReceiveQuote()
	share, deciding := quoted.ReceiveShare()
	if price-share > 20 {
		return deciding.SendQuit()
	}
	day, end := deciding.SendBuy("1 Sand Lane").ReceiveDelivery()
	fmt.Println("it comes on", day.Weekday())
	return end
}

func seller(s twobuyer.Seller1) twobuyer.SellerEnd {
	_, quoting := s.ReceiveTitle()
	switch answer := quoting.SendQuote(30).SendQuote(30).Receive().(type) {
	case twobuyer.Seller4Buy:
		return answer.Next.SendDelivery(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	default:
		return answer.(twobuyer.Seller4Quit).Next
	}
}

func main() {
	twobuyer.Run(alice, bob, seller)
}
