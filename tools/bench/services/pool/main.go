// Command pool is an HTTP service that fans each request out to a pool of workers, saturated by net/http's client.
// The work is slight, so channel operations take a large share of its time.
package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"slices"

	"chanwatch/tools/bench/services/internal/harness"
)

const (
	workers   = 8
	callers   = 32
	chunkSize = 64
	bodySize  = 8 * chunkSize
)

type job struct {
	chunk []byte
	sums  chan<- uint32
}

type service struct {
	server  *http.Server
	jobs    chan job
	entries chan auditEntry
}

func (s *service) work() {
	for j := range s.jobs {
		j.sums <- crc32.ChecksumIEEE(j.chunk)
	}
}

func (s *service) checksum(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	chunks := slices.Collect(slices.Chunk(body, chunkSize))
	sums := make(chan uint32, len(chunks))
	for _, chunk := range chunks {
		select {
		case s.jobs <- job{chunk, sums}:
		case <-r.Context().Done():
			return
		}
	}
	var total uint32
	for range chunks {
		total += <-sums
	}
	fmt.Fprintln(w, total)
}

func post(client *http.Client, url string, body []byte) error {
	response, err := client.Post(url, "application/octet-stream", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(err)
	routes := http.NewServeMux()
	s := &service{server: &http.Server{Handler: routes}, jobs: make(chan job, workers), entries: make(chan auditEntry)}
	routes.HandleFunc("POST /checksum", s.checksum)
	routes.HandleFunc("POST /audit", s.record)
	for range workers {
		go s.work()
	}
	go s.audit()
	go func() { harness.Check(s.server.Serve(listener)) }()

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	site, body := "http://"+listener.Addr().String(), make([]byte, bodySize)
	harness.Load(callers, func(int) error { return post(client, site+"/checksum", body) })
	harness.Obey(func() error { return plant(client, site+"/audit") })
}
