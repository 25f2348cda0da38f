package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

const configTestSite = `<configuration>
<property><name>yarn.resourcemanager.hostname</name><value>localhost</value></property>
<property><name>fs.s3a.secret.key</name><value>hunter2</value></property>
<property><name>yarn.admin.acl</name><value> admins</value></property>
<property><name>yarn.nodemanager.aux-service</name><value>x</value></property>
</configuration>`

// runConfigCommand runs `bobbin config` on configTestSite, whose directory it leaves out of the output.
func runConfigCommand(t *testing.T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte(configTestSite), 0o644); err != nil {
		t.Fatal(err)
	}
	var out, errOut strings.Builder
	root := &cli.Command{Commands: []*cli.Command{configCommand()}, Writer: &out, ErrWriter: &errOut}
	setConventions(root)
	root.ExitErrHandler = func(context.Context, *cli.Command, error) {}
	err = root.Run(t.Context(), append([]string{"bobbin", "config", "--conf", dir}, args...))
	return strings.ReplaceAll(out.String(), dir+"/", ""), strings.ReplaceAll(errOut.String(), dir+"/", ""), err
}

func TestConfigLists(t *testing.T) {
	stdout, stderr, err := runConfigCommand(t, "-D", "title=\x1b[2J")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"yarn.resourcemanager.hostname = localhost  # yarn-site.xml:2",
		"yarn.resourcemanager.address = localhost:8032  # default",
		"fs.s3a.secret.key = ********  # yarn-site.xml:3, not used by Bobbin",
		`yarn.admin.acl = " admins"  # yarn-site.xml:4`,
		`title = "\x1b[2J"  # -D, not used by Bobbin`,
	} {
		if !slices.Contains(strings.Split(stdout, "\n"), want) {
			t.Errorf("no line %q in:\n%s", want, stdout)
		}
	}
	if want := `warning: yarn-site.xml:5: unknown key "yarn.nodemanager.aux-service"; the nearest is "yarn.nodemanager.aux-services"` + "\n"; stderr != want {
		t.Errorf("stderr is %q; want %q", stderr, want)
	}
}

func TestConfigListsJSONDespiteACycle(t *testing.T) {
	stdout, _, err := runConfigCommand(t, "--json", "-D", "a=${b}", "-D", "b=${a}")
	if err == nil || !strings.Contains(err.Error(), "cycle") {
		t.Errorf("got %v; want a cycle", err)
	}
	var rows []shownSetting
	if err := json.Unmarshal([]byte(stdout), &rows); err != nil {
		t.Fatal(err)
	}
	want := shownSetting{Key: "fs.s3a.secret.key", Value: "********", Origin: "yarn-site.xml:3", File: "yarn-site.xml", Line: 3, Masked: true}
	if !slices.Contains(rows, want) {
		t.Errorf("no %+v in:\n%s", want, stdout)
	}
}

func TestConfigPrintsOneValue(t *testing.T) {
	for args, want := range map[string]string{
		"yarn.resourcemanager.address": "localhost:8032\n",
		"yarn.admin.acl":               " admins\n",
		"fs.s3a.secret.key":            "hunter2\n",
		"a -D a=1,2":                   "1,2\n",
		"a -D a=1 --json":              "{\n  \"key\": \"a\",\n  \"value\": \"1\",\n  \"origin\": \"-D\",\n  \"used\": false\n}\n",
	} {
		if got, _, err := runConfigCommand(t, strings.Fields(args)...); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", args, got, err, want)
		}
	}
}

func TestConfigExplainsAMissingKey(t *testing.T) {
	for args, want := range map[string]string{
		"yarn.resourcemanager.adress":    `the nearest is "yarn.resourcemanager.address"`,
		"fs.s3a.secret.ky":               `the nearest is "fs.s3a.secret.key"`,
		"cpu-vcores":                     `the nearest is "yarn.nodemanager.resource.cpu-vcores"`,
		"yarn.resourcemanager.bind-host": "is not set",
		"a b":                            "at most one KEY",
	} {
		if stdout, _, err := runConfigCommand(t, strings.Fields(args)...); stdout != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %q, %v; want an error with %q", args, stdout, err, want)
		}
	}
}

func TestConfigWithholdsASecretOfASiteWithKerberos(t *testing.T) {
	args := []string{"-D", "hadoop.security.authentication=kerberos", "fs.s3a.secret.key"}
	if got, _, err := runConfigCommand(t, args...); got != "" || err == nil || !strings.Contains(err.Error(), "--reveal") {
		t.Errorf("got %q, %v; want a refusal", got, err)
	}
	if got, _, err := runConfigCommand(t, append(args, "--reveal")...); got != "hunter2\n" || err != nil {
		t.Errorf("with --reveal, got %q, %v", got, err)
	}
}

func TestConfigShowsWhatIsWrongWithQueues(t *testing.T) {
	for setting, want := range map[string]string{
		"capacty=100": `the nearest is "yarn.scheduler.capacity.root.default.capacity"`,
		"state=OFF":   "would refuse these settings:\n-D: yarn.scheduler.capacity.root.default.state is \"OFF\": want RUNNING or STOPPED",
	} {
		stdout, stderr, err := runConfigCommand(t, "-D", "yarn.scheduler.capacity.root.default."+setting)
		if err != nil || stdout == "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: %v, with %d bytes listed and the warnings\n%s", setting, err, len(stdout), stderr)
		}
	}
}

func TestConfigUnderHA(t *testing.T) {
	flags := []string{"-D", "yarn.resourcemanager.ha.enabled=true", "-D", "yarn.resourcemanager.ha.rm-ids=a", "-D", "yarn.resourcemanager.hostname.a=127.0.0.2"}
	stdout, _, err := runConfigCommand(t, flags...)
	for _, want := range []string{"address.a = 127.0.0.2:8032  # default\n", "hostname.a = 127.0.0.2  # -D\n", "hostname = localhost  # yarn-site.xml:2, not used"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("%q is missing (%v):\n%s", want, err, stdout)
		}
	}
	if _, stderr, err := runConfigCommand(t, append(flags, clientKey)...); !strings.Contains(stderr, "ask for "+clientKey+".ID") {
		t.Errorf("got %q, %v", stderr, err)
	}
}
