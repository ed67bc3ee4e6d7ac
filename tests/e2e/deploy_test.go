package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func deployFile(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../tools/deploy", name))
	check(t, err)
	return path
}

// decodeManifest takes what a jq filter selects from a YAML file.
func decodeManifest(t *testing.T, name, filter string, into any) {
	t.Helper()
	needTool(t, "yq")
	check(t, json.Unmarshal([]byte(succeed(t, "yq", filter, deployFile(t, name)).stdout()), into))
}

// A kubeNode has cgroups as a kubelet lays them out, below one that is the test's own.
type kubeNode struct {
	t    *testing.T
	root string
}

func newKubeNode(t *testing.T) kubeNode {
	t.Helper()
	needProbes(t)
	for _, tool := range []string{"unshare", "nsenter", "setpriv"} {
		needTool(t, tool)
	}
	if refusal, err := exec.Command("unshare", "--pid", "--fork", "--mount", "--net", "--cgroup", "true").CombinedOutput(); err != nil {
		cannotTest(t, "cannot make namespaces here: %v: %s", err, refusal)
	}
	hierarchy := regexp.MustCompile(`(?m)^\S+ (\S+) cgroup2 `).FindStringSubmatch(readFile(t, "/proc/self/mounts"))
	if hierarchy == nil {
		cannotTest(t, "cgroup v2 is not mounted")
	}
	root, err := os.MkdirTemp(hierarchy[1], "chanwatch-e2e-")
	if err != nil {
		cannotTest(t, "cannot make a cgroup here: %v", err)
	}
	n := kubeNode{t, root}
	n.removeAtEnd(root)
	n.addCgroup(n.kubepods())
	return n
}

func (n kubeNode) kubepods() string { return filepath.Join(n.root, "kubepods.slice") }

func (n kubeNode) addCgroup(path string) string {
	n.t.Helper()
	check(n.t, os.Mkdir(path, 0o755))
	n.removeAtEnd(path)
	return path
}

// A cgroup stays busy until the last of its processes has gone.
func (n kubeNode) removeAtEnd(cgroup string) {
	n.t.Cleanup(func() {
		for deadline := time.Now().Add(patience); syscall.Rmdir(cgroup) == syscall.EBUSY; time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				n.t.Fatalf("a process is left in %s", cgroup)
			}
		}
	})
}

func containerIDOf(pod string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(pod))) }

// The user of distroless images' nonroot variants.
const nonrootID = 65532

// A kubePod is one program as process 1, with no capabilities, in a read-only root that holds nothing else.
type kubePod struct {
	*process
	outerPID string
}

const podExecutable = "/opt/shop/bin/shop"

func (n kubeNode) startPod(name, binary string) kubePod {
	n.t.Helper()
	cgroup := n.addCgroup(filepath.Join(n.kubepods(), "cri-containerd-"+containerIDOf(name)+".scope"))
	p := start(n.t, "unshare", "--pid", "--mount", "--net", "--kill-child", "sh", "-ec", `
		mount -t tmpfs -o mode=755 tmpfs "$1"
		cd "$1"
		install -D "$2" ".$3"
		mount -o remount,ro "$1"
		mount --move "$1" /
		echo 0 >"$4/cgroup.procs"
		exec chroot --userspec="$5:$5" --groups="$5" . "$3"`,
		"sh", n.t.TempDir(), binary, podExecutable, cgroup, strconv.Itoa(nonrootID))
	p.awaitLine("ready")
	return kubePod{p, (&monitor{process: p}).child()}
}

// A confinement is what a container runtime or systemd gives chanwatch: a read-only root with the system's libraries,
// a network of its own that has only loopback, a user, and capabilities.
type confinement struct {
	beside       *kubePod // Whose processes it shares. Without one it has the host's.
	user         int
	capabilities []string // As in a manifest: SYS_PTRACE.
	ambient      bool     // A user other than 0 has them only if they are.
	mounts       []bindMount
}

type bindMount struct {
	source, path string
	readOnly     bool
}

