package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A browser is headless Chromium with one page open. It speaks the DevTools protocol over a pair of pipes.
type browser struct {
	*process
	commands, replies *os.File
	reader            *bufio.Reader
	lastID            int
	session           string
	requests          []string
	complaints        []string // Exceptions, dialogs, console messages and breaches of the page's policy.
}

// openPage shows the file. The test fails if the page ever complains, or asks for anything but itself.
func openPage(t *testing.T, file string) *browser {
	t.Helper()
	b := startBrowser(t)
	var target struct{ TargetID string }
	b.call("Target.createTarget", map[string]any{"url": "about:blank"}, &target)
	var attached struct{ SessionID string }
	b.call("Target.attachToTarget", map[string]any{"targetId": target.TargetID, "flatten": true}, &attached)
	b.session = attached.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	b.call("Emulation.setDeviceMetricsOverride",
		map[string]any{"width": 1400, "height": 900, "deviceScaleFactor": 1, "mobile": false}, nil)

	address := (&url.URL{Scheme: "file", Path: file}).String()
	t.Cleanup(func() {
		if !t.Failed() {
			b.settle()
		}
		for _, complaint := range b.complaints {
			t.Errorf("the page complained: %.1000s", complaint)
		}
		if len(b.requests) == 0 {
			t.Error("the request for the page itself was not seen")
		}
		for _, request := range b.requests {
			if request != address {
				t.Errorf("the page asked for %.200s", request)
			}
		}
	})
	b.call("Page.navigate", map[string]any{"url": address}, nil)
	b.awaitTrue(`location.protocol == "file:" && document.readyState == "complete"`)
	return b
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	needTool(t, "chromium")
	command := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--remote-debugging-pipe",
		"--user-data-dir="+scratchFile(t, "profile"))
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	// A browser that is killed leaves its temporary files behind.
	command.Env = append(os.Environ(), "TMPDIR="+scratch)
	theirInput, commands, err := os.Pipe()
	check(t, err)
	defer theirInput.Close()
	replies, theirOutput, err := os.Pipe()
	check(t, err)
	defer theirOutput.Close()
	t.Cleanup(func() {
		commands.Close()
		replies.Close()
	})
	command.ExtraFiles = []*os.File{theirInput, theirOutput}
	p := startCommand(t, command)
	return &browser{process: p, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
}

// call sends a command, and notes the events that come before its reply. The result may be nil.
func (b *browser) call(method string, params map[string]any, result any) {
	b.t.Helper()
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int            `json:"id"`
		Session string         `json:"sessionId,omitempty"`
		Method  string         `json:"method"`
		Params  map[string]any `json:"params,omitempty"`
	}{b.lastID, b.session, method, params})
	check(b.t, err)
	_, err = b.commands.Write(append(request, 0))
	check(b.t, err)
	check(b.t, b.replies.SetReadDeadline(time.Now().Add(patience)))
	for {
		text, err := b.reader.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("no reply to %s: %v", method, err)
		}
		var message struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.ID != b.lastID:
			b.note(message.Method, message.Params)
		case message.Error != nil:
			b.t.Fatalf("%s failed: %s", method, message.Error)
		default:
			if result != nil {
				check(b.t, json.Unmarshal(message.Result, result))
			}
			return
		}
	}
}

func (b *browser) note(event string, params json.RawMessage) {
	b.t.Helper()
	switch event {
	case "Network.requestWillBeSent":
		var sent struct{ Request struct{ URL string } }
		check(b.t, json.Unmarshal(params, &sent))
		b.requests = append(b.requests, sent.Request.URL)
	case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded":
		b.complaints = append(b.complaints, fmt.Sprintf("%s %s", event, params))
	case "Page.javascriptDialogOpening":
		b.t.Fatalf("the page opened a dialog: %s", params)
	}
}

// evaluate returns the value of a JavaScript expression, once it is settled if it is a promise.
func evaluate[Value any](b *browser, expression string) Value {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value Value }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate",
		map[string]any{"expression": expression, "returnByValue": true, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s threw %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

func (b *browser) awaitTrue(expression string) {
	b.t.Helper()
	b.await(expression, func() bool { return evaluate[bool](b, expression) })
}

// settle lets the page handle the scrolling and the navigation that an action has queued.
func (b *browser) settle() {
	b.t.Helper()
	evaluate[any](b, `new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))`)
}

// texts returns the text of each element that matches.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent)`, selector))
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector))
}

// wantText checks that each part is in some element that matches.
func (b *browser) wantText(selector string, parts ...string) {
	b.t.Helper()
	text := strings.Join(b.texts(selector), "\n")
	wantText(b.t, fmt.Sprintf("%s, which reads %.600q,", selector, text), text, parts...)
}

func (b *browser) wantCount(selector string, wanted int) {
	b.t.Helper()
	if got := b.count(selector); got != wanted {
		b.t.Errorf("%d elements match %s, want %d", got, selector, wanted)
	}
}

// click uses the mouse on the first element that matches, so it misses one that something covers.
func (b *browser) click(selector string) {
	b.t.Helper()
	centre := evaluate[[2]float64](b, fmt.Sprintf(`{
		const target = document.querySelector(%q);
		target.scrollIntoView({block: "nearest"});
		const box = target.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent",
			map[string]any{"type": kind, "x": centre[0], "y": centre[1], "button": "left", "clickCount": 1}, nil)
	}
	b.settle()
}

func (b *browser) press(key string) {
	b.t.Helper()
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", map[string]any{"type": kind, "key": key}, nil)
	}
	b.settle()
}

// fill sets the value of a text field or a menu.
func (b *browser) fill(name, value string) {
	b.t.Helper()
	evaluate[any](b, fmt.Sprintf(`{
		const control = document.getElementsByName(%q)[0];
		control.value = %q;
		control.dispatchEvent(new Event("input", {bubbles: true}));
	}`, name, value))
	b.settle()
}

func (b *browser) reload() {
	b.t.Helper()
	evaluate[any](b, `window.stale = true`)
	b.call("Page.reload", nil, nil)
	b.awaitTrue(`!window.stale && document.readyState == "complete"`)
}
