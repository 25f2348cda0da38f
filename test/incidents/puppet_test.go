package incidents

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A puppet is an application whose AM is a script named java. The test makes the AM's calls, with its token.
type puppet struct {
	id     yarn.ApplicationID
	client *client.Client
	master *client.Master // registered
	// letGo has the script go on to its last act.
	letGo func()
}

func startPuppet(t *testing.T, cluster *stock.Cluster, kind, arguments, lastAct string) puppet {
	t.Helper()
	cluster.AwaitListening(t)
	dir := stock.OpenDir(t)
	java, tokens := filepath.Join(dir, "java"), filepath.Join(dir, "tokens")
	gate, letGo := closedGate(t)
	must(t, os.WriteFile(java, fmt.Appendf(nil, "#!/bin/bash\ncp \"$HADOOP_TOKEN_FILE_LOCATION\" %[1]s.new && mv %[1]s.new %[1]s\nflock -s %s true\n%s\n",
		tokens, gate, lastAct), 0o755))
	c := drive.Connect(t, cluster.ConfDir)
	id := drive.Submit(t, c, yarn.Submission{
		Type: kind, AMSize: yarn.Resources{MemoryMiB: 1024, VCores: 1}, MaxAttempts: 1,
		AMLaunch: yarn.LaunchContext{Commands: []string{java, arguments, "1> <LOG_DIR>/stdout 2> <LOG_DIR>/stderr"}},
	})
	stock.Await(t, "the AM to hand over its token", func() bool {
		_, err := os.Stat(tokens)
		return err == nil
	})
	t.Setenv("HADOOP_TOKEN_FILE_LOCATION", tokens)
	master, err := client.NewMaster(client.Config{Dir: cluster.ConfDir})
	must(t, err)
	t.Cleanup(func() { must(t, master.Close()) })
	_, err = master.Register(t.Context(), yarn.Endpoint{})
	must(t, err)
	return puppet{id, c, master, letGo}
}

// closedGate makes a file on which flock waits, at no cost, until open is called or the test ends.
func closedGate(t *testing.T) (path string, open func()) {
	t.Helper()
	gate, err := os.Create(filepath.Join(stock.OpenDir(t), "gate"))
	must(t, err)
	open = func() { _ = gate.Close() }
	t.Cleanup(open)
	must(t, syscall.Flock(int(gate.Fd()), syscall.LOCK_EX))
	return gate.Name(), open
}
