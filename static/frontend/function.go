package main

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// A function's values are numbered in the order of Values: parameters, captured variables, the instructions block by
// block, then the constants, globals and functions that they name. static/go/ir.hpp says what each op's fields mean.
type functionRecord struct {
	Name      string        `json:"name"`
	Kind      string        `json:"kind"`
	Package   int           `json:"package"`
	Parent    int           `json:"parent"`
	Link      int           `json:"link"`
	File      int           `json:"file"`
	Line      int           `json:"line"`
	Signature int           `json:"signature"`
	TypeArgs  []int         `json:"typeArgs,omitempty"`
	Params    int           `json:"params"`
	Captures  int           `json:"captures"`
	Spans     [][2]int      `json:"spans"`
	Blocks    []blockRecord `json:"blocks,omitempty"`
	Values    [][]any       `json:"values,omitempty"` // op, type, line, operands, numbers, texts; empty tails are cut
}

type blockRecord struct {
	First      int   `json:"first"`
	End        int   `json:"end"`
	Successors []int `json:"next,omitempty"`
}

type value struct {
	op       string
	typ      int
	file     int
	line     int
	operands []int
	numbers  []int
	texts    []string
}

func (v *value) encode() []any {
	encoded := []any{v.op, v.typ, v.line, v.file, v.operands, v.numbers, v.texts}
	for _, length := range []int{len(v.texts), len(v.numbers), len(v.operands)} {
		if length > 0 {
			break
		}
		encoded = encoded[:len(encoded)-1]
	}
	return encoded
}

type functionExporter struct {
	*exporter
	text    sourceText
	ids     map[ssa.Value]int
	values  []value
	endLine int

	declarations map[token.Pos]declaration
}

func functionKind(function *ssa.Function) string {
	_, loopBody := function.Syntax().(*ast.RangeStmt)
	switch {
	case len(function.Blocks) == 0:
		return "external"
	case function.Synthetic == "package initializer":
		return "initializer"
	case loopBody:
		return "loop-body"
	case function.Syntax() == nil:
		return "wrapper"
	}
	return "source"
}

func (e *exporter) function(function *ssa.Function) functionRecord {
	f := &functionExporter{exporter: e, text: readSourceText(function), ids: map[ssa.Value]int{}}
	record := functionRecord{Name: functionName(function), Kind: functionKind(function),
		Package: e.packageID(functionPackage(function)), Parent: e.functionID(function.Parent()),
		Link: e.functionID(e.linkage.bodies[function]), Signature: e.types.id(function.Signature),
		Captures: len(function.FreeVars), Spans: f.text.spans}
	f.declarations = declarationsIn(function, e.data)
	start := function.Pos()
	if syntax := function.Syntax(); syntax != nil {
		start = syntax.Pos()
		_, f.endLine = e.position(syntax.End())
	}
	record.File, record.Line = e.position(start)
	for _, argument := range function.TypeArgs() {
		record.TypeArgs = append(record.TypeArgs, e.types.id(argument))
	}

	f.declareParameters(function)
	record.Params = len(f.values)
	for _, captured := range function.FreeVars {
		f.declare(captured, value{op: "Capture", texts: []string{captured.Name()}})
	}
	for _, block := range function.Blocks {
		exported := blockRecord{First: len(f.values), End: len(f.values) + len(block.Instrs)}
		for _, successor := range block.Succs {
			exported.Successors = append(exported.Successors, successor.Index)
		}
		record.Blocks = append(record.Blocks, exported)
		for _, instruction := range block.Instrs {
			result, _ := instruction.(ssa.Value)
			f.declare(result, value{})
		}
	}
	for b, block := range function.Blocks {
		for i, instruction := range block.Instrs {
			id := record.Blocks[b].First + i
			described := f.instruction(instruction, block.Instrs[i+1:])
			described.typ = f.values[id].typ
			if e.data && record.Kind == "initializer" {
				described.numbers = append(described.numbers, described.file)
			} else if described.file != record.File && record.Kind == "initializer" && described.op == "MakeChan" {
				described.numbers = []int{described.file}
			}
			f.values[id] = described
		}
	}
	if e.data && record.Kind == "initializer" {
		f.declareMembers(function.Pkg)
	}
	for i := range f.values {
		record.Values = append(record.Values, f.values[i].encode())
	}
	return record
}

