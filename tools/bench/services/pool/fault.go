package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"

	"chanwatch/tools/bench/services/internal/harness"
)

type auditEntry struct{ document []byte }

// audit has the bug: a malformed entry ends it, and nothing else receives entries.
func (s *service) audit() {
	for entry := range s.entries {
		if !json.Valid(entry.document) {
			return
		}
		log.Printf("audited %s", entry.document)
	}
}

func (s *service) record(w http.ResponseWriter, r *http.Request) {
	document, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.entries <- auditEntry{document}
}

// plant leaves a handler stuck in a send.
func plant(client *http.Client, url string) error {
	if err := post(client, url, []byte("{")); err != nil {
		return err
	}
	go func() { harness.Check(post(client, url, []byte("{}"))) }()
	return nil
}
