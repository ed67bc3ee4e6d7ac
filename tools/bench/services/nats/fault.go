package main

import (
	"encoding/json"
	"errors"
	"log"

	"github.com/nats-io/nats.go"
)

type auditEntry struct{ document []byte }

func (s *service) startAudit() error {
	go s.audit()
	client := s.connect()
	_, err := client.Subscribe("audit", s.record)
	return errors.Join(err, client.Flush())
}

// audit has the bug: a malformed entry ends it, and nothing else receives entries.
func (s *service) audit() {
	for entry := range s.entries {
		if !json.Valid(entry.document) {
			return
		}
		log.Printf("audited %s", entry.document)
	}
}

func (s *service) record(message *nats.Msg) {
	s.entries <- auditEntry{message.Data}
}

// plant leaves a subscription's handler stuck in a send.
func (s *service) plant() error {
	client := s.connect()
	defer client.Close()
	return errors.Join(client.Publish("audit", []byte("{")), client.Publish("audit", []byte("{}")), client.Flush())
}
