// Package stock shares instances with package main.
package stock

import (
	"sync/atomic"

	"packages/box"
)

type Stock struct {
	box.Base
	Counts box.Box[int]
	latest atomic.Pointer[string]
}

func (Stock) name() string { return "stock" }

func (s *Stock) Add(count int) { s.Counts.Put(count) }

func Adder(s *Stock) func(int) { return s.Add }

func Sample() any { return box.Wrap(1) }
