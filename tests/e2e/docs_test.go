package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repositoryRoot = "../.."

var (
	markdownFence   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN _-]`)
	// A path inside a URL is another project's.
	pathInManual = regexp.MustCompile(`(://\S*)?\b(docs/[\w/-]+\.(?:md|png)(?:#[\w-]+)?)`)
)

// repositoryFiles lists every file but those of builds, caches and git.
func repositoryFiles(t *testing.T) (files []string) {
	t.Helper()
	skipped := regexp.MustCompile(`^(\.git|\.cache|build|build-.*)$`)
	check(t, filepath.WalkDir(repositoryRoot, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && skipped.MatchString(entry.Name()):
			return filepath.SkipDir
		case entry.Type().IsRegular():
			files = append(files, path)
		}
		return nil
	}))
	return files
}

func proseOf(t *testing.T, page string) string {
	t.Helper()
	return markdownFence.ReplaceAllString(readFile(t, page), "")
}

// followLink checks that the file exists, and that one of its headings has the anchor, as GitHub spells it.
func followLink(t *testing.T, link string) error {
	t.Helper()
	file, anchor, hasAnchor := strings.Cut(link, "#")
	if _, err := os.Stat(file); err != nil || !hasAnchor {
		return err
	}
	for _, heading := range markdownHeading.FindAllStringSubmatch(proseOf(t, file), -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return nil
		}
	}
	return fmt.Errorf("%s has no heading for #%s", file, anchor)
}

func TestDocsLinks(t *testing.T) {
	index := filepath.Join(repositoryRoot, "docs/README.md")
	indexed := map[string]bool{index: true}
	var manual []string
	for _, page := range repositoryFiles(t) {
		if filepath.Ext(page) != ".md" {
			continue
		}
		if strings.HasPrefix(page, filepath.Dir(index)+"/") {
			manual = append(manual, page)
		}
		for _, match := range markdownLink.FindAllStringSubmatch(proseOf(t, page), -1) {
			link := match[1]
			switch {
			case strings.Contains(link, "://"):
				continue
			case strings.HasPrefix(link, "#"):
				link = page + link
			default:
				link = filepath.Join(filepath.Dir(page), link)
			}
			if err := followLink(t, link); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			indexed[link] = indexed[link] || page == index
		}
	}
	if len(manual) == 0 {
		t.Error("the manual has no pages")
	}
	for _, page := range manual {
		if !indexed[page] {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}

func TestDocsPathsInSource(t *testing.T) {
	mentions := 0
	for _, file := range repositoryFiles(t) {
		for line := range strings.Lines(readFile(t, file)) {
			if !strings.Contains(line, "docs/") {
				continue
			}
			for _, match := range pathInManual.FindAllStringSubmatch(line, -1) {
				if match[1] != "" {
					continue
				}
				mentions++
				if err := followLink(t, filepath.Join(repositoryRoot, match[2])); err != nil {
					t.Errorf("%s: %v", file, err)
				}
			}
		}
	}
	if mentions == 0 {
		t.Error("no file names a page of the manual")
	}
}
