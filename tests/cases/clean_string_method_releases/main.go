// After the start, the only code that touches a receipt is fmt, which itself operates on no channel.
// Nothing is stuck: at 3 s fmt finds the receipt inside a map of slices and calls its String method, which closes one.
package main

import (
	"fmt"
	"time"
)

type receipt struct{ read chan struct{} }

func (r *receipt) String() string {
	close(r.read)
	return "paid"
}

func issue() any {
	r := &receipt{make(chan struct{})}
	go func() {
		<-r.read
		fmt.Println("released: cashier")
	}()
	return r
}

func main() {
	ledger := map[string][]any{"today": {1, issue()}}
	time.Sleep(3 * time.Second)
	fmt.Println(ledger)
	time.Sleep(time.Second)
}
