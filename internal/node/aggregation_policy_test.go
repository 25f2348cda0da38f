package node

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const policies = "org.apache.hadoop.yarn.server.nodemanager.containermanager.logaggregation."

func TestPatternsAndPolicies(t *testing.T) {
	every := map[string]string{"1/stdout": "am\n", "2/stdout": "good\n", "3/stdout": "bad\n", "3/gc.log": "gc\n"}
	for name, c := range map[string]struct {
		site  config.LogPolicy
		asked *pb.LogAggregationContext
		want  []string
		says  string
	}{
		"the site's": {site: config.MasterLogs, want: []string{"1/stdout"}},
		"its own":    {config.NoLogs, &pb.LogAggregationContext{LogAggregationPolicyClassName: new(policies + "FailedContainerLogAggregationPolicy")}, []string{"3/gc.log", "3/stdout"}, ""},
		"none":       {site: config.NoLogs, says: "no more logs"},
		"unknown":    {config.NoLogs, &pb.LogAggregationContext{LogAggregationPolicyClassName: new("com.example.Mine")}, slices.Collect(maps.Keys(every)), `"com.example.Mine" is not one`},
		"patterns":   {asked: &pb.LogAggregationContext{IncludePattern: new("out|log"), ExcludePattern: new("^std")}, want: []string{"3/gc.log"}},
		"lookahead":  {asked: &pb.LogAggregationContext{IncludePattern: new("^(?!gc)")}, want: slices.Collect(maps.Keys(every)), says: "was ignored"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newUploadRig(t)
			r.settings.Aggregation.Policy, r.asked = c.site, c.asked
			r.startNode()
			r.run("echo am", 0)
			r.run("echo good", 0)
			r.run("echo bad; echo gc >gc.log; exit 1", 1)
			must(t, r.node.Close()) // the verdicts must last
			r.startNode()
			r.finish()
			want := maps.Clone(every)
			maps.DeleteFunc(want, func(key, _ string) bool { return !slices.Contains(c.want, key) })
			r.mustConclude(min(len(want), 1), want)
			r.awaitReport("SUCCEEDED", c.says)
			if len(want) == 0 {
				r.mustSay("/api/v1/applications/"+app.String()+"/logs", http.StatusNotFound, "uploaded no logs")
			}
		})
	}
}

func TestWhatEachPolicyTakes(t *testing.T) {
	// In order: the AM with status 0, and then tasks with 0, 1, 143, -104 and -109.
	for policy, want := range map[config.LogPolicy]string{
		"": "yyyyyy", config.AllLogs: "yyyyyy", config.NoLogs: "------", config.MasterLogs: "y-----", config.MasterOrFailedLogs: "y-y-yy",
		config.FailedLogs: "--y-yy", config.FailedOrKilledLogs: "--yyyy", config.SampledLogs: "y-yyyy", config.LimitedLogs: "yyyyy-",
	} {
		got := []byte("------")
		for i, status := range []yarn.ExitStatus{0, 0, 1, 143, yarn.ExitPhysicalMemory, yarn.ExitLogsTooLarge} {
			grant := &pb.ContainerTokenIdentifier{ContainerId: pb.FromContainerID(yarn.ContainerID{Attempt: attempt, Sequence: 2})}
			if i == 0 {
				grant.ContainerType = pb.ContainerType_CONTAINER_TYPE_APPLICATION_MASTER.Enum()
			}
			if wantsLogs(config.Aggregation{Policy: policy, PolicyParameters: "SR:0,MIN:0"}, grant, status) {
				got[i] = 'y'
			}
		}
		if string(got) != want {
			t.Errorf("%s takes %s, want %s", policy, got, want)
		}
	}
	for parameters, want := range map[string]int{"": 20 + 16, "SR:0.5,MIN:50": 50 + 25, "SR:7,MIN:x": 20 + 16, "SR:1": 100} {
		got := 0
		for task := range int64(100) {
			if isSampled(yarn.ContainerID{Sequence: task + 2}, parameters) {
				got++
			}
		}
		if got != want {
			t.Errorf("%q takes %d of 100 tasks, want %d", parameters, got, want)
		}
	}
}
