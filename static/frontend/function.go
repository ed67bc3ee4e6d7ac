package main

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A function's values are numbered in this order: parameters, captured variables, the instructions block by block, then
// the constants, globals and functions that they name. static/go/instructions.hpp says what each op's fields mean.
type functionExporter struct {
	*exporter
	subjects subjects
	ids      map[ssa.Value]int
	values   []value
	endLine  int

	variables map[token.Pos]declaration
}

func (e *exporter) describeBody(function *ssa.Function, record *functionRecord) {
	f := &functionExporter{exporter: e, ids: map[ssa.Value]int{}, variables: declarationsIn(function, e.loaded.data)}
	start := function.Pos()
	if syntax := function.Syntax(); syntax != nil {
		start, record.spans = syntax.Pos(), spansIn(e.unit.Fset, syntax)
		f.subjects = e.loaded.byPath[functionPackage(function).Path()].subjects
		_, f.endLine = e.position(syntax.End())
	}
	record.file, record.line = e.position(start)

	f.declareParameters(function)
	record.params = len(f.values)
	for _, captured := range function.FreeVars {
		f.declare(captured, "Capture", value{texts: []string{captured.Name()}})
	}
	for _, block := range function.Blocks {
		exported := blockRecord{first: len(f.values), end: len(f.values) + len(block.Instrs)}
		for _, successor := range block.Succs {
			exported.next = append(exported.next, successor.Index)
		}
		record.blocks = append(record.blocks, exported)
		for _, instruction := range block.Instrs {
			result, _ := instruction.(ssa.Value)
			f.declare(result, opOf(instruction), value{})
		}
	}
	for b, block := range function.Blocks {
		for i, instruction := range block.Instrs {
			id := record.blocks[b].first + i
			described := f.instruction(f.values[id], instruction, block.Instrs[i+1:])
			f.values[id] = described
		}
	}
	// Export data does not say where the receiver of an interface's method is.
	if record.kind == wrapper {
		if spill := &f.values[record.blocks[0].first]; f.ops[spill.op] == "Alloc" && spill.line == 0 {
			spill.file, spill.line = record.file, record.line
		}
	}
	if e.loaded.data && record.kind == initializer {
		f.declareMembers(function.Pkg)
	}
	record.values = f.values
}

func (f *functionExporter) declareParameters(function *ssa.Function) {
	if len(function.Blocks) > 0 {
		for _, parameter := range function.Params {
			f.declare(parameter, "Param", value{texts: []string{parameter.Name()}})
		}
		return
	}
	// A function with no body has its parameters in its signature only.
	for _, parameter := range slices.Insert(slices.Collect(function.Signature.Params().Variables()), 0, function.Signature.Recv()) {
		if parameter != nil {
			f.values = append(f.values, value{op: f.op("Param"), typ: f.typeID(parameter.Type()), file: none})
		}
	}
}

func opOf(instruction ssa.Instruction) string {
	if _, isCall := instruction.(ssa.CallInstruction); isCall {
		return "Call"
	}
	return reflect.TypeOf(instruction).Elem().Name()
}

func (e *exporter) op(name string) int { return number(e.opIDs, &e.ops, name) }

func (f *functionExporter) declare(result ssa.Value, op string, described value) int {
	described.op, described.typ, described.file = f.op(op), none, none
	if result != nil {
		described.typ = f.typeID(result.Type())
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
		return f.declare(operand, "Global", value{numbers: []int{f.globalID(operand)}})
	case *ssa.Function:
		return f.declare(operand, "Function", value{numbers: []int{f.functionID(operand)}})
	case *ssa.Const:
		var constant value
		if operand.Value != nil {
			constant.texts = []string{f.constantText(operand.Value)}
		}
		return f.declare(operand, "Const", constant)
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
	if subject, known := f.subjects[pos]; known {
		return []string{subject}
	}
	return nil
}

func (f *functionExporter) instruction(v value, instruction ssa.Instruction, rest []ssa.Instruction) value {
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
		if declared := f.declarationOf(instruction); f.loaded.data || declared >= beforeOthers {
			v.numbers = []int{declared}
		}
	case *ssa.BinOp:
		v.texts = []string{instruction.Op.String()}
	case *ssa.UnOp:
		switch instruction.Op {
		case token.MUL:
			v.op = f.op("Load")
		case token.ARROW:
			v.op, v.texts = f.op("Receive"), f.subject(instruction.Pos())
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
	case *ssa.MakeInterface:
		f.addDynamic(instruction.X.Type())
	case *ssa.TypeAssert:
		v.numbers = []int{f.typeID(instruction.AssertedType)}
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
			v.texts = append(v.texts, f.subjects[state.Pos])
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
	_, spawns := call.(*ssa.Go)
	_, defers := call.(*ssa.Defer)
	v.numbers, v.texts = []int{flag(spawns) + 2*flag(defers)}, f.subject(common.Pos()) // An ir::CallMode.
	if builtin, ok := common.Value.(*ssa.Builtin); ok {
		v.op, v.operands, v.texts = f.op("Builtin"), []int{none}, append([]string{builtin.Name()}, v.texts...)
	} else {
		v.operands = []int{f.operand(common.Value)}
	}
	if common.IsInvoke() {
		v.op, v.numbers = f.op("Invoke"), append(v.numbers, f.selectorID(common.Method))
	}
	for _, argument := range common.Args {
		v.operands = append(v.operands, f.operand(argument))
	}
	return v
}
