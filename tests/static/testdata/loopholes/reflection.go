package main

import (
	"iter"
	"reflect"
	"sync"
	"unsafe"

	"loopholes/opened"
)

var started, converted, returned = make(chan int), make(chan int), make(chan int)

type starter struct{}

func (*starter) Start() { close(started) }

func valueOfAnUnexportedFieldsType() {
	field := reflect.TypeOf(struct{ first starter }{}).Field(0)
	meet(func() {
		<-started // released
	}, func() { reflect.New(field.Type).Interface().(interface{ Start() }).Start() })
}

type level int

func (level) Raise() { close(converted) }

func conversionToAnUnexportedFieldsType() {
	field := reflect.TypeFor[struct{ level level }]().Field(0)
	meet(func() {
		<-converted // released
	}, func() { reflect.ValueOf(1).Convert(field.Type).Interface().(interface{ Raise() }).Raise() })
}

type reply struct{}

func (reply) Deliver() { close(returned) }

func valueOfAMethodsResultType() {
	result := reflect.TypeFor[interface{ Ask() reply }]().Method(0).Type.Out(0)
	meet(func() {
		<-returned // released
	}, func() { reflect.Zero(result).Interface().(interface{ Deliver() }).Deliver() })
}

type config struct{ Name string }

func loopOverFieldsOfAValue() {
	names := make(chan string)
	meet(func() {
		<-names // released
	}, func() {
		for field := range reflect.ValueOf(config{}).Fields() {
			names <- field.Name
		}
	})
}

func loopOverParametersOfAType() {
	names := make(chan string)
	meet(func() {
		<-names // released
	}, func() {
		for parameter := range reflect.TypeFor[func(int)]().Ins() {
			names <- parameter.Name()
		}
	})
}

func typeBehindAnotherInterface() {
	names := make(chan string)
	var fields interface {
		Fields() iter.Seq[reflect.StructField]
	} = reflect.TypeFor[config]()
	meet(func() {
		<-names // released
	}, func() {
		for field := range fields.Fields() {
			names <- field.Name
		}
	})
}

func matcherOfAValue() {
	names := make(chan string)
	meet(func() {
		<-names // released
	}, func() {
		reflect.ValueOf(config{}).FieldByNameFunc(func(name string) bool { names <- name; return true })
	})
}

func matcherOfAType() {
	names := make(chan string)
	meet(func() {
		<-names // released
	}, func() {
		reflect.TypeOf(config{}).FieldByNameFunc(func(name string) bool { names <- name; return true })
	})
}

func sequenceOverAChannel() {
	values := make(chan int)
	sequence := reflect.ValueOf(values).Seq()
	meet(func() {
		values <- 1 // released
	}, func() { sequence(func(reflect.Value) bool { return false }) })
}

func sequenceOverAFunction() {
	done := make(chan int)
	sequence := reflect.ValueOf(func(func(int) bool) { close(done) }).Seq()
	meet(func() {
		<-done // released
	}, func() { sequence(func(reflect.Value) bool { return false }) })
}

func unexportedFieldThroughItsAddress() {
	s := &struct{ quit chan int }{make(chan int)}
	meet(func() {
		<-s.quit // released
	}, func() { opened.Close(reflect.ValueOf(s).Elem().Field(0)) })
}

func addressIsGivenAnotherType() {
	type mirror struct{ Lock sync.Mutex }
	s := &struct{ mu sync.Mutex }{}
	s.mu.Lock()
	meet(func() {
		s.mu.Lock() // released
	}, func() {
		reflect.NewAt(reflect.TypeFor[mirror](), unsafe.Pointer(s)).Interface().(*mirror).Lock.Unlock()
	})
}

func readOnlyFlagIsCleared() {
	s := &struct{ quit chan int }{make(chan int)}
	meet(func() {
		<-s.quit // released
	}, func() {
		field := reflect.ValueOf(s).Elem().Field(0)
		(*[3]uintptr)(unsafe.Pointer(&field))[2] &^= 3 << 5
		field.Close()
	})
}

func addressFromReflectionIsKept() {
	o := &operation{}
	o.wg.Add(1)
	token := reflect.ValueOf(o).Pointer()
	meet(func() {
		o.wg.Wait() // hidden
	}, func() { (*operation)(unsafe.Pointer(token)).wg.Done() })
}

func structIsConvertedPastItsTags() {
	type plain struct{ done chan int }
	type tagged struct {
		done chan int `json:"-"`
	}
	p := plain{make(chan int)}
	meet(func() {
		<-p.done // released
	}, func() { close(reflect.ValueOf(p).Convert(reflect.TypeFor[tagged]()).Interface().(tagged).done) })
}

func unexportedFieldIsOnlyLookedAt() {
	s := &struct{ quit chan int }{make(chan int)}
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		keep(field.Close)
	}
	keep(func() {
		<-s.quit // stuck
	})
}

func structIsOnlyCompared() {
	s := &struct{ Quit chan int }{make(chan int)}
	keep(func() { println(reflect.DeepEqual(s, s), reflect.TypeOf(s).String()) })
	reflect.ValueOf(make(chan int)).Close()
	keep(func() {
		<-s.Quit // stuck
	})
}
