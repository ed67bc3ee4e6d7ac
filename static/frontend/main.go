// Command chanwatch-frontend loads a Go program and writes its typed SSA for chanwatch, which runs it.
//
// It reads one request as JSON from its argument, and writes one record a line to standard output: progress, then
// the functions package by package, then the program's tables. A failure is a last record that holds an error.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
)

// streamVersion changes with the shape of any record; static/go/reader.cpp holds the other copy.
const streamVersion = 1

type request struct {
	Pattern string   `json:"pattern"`
	Others  []string `json:"others"` // More patterns, for a survey.
	// What the binary under watch says of its own build. All empty when there is none.
	GoVersion   string            `json:"goVersion"`
	MainPackage string            `json:"mainPackage"`
	Settings    map[string]string `json:"settings"`
	// Whether that binary is the test program of a package.
	Tests bool `json:"tests"`
	// Where to build the program, for its fingerprint. Empty to build nothing.
	Reference string `json:"reference"`
	// Whether to load all that the pattern matches, as a survey, and not one program.
	Survey bool `json:"survey"`
	// Whether to keep every variable, for a model with data.
	Data bool `json:"data"`
}

// A failure is an error with the remedy that chanwatch shows under it.
type failure struct {
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

func (f *failure) Error() string { return f.Cause }

type stream struct {
	buffer  *bufio.Writer
	encoder *json.Encoder
}

func (s *stream) write(kind string, record any) {
	if err := s.encoder.Encode(map[string]any{kind: record}); err != nil {
		os.Exit(2) // chanwatch has gone
	}
}

func (s *stream) flush() {
	if err := s.buffer.Flush(); err != nil {
		os.Exit(2)
	}
}

func (s *stream) progress(format string, args ...any) {
	s.write("progress", fmt.Sprintf(format, args...))
	s.flush()
}

func serve(req request, out *stream) error {
	build, err := configure(req)
	if err != nil {
		return err
	}
	out.progress("loading packages")
	var planned *survey
	if req.Survey {
		if planned, err = planSurvey(build, req.Data); err != nil {
			return err
		}
		out.write("digest", planned.digest)
		out.flush()
	}
	program, err := load(build, planned)
	if err != nil {
		return err
	}
	compiled := make(chan error, 1)
	go func() { compiled <- build.compile(program, req.Reference) }()

	out.progress("building SSA for %d packages", len(program.packages))
	export(program, build, req.Data, out)
	if req.Reference != "" {
		out.progress("compiling the program, to fingerprint its code")
	}
	return <-compiled
}

func main() {
	var req request
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &req) != nil {
		fmt.Fprintln(os.Stderr, "chanwatch-frontend is run by chanwatch; try `chanwatch infer --help`")
		os.Exit(2)
	}
	// Nearly all that is allocated stays live, so frequent collections would only cost time.
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(3 << 30)

	buffer := bufio.NewWriterSize(os.Stdout, 1<<16)
	out := &stream{buffer, json.NewEncoder(buffer)}
	out.write("version", streamVersion)
	if err := serve(req, out); err != nil {
		failed := &failure{Cause: err.Error()}
		errors.As(err, &failed)
		out.write("error", failed)
	}
	out.flush()
}
