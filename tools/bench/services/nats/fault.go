package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/nats-io/nats.go"
)

// Each tenant has a connection and an audit of its own.
const tenants = 32

type audit struct{ entries chan []byte }

func (s *service) startAudits() error {
	for tenant := range tenants {
		a := &audit{make(chan []byte)}
		go a.write()
		client := s.connect()
		_, err := client.Subscribe(fmt.Sprint("audit.", tenant), a.record)
		if err = errors.Join(err, client.Flush()); err != nil {
			return err
		}
	}
	return nil
}

// write has the bug: a malformed entry ends it, and nothing else receives this tenant's entries.
func (a *audit) write() {
	for entry := range a.entries {
		if !json.Valid(entry) {
			return
		}
		log.Printf("audited %s", entry)
	}
}

func (a *audit) record(message *nats.Msg) {
	a.entries <- message.Data
}

// plant leaves one tenant's handler stuck in a send.
func (s *service) plant() error {
	client := s.connect()
	defer client.Close()
	return errors.Join(client.Publish("audit.7", []byte("{")), client.Publish("audit.7", []byte("{}")), client.Flush())
}
