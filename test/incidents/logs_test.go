package incidents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Spark application fails with exit code 12. The cause lies in the middle of a huge driver log: a
// StackOverflowError in the thread that asks for executors, after it asked for 16,000 of them.
func TestTheCauseIsFoundInAHugeLog(t *testing.T) {
	const (
		chatter = "26/01/02 03:04:05 INFO YarnAllocator: Container request (host: Any, capability: <memory:20480, vCores:8>)"
		cause   = `Exception in thread "Reporter" java.lang.StackOverflowError`
	)
	half := 100 << 20
	if os.Getenv("BOBBIN_SOAK") == "1" {
		half = 2 << 30
	}
	lines := half / (len(chatter) + 1)
	cluster := stock.StartCluster(t, stock.Bobbin, 1, stock.FineSizes)
	app := startPuppet(t, cluster, "SPARK",
		"-server -Xmx512m org.apache.spark.deploy.yarn.ApplicationMaster --class org.example.Job --jar file:/job.jar",
		fmt.Sprintf(`chatter() { yes '%s' | head -n %d; }
{ chatter; echo '%s'; printf '\tat scala.collection.MapLike.keysIterator(MapLike.scala:%%d)\n' {1..1024}; chatter; } >&2
exit 12`, chatter, lines, cause))

	app.master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 20480, VCores: 8}, Count: 16_000})
	for ctx, granted := patiently(t), false; !granted; {
		news, err := app.master.Next(ctx)
		must(t, err)
		granted = len(news.Granted) > 0
	}
	app.letGo()
	stock.Await(t, "the application to fail", func() bool {
		report, err := app.client.Application(t.Context(), app.id)
		must(t, err)
		return report.FinalStatus == yarn.FinalFailed
	})

	why := cluster.Why(t, app.id.String())
	told := fmt.Sprintf("%+v", why)
	for _, phrase := range []string{"Spark driver", "status 12 is the program's own", "reporter thread", "spark.dynamicAllocation.maxExecutors"} {
		if !strings.Contains(strings.ToLower(told), strings.ToLower(phrase)) {
			t.Errorf("nothing says %q", phrase)
		}
	}
	if !strings.Contains(strings.ReplaceAll(told, ",", ""), "16000") && !strings.Contains(strings.ReplaceAll(told, ",", ""), "15999") {
		t.Error("nothing notes the demand")
	}
	offset := int64(lines * (len(chatter) + 1))
	if len(why.Findings) == 0 || !slices.ContainsFunc(why.Findings[0].Quotes, func(q explain.Quote) bool {
		return q.File == "stderr" && q.Offset == offset && strings.HasPrefix(q.Text, cause+"\n\tat scala")
	}) {
		t.Errorf("the first finding does not quote stderr at %d", offset)
	}
	if t.Failed() {
		t.Log(told)
	}
}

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
