package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Each tenant has a connection and settings of its own.
const tenants = 16

type change struct {
	document []byte
	revision int64
}

type tenant struct {
	client  *clientv3.Client
	changes chan change
	applied chan int64
}

func (s *service) startTenants() {
	for number := range tenants {
		t := &tenant{s.connect(), make(chan change), make(chan int64)}
		s.tenants = append(s.tenants, t)
		go t.applySettings()
		go t.followSettings(fmt.Sprint("settings/", number, "/"))
	}
}

// applySettings has the bug: a malformed document ends it before it has answered.
func (t *tenant) applySettings() {
	for c := range t.changes {
		if !json.Valid(c.document) {
			return
		}
		t.applied <- c.revision
	}
}

func (t *tenant) followSettings(key string) {
	for batch := range t.client.Watch(context.Background(), key) {
		for _, event := range batch.Events {
			t.changes <- change{event.Kv.Value, event.Kv.ModRevision}
			log.Print("applied the settings of revision ", <-t.applied)
		}
	}
}

// plant leaves one tenant's watcher stuck in a receive.
func (s *service) plant() error {
	_, err := s.client.Put(context.Background(), "settings/7/", "{")
	return err
}
