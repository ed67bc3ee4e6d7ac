package main

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

func functionGetsAnotherSignature() {
	type job struct{ done chan int }
	j := &job{make(chan int)}
	f := func(j *job) { close(j.done) }
	meet(func() {
		<-j.done // released
	}, func() { (*(*func(unsafe.Pointer))(unsafe.Pointer(&f)))(unsafe.Pointer(j)) })
}

func functionPassesThroughAWord() {
	done := make(chan int)
	f := func(int) { close(done) }
	word := *(*unsafe.Pointer)(unsafe.Pointer(&f))
	meet(func() {
		<-done // released
	}, func() { (*(*func(uint))(unsafe.Pointer(&word)))(1) })
}

func functionIsWrittenThroughACast() {
	done := make(chan int)
	f := func(int) {}
	*(*func(uint))(unsafe.Pointer(&f)) = func(uint) { close(done) }
	meet(func() {
		<-done // released
	}, func() { f(1) })
}

func functionFieldOfAMirror() {
	type private struct{ hook func(*int) }
	type mirror struct{ hook func(*uint) }
	done := make(chan int)
	p := &private{func(*int) { close(done) }}
	meet(func() {
		<-done // released
	}, func() { (*mirror)(unsafe.Pointer(p)).hook(nil) })
}

var keptClosure func()

func closureIsTakenApart() {
	type closure struct {
		code uintptr
		done chan int
	}
	done := make(chan int)
	keptClosure = func() {
		<-done // released
	}
	meet(keptClosure, func() { close((*(**closure)(unsafe.Pointer(&keptClosure))).done) })
}

type engine struct{ done chan int }

func (e *engine) halt() { close(e.done) }

var spare interface{ halt() } = &engine{}

func interfaceBecomesAnother() {
	keep(spare.halt) // Or the linker drops the method.
	e := &engine{make(chan int)}
	var i interface{ halt() } = e
	meet(func() {
		<-e.done // released
	}, func() { (*(*interface{ stop() })(unsafe.Pointer(&i))).stop() })
}

func interfaceFieldIsTakenApart() {
	type private struct{ done chan int }
	type holder struct{ value any }
	type words struct{ kind, data unsafe.Pointer }
	type mirror struct{ done chan uint }
	p := &private{make(chan int)}
	h := &holder{p}
	meet(func() {
		<-p.done // released
	}, func() { close((*mirror)((*words)(unsafe.Pointer(h)).data).done) })
}

func lockOfAMirror() {
	type private struct{ mu sync.Mutex }
	type mirror struct{ lock sync.Mutex }
	p := &private{}
	p.mu.Lock()
	meet(func() {
		p.mu.Lock() // released
	}, func() { (*mirror)(unsafe.Pointer(p)).lock.Unlock() })
}

func writersMutexOfAReadWriteLock() {
	var rw sync.RWMutex
	(*sync.Mutex)(unsafe.Pointer(&rw)).Lock()
	meet(func() {
		rw.Lock() // released
	}, func() { (*sync.Mutex)(unsafe.Pointer(&rw)).Unlock() })
}

func fieldsAreViewedAsAnArray() {
	s := &struct{ first, second chan int }{make(chan int), make(chan int)}
	meet(func() {
		<-s.second // released
	}, func() { close((*[2]chan int)(unsafe.Pointer(s))[1]) })
}

func fieldsAreViewedAsASlice() {
	s := &struct{ first, second chan int }{make(chan int), make(chan int)}
	meet(func() {
		<-s.second // released
	}, func() { close(unsafe.Slice(&s.first, 2)[1]) })
}

type header struct{ id int }

type session struct {
	header
	done chan int
}

func closeBehind(h *header) {
	close((*struct {
		id  int
		end chan uint
	})(unsafe.Pointer(&h.id)).end)
}

func mirrorIsFoundFromAPlainField() {
	s := &session{done: make(chan int)}
	meet(func() {
		<-s.done // released
	}, func() { closeBehind(&s.header) })
}

func atomicValueIsReadAsAnInterface() {
	var v atomic.Value
	done := make(chan int)
	v.Store(done)
	meet(func() {
		<-done // released
	}, func() { close((*(*any)(unsafe.Pointer(&v))).(chan int)) })
}

type operation struct {
	wg   sync.WaitGroup
	then func()
}

func addressIsDisguised() {
	o := &operation{}
	o.wg.Add(1)
	token := ^uintptr(unsafe.Pointer(o))
	meet(func() {
		o.wg.Wait() // hidden
	}, func() { (*operation)(unsafe.Pointer(^token)).wg.Done() })
}

func addressWaitsInALocal() {
	done := make(chan int)
	o := &operation{then: func() { close(done) }}
	meet(func() {
		<-done // hidden
	}, func() {
		token := uintptr(unsafe.Pointer(o))
		settle()
		(*operation)(unsafe.Pointer(token)).then()
	})
}

func integerIsReadAsAnUnsafePointer() {
	o := &operation{}
	o.wg.Add(1)
	token := uintptr(unsafe.Pointer(o))
	meet(func() {
		o.wg.Wait() // hidden
	}, func() { (*operation)(*(*unsafe.Pointer)(unsafe.Pointer(&token))).wg.Done() })
}

func channelIsKeptInBytes() {
	done := make(chan int)
	buffer := make([]byte, 32)
	*(*chan int)(unsafe.Pointer(&buffer[3])) = done
	meet(func() {
		<-done // hidden
	}, func() { close(*(*chan int)(unsafe.Pointer(&buffer[3]))) })
}

func castElsewhereOpensNothing() {
	other := &operation{}
	token := uintptr(unsafe.Pointer(other))
	keep(func() { (*operation)(unsafe.Pointer(token)).wg.Done() })
	s := &struct{ wg sync.WaitGroup }{}
	s.wg.Wait() // stuck
}

func bytesAreViewedAsAString() {
	s := &struct {
		text []byte
		done chan int
	}{[]byte("text"), make(chan int)}
	keep(func() { println(*(*string)(unsafe.Pointer(&s.text))) })
	keep(func() {
		<-s.done // stuck
	})
}

func arrayIsViewedAsASlice() {
	s := &struct {
		many [2]chan int
		done chan int
	}{[2]chan int{make(chan int)}, make(chan int)}
	close(unsafe.Slice(&s.many[0], 2)[0])
	keep(func() {
		<-s.done // stuck
	})
}
