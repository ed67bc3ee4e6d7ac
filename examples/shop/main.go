// Command shop is a small HTTP service with a partial deadlock. `tools/dev demo` runs it under chanwatch.
//
// Handlers pass each sale to one goroutine that keeps the ledger. That goroutine gives up on its first error, and a
// price of NaN is one: it parses, but JSON cannot hold it. Every later sale then hangs. Go's runtime says nothing,
// because the server is still listening and still holds the channel.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

type sale struct {
	Item  string  `json:"item"`
	Price float64 `json:"price"`
}

type shop struct {
	sales chan sale
}

func openShop(ledger io.Writer) *shop {
	s := &shop{sales: make(chan sale)}
	go s.keepLedger(ledger)
	return s
}

func (s *shop) keepLedger(ledger io.Writer) {
	encoder := json.NewEncoder(ledger)
	for entry := range s.sales {
		if err := encoder.Encode(entry); err != nil {
			log.Printf("ledger: %v", err)
			return // The bug: nobody else receives from s.sales.
		}
	}
}

func (s *shop) sell(w http.ResponseWriter, r *http.Request) {
	price, err := strconv.ParseFloat(r.FormValue("price"), 64)
	if err != nil {
		http.Error(w, "price must be a number", http.StatusBadRequest)
		return
	}
	s.sales <- sale{Item: r.FormValue("item"), Price: price}
	fmt.Fprintln(w, "sold")
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("POST /sales", openShop(os.Stdout).sell)
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("POST /quit", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "closing")
		time.AfterFunc(200*time.Millisecond, func() { os.Exit(0) }) // Lets the reply leave first.
	})
	fmt.Printf("listening on http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, mux))
}
