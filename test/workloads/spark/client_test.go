package spark

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	authenticated = stock.Settings{"spark.authenticate": "true"}
	encrypted     = authenticated.With(stock.Settings{"spark.network.crypto.enabled": "true"})
	version2      = stock.Settings{"spark.network.crypto.authEngineVersion": "2"}
	gcm           = stock.Settings{"spark.network.crypto.cipher": "AES/GCM/NoPadding"}
)

// services all run on one node, each with a spark-shuffle-site.xml of its own.
var services = map[string]stock.Settings{
	"plain": {},
	"sasl":  authenticated,
	"ctr1":  encrypted,
	"ctr2":  encrypted.With(version2).With(stock.Settings{"spark.network.crypto.saslFallback": "false"}),
	"gcm1":  encrypted.With(gcm),
	"gcm2":  encrypted.With(gcm).With(version2),
}

func TestSpark4Client(t *testing.T) {
	runClientCases(t, stock.Spark4, "-Dchecksums=ADLER32,CRC32,CRC32C")
}

const clientCases = "testdata/ClientCases.java"

func runClientCases(t *testing.T, release stock.SparkRelease, options ...string) {
	jars := release.Jars(t)
	settings := stock.Settings{"yarn.nodemanager.aux-services": strings.Join(slices.Sorted(maps.Keys(services)), ",")}
	for name, own := range services {
		port := stock.ReserveNodesPort(t, 1)
		maps.Copy(settings, namedService(t, name, own.With(stock.Settings{"spark.shuffle.service.port": port})))
		options = append(options, "-D"+name+".port="+port)
	}
	s := startSite(t, 1, settings)

	// In base64, one secret runs over Netty's line and the other just fills it.
	ann, bob := strings.Repeat("a5", 32), strings.Repeat("b", 57)
	options = slices.Concat(options,
		s.startApplication(t, "ann", ann, ann),
		s.startApplication(t, "bob", bob, `{"spark.yarn.shuffle.server.recovery.disabled":true,"secret":"`+bob+`"}`),
		s.startApplication(t, "open", "", ""))

	ran := 0
	for line := range strings.Lines(stock.Output(t, jars.Java(t, append(options, clientCases)...))) {
		if words := strings.SplitN(strings.TrimSpace(line), " ", 3); words[0] == "case" {
			ran++
			t.Run(words[1], func(t *testing.T) {
				if words[2] != "ok" {
					t.Error(words[2])
				}
			})
		}
	}
	source, err := os.ReadFile(clientCases)
	must(t, err)
	if want := strings.Count(string(source), "void test"); ran != want {
		t.Errorf("%d cases ran, of %d", ran, want)
	}
	log := s.NodeLog(t, 1)
	if !strings.Contains(log, "spark.network.crypto.authEngineVersion must be the node's") {
		t.Error("the node's log does not say why it could not decrypt a request")
	}
	if strings.Contains(log, ann) || strings.Contains(log, bob) {
		t.Error("the node's log has a secret")
	}
}

// namedService returns what yarn-site.xml needs for one more instance of the service.
func namedService(t *testing.T, name string, overlay stock.Settings) stock.Settings {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "spark-shuffle-site.xml"), []byte(overlay.XML()), 0o644))
	return stock.Settings{
		"yarn.nodemanager.aux-services." + name + ".class":     "org.apache.spark.network.yarn.YarnShuffleService",
		"yarn.nodemanager.aux-services." + name + ".classpath": "/opt/spark/yarn/shuffle.jar:" + dir,
	}
}

// startApplication starts one that gives every service its data and then idles. It returns the options that describe it to the cases.
func (s site) startApplication(t *testing.T, name, secret, serviceData string) []string {
	t.Helper()
	// The node has one disk, so directories within the application's stand for several.
	launch, err := client.Command([]string{"/bin/bash", "-c", `mkdir "$LOCAL_DIRS"/{a,b,c} && exec sleep 900`}, nil)
	must(t, err)
	launch.ServiceData = map[string][]byte{}
	for service := range services {
		launch.ServiceData[service] = []byte(serviceData)
	}
	id := drive.Submit(t, s.client, yarn.Submission{AMSize: yarn.Resources{MemoryMiB: 128, VCores: 1}, AMLaunch: launch, MaxAttempts: 1})
	var dirs []string
	stock.Await(t, name+" to start", func() bool {
		dirs, _ = filepath.Glob(filepath.Join(s.Dir, "node1", "local", "usercache", "*", "appcache", id.String(), "[abc]"))
		return len(dirs) == 3
	})
	return []string{"-D" + name + ".id=" + id.String(), "-D" + name + ".secret=" + secret, "-D" + name + ".dirs=" + strings.Join(dirs, ",")}
}
