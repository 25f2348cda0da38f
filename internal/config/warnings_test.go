package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestOrdinarySiteIsQuiet(t *testing.T) {
	s := site(t,
		"fs.defaultFS=hdfs://nn", "hadoop.proxyuser.hue.hosts=*", "hadoop.log.dir=/l", "spark.shuffle.service.port=1", "my.own.variable=1",
		nm+"aux-services=spark_shuffle", nm+"aux-services.spark_shuffle.class=x", nm+"vmem-check-enabled=false", nm+"admin-env.X=1",
		rm+"webapp.address=rm:8088", rm+"ha.rm-ids=1,rm294", rm+"hostname.rm294=rm", rm+"address.1=rm:1",
		rm+"scheduler.class=x", "yarn.resource-types=yarn.io/gpu", rm+"scheduler.monitor.enable=true", rm+"hostname=rm", rm+"bind-host=0.0.0.0", "yarn.admin.acl=", "yarn.app.mapreduce.am.env=x",
		"yarn.timeline-service.enabled=false", queueRoot+"queues=default", queueRoot+"default.capacity=100", capacity+"node-locality-delay=40",
		"same=1", "same=1")
	for _, warning := range s.Warnings() {
		t.Error(warning)
	}
}

func TestWarnings(t *testing.T) {
	for pairs, want := range map[string]string{
		nm + "aux-service=x":                        `1: unknown key "yarn.nodemanager.aux-service"; the nearest is "yarn.nodemanager.aux-services"`,
		nm + "vmem-check-enable=false":              `the nearest is "yarn.nodemanager.vmem-check-enabled"`,
		"Yarn.ResourceManager.Hostname=x":           `the nearest is "yarn.resourcemanager.hostname"`,
		"bobbin.trust-network=true":                 `the nearest is "bobbin.security.trust-network"`,
		"hadoop.security.authentification=kerberos": `the nearest is "hadoop.security.authentication"`,
		capacity + "default.capacity=100":           `the nearest is "yarn.scheduler.capacity.root.default.capacity"`,
		"yarn.\u202e=x":                             `unknown key "yarn.\u202e"`,
		nm + "pmem-check-enabled=0":                 `1: yarn.nodemanager.pmem-check-enabled is "0", which is neither true nor false`,
		trustNetwork.name + "=yes":                  "neither true nor false",
		"!a=1 a=2":                                  `2: this value of "a" is ignored: the key is final at yarn-site.xml:1`,
		"a=1 a=2":                                   `2: "a" is set twice; this value replaces the one at yarn-site.xml:1`,
		envWhitelist.name + "=":                     "has no value here, so it keeps the earlier one (default)",
		"a</name><name>b=1":                         `1: "a" is lost`,
		nm + "resource-type.yarn.io/gpu=2":          "yarn.resource-types lists",
		rmHostname.name + "=debian " + rmBindHost.name + "=0.0.0.0": "2: the host in yarn.resourcemanager.bind-host is ignored",
	} {
		s := site(t, strings.Fields(pairs)...)
		if got := s.Warnings(); len(got) != 1 || !strings.Contains(short(s, got), want) {
			t.Errorf("%s\n got %v\nwant one with %s", pairs, got, want)
		}
	}
}

func TestDirectoryWithoutFilesWarns(t *testing.T) {
	if got := fmt.Sprint(load(t, Options{Dir: t.TempDir()}).Warnings()); !strings.Contains(got, "holds no yarn-site.xml") {
		t.Errorf("got %s", got)
	}
}

func TestWarningsAreBounded(t *testing.T) {
	var pairs []string
	for i := range MaxWarnings + 7 {
		pairs = append(pairs, fmt.Sprintf("yarn.acl.enable%d=1", i))
	}
	got := site(t, pairs...).Warnings()
	if len(got) != MaxWarnings+1 || got[MaxWarnings].Message != "7 more warnings are not shown" {
		t.Errorf("got %d, ending with %v", len(got), got[len(got)-1])
	}
}

func TestALookalikeInAListOfUsersIsWarnedOf(t *testing.T) {
	const blocked = string(ClientService) + ".acl.blocked"
	s := load(t, Options{Dir: siteDir(t, map[string]string{
		yarnSite:   xml(adminACL.name+"=ann\u00a0ops", proxyPrefix+"hue.users=ann，bob", proxyPrefix+"hue.groups=équipe", authorization.name+"=true"),
		policyFile: xml(blocked + "=eve\u00a0guests"),
	})})
	got := s.Warnings()
	for _, want := range []string{`yarn-site.xml:1: yarn.admin.acl is "ann\u00a0ops", in which U+00A0`, "hue.users is \"ann，bob\", in which U+FF0C", "hadoop-policy.xml:1: " + blocked} {
		if len(got) != 3 || !strings.Contains(short(s, got), want) {
			t.Errorf("got %v\nwant three, and one with %s", got, want)
		}
	}
}