func (n kubeNode) startConfined(c confinement, command ...string) *process {
	n.t.Helper()
	script := `
		mount -t tmpfs -o mode=755 tmpfs "$1"
		cd "$1"
		mkdir proc sys dev
		mount -t proc proc proc
		mount -t sysfs -o ro sysfs sys
		ip link set lo up
		echo 0 >"$2/cgroup.procs"
		shift 2
		while [ "$1" != -- ]; do
			if [ -d "$1" ]; then mkdir -p ".$2"; else install -D /dev/null ".$2"; fi
			mount --bind -o "$3" "$1" ".$2"
			shift 3
		done
		mount -o remount,ro "$PWD"
		mount --move "$PWD" /
		exec chroot . env PATH=/image:/usr/bin:/bin unshare --cgroup "$@"`
	needTool(n.t, "ip")
	cgroup, err := os.MkdirTemp(n.root, "agent-")
	check(n.t, err)
	n.removeAtEnd(cgroup)
	line := []string{"unshare", "--mount", "--net", "sh", "-ec", script, "sh", n.t.TempDir(), cgroup}
	if c.beside != nil {
		line = append([]string{"nsenter", "--pid", "--target", c.beside.outerPID}, line...)
	}

	mounts := []bindMount{{chanwatch, "/image/chanwatch", true}, {"/dev/null", "/dev/null", false}}
	for _, path := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache"} {
		mounts = append(mounts, bindMount{path, path, true})
	}
	for _, m := range append(mounts, c.mounts...) {
		line = append(line, m.source, m.path, map[bool]string{true: "ro", false: "rw"}[m.readOnly])
	}

	set := strings.ToLower(strings.Join(append([]string{"-all"}, c.capabilities...), ",+"))
	inherited := "-all"
	if c.ambient {
		inherited = set
	}
	user := strconv.Itoa(c.user)
	line = append(line, "--", "setpriv", "--no-new-privs", "--reuid", user, "--regid", user, "--clear-groups",
		"--bounding-set", set, "--inh-caps", inherited, "--ambient-caps", inherited)
	return start(n.t, line[0], append(line[1:], command...)...)
}

// confinedPID passes over nsenter, which has to fork.
func confinedPID(p *process) string {
	if p.name() == "nsenter" {
		return (&monitor{process: p}).child()
	}
	return p.pid()
}

func signalConfined(p *process, signal syscall.Signal) {
	p.t.Helper()
	pid, err := strconv.Atoi(confinedPID(p))
	check(p.t, err)
	check(p.t, syscall.Kill(pid, signal))
}

func wantLeastCapabilities(p *process) {
	p.t.Helper()
	want := fmt.Sprintf("%016x", 1<<capBPF|1<<capPerfmon|1<<capSysPtrace)
	if got := statusField(confinedPID(p), "CapEff"); got != want {
		p.t.Errorf("chanwatch has the capabilities %s, want %s", got, want)
	}
}

// needLeastCapabilities skips on a kernel that may want CAP_SYS_ADMIN, which the shipped files leave out.
func needLeastCapabilities(t *testing.T) {
	t.Helper()
	var kernel [2]int
	fmt.Sscanf(readFile(t, "/proc/sys/kernel/osrelease"), "%d.%d", &kernel[0], &kernel[1])
	if slices.Compare(kernel[:], []int{6, 10}) < 0 {
		cannotTest(t, "before Linux 6.10 the rights depend on the distribution")
	}
}

// fetchConfined is empty unless the answer is a success.
func fetchConfined(p *process, port int, path string) string {
	p.t.Helper()
	needTool(p.t, "curl")
	p.awaitLogged("(serving metrics)") // Until then it may not have left the host's network.
	body, _ := exec.Command("nsenter", "--net", "--target", confinedPID(p),
		"curl", "--silent", "--fail", "--noproxy", "*", fmt.Sprintf("http://127.0.0.1:%d%s", port, path)).Output()
	return string(body)
}

