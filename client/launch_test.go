package client_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// launchAsHadoop does to a launch context what a NodeManager does, and returns the log "stdout".
func launchAsHadoop(t rapid.TB, dir, locale string, launch yarn.LaunchContext) string {
	expand := func(text string) string {
		for _, pair := range [][2]string{{"<LOG_DIR>", dir}, {"<CPS>", ":"}, {"<ADD_OPENS>", "--add-opens"}, {"{{", "$"}, {"}}", ""}} {
			text = strings.ReplaceAll(text, pair[0], pair[1])
		}
		return strings.ToValidUTF8(text, "?") // it has been a Java string
	}
	var script strings.Builder
	script.WriteString("set -o pipefail -e\n")
	for name, value := range launch.Env {
		fmt.Fprintf(&script, "export %s=\"%s:%[2]s\"\n", name, expand(value)) // as if admin-env had NAME=$NAME
	}
	fmt.Fprintf(&script, "exec /bin/bash -c \"%s\"\n", expand(strings.Join(launch.Commands, " ")))

	bash := exec.Command("/bin/bash", "-s")
	bash.Dir, bash.Stdin = dir, strings.NewReader(script.String())
	bash.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=" + locale}
	if said, err := bash.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\nfrom the script\n%s", err, said, &script)
	}
	output, err := os.ReadFile(filepath.Join(dir, "stdout"))
	if err == nil {
		err = os.Remove(filepath.Join(dir, "stdout"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

// seed fixes rapid's seed, unless the command line gives one.
func seed(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
}

func TestArgumentsAndVariablesArriveAsTyped(t *testing.T) {
	seed(t)
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{
			"{{", "}}", "{", "}", "{{PWD}}", "<LOG_DIR>", "<CPS>", "<ADD_OPENS>", "$PATH", "${PATH}", "$(echo x)", "`echo x`",
			"'", `"`, `\`, `\n`, `\x41`, "\n", "\r", "\t", " ", "*", "?", "~", "!", "#", ";", "&", "|", ">", "{a,b}", "-", "--", "=",
			"a", "7", "é", "日本", "\xff", "\xc3", "\x01", "\x7f",
		}),
		rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) }),
	)
	text := rapid.Map(rapid.SliceOfN(piece, 0, 8), func(pieces []string) string { return strings.Join(pieces, "") })
	dir := filepath.Join(t.TempDir(), "log dir")
	must(t, os.Mkdir(dir, 0o700))
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOfN(text, 1, 8).Draw(t, "args")
		env := rapid.MapOfN(rapid.StringMatching(`V[a-z_0-9]{0,3}`), text, 1, 4).Draw(t, "env")
		locale := rapid.SampledFrom([]string{"C", "C.UTF-8"}).Draw(t, "locale")
		run := func(argv ...string) []string {
			launch, err := client.Command(argv, env)
			if err != nil {
				t.Fatal(err)
			}
			return strings.Split(strings.TrimSuffix(launchAsHadoop(t, dir, locale, launch), "\x00"), "\x00")
		}
		if got := run(append([]string{"printf", `%s\0`}, args...)...); !slices.Equal(got, args) {
			t.Errorf("the arguments arrived as %q", got)
		}
		got := run("env", "-0")
		for name, value := range env {
			if !slices.Contains(got, name+"="+value) {
				t.Errorf("%s=%q is not in %q", name, value, got)
			}
		}
	})
}

func TestTheLongestCommandRuns(t *testing.T) {
	long := strings.Repeat("x", 119<<10)
	launch, err := client.Command([]string{"printf", "%s", long}, map[string]string{"LONG": long})
	must(t, err)
	if got := launchAsHadoop(t, t.TempDir(), "C", launch); got != long {
		t.Errorf("%d bytes of %d arrived", len(got), len(long))
	}
}

func TestCommandRefusesWhatCannotArrive(t *testing.T) {
	long := strings.Repeat("x", 121<<10)
	for _, c := range []struct {
		argv        []string
		name, value string
		want        string
	}{
		{nil, "A", "", "no command"},
		{[]string{""}, "A", "", "no command"},
		{[]string{"echo", "a\x00"}, "A", "", "the command line holds a NUL"},
		{[]string{"echo", long}, "A", "", "the limit is 120"},
		{[]string{"env"}, "A", "\x00", "the variable A holds a NUL"},
		{[]string{"env"}, "A", long, "the limit is 120"},
		{[]string{"env"}, "A B", "", "not a variable name"},
		{[]string{"env"}, "A\n", "", "not a variable name"},
		{[]string{"env"}, "", "", "not a variable name"},
		{[]string{"env"}, "HOME", "", "env HOME=VALUE"},
		{[]string{"env"}, "UID", "", "sets UID"},
	} {
		if _, err := client.Command(c.argv, map[string]string{c.name: c.value}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
