// Package box has what another package cannot take from export data alone.
package box

import (
	"iter"
	"slices"
)

const Third = 1.0 / 3

type Box[T any] struct{ items []T }

func (b *Box[T]) Put(item T) { b.items = append(b.items, item) }
func (b Box[T]) Len() int    { return len(b.items) }

func (b Box[T]) All() iter.Seq[T] { return slices.Values(b.items) }

// Wrap has a local type for each instance.
func Wrap[T any](item T) any {
	type wrapped struct{ item T }
	return Box[wrapped]{[]wrapped{{item}}}
}

type queue[T any] chan T

func (q queue[T]) Send(item T) { q <- item }

func NewQueue() queue[string] { return make(queue[string], 1) }

type Base struct{}

func (Base) name() string { return "box" }
