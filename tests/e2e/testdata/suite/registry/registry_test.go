package registry_test

import (
	"testing"

	"example.com/suite/registry"
)

func follow(news <-chan string) {
	<-news // want: partial-deadlock
}

func TestSubscribes(t *testing.T) {
	go follow(registry.Subscribe())
	if registry.Count() != 1 {
		t.Fatal("not subscribed")
	}
}
