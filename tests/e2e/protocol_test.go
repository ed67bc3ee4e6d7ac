package e2e

import (
	"go/format"
	"path/filepath"
	"strings"
	"testing"
)

const protocolExamples = "../../examples/protocols"

func TestProtocolExamplesAreSafeAndGenerated(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"twobuyer", "negotiation", "login", "ring"} {
		stem := filepath.Join(protocolExamples, name, name)
		for _, capacity := range []string{"0", "1", "5"} {
			checked := succeed(t, chanwatch, "protocol", "check", stem+".scr", "--capacity", capacity)
			wantText(t, "the verdict", checked.stdout(), "safe at capacity "+capacity)
		}
		if succeed(t, chanwatch, "protocol", "generate", stem+".scr").stdout() != readFile(t, stem+".go") {
			t.Errorf("%s.go is out of date; run go generate", stem)
		}
	}
	succeed(t, "go", "-C", protocolExamples, "vet", "./...")
}

// withAPI makes a program that imports the protocol's package as "sample/api".
func withAPI(t *testing.T, protocol, source string, options ...string) *program {
	t.Helper()
	subject := newProgram(t, "my program é", source)
	generateInto(t, filepath.Join(subject.dir, "api"), protocol, options...)
	return subject
}

func generateInto(t *testing.T, dir, protocol string, options ...string) {
	t.Helper()
	file := writeFile(t, filepath.Join(t.TempDir(), "p.scr"), protocol)
	succeed(t, chanwatch, append([]string{"protocol", "generate", file, "-o", dir, "--package", "api"}, options...)...)
	code := readFile(t, filepath.Join(dir, "api.go"))
	if formatted, err := format.Source([]byte(code)); err != nil || string(formatted) != code {
		t.Fatalf("gofmt would change this (%v):\n%s", err, code)
	}
	succeed(t, "go", "-C", dir, "vet", ".")
}

func TestAStepOutOfOrderDoesNotCompileOrFailsAtOnce(t *testing.T) {
	t.Parallel()
	const protocol = "global protocol P(role A, role B) { ask(int) from A to B; tell(int) from A to B; }"
	for body, complaint := range map[string]string{
		"return a.SendTell(1)":                                  "SendTell undefined",
		"return api.A2(a).SendTell(1)":                          "cannot convert",
		`return a.SendAsk("1").SendTell(2)`:                     "cannot use",
		"return a.SendAsk(1)":                                   "as api.AEnd value",
		"a.SendAsk(1); return a.SendAsk(1).SendTell(2)":         "panic: api: this A1 has been used",
		"a.SendAsk(1).SendTell(2); return api.AEnd{}":           "panic: api: this AEnd came from no session",
		"_ = a; var skipped api.A2; return skipped.SendTell(2)": "panic: api: this A2 came from no session",
	} {
		subject := withAPI(t, protocol, `package main

import "sample/api"

func main() {
	api.Run(func(a api.A1) api.AEnd { `+body+` }, func(b api.B1) api.BEnd {
		_, next := b.ReceiveAsk()
		_, end := next.ReceiveTell()
		return end
	})
}
`)
		p := start(t, "go", "-C", subject.dir, "run", "-buildvcs=false", ".")
		p.wantExit(1)
		wantText(t, body, p.stderr(), complaint)
	}
}

func TestARoleThatIsNeverConnectedToEnds(t *testing.T) {
	t.Parallel()
	const protocol = `explicit global protocol Trip(role C, role A, role S) {
		connect C to A;
		choice at C { yes() from C to A; pay(int) connect A to S; disconnect A and S; } or { no() from C to A; }
	}`
	subject := withAPI(t, protocol, `package main

import (
	"fmt"
	"sample/api"
)

func main() {
	for _, books := range []bool{true, false} {
		api.Run(func(c api.C1) api.CEnd {
			if books {
				return c.ConnectToA().SendYes()
			}
			return c.ConnectToA().SendNo()
		}, func(a api.A1) api.AEnd {
			answer := a.AcceptFromC().Receive()
			if yes, ok := answer.(api.A2Yes); ok {
				return yes.Next.ConnectPay(7).DisconnectFromS()
			}
			return answer.(api.A2No).Next
		}, func(s api.S1) api.SEnd {
			news := s.Accept()
			if paid, ok := news.(api.S1Pay); ok {
				fmt.Println("paid", paid.Value)
				return paid.Next.DisconnectFromA()
			}
			fmt.Println("left out")
			return news.(api.S1Done).Next
		})
	}
}
`, "--capacity", "0")
	if output := succeed(t, subject.build(t, "-race")).stdout(); output != "paid 7\nleft out\n" {
		t.Errorf("it printed %q", output)
	}
	cast(subject, writeFile(t, filepath.Join(t.TempDir(), "p.scr"), protocol), "C=main.main.func1", "A=main.main.func2", "S=main.main.func3").wantClean(t, 3)
}

