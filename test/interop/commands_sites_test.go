package interop

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin-cluster/bobbin/test/sim"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The parts of TestCommands that need other ResourceManagers, which they name with the generic options.

const fairCommandQueues = `<allocations>
  <queue name="etl"><weight>0.5</weight><minResources>1024 mb, 1 vcores</minResources><maxResources>4096 mb, 8 vcores</maxResources></queue>
  <queue name="team"><allowPreemptionFrom>false</allowPreemptionFrom><queue name="adhoc"/></queue>
</allocations>`

func (s *commandStory) readFairQueues(managers *stock.Managers) {
	file := filepath.Join(s.t.TempDir(), "fair-scheduler.xml")
	must(s.t, os.WriteFile(file, []byte(fairCommandQueues), 0o644))
	rm := managers.Start(s.t, stock.Settings{
		"yarn.resourcemanager.scheduler.class": fairScheduler,
		"yarn.scheduler.fair.allocation.file":  file,
	}, nil)
	s.names["FAIR"] = rm.Clients
	nodes := sim.New(sim.Addresses{Clients: rm.Clients, Masters: rm.Masters, Nodes: rm.Nodes})
	s.t.Cleanup(func() { must(s.t, nodes.Close()) })
	node, err := nodes.NewNode(yarn.Resources{MemoryMiB: 8192, VCores: 16})
	must(s.t, err)
	must(s.t, node.Register(s.t.Context()))
	s.await("queue -jt {FAIR} -status root.etl", `MaxResource : <memory : 4096`)
	s.same("queue -jt {FAIR} -list all", 0, `root.team.adhoc`)
	s.same("rmadmin -Dyarn.resourcemanager.admin.address="+rm.Admin+" -refreshQueues", 0, `^$`)
	s.names["LEAST_VCORES"], s.names["MOST_VCORES"] = "1", "8"
	if s.impl == stock.HadoopYARN { // whose ResourceManager sends the most as the least
		s.names["LEAST_VCORES"], s.names["MOST_VCORES"] = "8", "0"
	}
	s.differIn(underFair)
}

// failOverByHand needs no ZooKeeper. rm1 is never there.
func (s *commandStory) failOverByHand(managers *stock.Managers) {
	site := stock.Settings{
		"yarn.resourcemanager.ha.enabled":                    "true",
		"yarn.resourcemanager.ha.rm-ids":                     "rm1,rm2",
		"yarn.resourcemanager.ha.automatic-failover.enabled": "false",
		"yarn.resourcemanager.cluster-id":                    "test",
		"yarn.client.failover-sleep-base-ms":                 "10",
	}
	for _, id := range []string{"rm1", "rm2"} {
		site["yarn.resourcemanager.hostname."+id] = "127.0.0.1"
		for _, port := range []string{"", "scheduler.", "resource-tracker.", "admin.", "webapp."} {
			site["yarn.resourcemanager."+port+"address."+id] = stock.ReserveAddress(s.t, "127.0.0.1")
		}
	}
	managers.Start(s.t, site.With(stock.Settings{
		"yarn.resourcemanager.ha.id":                   "rm2",
		"yarn.scheduler.capacity.root.queues":          "manual",
		"yarn.scheduler.capacity.root.manual.capacity": "100",
	}), nil)
	var flags []string
	for key, value := range site {
		flags = append(flags, "-D", key+"="+value)
	}
	s.names["HA"] = strings.Join(flags, " ")

	s.await("rmadmin {HA} -getServiceState rm2", `standby`)
	s.same("rmadmin {HA} -getServiceState rm2", 0, `^standby\n$`)
	s.same("rmadmin {HA} -transitionToActive rm2", 255, `^$`) // for all that it can tell, rm1 is active
	s.succeed("rmadmin {HA} -transitionToActive --forceactive rm2")
	s.same("rmadmin {HA} -getServiceState rm2", 0, `^active\n$`)
	s.same("rmadmin {HA} -transitionToActive rm2 --forceactive", 0, `^$`)
	s.same("rmadmin {HA} -transitionToActive rm1", 255, `^$`)
	s.same("rmadmin {HA} -checkHealth rm2", 0, `^$`)
	s.same("rmadmin {HA} -checkHealth rm1", 255, `^$`)
	s.same("rmadmin {HA} -refreshQueues", 0, `^$`)
	s.same("queue {HA} -list all", 0, `root.manual`)
	s.differIn(underHA)
	s.succeed("rmadmin {HA} -transitionToStandby rm2")
	s.same("rmadmin {HA} -getServiceState rm2", 0, `^standby\n$`)
}

func (s *commandStory) failOverByElection() {
	cluster := stock.StartHACluster(s.t, stock.HAOptions{Settings: stock.Settings{"yarn.client.failover-sleep-base-ms": "10", "bobbin.store.etcd.lease-secs": "60"}})
	s.names["HA"] = "-conf " + filepath.Join(cluster.ConfDir, "yarn-site.xml")
	active, standby := cluster.AwaitRoles(s.t)
	s.names["ACTIVE"], s.names["STANDBY"] = active.ID, standby.ID

	s.same("rmadmin {HA} -getServiceState {ACTIVE}", 0, `^active\n$`)
	s.same("rmadmin {HA} -getServiceState {STANDBY}", 0, `^standby\n$`)
	s.same("rmadmin {HA} -getServiceState rm3", 255, `^$`)
	s.same("rmadmin {HA} -getServiceState", 255, `^$`)
	s.same("rmadmin {HA} -checkHealth {STANDBY}", 0, `^$`)
	s.same("rmadmin {HA} -refreshQueues", 0, `^$`)
	s.same("queue {HA} -list all", 0, `1 queues were found`)
	s.same("rmadmin {HA} -transitionToStandby {ACTIVE}", 255, `^$`)
	s.same("rmadmin {HA} -transitionToActive --forcemanual {STANDBY}", 255, `^$`)
	s.same("rmadmin {HA} -transitionToActive --forcemanual --forceactive {STANDBY}", 255, `^$`)
	s.same("rmadmin {HA} -transitionToActive --forcemanual {ACTIVE}", 0, `^$`)
	s.succeed("rmadmin {HA} -transitionToStandby --forcemanual {ACTIVE}")
	s.succeed("application {HA} -list") // through the election, if that has begun
	standby.AwaitActive(s.t)
	s.same("rmadmin {HA} -getServiceState {STANDBY}", 0, `^active\n$`)
	active.Kill()
	s.differIn(underHA)
}
