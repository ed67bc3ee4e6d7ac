// Command chanwatch-frontend exports the typed SSA of a Go program for chanwatch, which runs it.
//
// It reads one request as JSON from its argument, and writes one JSON record a line to standard output. One record gives
// the length of the manifest, which follows it and says where each package's entry is: see static/go/entry.capnp. A
// failure is a last record that holds an error.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
)

// streamVersion changes with the shape of any record; static/go/source.cpp holds the other copy.
const streamVersion = 2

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
	// The directory of the cache, if any, and its size in bytes.
	Cache      string `json:"cache"`
	CacheLimit int64  `json:"cacheLimit"`
}

// A failure is an error with the remedy that chanwatch shows under it.
type failure struct {
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

func (f *failure) Error() string { return f.Cause }

// must is for what fails only through a bug.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func write(kind string, record any, attached ...byte) {
	if _, err := os.Stdout.Write(slices.Concat(must(json.Marshal(map[string]any{kind: record})), []byte("\n"), attached)); err != nil {
		os.Exit(2) // chanwatch has gone
	}
}

func serve(req request) error {
	build, err := configure(req)
	if err != nil {
		return err
	}
	write("progress", "loading packages")
	loaded, err := list(build, req.Survey, req.Data)
	if err != nil {
		return err
	}
	var tests []testFile
	if req.Survey {
		// chanwatch can tell from this whether anything has changed.
		state := []any{*loaded.manifest()}
		for _, u := range loaded.units {
			state = append(state, u.key, u.Errors)
		}
		for _, u := range loaded.roots {
			tests = append(tests, loaded.readTests(u)...)
		}
		write("digest", digestOf(state, tests))
	}
	compiled := make(chan error, 1)
	compile := sync.OnceFunc(func() { go func() { compiled <- loaded.compile(req.Reference) }() })
	if err := loaded.update(cache{req.Cache, req.CacheLimit}, compile); err != nil {
		return err
	}
	manifest := loaded.manifest()
	manifest.tests = tests
	encoded := marshal(manifest)
	write("manifest", len(encoded), encoded...)
	if req.Reference != "" {
		write("progress", "compiling the program, to fingerprint its code")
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

	write("version", streamVersion)
	if err := serve(req); err != nil {
		failed := &failure{Cause: err.Error()}
		errors.As(err, &failed)
		write("error", failed)
	}
}
