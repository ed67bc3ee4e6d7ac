package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// A cache keeps files under the digest of all that their content depends on, so none goes stale. A file is replaced
// only whole, and ends with a checksum. One that is missing or damaged is a miss. With no directory, nothing is kept.
type cache struct {
	dir   string
	limit int64 // In bytes.
}

const checksumLength = 8

var cachedName = regexp.MustCompile(`^[0-9a-f]{32}`)

func digestOf(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", parts)))
}

func checksum(key string, content []byte) []byte {
	return fmt.Appendf(nil, "%08x", crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, content))
}

func (c cache) file(key string) string { return filepath.Join(c.dir, "ssa", key) }

func (c cache) get(key string) []byte {
	if c.dir == "" {
		return nil
	}
	whole, _ := os.ReadFile(c.file(key))
	end := max(len(whole)-checksumLength, 0)
	if !bytes.Equal(whole[end:], checksum(key, whole[:end])) {
		return nil
	}
	_ = os.Chtimes(c.file(key), time.Time{}, time.Now()) // If that fails, the file only leaves sooner.
	return whole[:end]
}

func (c cache) put(key string, content []byte) (kept bool) {
	folder := filepath.Dir(c.file(key))
	if c.dir == "" || os.MkdirAll(folder, 0o777) != nil {
		return false
	}
	draft, err := os.CreateTemp(folder, key+".")
	if err != nil {
		return false
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(append(content, checksum(key, content)...))
	return draft.Close() == nil && err == nil && os.Rename(draft.Name(), c.file(key)) == nil
}

// trim removes the files that were used longest ago, until the rest fit. It spares the keys in use.
func (c cache) trim(inUse map[string]bool) {
	type file struct {
		fs.FileInfo
		path string
	}
	var files []file
	var size int64
	for _, folder := range []string{"ssa", "packages", "reports"} { // static/fragments/cache.cpp writes the last two.
		listed, _ := os.ReadDir(filepath.Join(c.dir, folder))
		for _, item := range listed {
			if info, err := item.Info(); err == nil && cachedName.MatchString(item.Name()) {
				files = append(files, file{info, filepath.Join(c.dir, folder, item.Name())})
				size += info.Size()
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int { return a.ModTime().Compare(b.ModTime()) })
	for _, oldest := range files {
		if size > c.limit && !inUse[oldest.Name()] {
			_ = os.Remove(oldest.path) // Another run may have been first.
			size -= oldest.Size()
		}
	}
}
