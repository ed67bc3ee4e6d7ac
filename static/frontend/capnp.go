package main

import (
	"encoding/binary"
	"reflect"
)

// A message is Cap'n Proto's encoding (https://capnproto.org/encoding.html) of a Go struct, in one segment. An int is an
// Int32. A struct's numbers must be in order of falling width, as the schema compiler then packs them one after another.
type message struct{ bytes []byte }

const word = 8

// The kinds of list element.
const (
	byteElements      = 2
	fourByteElements  = 4
	pointerElements   = 6
	compositeElements = 7
)

// widths gives the bits that a field takes in a struct's data. Any other field is a pointer.
var widths = [reflect.UnsafePointer]int{reflect.Int64: 64, reflect.Int: 32, reflect.Bool: 1}

var little = binary.LittleEndian

func marshal(record any) []byte {
	m, from := &message{make([]byte, 2*word)}, reflect.ValueOf(record) // The table of segments, and the root pointer.
	data, pointers := wordsOf(from)
	little.PutUint64(m.bytes[word:], uint64(data<<32|pointers<<48))
	m.fill(m.allocate((data+pointers)*word), data, from)
	little.PutUint32(m.bytes[4:], uint32(len(m.bytes)/word-1))
	return m.bytes
}

// firstData reads the first pointer of the root struct, which is to Data, from what marshal gave.
func firstData(encoded []byte) []byte {
	at := (2 + int(little.Uint16(encoded[word+4:]))) * word
	pointer := little.Uint64(encoded[at:])
	return encoded[at+word+int(uint32(pointer)>>2)*word:][:pointer>>35]
}

func wordsOf(record reflect.Value) (data, pointers int) {
	record = reflect.Indirect(record)
	bits := 0
	for i := range record.NumField() {
		width := widths[record.Field(i).Kind()]
		bits, pointers = bits+width, pointers+flag(width == 0)
	}
	return (bits + 63) / 64, pointers
}

func (m *message) allocate(size int) (at int) {
	at = len(m.bytes)
	if m.bytes = append(m.bytes, make([]byte, (size+word-1)/word*word)...); len(m.bytes) >= 1<<32 {
		panic("a package's entry is too large")
	}
	return at
}

func (m *message) fill(at, data int, record reflect.Value) {
	record = reflect.Indirect(record)
	bit, pointer := at*8, at+data*word
	for i := range record.NumField() {
		field := record.Field(i)
		switch field.Kind() {
		case reflect.Int64:
			little.PutUint64(m.bytes[bit/8:], uint64(field.Int()))
		case reflect.Int:
			little.PutUint32(m.bytes[bit/8:], uint32(field.Int()))
		case reflect.Bool:
			m.bytes[bit/8] |= byte(flag(field.Bool())) << (bit % 8)
		default:
			m.list(pointer, field)
			pointer += word
		}
		bit += widths[field.Kind()]
	}
}

func (m *message) list(pointer int, items reflect.Value) {
	count := items.Len()
	if count == 0 {
		return
	}
	start := func(elements, length, size int) int {
		at := m.allocate(size)
		little.PutUint64(m.bytes[pointer:], uint64(1|((at-pointer)/word-1)<<2|elements<<32|length<<35))
		return at
	}
	switch kind := items.Index(0).Kind(); {
	case items.Kind() == reflect.String:
		at := start(byteElements, count+1, count+1)
		copy(m.bytes[at:], items.String())
	case kind == reflect.Uint8:
		at := start(byteElements, count, count)
		copy(m.bytes[at:], items.Bytes())
	case kind == reflect.Int:
		at := start(fourByteElements, count, 4*count)
		for i := range count {
			little.PutUint32(m.bytes[at+4*i:], uint32(items.Index(i).Int()))
		}
	case kind == reflect.String:
		at := start(pointerElements, count, word*count)
		for i := range count {
			m.list(at+word*i, items.Index(i))
		}
	default:
		data, pointers := wordsOf(items.Index(0))
		size := data + pointers
		at := start(compositeElements, size*count, (1+size*count)*word)
		little.PutUint64(m.bytes[at:], uint64(count<<2|data<<32|pointers<<48))
		for i := range count {
			m.fill(at+(1+size*i)*word, data, items.Index(i))
		}
	}
}
