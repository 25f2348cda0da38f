package web_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// The command asks the ResourceManager's web port where the container is, and the node's for the log, through AuthenticatedURL.
func TestHadoopsLogsCommand(t *testing.T) {
	hadoop, stores, s := stock.Hadoop(t), newStores(t, "jks"), newSite(t)
	s.start(t, stores.settings(t))
	app := s.run(t)

	conf := t.TempDir()
	stores.write(t, conf, nil)
	realm, err := os.ReadFile(s.kdc.Conf)
	must(t, err)
	writeFile(t, conf+"/krb5.conf", string(realm))
	writeFile(t, conf+"/core-site.xml", stock.Settings{"hadoop.security.authentication": "kerberos"}.XML())
	writeFile(t, conf+"/yarn-site.xml", stock.Settings{
		"yarn.http.policy":                          "HTTPS_ONLY",
		"yarn.resourcemanager.principal":            "rm/localhost@" + s.kdc.Realm,
		"yarn.resourcemanager.address":              s.setting(t, "yarn.resourcemanager.address"),
		"yarn.resourcemanager.webapp.https.address": strings.TrimPrefix(s.rm, "https://"),
	}.XML())
	cmd := hadoop.With(conf).Java(t, "org.apache.hadoop.yarn.client.cli.LogsCLI", "-containerId", app.container.ID.String(), "-log_files", "stdout")
	cmd.Env = append(cmd.Environ(), "KRB5CCNAME="+s.ticket(t, "alice"))
	if output := stock.Output(t, cmd); !strings.Contains(output, greeting) {
		t.Errorf("yarn logs printed:\n%s", output)
	}
}
