package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func withMapredSite(t *testing.T, content string, overrides ...string) *Settings {
	dir := siteDir(t, map[string]string{mapredSite: content, yarnSite: xml(mapReducePort.name + "=3000")})
	return load(t, Options{Dir: dir, Overrides: append(overrides, nodeHostname.name+"=127.0.0.7")})
}

const shuffleInMapredSite = `<configuration>
<property><name>mapreduce.shuffle.port</name><value>4000</value></property>
<property><name>mapreduce.shuffle.max.connections</name><value>5</value></property>
</configuration>`

func TestMapredSiteWinsOverYarnSiteButNotOverFlags(t *testing.T) {
	s := withMapredSite(t, shuffleInMapredSite, auxServices.name+"=mapreduce_shuffle, mapreduce_shuffle", mapReduceConnections.name+"=6")
	n, err := s.Node()
	want := []ShuffleService{{
		Name: "mapreduce_shuffle", MaxConnections: 6, MapReduce: &MapReduceShuffle{},
		Address: Address{"127.0.0.7", 4000, mapReducePort.name, Origin{File: filepath.Join(s.Dir(), mapredSite), Line: 2}},
	}}
	if diff := cmp.Diff(want, n.Shuffle); diff != "" || err != nil || len(s.MissedServices()) > 0 {
		t.Error(diff, err, s.MissedServices())
	}
}

func TestAServiceThatCannotBeRunIsReportedAndTheNodeStarts(t *testing.T) {
	wanted := auxServices.name + "=mapreduce_shuffle"
	for phrase, s := range map[string]*Settings{
		"names tez_shuffle, which":    site(t, auxServices.name+"=tez_shuffle"),
		"(com.example.Shuffle)":       site(t, wanted, auxServices.name+".mapreduce_shuffle.class=com.example.Shuffle"),
		"names a;b":                   site(t, auxServices.name+"=a;b", auxServices.name+".a;b.class=org.apache.hadoop.mapred.ShuffleHandler"),
		"want a port":                 site(t, wanted, mapReducePort.name+"=70000"),
		"from a manifest":             site(t, auxManifest.name+"=true"),
		"an encrypted shuffle":        site(t, wanted, mapReduceTLS.name+"=true"),
		"cannot read mapred-site.xml": withMapredSite(t, "<configuration>", wanted),
	} {
		n, err := s.Node()
		if missed := s.MissedServices(); err != nil || len(n.Shuffle) > 0 || len(missed) != 1 || !strings.Contains(missed[0].Message, phrase) {
			t.Errorf("want %q, got %v; the node runs %v (%v)", phrase, missed, n.Shuffle, err)
		}
	}
}

func TestOfTwoServicesOnOnePortTheFirstIsRun(t *testing.T) {
	s := site(t, auxServices.name+"=spark_shuffle,spark2_shuffle", auxServices.name+".spark2_shuffle.class="+sparkShuffleClass)
	run, missed := s.SparkShuffles(), s.MissedServices()
	if len(run) != 1 || len(missed) != 1 || missed[0].Message != "the node does not run spark2_shuffle, as spark_shuffle has its port, 7337" {
		t.Errorf("the node runs %v, and misses %v", run, missed)
	}
}

func TestAServicesClassIsNotSaidToBeIgnored(t *testing.T) {
	for suffix, want := range map[string]bool{"class": true, "classpath": true, "remote-classpath": false} {
		if name := auxServices.name + ".spark4." + suffix; Reads(name) != want {
			t.Errorf("Reads(%s) is %v", name, !want)
		}
	}
}
