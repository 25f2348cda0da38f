package daemons

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestDevEndsAsItsCommandDoes(t *testing.T) {
	dev := start(t, "dev", "--", "sh", "-c", `ls "$HADOOP_CONF_DIR"/yarn-site.xml; exit 7`)
	dev.wantEnd(7, `(?m)^/.*/conf/yarn-site.xml$`)
	if _, err := os.Stat(filepath.Dir(dev.await(`export HADOOP_CONF_DIR=(.*)`)[0])); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the temporary directory: %v", err)
	}

	start(t, "dev", "sh", "-c", "kill -9 $$").wantEnd(137, "")
	start(t, "dev", "--", "no-such-program").wantEnd(127, "no-such-program")
	start(t, "dev", "--", "/etc/passwd").wantEnd(126, "permission denied")
	start(t, "dev", "echo", "--", "a").wantEnd(0, "(?m)^-- a$")
	start(t, "dev", "--nodes", "0").wantEnd(2, "--nodes is from 1")
	start(t, "dev", "--memory", "lots").wantEnd(2, "--memory")
	start(t, "dev", "--memory", "64m", "--", "true").wantEnd(1, "doesn't satisfy minimum allocations")
	start(t, "dev", "--dir", filepath.Join(t.TempDir(), "it's"), "--", "true").wantEnd(1, "would break containers' commands")
}

func TestDevPassesOnARequestToStopAndCleansUp(t *testing.T) {
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		if signal.Ignored(s) {
			continue // under nohup, so is bobbin
		}
		// Ctrl-C is the command's business. It repeats the request, as the timeout command would.
		dev := start(t, "dev", "--", "sh", "-c",
			`trap 'kill -$0 $PPID; exit 9' $0; kill -INT $PPID; "$1" run true && echo waiting; while sleep 0.05; do :; done`, strconv.Itoa(int(s)), stock.Binary(t))
		dev.await("(?m)^waiting$")
		if status := dev.signal(s); status != 9 {
			t.Errorf("after %v, the status is %d", s, status)
		}
		if _, err := os.Stat(filepath.Dir(dev.await(`export HADOOP_CONF_DIR=(.*)`)[0])); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("after %v, the temporary directory: %v", s, err)
		}
	}
}

func TestDevInheritsNothingStale(t *testing.T) {
	const key = "yarn.resourcemanager.address"
	site, dir := t.TempDir(), t.TempDir()
	conf := filepath.Join(dir, "conf")
	must(t, os.WriteFile(filepath.Join(site, "hdfs-site.xml"), []byte("<configuration/>"), 0o644))
	wanted := stock.ReserveAddress(t, "127.0.0.1")
	holder, err := net.Listen("tcp", wanted)
	must(t, err)
	start(t, "dev", "--dir", dir, "--conf", site, "-D"+key+"="+wanted, "--memory", "64g", "true").wantEnd(0, "")
	must(t, holder.Close())

	start(t, "config", "--conf", conf, "yarn.nodemanager.resource.memory-mb").wantEnd(0, "^-1\n$")
	start(t, "dev", "--dir", dir, "--conf", conf, stock.Binary(t), "config", key).wantEnd(0, "(?m)^"+wanted+"$")
	start(t, "dev", "--dir", dir, "--conf", conf, "test", "-f", conf+"/hdfs-site.xml").wantEnd(0, "")
	start(t, "dev", "--dir", dir, "--conf", t.TempDir(), "test", "!", "-L", conf+"/hdfs-site.xml").wantEnd(0, "")
}

func TestDevTakesAPortOnlyIfItIsFree(t *testing.T) {
	const key = "yarn.resourcemanager.address"
	addressUnderDev := func(configured string) string {
		dev := start(t, "dev", "-D", key+"="+configured, "--", stock.Binary(t), "config", key)
		dev.wantEnd(0, "")
		return dev.await(`(?m)^(127\.0\.0\.1:[1-9]\d*)$`)[0]
	}
	if free := stock.ReserveAddress(t, "127.0.0.1"); addressUnderDev(free) != free {
		t.Errorf("%s was free, but not taken", free)
	}
	if taken := occupiedAddress(t); addressUnderDev(taken) == taken {
		t.Errorf("%s was taken twice", taken)
	}
}

func TestDevServesUntilItIsStopped(t *testing.T) {
	site, dir := t.TempDir(), filepath.Join(t.TempDir(), "my cluster")
	must(t, os.WriteFile(filepath.Join(site, "hdfs-site.xml"), []byte("<configuration/>"), 0o644))
	conf := filepath.Join(dir, "conf")
	startDev := func() (*process, *client.Client) {
		dev := start(t, "dev", "--dir", dir, "--conf", site, "--nodes", "3", "--memory", "1g", "--vcores", "2")
		dev.await(regexp.QuoteMeta("export HADOOP_CONF_DIR='" + conf + "'\n"))
		return dev, drive.Connect(t, conf)
	}

	dev, c := startDev()
	nodes, err := c.Nodes(t.Context())
	must(t, err)
	if len(nodes) != 3 || nodes[2].Capacity != (yarn.Resources{MemoryMiB: 1024, VCores: 2}) {
		t.Errorf("the nodes are %+v", nodes)
	}
	if _, err := os.Stat(filepath.Join(conf, "hdfs-site.xml")); err != nil {
		t.Error(err)
	}
	run := start(t, "run", "--conf", conf, "--", "sh", "-c", "echo uid $(id -u) pid $$; exec sleep 1000")
	found := run.await(`uid (\d+) pid (\d+)`)
	id, err := yarn.ParseApplicationID(run.await(`(application_\d+_\d+)`)[0])
	must(t, err)

	if status := dev.signal(syscall.SIGINT); status != 0 {
		t.Errorf("after SIGINT, the status is %d", status)
	}
	run.signal(syscall.SIGKILL)
	if _, err := os.Stat("/proc/" + found[1]); found[0] != strconv.Itoa(os.Getuid()) || err == nil {
		t.Errorf("the container ran as %s, and looking for its process gave %v", found[0], err)
	}

	_, c = startDev()
	if report, err := c.Application(t.Context(), id); err != nil || report.State != yarn.ApplicationKilled {
		t.Errorf("the next cluster has the application as %s, %v", report.State, err)
	}
}
