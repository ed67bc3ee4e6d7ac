package main

import (
	"reflect"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

func addressIsAnOffsetFromNil() {
	o := &operation{}
	o.wg.Add(1)
	token := ^reflect.ValueOf(o).Pointer()
	meet(func() {
		o.wg.Wait() // hidden
	}, func() { (*operation)(unsafe.Add(nil, ^token)).wg.Done() })
}

var anchor string

func addressIsRelative() {
	o := &operation{}
	o.wg.Add(1)
	distance := uintptr(unsafe.Pointer(o)) - uintptr(unsafe.Pointer(&anchor))
	meet(func() {
		o.wg.Wait() // hidden
	}, func() { (*operation)(unsafe.Pointer(uintptr(unsafe.Pointer(&anchor)) + distance)).wg.Done() })
}

func integerIsWrittenOverAPointer() {
	o := &operation{}
	o.wg.Add(1)
	token := ^uintptr(unsafe.Pointer(o))
	meet(func() {
		o.wg.Wait() // hidden
	}, func() {
		var back *operation
		*(*uintptr)(unsafe.Pointer(&back)) = ^token
		back.wg.Done()
	})
}

func integerIsWrittenAtAnOffset() {
	o := &operation{}
	o.wg.Add(1)
	token := ^uintptr(unsafe.Pointer(o))
	meet(func() {
		o.wg.Wait() // hidden
	}, func() {
		*(*uintptr)(unsafe.Add(unsafe.Pointer(&slots), 8)) = ^token
		slots[1].wg.Done()
	})
}

var slots [2]*operation

func addressFromReflectionIsWrittenAtAnOffset() {
	o := &operation{}
	o.wg.Add(1)
	token := ^reflect.ValueOf(o).Pointer()
	meet(func() {
		o.wg.Wait() // hidden
	}, func() {
		*(*uintptr)(unsafe.Add(unsafe.Pointer(&slots), 8)) = ^token
		slots[1].wg.Done()
	})
}

func pointerIsCopiedAsBytes() {
	o := &operation{}
	o.wg.Add(1)
	var buffer [16]byte
	copy(buffer[3:], (*[8]byte)(unsafe.Pointer(&o))[:])
	meet(func() {
		o.wg.Wait() // hidden
	}, func() {
		var back *operation
		copy((*[8]byte)(unsafe.Pointer(&back))[:], buffer[3:])
		back.wg.Done()
	})
}

func mapPage() []byte {
	page, err := syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		panic("mmap failed")
	}
	return page
}

func slot(table unsafe.Pointer, index uintptr) **operation {
	return (**operation)(unsafe.Pointer(uintptr(table) + 8*index))
}

func pointerIsMappedThroughAHelper() {
	o := &operation{}
	o.wg.Add(1)
	table := unsafe.Pointer(&mapPage()[0])
	*slot(table, 1) = o
	meet(func() {
		o.wg.Wait() // hidden
	}, func() { (*slot(table, 1)).wg.Done() })
}

func mappedBytesBecomeASliceOfPointers() {
	o := &operation{}
	o.wg.Add(1)
	page := mapPage()
	table := *(*[]*operation)(unsafe.Pointer(&page))
	table[0] = o
	meet(func() {
		o.wg.Wait() // hidden
	}, func() { table[0].wg.Done() })
}

//go:linkname closeAddress reflect.chanclose
func closeAddress(uintptr)

func linkedFunctionIsGivenAnAddress() {
	done := make(chan int)
	address := reflect.ValueOf(done).Pointer()
	meet(func() {
		<-done // hidden
	}, func() { closeAddress(address) })
}

func addressIsOnlyRead() {
	s := &struct{ wg sync.WaitGroup }{}
	keep(func() { println(*(*uintptr)(unsafe.Pointer(&s))) })
	s.wg.Wait() // stuck
}

func functionIsMadeFromAnAddress() { // unbounded
	var address uintptr
	closure := &address
	keep(func() { (*(*func())(unsafe.Pointer(&closure)))() })
}

func addressOfAFunctionIsLookedUp() { // unbounded
	keep(func() { println(runtime.FuncForPC(0).Entry()) })
}

func protect(page []byte, protection int) { _ = syscall.Mprotect(page, protection) }

func codeIsMadeWritable() { // unbounded
	protect(mapPage(), syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC)
}

func codeIsMadeWritableByNumber() { // unbounded
	keep(func() {
		syscall.RawSyscall(syscall.SYS_MPROTECT, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE)
		syscall.RawSyscall(syscall.SYS_MPROTECT, 0, 4096, syscall.PROT_READ|syscall.PROT_EXEC)
	})
}

func dataIsOnlyProtected() {
	_ = syscall.Mprotect(mapPage(), syscall.PROT_READ|syscall.PROT_WRITE)
	var wg sync.WaitGroup
	wg.Wait() // stuck
}
