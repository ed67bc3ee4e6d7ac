package main

// These are the structs of static/go/entry.capnp, which explains them. Their fields must stay in its order.

const none = -1

type manifest struct {
	staleTicks, nilPanics, survey bool
	goVersion                     string
	packages                      []packageRecord
	roots                         []int
	tests                         []testFile
}

type packageRecord struct {
	origin                           int
	opaque, importsUnsafe, isProgram bool
	path, file                       string
	entry                            []byte
}

type testFile struct {
	pkg        int
	concurrent bool
	path       string
	names      []string
}

type entry struct {
	init, main              int
	declarations            []byte
	packages, files, ops    []string
	types                   []*typeRecord
	selectors               []selectorRecord
	globals                 []globalRecord
	functions               []*functionRecord
	declared                []int
	linknames               []linkname
	assembly                []string
	callbacks, setElsewhere []int
	uninstantiated          []string
}

type typeRecord struct {
	length                      int64
	kind, underlying, elem, key int
	dynamic                     bool
	identity, name              string
	fields                      []fieldRecord
	results                     []int
	methods                     []methodRecord
	derived                     []int
}

type fieldRecord struct {
	typ  int
	open bool
	name string
}

type methodRecord struct{ selector, function int }

type selectorRecord struct {
	signature int
	exported  bool
	name      string
}

type globalRecord struct {
	pkg, typ, file, line int
	isChannel            bool
	name                 string
}

type linkname struct {
	function, global int
	symbol           string
}

type functionRecord struct {
	pkg, kind, parent, file, line, signature, params, captures int
	unique, exported, instance                                 bool
	identity, name, declaredAs                                 string
	typeArguments, spans                                       []int
	blocks                                                     []blockRecord
	values                                                     []value
}

type blockRecord struct {
	first, end int
	next       []int
}

type value struct {
	op, typ, file, line int
	operands, numbers   []int
	texts               []string
}
