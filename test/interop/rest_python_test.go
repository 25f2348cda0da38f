package interop

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestYarnAPIClient(t *testing.T) {
	t.Parallel()
	cluster := stock.StartCluster(t, stock.Bobbin, 1, stock.Settings{
		"yarn.cluster.max-application-priority":         "10",
		"yarn.scheduler.capacity.root.queues":           "default,other",
		"yarn.scheduler.capacity.root.default.capacity": "75",
		"yarn.scheduler.capacity.root.other.capacity":   "25",
	})
	cluster.AwaitListening(t)
	stock.Output(t, stock.PythonWithAPIClient(t, "testdata/api_client.py", "http://"+cluster.WebAddress))
}
