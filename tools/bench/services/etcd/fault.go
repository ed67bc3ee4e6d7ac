package main

import (
	"context"
	"encoding/json"
	"log"
)

const settingsKey = "settings"

type revision int64

type change struct {
	document []byte
	revision revision
}

// applySettings has the bug: a malformed document ends it before it has answered.
func (s *service) applySettings() {
	for c := range s.changes {
		if !json.Valid(c.document) {
			return
		}
		s.applied <- c.revision
	}
}

func (s *service) followSettings() {
	for batch := range s.client.Watch(context.Background(), settingsKey) {
		for _, event := range batch.Events {
			s.changes <- change{event.Kv.Value, revision(event.Kv.ModRevision)}
			log.Print("applied the settings of revision ", <-s.applied)
		}
	}
}

// plant leaves a watcher stuck in a receive.
func (s *service) plant() error {
	_, err := s.client.Put(context.Background(), settingsKey, "{")
	return err
}
