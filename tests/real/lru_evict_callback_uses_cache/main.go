// The expirable cache of golang-lru runs its eviction callback under the cache's mutex. A callback that drops a
// related entry needs the same mutex.
package main

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"service"
)

// A page may have a compressed twin, which must not outlive it.
type page struct{ twin string }

type site struct{ pages *expirable.LRU[string, page] }

func open() service.Instance {
	s := &site{}
	s.pages = expirable.NewLRU(100, s.evicted, time.Minute)
	return s
}

func (s *site) evicted(_ string, p page) {
	if p.twin != "" {
		s.pages.Remove(p.twin)
	}
}

func (s *site) Work() {
	if _, ok := s.pages.Get("index"); !ok {
		s.pages.Add("index", page{})
	}
}

// Break withdraws a page that has a twin.
func (s *site) Break() {
	s.pages.Add("offer.gz", page{})
	s.pages.Add("offer", page{twin: "offer.gz"})
	s.pages.Remove("offer")
}

func (s *site) Close() { s.pages.Purge() }

func main() { service.Run(open) }
