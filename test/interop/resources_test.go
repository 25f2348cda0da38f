package interop

import (
	"encoding/base64"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/node"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// TestHadoopReadsTypesLabelsAndWarnings gives one allocate reply to clients whose settings know its types, and do not.
func TestHadoopReadsTypesLabelsAndWarnings(t *testing.T) {
	classpath := stock.Compile(t, "java/resources")
	plain := yarn.Resources{MemoryMiB: 1024, VCores: 2}
	size := plain.Plus(yarn.Resources{Custom: yarn.Custom(map[string]int64{"disk": 5 << 30, "yarn.io/gpu": 3})})
	signed := token.Container{Resources: size, Label: "fast"}.Sign(token.NewKey(1), "")
	reply := &pb.AllocateResponse{
		AllocatedContainers: []*pb.Container{pb.FromContainer(yarn.Container{Size: size, Token: signed})},
		UpdatedNodes:        []*pb.NodeReport{pb.FromNodeReport(yarn.NodeReport{Label: "fast"})},
		Preempt:             pb.NegotiablePreemption([]yarn.ContainerID{{Sequence: 8}}, plain, 4),
	}
	reply.Preempt.StrictContract = pb.StrictPreemption([]yarn.ContainerID{{Sequence: 7}}).StrictContract
	encoded, err := proto.Marshal(reply)
	must(t, err)

	for _, c := range []struct {
		types, shown string
		sentBack     yarn.Resources
	}{
		{"", "<memory:1024, vCores:2>", plain},
		{settingXML("yarn.resource-types", "disk,yarn.io/gpu,unused") + settingXML("yarn.resource-types.disk.units", "Gi"),
			"<memory:1024, vCores:2, disk: 5Gi, yarn.io/gpu: 3>", size},
	} {
		files := settingsFiles{}
		if c.types != "" {
			files["resource-types.xml"] = settingsXML(c.types)
		}
		output := stock.Output(t, classpath.With(files.write(t)).Java(t, "ReadResources", base64.StdEncoding.EncodeToString(encoded)))
		rest, ok := strings.CutPrefix(output, "size "+c.shown+"\ntoken true fast true\nstrict 7\nnegotiable 8\ninstead 4 of 1024 on *\nnode [fast]\n")
		if !ok {
			t.Fatalf("Hadoop read:\n%s", output)
		}
		var back pb.Resource
		wire, err := base64.StdEncoding.DecodeString(rest)
		if err := errors.Join(err, proto.Unmarshal(wire, &back), back.Check()); err != nil || back.Yarn() != c.sentBack {
			t.Errorf("Hadoop sent back %v (%v), want %v", &back, err, c.sentBack)
		}
	}
}

func TestHadoopTakesANodesTypesAndLabel(t *testing.T) {
	t.Parallel()
	cluster := stock.StartCluster(t, stock.HadoopYARN, 0, stock.Settings{
		"yarn.resource-types":                         "disk",
		"yarn.resource-types.disk.units":              "G",
		"yarn.scheduler.capacity.resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
		"yarn.node-labels.enabled":                    "true",
		"yarn.node-labels.configuration-type":         "distributed",
		"yarn.node-labels.fs-store.root-dir":          t.TempDir(),
	})
	cluster.AwaitListening(t)
	settings, err := config.Load(config.Options{Dir: cluster.ConfDir, Overrides: []string{
		"hadoop.tmp.dir=" + t.TempDir(), "yarn.nodemanager.address=127.0.0.1:0", "yarn.nodemanager.webapp.address=127.0.0.1:0",
		"yarn.nodemanager.resource-type.disk=2T",
		"yarn.nodemanager.node-labels.provider=config",
		"yarn.nodemanager.node-labels.provider.configured-node-partition=fast",
		"yarn.nodemanager.node-labels.resync-interval-ms=200",
	}})
	must(t, err)
	own, err := settings.Node()
	must(t, err)
	n, err := node.Start(node.Options{Settings: own, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), RunAsCaller: true})
	must(t, err)
	defer func() { must(t, n.Close()) }()
	c := drive.Connect(t, cluster.ConfDir)
	await := func(label string) {
		stock.Await(t, "the node, with its disk and the label "+label, func() bool {
			nodes, _ := c.Nodes(t.Context(), yarn.NodeRunning)
			return len(nodes) == 1 && nodes[0].Capacity.Custom.Amount("disk") == 2e12 && nodes[0].Label == label
		})
	}

	await("") // Hadoop refuses the label until the cluster has it
	address, _, err := settings.Lookup("yarn.resourcemanager.admin.address")
	must(t, err)
	admin := ipc.NewClient(ipc.ClientConfig{Address: address.Text, Protocol: protocol.Admin, User: "admin"})
	defer func() { must(t, admin.Close()) }()
	stock.Await(t, "the admin port", func() bool {
		_, err := protocol.AddLabels.Call(t.Context(), admin, &pb.AddLabelsRequest{NodeLabels: []*pb.NodeLabel{{Name: new("fast")}}})
		return err == nil
	})
	await("fast")
}