// folderOwnedBy is open to all readers. It is to be mounted, so its parents need not be.
func folderOwnedBy(t *testing.T, user int) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	check(t, os.Chown(dir, user, user))
	return dir
}

// wantAgentAtWork takes an agent of one mill through both kinds of fault, the mill's death and its own end.
func wantAgentAtWork(agent *process, target kubePod, port int, recordings string) {
	t := agent.t
	t.Helper()
	awaitMetric := func(pattern string) {
		t.Helper()
		line := regexp.MustCompile("(?m)^chanwatch_" + pattern + "$")
		agent.await(line.String(), func() bool {
			time.Sleep(200 * time.Millisecond)
			return line.MatchString(fetchConfined(agent, port, "/metrics"))
		})
	}
	awaitMetric(`goroutines [1-9]\d*`)
	awaitMetric(`targets_without_model 0`)
	wantLeastCapabilities(agent)
	target.tell("fault", "hang")
	origin := fmt.Sprintf(`container="%s",executable="%s"`, containerIDOf("shop"), podExecutable)
	awaitMetric(fmt.Sprintf(`safety_faults_total\{%s,.*mill/main.go:%d"\} 1`, origin, millFault(t).line))
	awaitMetric(fmt.Sprintf(`deadlocked_goroutines\{certainty="proven",%s,.*mill/main.go:%d"\} 1`, origin, millHang(t).line))

	var traces []string
	agent.await("a recording", func() bool {
		traces, _ = filepath.Glob(filepath.Join(recordings, "shop-*.trace"))
		return len(traces) > 0
	})
	signalConfined(agent, syscall.SIGTERM)
	agent.wantExit(statusFindings)
	start(t, chanwatch, "replay", traces[0]).wantExit(statusFindings)
	wantLeftAlone(target.process, target.outerPID)
	target.wantExit(0)
}

type securityContext struct {
	RunAsUser    *int
	Capabilities struct{ Add, Drop []string }
}

func (s securityContext) confinement(t *testing.T) confinement {
	t.Helper()
	if s.RunAsUser == nil || !slices.Equal(s.Capabilities.Drop, []string{"ALL"}) {
		t.Fatalf("want a user, and all other capabilities dropped: %+v", s)
	}
	return confinement{user: *s.RunAsUser, capabilities: s.Capabilities.Add}
}

func TestDaemonSet(t *testing.T) {
	t.Parallel()
	needLeastCapabilities(t)
	var spec struct {
		HostPID     bool
		Tolerations []struct{ Key, Operator, Effect string }
		Containers  [1]struct {
			Args            []string
			SecurityContext securityContext
			Ports           [1]struct{ ContainerPort int }
			LivenessProbe   struct{ HTTPGet struct{ Path string } }
			VolumeMounts    []struct {
				Name, MountPath string
				ReadOnly        bool
			}
		}
	}
	decodeManifest(t, "daemonset.yaml", `select(.kind == "DaemonSet") | .spec.template.spec`, &spec)
	if len(spec.Tolerations) != 1 || spec.Tolerations[0] != (struct{ Key, Operator, Effect string }{Operator: "Exists"}) {
		t.Errorf("a tainted node would be skipped: %+v", spec.Tolerations)
	}
	container := spec.Containers[0]
	node := newKubeNode(t)
	c := container.SecurityContext.confinement(t)
	volumes := map[string]string{"kubepods": node.kubepods(), "models": t.TempDir(), "recordings": t.TempDir()}
	writeFile(t, filepath.Join(volumes["models"], "shop"), readFile(t, mill.model(t)))
	selector := ""
	for _, m := range container.VolumeMounts {
		c.mounts = append(c.mounts, bindMount{volumes[m.Name], m.MountPath, m.ReadOnly})
		if m.Name == "kubepods" {
			selector = "--cgroup=" + m.MountPath
		}
	}
	// The agent sees the host's processes, so only this keeps it to the test's.
	if !spec.HostPID || !slices.Contains(container.Args, selector) {
		t.Fatalf("want hostPID, and the pods' cgroup as the selector: %+v", spec)
	}

	agent := node.startConfined(c, append([]string{"chanwatch"}, container.Args...)...)
	port := container.Ports[0].ContainerPort
	agent.await("its liveness", func() bool { return fetchConfined(agent, port, container.LivenessProbe.HTTPGet.Path) != "" })
	wantAgentAtWork(agent, node.startPod("shop", mill.binary(t)), port, volumes["recordings"])
	reportOf(agent).wantExactly(t, millHang(t), millFault(t))
}

