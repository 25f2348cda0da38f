package incidents

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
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