func (f *functionExporter) declareParameters(function *ssa.Function) {
	for _, parameter := range function.Params {
		f.declare(parameter, value{op: "Param", texts: []string{parameter.Name()}})
	}
	if len(function.Params) > 0 {
		return
	}
	// A function with no body has its parameters in its signature only.
	if receiver := function.Signature.Recv(); receiver != nil {
		f.values = append(f.values, value{op: "Param", typ: f.types.id(receiver.Type())})
	}
	for parameter := range function.Signature.Params().Variables() {
		f.values = append(f.values, value{op: "Param", typ: f.types.id(parameter.Type())})
	}
}

func (f *functionExporter) declare(result ssa.Value, described value) int {
	described.typ = none
	if result != nil {
		described.typ = f.types.id(result.Type())
		f.ids[result] = len(f.values)
	}
	f.values = append(f.values, described)
	return len(f.values) - 1
}

func (f *functionExporter) operand(operand ssa.Value) int {
	if id, known := f.ids[operand]; known {
		return id
	}
	switch operand := operand.(type) {
	case nil:
		return none
	case *ssa.Global:
		return f.declare(operand, value{op: "Global", numbers: []int{f.global(operand)}})
	case *ssa.Function:
		return f.declare(operand, value{op: "Function", numbers: []int{f.functions[operand]}})
	case *ssa.Const:
		constant := value{op: "Const"}
		if operand.Value != nil {
			constant.texts = []string{f.constantText(operand.Value)}
		}
		return f.declare(operand, constant)
	}
	panic(fmt.Sprintf("unexpected operand %T", operand))
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (f *functionExporter) subject(pos token.Pos) []string {
	if subject, known := f.text.subjects[pos]; known {
		return []string{subject}
	}
	return nil
}

func (f *functionExporter) instruction(instruction ssa.Instruction, rest []ssa.Instruction) value {
	v := value{op: fmt.Sprintf("%T", instruction)[len("*ssa."):]}
	v.file, v.line = f.position(instruction.Pos())
	if call, ok := instruction.(ssa.CallInstruction); ok {
		return f.call(call, v)
	}
	for _, operand := range instruction.Operands(nil) {
		v.operands = append(v.operands, f.operand(*operand))
	}
	switch instruction := instruction.(type) {
	case *ssa.Alloc:
		v.texts = []string{instruction.Comment}
		if declared := f.declarationOf(instruction); f.data || declared >= beforeOthers {
			v.numbers = []int{declared}
		}
	case *ssa.BinOp:
		v.texts = []string{instruction.Op.String()}
	case *ssa.UnOp:
		switch instruction.Op {
		case token.MUL:
			v.op = "Load"
		case token.ARROW:
			v.op, v.texts = "Receive", f.subject(instruction.Pos())
		default:
			v.texts = []string{instruction.Op.String()}
		}
	case *ssa.Send, *ssa.MakeChan:
		v.texts = f.subject(instruction.Pos())
	case *ssa.Field:
		v.numbers = []int{instruction.Field}
	case *ssa.FieldAddr:
		v.numbers = []int{instruction.Field}
	case *ssa.Extract:
		v.numbers = []int{instruction.Index}
	case *ssa.TypeAssert:
		v.numbers = []int{f.types.id(instruction.AssertedType)}
	case *ssa.Phi:
		v.texts = []string{instruction.Comment}
		for _, predecessor := range instruction.Block().Preds {
			v.numbers = append(v.numbers, predecessor.Index)
		}
	case *ssa.Select:
		v.numbers = []int{flag(instruction.Blocking)}
		for _, state := range instruction.States {
			_, line := f.position(state.Pos)
			v.numbers = append(v.numbers, flag(state.Dir == types.SendOnly), line)
			v.texts = append(v.texts, f.text.subjects[state.Pos])
		}
	case *ssa.Return:
		v.numbers = []int{f.endLine}
	case *ssa.RunDefers:
		v.line = f.endLine
		if len(rest) > 0 && rest[len(rest)-1].Pos().IsValid() {
			_, v.line = f.position(rest[len(rest)-1].Pos())
		}
	}
	return v
}

func (f *functionExporter) call(call ssa.CallInstruction, v value) value {
	common := call.Common()
	mode := map[string]int{"Call": 0, "Go": 1, "Defer": 2}[v.op]
	v.op, v.numbers, v.texts = "Call", []int{mode}, f.subject(common.Pos())
	if builtin, ok := common.Value.(*ssa.Builtin); ok {
		v.op, v.operands, v.texts = "Builtin", []int{none}, append([]string{builtin.Name()}, v.texts...)
	} else {
		v.operands = []int{f.operand(common.Value)}
	}
	if common.IsInvoke() {
		v.op, v.numbers = "Invoke", append(v.numbers, f.types.selector(common.Method))
	}
	for _, argument := range common.Args {
		v.operands = append(v.operands, f.operand(argument))
	}
	return v
}
