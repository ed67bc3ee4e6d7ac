package main

import (
	"encoding/json"
	"reflect"
	"sort"
	"sync"
	"unsafe"
)

type state struct {
	count int
	mu    sync.Mutex
}

func structIsAssigned() {
	s := &state{}
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	*s = state{}
}

var global state

func globalLockIsAssigned() {
	global.mu.Lock() // overwritten
	global.mu.Unlock()
	global.mu = sync.Mutex{}
}

func variableIsAssignedInALoop() {
	var s state
	for range 2 {
		s = state{count: 1}
		s.mu.Lock() // overwritten
		s.mu.Unlock()
	}
}

func reset[T any](value *T) { *value = *new(T) }

func groupIsResetByAHelper() {
	var wg sync.WaitGroup
	wg.Wait() // overwritten
	reset(&wg)
}

func elementsAreCopiedOver() {
	all := make([]state, 1)
	s := &all[0]
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	copy(all, make([]state, 1))
}

func elementsAreCleared() {
	all := make([]state, 1)
	s := &all[0]
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	clear(all)
}

func elementsAreAppendedOver() {
	all := make([]state, 1)
	s := &all[0]
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	_ = append(all[:0], state{})
}

func elementsAreSorted() {
	all := make([]state, 2)
	s := &all[0]
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	sort.Slice(all, func(i, j int) bool { return all[i].count < all[j].count })
}

func structIsZeroedByReflection() {
	s := &state{}
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	reflect.ValueOf(s).Elem().SetZero()
}

func lockIsZeroedThroughACast() {
	s := &state{}
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	*(*int32)(unsafe.Pointer(&s.mu)) = 0
}

func lockIsZeroedFromItsNeighbour() {
	s := &state{}
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	clear(unsafe.Slice(&s.count, 2))
}

func arrayIsZeroedByJSON() {
	all := &[1]state{}
	s := &all[0]
	s.mu.Lock() // overwritten
	s.mu.Unlock()
	_ = json.Unmarshal([]byte("[]"), all)
}

func structIsOnlyDecodedInto() {
	s := &struct {
		mu    sync.Mutex
		Count int
	}{}
	s.mu.Lock() // intact
	s.mu.Unlock()
	_ = json.Unmarshal([]byte("null"), s)
}

type early struct{}

func (early) start() bool {
	defer late.mu.Unlock()
	return late.mu.TryLock()
}

// Go does not see that the first of these needs the second.
var (
	tried = interface{ start() bool }(early{}).start()
	late  = newState()
)

func globalIsUsedBeforeItsInitialiser() {
	late.mu.Lock() // overwritten
	late.mu.Unlock()
}

func newState() state { return state{count: 1} }

func structIsOnlyInitialised() {
	s := newState()
	s.count++
	s.mu.Lock() // intact
	s.mu.Unlock()
}

var initialised = newState()

func globalIsOnlyInitialised() {
	initialised.mu.Lock() // intact
	initialised.mu.Unlock()
}

func groupIsOnlyInitialised() {
	wg := sync.WaitGroup{}
	wg.Wait() // intact
}

func addressesAreOnlyCompared() {
	s, other := &state{}, &state{}
	if uintptr(unsafe.Pointer(s)) != uintptr(unsafe.Pointer(other)) {
		s.mu.Lock() // intact
		s.mu.Unlock()
	}
}

func anotherStructIsAssigned() {
	s, other := &state{}, &state{}
	other.mu.TryLock()
	*other = state{}
	s.mu.Lock() // intact
	s.mu.Unlock()
}
