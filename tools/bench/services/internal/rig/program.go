package rig

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

var keepModels = flag.Bool("keep-models", false, "reuse models even if another build of chanwatch inferred them")

// A Program is a built service and its model.
type Program struct {
	Name      string
	Bytes     int64
	Inference Inference

	binary, model string
}

// An Inference is what it took to make a model.
type Inference struct {
	Service   string // A digest of the binary.
	Tools     string // A digest of chanwatch and its front end.
	Elapsed   time.Duration
	PeakBytes int64 // Of the largest single process.
	Reused    bool  `json:"-"`
}

// Prepare builds a service, and infers its model unless the work directory has one from the same inputs.
func Prepare(name string) Program {
	p := Program{Name: name, binary: filepath.Join(work, name), model: filepath.Join(work, name+".model")}
	// A stamp from version control would change the binary, and so discard its model, at every commit.
	run(exec.Command("go", "build", "-buildvcs=false", "-o", p.binary, "./"+name))
	p.Bytes = Must(os.Stat(p.binary)).Size()

	service := digest(p.binary)
	tools := digest(chanwatch, filepath.Join(filepath.Dir(chanwatch), "chanwatch-frontend"))
	record := filepath.Join(work, name+".inference")
	if text, err := os.ReadFile(record); err == nil && json.Unmarshal(text, &p.Inference) == nil {
		current := p.Inference.Service == service && (p.Inference.Tools == tools || *keepModels)
		if _, err := os.Stat(p.model); err == nil && current {
			p.Inference.Reused = true
			return p
		}
	}
	Check(os.RemoveAll(record))
	begun := time.Now()
	usage := run(exec.Command(chanwatch, "infer", "./"+name, "--exe", p.binary, "--no-check", "-o", p.model))
	p.Inference = Inference{Service: service, Tools: tools, Elapsed: time.Since(begun), PeakBytes: usage.Maxrss * 1024}
	Check(os.WriteFile(record, Must(json.Marshal(p.Inference)), 0o644))
	return p
}

// digest skips missing files: an installed front end need not be beside chanwatch.
func digest(paths ...string) string {
	hash := sha256.New()
	for _, path := range paths {
		if file, err := os.Open(path); err == nil {
			Must(io.Copy(hash, file))
			file.Close()
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
