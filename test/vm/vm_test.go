package vm

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"syscall"
	"testing"
)

func TestMachine(t *testing.T) {
	t.Run("not selected", func(t *testing.T) {
		if Inside() {
			t.Error("the VM ran more than the test that asked for it")
		}
	})
	t.Run("it's (all) there", func(t *testing.T) {
		if !Run(t) {
			return
		}
		_, err := user.Lookup("nobody")
		must(t, err)
		cmd := exec.Command("/bin/bash", "-c", "id -un >/tmp/who && /bin/cat /tmp/who /sys/fs/cgroup/cgroup.controllers")
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534}}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), "nobody\n") || !strings.Contains(string(out), "memory") {
			t.Errorf("got %q, %v; want nobody, then the cgroup controllers", out, err)
		}
		must(t, os.Mkdir("/sys/fs/cgroup/mine", 0o755))
		interfaces, err := net.Interfaces()
		if err != nil || len(interfaces) != 1 || interfaces[0].Flags&net.FlagUp == 0 {
			t.Errorf("got interfaces %v, %v; want loopback alone, and up", interfaces, err)
		}
	})
}

func TestVerdict(t *testing.T) {
	const passed = "--- PASS: TestA (0.01s)\n"
	for output, want := range map[string]string{
		passed + "PASS\n\nvm: exit status 0\n": "",
		"":                                     "stopped",
		passed:                                 "stopped",
		passed + "\nvm: exit status 1\n":       "failed",
		"PASS\n\nvm: exit status 0\n":          "did not run",
		"--- PASS: TestAB (0s)\n\nvm: exit status 0\n":               "did not run",
		passed + "    --- SKIP: TestA/b (0s)\n\nvm: exit status 0\n": "skipped",
	} {
		if err := verdict("TestA", output); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("verdict of %q is %v, want %q", output, err, want)
		}
	}
}
