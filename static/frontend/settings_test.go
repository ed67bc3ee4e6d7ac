package main

import "testing"

func TestOnlyHarmlessOrOwnFlagsAreAccepted(t *testing.T) {
	for _, c := range []struct {
		name, value, own string
		accepted         bool
	}{
		{"CGO_CFLAGS", "-O2 -g -DDEBUG=1 -I/go/pkg/mod/zlib@v1.0.0", "", true},
		{"-gcflags", "all=-N -l", "", true},
		{"CGO_CFLAGS", "-fplugin=x.so", "-fplugin=x.so", true},
		{"-gcflags", "-cpuprofile=p", "-gcflags=-cpuprofile=p", true},
		{"CGO_CFLAGS", "-fplugin=x", "-fplugin=x.so", false},
		{"CGO_CFLAGS", "'-fplugin=x.so'", "", false},
		{"CGO_CFLAGS", "@flags", "", false},
		{"CGO_CFLAGS", "-D@flags", "", false},
		{"CGO_LDFLAGS", "-L @flags", "", false},
		{"-asmflags", "-D=@flags", "", false},
		{"-ldflags", "-linkmode external -extldflags '-static -lm'", "", true},
		{"-ldflags", "-linkmode=external -extldflags=-lm", "", true},
		{"-ldflags", "-extldflags '-lm -fplugin=x.so'", "", false},
		{"-ldflags", "-extldflags=-B/tmp", "", false},
		{"-ldflags", "-extldflags=@flags", "", false},
	} {
		if err := refuseUnsafe(c.name, c.value, c.own); (err == nil) != c.accepted {
			t.Errorf("%s=%s beside %q: got %v", c.name, c.value, c.own, err)
		}
	}
}