func TestAwkwardNamesStillMakeGoodGo(t *testing.T) {
	t.Parallel()
	withAPI(t, `type <go> "*big.Int" from "math/big" as Amount; sig <java> "a.B" from "a.jar" as Run;
	global protocol func(role type, role Type, role sync, role 1, role idle) {
		1(s: int, t: string, m: Amount, range: Unknown, next: bool, next: unit) from type to Type, sync, 1;
		() from Type to type; (int) from Type to type; Run from 1 to sync; Message(message: int) from sync to type;
		rec X {
			choice at type { a() from type to Type; a() from type to sync; }
			or { A() from type to Type; Next(int) from type to sync; }
			or { b() from type to sync; b() from type to Type; }
			continue X;
		}
	}`, "package main\n\nfunc main() {}\n")
}

func TestDeclaredGoTypesKeepTheirNames(t *testing.T) {
	t.Parallel()
	const protocol = `type <go> "[]Order" as Orders; sig <go> "Order" as Order;
	type <go> "*template.Template" from "text/template" as Text; type <go> "*template.Template" from "html/template" as Page;
	type <go> "map[string]Duration" from "time" as Times; type <java> "long" from "" as Long;
	global protocol Documentation(role PaymentAuthorisationService', role CustomerRelationshipManagementService) {
		Order from PaymentAuthorisationService' to CustomerRelationshipManagementService;
		choice at PaymentAuthorisationService' {
			RequestForAdditionalDocuments(Orders, Text, Page) from PaymentAuthorisationService' to CustomerRelationshipManagementService;
		} or {
			order(time: Times, Long) from PaymentAuthorisationService' to CustomerRelationshipManagementService;
		}
	}`
	dir := newProgram(t, "api", "package api\n\ntype Order struct{}\n").dir
	generateInto(t, dir, protocol)
	wantText(t, "the package", readFile(t, filepath.Join(dir, "api.go")), "map[string]time.Duration", "int64")
}

func TestProtocolsImportModules(t *testing.T) {
	t.Parallel()
	root, elsewhere := filepath.Join(t.TempDir(), "my protocols é"), t.TempDir()
	writeFile(t, filepath.Join(root, "shop/Parts.scr"), "\ufeffmodule shop.Parts;\r\nimport shop.Main;\r\n"+
		"aux global protocol Ask<type T>(role X, role Y) { ask(T) from X to Y; }\r\n")
	writeFile(t, filepath.Join(elsewhere, "Types.scr"), `module Types; type <go> "int64" from "" as Cents;`)
	file := writeFile(t, filepath.Join(root, "shop/Main.scr"), `module shop.Main;
import shop.Parts as P;
from Types import Cents as Price;
global protocol One(role A, role B) { do P.Ask<Price>(B, A); }
global protocol Two(role A, role B) { do P.Ask<int>(A, B); }`)
	lost := start(t, chanwatch, "protocol", "check", file)
	lost.wantExit(statusFindings)
	wantText(t, "the error", lost.stdout(), "there is no module Types", "Main.scr:3:6", "^")
	wantText(t, "the verdicts", succeed(t, chanwatch, "protocol", "check", file, "-I", elsewhere).stdout(), "One is", "Two is")
	for _, part := range []string{filepath.Join(elsewhere, "Types.scr"), filepath.Join(root, "shop/Parts.scr")} {
		wantText(t, "the verdict", succeed(t, chanwatch, "protocol", "check", part, "-I", elsewhere).stdout(), "only declarations")
	}
	project := []string{"protocol", "project", file, "-I", elsewhere}
	wantText(t, "the type", succeed(t, chanwatch, append(project, "--name", "One", "--role", "A")...).stdout(), "ask(Cents) from B;")
	wantText(t, "the graph", succeed(t, chanwatch, append(project, "--name", "Two", "--format", "dot")...).stdout(),
		"digraph", `g1_0 -> g1_1 [label="receives ask(int) from A"]`)
	refuses(t, "several protocols", project...)
	refuses(t, "no role Z", append(project, "--name", "One", "--role", "Z")...)
}

func TestBadProtocolsGenerateNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(text string) string { return writeFile(t, filepath.Join(t.TempDir(), "p.scr"), text) }
	bad := start(t, chanwatch, "protocol", "generate", file("protocol P(role A, role B) { m() from A to A; }"), "-o", dir)
	bad.wantExit(statusFindings)
	wantText(t, "the error", bad.stderr(), "sends to itself")
	own := writeFile(t, filepath.Join(dir, "p.go"), "package p\n")
	good := file("protocol P(role A, role B) { m() from A to B; }")
	refuses(t, "did not generate it", "protocol", "generate", good, "-o", dir)
	if readFile(t, own) != "package p\n" {
		t.Error("a file was overwritten")
	}
	refuses(t, "an option of `protocol project`", "protocol", "check", good, "--role", "A")
	refuses(t, "No such file", "protocol", "check", good+".absent")
	refuses(t, "p.scr:1:.* refinements", "protocol", "check", file("protocol P(role A, role B) { m(x: int{x>0}) from A to B; }"))
	refuses(t, "nested more than", "protocol", "check", file("protocol P(role A, role B) {"+strings.Repeat("rec X {", 100_000)))
	start(t, chanwatch, "protocol", "check", file("explicit protocol P(role A, role B) { connect A to B; }"), "--max-states", "1").wantExit(statusInconclusive)
}
