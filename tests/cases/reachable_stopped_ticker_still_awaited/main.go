// A poller ranges over a ticker that was stopped. Stop does not close the channel, and a registry keeps the ticker.
package main

import (
	"fmt"
	"time"
)

var tickers []*time.Ticker

func main() {
	ticker := time.NewTicker(50 * time.Millisecond)
	tickers = append(tickers, ticker)
	go func() {
		for range ticker.C { // want: partial-deadlock
			fmt.Println("polling")
		}
	}()
	time.Sleep(200 * time.Millisecond)
	ticker.Stop()
	time.Sleep(3800 * time.Millisecond)
	fmt.Println(len(tickers), "tickers")
}
