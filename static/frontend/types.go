package main

import (
	"go/types"

	"golang.org/x/tools/go/types/typeutil"
)

const none = -1

type fieldRecord struct {
	Name string `json:"name"`
	Type int    `json:"type"`
	Open bool   `json:"open,omitempty"` // Reflection can go through it: exported or embedded.
}

// A typeRecord for a named type has the structure of its underlying type.
type typeRecord struct {
	Kind       string        `json:"kind"`
	Name       string        `json:"name"`
	Underlying int           `json:"underlying"`
	Elem       int           `json:"elem"`
	Key        int           `json:"key"`
	Length     int64         `json:"length,omitempty"`  // Of an array.
	Fields     []fieldRecord `json:"fields,omitempty"`  // Of a struct or tuple; a function's parameters.
	Results    []int         `json:"results,omitempty"` // Of a function.
	Methods    [][2]int      `json:"methods,omitempty"` // Selector and function; no function for an interface.
	Pointer    int           `json:"pointer"`           // The pointer to this type, where that has methods.
}

type selectorRecord struct {
	Name      string `json:"name"`
	Signature int    `json:"signature"`
	Exported  bool   `json:"exported"`
}

// A typeTable gives identical types one id, and likewise methods of one name and signature.
type typeTable struct {
	ids         typeutil.Map
	records     []*typeRecord
	selectorIDs map[selectorRecord]int
	selectors   []selectorRecord
}

func (table *typeTable) selector(method *types.Func) int {
	signature := method.Signature()
	bare := types.NewSignatureType(nil, nil, nil, signature.Params(), signature.Results(), signature.Variadic())
	record := selectorRecord{method.Id(), table.id(bare), method.Exported()}
	id, known := table.selectorIDs[record]
	if !known {
		id = len(table.selectors)
		table.selectorIDs[record] = id
		table.selectors = append(table.selectors, record)
	}
	return id
}

func (table *typeTable) id(t types.Type) int {
	t = types.Unalias(t)
	if id, known := table.ids.At(t).(int); known {
		return id
	}
	id := len(table.records)
	record := &typeRecord{Underlying: id, Elem: none, Key: none, Pointer: none}
	table.ids.Set(t, id)
	table.records = append(table.records, record)

	if named, ok := t.(*types.Named); ok {
		record.Underlying = table.id(t.Underlying())
		record.Name = named.Obj().Name()
		if owner := named.Obj().Pkg(); owner != nil {
			record.Name = linkerPath(owner) + "." + record.Name
		}
	}
	table.describe(record, t.Underlying())
	if record.Name == "" && record.Kind == "chan" {
		record.Name = types.TypeString(t, (*types.Package).Name)
	}
	return id
}

func (table *typeTable) describe(record *typeRecord, t types.Type) {
	switch t := t.(type) {
	case *types.Basic:
		record.Kind = "basic"
		if t.Kind() == types.UnsafePointer {
			record.Kind = "unsafe"
		}
		if record.Name == "" {
			record.Name = t.Name()
		}
	case *types.Pointer:
		record.Kind, record.Elem = "pointer", table.id(t.Elem())
	case *types.Slice:
		record.Kind, record.Elem = "slice", table.id(t.Elem())
	case *types.Array:
		record.Kind, record.Elem, record.Length = "array", table.id(t.Elem()), t.Len()
	case *types.Chan:
		record.Kind, record.Elem = "chan", table.id(t.Elem())
	case *types.Map:
		record.Kind, record.Key, record.Elem = "map", table.id(t.Key()), table.id(t.Elem())
	case *types.Struct:
		record.Kind = "struct"
		for field := range t.Fields() {
			record.Fields = append(record.Fields,
				fieldRecord{field.Name(), table.id(field.Type()), field.Exported() || field.Embedded()})
		}
	case *types.Tuple:
		record.Kind, record.Fields = "tuple", table.variables(t)
	case *types.Signature:
		record.Kind, record.Fields = "func", table.variables(t.Params())
		for result := range t.Results().Variables() {
			record.Results = append(record.Results, table.id(result.Type()))
		}
	case *types.Interface:
		record.Kind = "interface"
		for method := range t.Methods() {
			record.Methods = append(record.Methods, [2]int{table.selector(method), none})
		}
	default:
		panic("unexpected type " + t.String())
	}
}

func (table *typeTable) variables(tuple *types.Tuple) []fieldRecord {
	var fields []fieldRecord
	for variable := range tuple.Variables() {
		fields = append(fields, fieldRecord{Type: table.id(variable.Type())})
	}
	return fields
}
