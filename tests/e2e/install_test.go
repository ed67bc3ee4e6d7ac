package e2e

import (
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// buildFolder is the one that holds chanwatch, or the default one if chanwatch is a copy.
func buildFolder(t *testing.T) string {
	t.Helper()
	for _, dir := range []string{filepath.Dir(chanwatch), "../../build"} {
		if _, err := os.Stat(filepath.Join(dir, "CPackConfig.cmake")); err == nil {
			dir, err = filepath.Abs(dir)
			check(t, err)
			return dir
		}
	}
	cannotTest(t, "there is no build directory to install from")
	return ""
}

func projectVersion(t *testing.T) string {
	t.Helper()
	return regexp.MustCompile(`project\(chanwatch VERSION (\S+)`).FindStringSubmatch(readFile(t, "../../CMakeLists.txt"))[1]
}

// wantInstallationWorks hides the checkout and the build directory for the main job.
func wantInstallationWorks(t *testing.T, prefix, zshFunctions string) {
	bin := filepath.Join(prefix, "bin")
	t.Run("the main job", func(t *testing.T) {
		checkout, err := filepath.Abs("../..")
		check(t, err)
		service := newProgram(t, "gauge", gauge.source(t))
		json := writeFile(t, filepath.Join(t.TempDir(), "findings.jsonl"), "")
		p := startContained(t, `
			cd "$4"
			mount -t tmpfs tmpfs "$1"
			mount -t tmpfs tmpfs "$2"
			PATH=$3:$PATH
			go build -o gauge
			chanwatch infer . -o gauge.model
			chanwatch run --model gauge.model --json "$5" "$6" -- ./gauge`,
			buildFolder(t), checkout, bin, service.dir, json, anyPause)
		p.limit = buildPatience
		m := &monitor{p, json, statusRunFindings}
		m.awaitProven("partial-deadlock")
		r := m.conclude()
		r.wantExactly(t, gauge.claimAt(t, "partial-deadlock", "at: stuck"))
		r.wantModel(t, "matches")
	})

	t.Run("version", func(t *testing.T) {
		if got := succeed(t, filepath.Join(bin, "chanwatch"), "--version").stdout(); got != "chanwatch "+projectVersion(t)+"\n" {
			t.Errorf("the version is %q", got)
		}
	})

	t.Run("other files", func(t *testing.T) {
		for _, file := range []string{
			"lib/systemd/system/chanwatch.service", "share/chanwatch/watch.toml", "share/chanwatch/alerts.yml",
			"share/chanwatch/dashboard.json", "share/chanwatch/daemonset.yaml", "share/chanwatch/analysis-template.yaml",
			"share/chanwatch/debug-profile.json", "share/doc/chanwatch/README.md",
			"share/doc/chanwatch/docs/guides/install.md",
		} {
			readFile(t, filepath.Join(prefix, file))
		}
	})

	t.Run("the export for LTSmin", func(t *testing.T) {
		library := succeed(t, filepath.Join(bin, "chanwatch"), "check", peterson.dir, "--export", "pins").stdout()
		wantText(t, "the library", library, "pins_model_init")
		var appended struct{ Records []byte }
		check(t, json.Unmarshal([]byte(library[strings.LastIndexByte(library, '\n')+1:]), &appended))
		wantText(t, "the library's program", string(appended.Records), "main.compete")
	})

	t.Run("man", func(t *testing.T) {
		needTool(t, "man")
		man := succeed(t, "env", "LC_ALL=C.UTF-8", "MANWIDTH=80", "MANPATH="+filepath.Join(prefix, "share/man"),
			"man", "--warnings=w", "chanwatch")
		wantText(t, "the page", man.stdout(), "chanwatch "+projectVersion(t), "--baseline FILE", "chanwatch watch --", "EXIT STATUS")
		if man.stderr() != "" {
			t.Errorf("man warns: %s", man.stderr())
		}
	})

	// bash-completion has to find the file by itself.
	t.Run("bash", func(t *testing.T) {
		const loader = "/usr/share/bash-completion/bash_completion"
		if _, err := os.Stat(loader); err != nil {
			cannotTest(t, "%v", err)
		}
		wantTabCompletes(t, prefix, "bash --norc", `XDG_DATA_DIRS=$prefix/share; . `+loader)
	})
	t.Run("zsh", func(t *testing.T) {
		needTool(t, "zsh")
		wantTabCompletes(t, prefix, "zsh -f", `fpath=("$prefix/`+zshFunctions+`" $fpath); autoload compinit; compinit -u -D`)
	})
}

// wantTabCompletes types into a shell on a terminal, in which chanwatch only notes its arguments.
func wantTabCompletes(t *testing.T, prefix, shell, setUp string) {
	t.Helper()
	needTool(t, "script")
	home := t.TempDir()
	writeFile(t, filepath.Join(home, "stable.jsonl"), "")
	noted := writeFile(t, filepath.Join(home, "noted"), "")
	command := exec.Command("script", "--quiet", "--command", shell, "/dev/null")
	command.Dir = home
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TERM=xterm", "prefix=" + prefix}
	p := startCommand(t, command)
	typeIn := func(keys, want string) {
		t.Helper()
		check(t, os.Truncate(noted, 0))
		p.tell(keys)
		p.await("the line to run", func() bool { return strings.HasSuffix(readFile(t, noted), "\n") })
		if got := strings.TrimSpace(readFile(t, noted)); got != want {
			t.Errorf("%q became %q, want %q", keys, got, want)
		}
	}
	typeIn(setUp+`; chanwatch() { echo "$*" >>noted; }; chanwatch ready`, "ready")
	typeIn("chanwatch att\t--basel\tsta\t", "attach --baseline stable.jsonl")
	typeIn("chanwatch watch --cg\t", "watch --cgroup")
	typeIn("chanwatch check --export pro\t", "check --export promela")
	p.tell("exit")
	p.finish()
}

func TestInstall(t *testing.T) {
	t.Parallel()
	needTool(t, "cmake")
	first, moved := filepath.Join(t.TempDir(), "first prefix"), filepath.Join(t.TempDir(), "moved here")
	succeed(t, "cmake", "--install", buildFolder(t), "--prefix", first)
	check(t, os.Rename(first, moved))
	wantInstallationWorks(t, moved, "share/zsh/site-functions")
}

func TestDebianPackage(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"cpack", "dpkg-shlibdeps", "file", "apt-get"} {
		needTool(t, tool)
	}
	dir := t.TempDir()
	succeed(t, "cpack", "--config", filepath.Join(buildFolder(t), "CPackConfig.cmake"), "-B", dir)
	deb, root := filepath.Join(dir, "chanwatch_"+projectVersion(t)+"_amd64.deb"), filepath.Join(dir, "root")
	succeed(t, "dpkg-deb", "--raw-extract", deb, root)

	t.Run("dependencies", func(t *testing.T) {
		var depends []string
		for dependency := range strings.SplitSeq(succeed(t, "dpkg-deb", "--field", deb, "Depends").stdout(), ",") {
			depends = append(depends, strings.Fields(dependency)[0])
		}
		search := []string{"--search"}
		for _, name := range []string{"chanwatch", "chanwatch-frontend"} {
			program, err := elf.Open(filepath.Join(root, "usr/bin", name))
			check(t, err)
			defer program.Close()
			libraries, err := program.ImportedLibraries()
			check(t, err)
			for _, library := range libraries {
				search = append(search, "*/x86_64-linux-gnu/"+library)
			}
		}
		for line := range strings.Lines(succeed(t, "dpkg-query", search...).stdout()) {
			owner, _, _ := strings.Cut(line, ":")
			names := strings.Fields(succeed(t, "dpkg-query", "--show", "--showformat=${Package} ${Provides}", owner).stdout())
			if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(depends, strings.TrimSuffix(name, ",")) }) {
				t.Errorf("the package depends on %v, and not on %s", depends, line)
			}
		}
		succeed(t, "apt-get", "install", "--simulate", deb)
	})
	t.Run("starts nothing", func(t *testing.T) {
		if scripts, _ := filepath.Glob(filepath.Join(root, "DEBIAN", "p*")); len(scripts) > 0 {
			t.Errorf("the package has maintainer scripts: %v", scripts)
		}
	})
	wantInstallationWorks(t, filepath.Join(root, "usr"), "share/zsh/vendor-completions")
}
