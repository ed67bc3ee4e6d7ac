// Unsubscribing from an r3labs/sse stream ends the goroutine that listens to the stream's reader. The reader then
// finds the response closed, and tries to say so on an unbuffered channel.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/r3labs/sse/v2"

	"service"
)

type feed struct {
	server    *httptest.Server
	headlines chan string
	ended     chan struct{}
	client    *sse.Client
	events    chan *sse.Event
}

// ServeHTTP stands in for the publisher.
func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		w.(http.Flusher).Flush()
		select {
		case headline := <-f.headlines:
			fmt.Fprintf(w, "data: %s\n\n", headline)
		case <-r.Context().Done():
			return
		case <-f.ended:
			return
		}
	}
}

func open() service.Instance {
	f := &feed{headlines: make(chan string), ended: make(chan struct{}), events: make(chan *sse.Event, 16)}
	f.server = httptest.NewServer(f)
	f.client = sse.NewClient(f.server.URL)
	if err := f.client.SubscribeChan("news", f.events); err != nil {
		log.Fatal(err)
	}
	return f
}

func (f *feed) Work() {
	late := time.After(500 * time.Millisecond)
	select {
	case f.headlines <- "rain":
	case <-late:
		return
	}
	select {
	case <-f.events:
	case <-late:
	}
}

func (f *feed) Break() { f.client.Unsubscribe(f.events) }

// Close ends the stream from the publisher's side, which the client handles well.
func (f *feed) Close() {
	close(f.ended)
	f.server.Close()
}

func main() { service.Run(open) }
