// Package spark runs Spark and its own shuffle client against the node's spark_shuffle.
package spark

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.Main(m) }

// A site is a cluster and a client of it.
type site struct {
	*stock.Cluster
	client *client.Client
}

func startSite(t *testing.T, nodes int, settings stock.Settings) site {
	t.Helper()
	cluster := stock.StartCluster(t, stock.Bobbin, nodes, settings)
	stock.ShowLogsOnFailure(t, cluster.Dir)
	cluster.AwaitListening(t)
	c := drive.Connect(t, cluster.ConfDir)
	return site{cluster, c}
}

var must = check.OK
