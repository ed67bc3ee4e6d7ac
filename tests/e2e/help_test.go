package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestEveryHelpHasExamplesOfRealOptions(t *testing.T) {
	t.Parallel()
	_, list, _ := strings.Cut(succeed(t, chanwatch, "--help").stdout(), "Subcommands:\n")
	list, general, _ := strings.Cut(list, "Examples:\n")
	commands := regexp.MustCompile(`(?m)^  (\w+)`).FindAllStringSubmatch(list, -1)
	if len(commands) < 10 || !strings.Contains(general, "chanwatch run") {
		t.Fatalf("the help lists %d commands, and the examples %q", len(commands), general)
	}
	for _, command := range commands {
		options, examples, _ := strings.Cut(succeed(t, chanwatch, command[1], "--help").stdout(), "Examples:\n")
		wantText(t, "the examples", examples, "chanwatch "+command[1])
		for _, option := range regexp.MustCompile(`--[a-z-]+`).FindAllString(examples, -1) {
			wantText(t, "the options of "+command[1], options, option+" ")
		}
	}
}

func TestOptionsForTestsAreAcceptedButNotShown(t *testing.T) {
	for _, page := range []string{"run --help", "attach --help", "watch --help", "manual man", "manual bash", "manual zsh"} {
		text := strings.ReplaceAll(succeed(t, chanwatch, strings.Fields(page)...).stdout(), `\-`, "-")
		wantText(t, page, text, "--ring-size")
		if shown := regexp.MustCompile(`pause-every|drop-events`).FindString(text); shown != "" {
			t.Errorf("%s shows --%s", page, shown)
		}
	}
	refuses(t, "no such process", "attach", "--pause-every", "1ms", "--drop-events", "2", "2147483647")
}
