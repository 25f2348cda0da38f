package runner

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestAJobRunsThroughAFailover(t *testing.T) {
	t.Parallel()
	pair := testcluster.StartPair(t, stock.StartEtcd(t, stock.EtcdOptions{}).Endpoints, nil)
	flag := filepath.Join(t.TempDir(), "flag")
	job := script(1, `echo began; `+awaitFile+`echo ended`, flag)
	r := begin(t, &testcluster.Cluster{}, job, func(o *Options) { o.Cluster = client.Config{Dir: pair.ConfDir} })
	r.stdout.await(t, "began")

	pair.StopFirst()
	must(t, os.WriteFile(flag, nil, 0o644))
	r.wantStatus(t, 0)
	if got := byIndex(t, r.stdout.String())[0]; got != "began\nended\n" {
		t.Errorf("it printed %q", got)
	}

	settings, err := config.Load(config.Options{Dir: pair.ConfDir})
	must(t, err)
	site, err := settings.Client()
	must(t, err)
	id := regexp.MustCompile(`application_\d+_\d+`).FindString(r.stderr.String())
	if e, err := (web.Client{ResourceManager: site.ClientAddresses, User: config.UserName()}).Why(t.Context(), id); err != nil || e.State != "FINISHED" {
		t.Errorf("why gave %+v, %v", e, err)
	}
}
