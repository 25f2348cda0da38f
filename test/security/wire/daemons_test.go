package wire

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// A manager is a ResourceManager with one node, and the addresses of its ports that take tickets.
type manager struct {
	*testcluster.Cluster
	clients, admin, nodes string
}

func startRM(t *testing.T, site stock.Settings) manager {
	cluster := testcluster.Start(t, site)
	address := func(name string) string { return drive.Setting(t, cluster.ConfDir, "yarn.resourcemanager."+name) }
	return manager{cluster, address("address"), address("admin.address"), address("resource-tracker.address")}
}

func TestDaemonsLiveThroughTheirTicketsEndAndAKDCOutage(t *testing.T) {
	t.Parallel()
	const life = 3 * time.Second
	k, nodeWeb := stock.StartKDC(t, ""), stock.ReserveAddress(t, "127.0.0.1")
	site := k.Site(t).With(stock.Settings{"hadoop.rpc.protection": "privacy", "yarn.nodemanager.webapp.address": nodeWeb})
	k.Admin(t, fmt.Sprintf("modprinc -maxlife %v nm/localhost", life))
	rm, alice := startRM(t, site), siteOf(t, "", k).TicketCache(k.Kinit(t, "alice", "-S", "rm/localhost"))
	nodeIsReady := func() bool {
		response, err := http.Get("http://" + nodeWeb + "/api/v1/ready")
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode == http.StatusOK
	}

	k.Server().Kill()
	outage := time.Now()
	stock.Await(t, "heartbeats to go on past the ticket's end", func() bool { return time.Since(outage) > life && nodeIsReady() })

	rm.StopRM()
	stock.Await(t, "the node to miss the ResourceManager", func() bool { return !nodeIsReady() })
	rm.StartRM()
	client := dial(t, ipc.ClientConfig{Address: rm.clients, Login: alice, Protection: sasl.Protections{sasl.Privacy}})
	stock.Await(t, "the ResourceManager to serve without a KDC", func() bool {
		_, err := protocol.GetMetrics.Call(t.Context(), client, &pb.Empty{})
		return err == nil
	})
	if nodeIsReady() {
		t.Error("the node got in without a valid ticket")
	}
	k.Restart(t)
	stock.Await(t, "the node to log in again", nodeIsReady)
}