func unitSetting(t *testing.T, key string) string {
	t.Helper()
	found := regexp.MustCompile("(?m)^"+key+"=(.*)$").FindAllStringSubmatch(readFile(t, deployFile(t, "chanwatch.service")), -1)
	if len(found) != 1 {
		t.Fatalf("the unit must set %s exactly once", key)
	}
	return found[0][1]
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	needTool(t, "systemd-analyze")
	// An unknown key is only a warning, so there must be no output. The man page is TestInstall's.
	p := startContained(t, `mount --bind "$1" /usr/local/bin; systemd-analyze verify --man=no "$2" 2>&1`,
		filepath.Dir(chanwatch), deployFile(t, "chanwatch.service"))
	p.wantExit(0)
	if strings.Contains(p.stdout(), "chanwatch") {
		t.Error("systemd-analyze has objections")
	}
}

// Without these, a pile-up's clients would all be taken to get answers.
func TestTheUnitLetsTheAgentCountConnections(t *testing.T) {
	t.Parallel()
	wantText(t, "RestrictAddressFamilies", unitSetting(t, "RestrictAddressFamilies"), "AF_NETLINK")
	wantText(t, "RestrictNamespaces", unitSetting(t, "RestrictNamespaces"), "net")
	needTool(t, "systemd-analyze")
	var allowed []string
	for pending := strings.Fields(unitSetting(t, "SystemCallFilter")); len(pending) > 0; pending = pending[1:] {
		if name := pending[0]; !slices.Contains(allowed, name) {
			allowed = append(allowed, name)
			if strings.HasPrefix(name, "@") {
				p := start(t, "systemd-analyze", "syscall-filter", name)
				p.wantExit(0)
				pending = append(pending, strings.Fields(regexp.MustCompile("#.*").ReplaceAllString(p.stdout(), ""))...)
			}
		}
	}
	for _, call := range []string{"socket", "sendto", "recvfrom", "setns", "getdents64", "readlinkat"} {
		if !slices.Contains(allowed, call) {
			t.Errorf("the unit forbids %s", call)
		}
	}
}

// The sample selects by path, so the agent sees no processes but those of the test's pod.
func TestUnitWithTheSampleConfiguration(t *testing.T) {
	t.Parallel()
	needLeastCapabilities(t)
	node := newKubeNode(t)
	target := node.startPod("shop", mill.binary(t))
	capabilities := unitSetting(t, "AmbientCapabilities")
	if unitSetting(t, "CapabilityBoundingSet") != capabilities || unitSetting(t, "SuccessExitStatus") != strconv.Itoa(statusFindings) {
		t.Error("the unit must bound the capabilities that it gives, and take findings for success")
	}
	etc, state := folderOwnedBy(t, 0), folderOwnedBy(t, operatorID)
	writeFile(t, filepath.Join(etc, "watch.toml"), readFile(t, deployFile(t, "watch.toml")))
	writeFile(t, filepath.Join(etc, "models", "shop"), readFile(t, mill.model(t)))

	agent := node.startConfined(confinement{
		beside: &target, user: operatorID, ambient: true,
		capabilities: strings.Fields(strings.ReplaceAll(capabilities, "CAP_", "")),
		mounts: []bindMount{
			{etc, filepath.Dir(unitSetting(t, "AssertPathExists")), true},
			{state, "/var/lib/" + unitSetting(t, "StateDirectory"), false},
		},
	}, strings.Fields(unitSetting(t, "ExecStart"))...)
	wantAgentAtWork(agent, target, 9464, state)
}
