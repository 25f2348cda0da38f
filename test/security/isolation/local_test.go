package isolation

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// listeningPorts are all of a process's, so that a new one is tried too.
func listeningPorts(t *testing.T, pid int) (ports []string) {
	proc, err := procfs.NewProc(pid)
	must(t, err)
	open, err := proc.FileDescriptorTargets()
	must(t, err)
	machine, err := procfs.NewDefaultFS()
	must(t, err)
	const listening = 0xa
	for range 3 { // a reading can skip a line while other sockets come and go
		sockets, err := machine.NetTCP() //nolint:staticcheck // netlink is faster, and is what is being tested
		must(t, err)
		for _, s := range sockets {
			if s.St == listening && slices.Contains(open, fmt.Sprintf("socket:[%d]", s.Inode)) {
				ports = append(ports, fmt.Sprint(s.LocalPort))
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// wantOwnerOnly sends each port a request that is at once HTTP and too long a frame, and wants an answer for the owner alone.
// Spark's service answers that with no bytes, so it is sent a request of its own.
func wantOwnerOnly(t *testing.T, owner, stranger string, ports []string, sparkPort string) {
	for _, port := range ports {
		request := `GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n`
		if port == sparkPort {
			body := encode(byte(3), int64(1), string(encode(byte(0), "application_1_0001", "1", int32(0))))
			request = strings.ReplaceAll(fmt.Sprintf(" % x", encode(int64(8+len(body)), body)), " ", `\x`)
		}
		for user, served := range map[string]bool{owner: true, stranger: false} {
			script := `exec 3<>/dev/tcp/127.0.0.1/$0 && echo connected; printf "$1" >&3; head -c1 <&3`
			said, _ := commandAs(t, user, "bash", "-c", script, port, request).Output() // a refusal may be a reset
			if answer, connected := strings.CutPrefix(string(said), "connected\n"); !connected || (answer != "") != served {
				t.Errorf("%s got %q from port %s", user, said, port)
			}
		}
	}
}

func TestDevServesOnlyItsOwner(t *testing.T) {
	needRoot(t)
	// What an earlier release left open is closed, and the directory that was named is left as it is.
	dir := stock.OpenDir(t)
	for _, name := range []string{"conf", "node-1", "resourcemanager"} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o755))
	}
	_, sparkPort, _ := net.SplitHostPort(stock.ReserveAddress(t, "127.0.0.1"))
	args := []string{
		"bash", "-c", `umask 0; exec "$@"`, "-", stock.Binary(t), "dev", "--dir", dir, "--conf", t.TempDir(), "--memory", "1g",
		"-Dyarn.nodemanager.aux-services=mapreduce_shuffle,spark_shuffle", "-Dspark.shuffle.service.port=" + sparkPort,
	}
	for _, key := range addressKeys {
		args = append(args, "-D"+key+"=127.0.0.1:0")
	}
	dev := stock.StartProcess(t, "dev", args...)
	defer func() { must(t, dev.Stop()) }()
	stock.Await(t, "dev to start", func() bool { return strings.Contains(dev.Log(), "export HADOOP_CONF_DIR") })

	ports := listeningPorts(t, dev.PID())
	if len(ports) != 9 {
		t.Errorf("it listens on %v; want five ports of the ResourceManager and four of the node", ports)
	}
	wantOwnerOnly(t, "root", "games", ports, sparkPort)
	check.Contains(t, dev.Log(), "serves only the user who started it", fmt.Sprint("the caller has uid ", credential(t, "games").Uid))

	found, _ := commandAs(t, "games", "find", dir, "-readable").Output()
	if string(found) != dir+"\n" {
		t.Errorf("another user can read:\n%s", found)
	}
}

func TestRunsPrivateClusterServesOnlyItsOwner(t *testing.T) {
	needRoot(t)
	temp := stock.OpenDir(t)
	run := stock.StartProcess(t, "run", "setpriv", "--reuid=games", "--regid=games", "--clear-groups", "--pdeathsig=keep",
		"env", "-C", "/", "-u", "HADOOP_CONF_DIR", "-u", "YARN_CONF_DIR", "TMPDIR="+temp, "bash", "-c", `umask 0; exec "$@"`, "-",
		stock.Binary(t), "run", "-Dbobbin.run.staging-dir="+temp+"/staging", "--file", "/etc/passwd", "--", "sh", "-c", "echo up $((6*7)); exec sleep 600")
	defer run.Stop() //nolint:errcheck // it ends as the signal does
	stock.Await(t, "the container to start", func() bool { return strings.Contains(run.Log(), "up 42") })

	ports := listeningPorts(t, run.PID())
	if len(ports) != 7 {
		t.Errorf("it listens on %v; want five ports of the ResourceManager and two of the node", ports)
	}
	wantOwnerOnly(t, "games", "root", ports, "")
	if found, _ := commandAs(t, "man", "find", temp, "-readable").Output(); string(found) != temp+"\n" {
		t.Errorf("another user can read:\n%s", found)
	}
}

func TestLocalClustersRefuseWhatTheyLack(t *testing.T) {
	for _, command := range []string{"dev", "run"} {
		for setting, advice := range map[string]string{
			"hadoop.security.authentication=kerberos": "-D hadoop.security.authentication=simple",
			"yarn.http.policy=HTTPS_ONLY":             "-D yarn.http.policy=HTTP_ONLY",
		} {
			cmd := stock.BobbinCommand(t, command, "-D", setting, "--", "true")
			cmd.Env = stock.EnvWithout("HADOOP_", "YARN_")
			wantRefusal(t, cmd, "serves only the user who starts it", advice)
		}
	}
}

func TestDevStartsFromAKerberizedSitesSettingsOnceItIsTold(t *testing.T) {
	s := newSite(t)
	s.useHTTPS(t, "a-password")
	s.writeSettings(t)
	stock.Output(t, stock.BobbinCommand(t, "dev", "--conf", s.conf,
		"-Dhadoop.security.authentication=simple", "-Dhadoop.http.authentication.type=simple", "-Dyarn.http.policy=HTTP_ONLY",
		"--", stock.Binary(t), "run", "-Dbobbin.run.staging-dir="+t.TempDir(), "true"))
}
