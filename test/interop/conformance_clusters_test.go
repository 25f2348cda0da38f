package interop

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// hurriedTimers let cases see expiry and key rolls. Hadoop wants more than three expiry periods
// between rolls. The other cases get a cluster with the usual timers, which no stall can trip.
var hurriedTimers = stock.Settings{
	"yarn.am.liveness-monitor.expiry-interval-ms":                            "10000",
	"yarn.nm.liveness-monitor.expiry-interval-ms":                            "10000",
	"yarn.resourcemanager.rm.container-allocation.expiry-interval-ms":        "10000",
	"yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs":     "31",
	"yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs":        "31",
	"yarn.resourcemanager.container-tokens.master-key-rolling-interval-secs": "31",
}

// strictLimits turn on the checks that are off elsewhere.
var strictLimits = stock.Settings{
	"yarn.nodemanager.vmem-check-enabled":                         "true",
	"yarn.nodemanager.container-log-monitor.enable":               "true",
	"yarn.nodemanager.container-log-monitor.interval-ms":          "1000",
	"yarn.nodemanager.container-log-monitor.dir-size-limit-bytes": "1000000",
}

// startManagedCluster starts the cluster of Administration.java, which edits its files.
func startManagedCluster(t *testing.T, makers stock.Makers) *stock.Cluster {
	t.Helper()
	dir := stock.OpenDir(t)
	for name, content := range map[string]string{
		"include":     "",
		"exclude.xml": "<hosts/>",
		"rack.sh":     "#!/bin/sh\nfor host; do echo /rack-$host; done\n",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	cluster := makers.Start(t, 2, stock.Settings{
		"yarn.resourcemanager.nodes.include-path":    filepath.Join(dir, "include"),
		"yarn.resourcemanager.nodes.exclude-path":    filepath.Join(dir, "exclude.xml"),
		"net.topology.script.file.name":              filepath.Join(dir, "rack.sh"),
		"yarn.node-labels.enabled":                   "true",
		"yarn.node-labels.fs-store.root-dir":         filepath.Join(dir, "labels"),
		"yarn.admin.acl":                             "alice operators",
		"yarn.cluster.max-application-priority":      "1",
		"hadoop.user.group.static.mapping.overrides": "alice=staff;bob=staff,operators;carol=staff",
	})
	cluster.AllowDecommissioning()
	return cluster
}

// startTenantsCluster starts the cluster of Tenants.java: one node of 8 GB, with ACLs and preemption on.
func startTenantsCluster(t *testing.T, makers stock.Makers) *stock.Cluster {
	t.Helper()
	const preemption = "yarn.resourcemanager.monitor.capacity.preemption."
	settings := stock.Settings{
		"yarn.nodemanager.resource.memory-mb":           "8192",
		"yarn.acl.enable":                               "true",
		"yarn.admin.acl":                                "ops",
		"hadoop.user.group.static.mapping.overrides":    "alice=staff;bob=staff;carol=guests;dave=leads;erin=guests;ops=staff",
		"yarn.cluster.max-application-priority":         "10",
		"yarn.resourcemanager.scheduler.monitor.enable": "true",
		preemption + "monitoring_interval":              "200",
		preemption + "max_wait_before_kill":             "2000",
		preemption + "natural_termination_factor":       "1",
		preemption + "total_preemption_per_round":       "1",
	}
	for key, value := range map[string]string{
		"queues":                  "default,team,closed",
		"acl_submit_applications": " ",
		"acl_administer_queue":    " ",

		"default.capacity":                "50",
		"default.user-limit-factor":       "2",
		"default.acl_submit_applications": "*",

		"team.capacity":                "50",
		"team.maximum-capacity":        "75",
		"team.queues":                  "etl,adhoc",
		"team.acl_submit_applications": " staff",
		"team.acl_administer_queue":    " leads",

		"team.etl.capacity":                     "3w",
		"team.etl.default-application-priority": "2",
		"team.etl.acl_application_max_priority": "[user=alice max_priority=5 default_priority=3]",
		"team.etl.maximum-application-lifetime": "3600",
		"team.etl.default-application-lifetime": "1800",

		"team.adhoc.capacity":              "1w",
		"team.adhoc.maximum-capacity":      "50",
		"team.adhoc.maximum-applications":  "1",
		"team.adhoc.max-parallel-apps":     "7",
		"team.adhoc.maximum-allocation-mb": "1024",
		"team.adhoc.disable_preemption":    "true",

		"closed.capacity":                "0",
		"closed.state":                   "STOPPED",
		"closed.acl_submit_applications": "*",
	} {
		settings[capacityPrefix+"root."+key] = value
	}
	return makers.Start(t, 1, settings)
}

// startFairCluster starts the cluster of FairTenants.java: one node of 8 GB, with ACLs off.
func startFairCluster(t *testing.T, makers stock.Makers) *stock.Cluster {
	t.Helper()
	file := filepath.Join(stock.OpenDir(t), "fair-scheduler.xml")
	const allocations = `<allocations><queue name="root">
  <aclSubmitApps> </aclSubmitApps><aclAdministerApps> </aclAdministerApps>
  <queue name="default"><aclSubmitApps>*</aclSubmitApps></queue>
  <queue name="etl">
    <weight>3</weight><maxRunningApps>5</maxRunningApps><aclAdministerApps>alice</aclAdministerApps>
    <minResources>1024 mb, 1 vcores</minResources><maxResources>4096 mb, 8 vcores</maxResources>
  </queue>
  <queue name="locked"/>
  <queue name="shut"><aclSubmitApps>*</aclSubmitApps><maxResources>0 mb, 0 vcores</maxResources></queue>
</queue></allocations>`
	must(t, os.WriteFile(file, []byte(allocations), 0o644))
	return makers.Start(t, 1, stock.Settings{
		"yarn.nodemanager.resource.memory-mb":  "8192",
		"yarn.resourcemanager.scheduler.class": fairScheduler,
		"yarn.scheduler.fair.allocation.file":  file,
	})
}
