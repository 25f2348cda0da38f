package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/doctor"
)

func runDoctorIn(t *testing.T, dir string, args ...string) (status int, out string) {
	t.Helper()
	t.Setenv("SPARK_CONF_DIR", "")
	var stdout, stderr strings.Builder
	status = Main(append([]string{"bobbin", "doctor", "--conf", dir}, args...), &stdout, &stderr)
	return status, stdout.String() + stderr.String()
}

func TestDoctorStatus(t *testing.T) {
	const memory = "yarn.nodemanager.resource.memory-mb="
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, 0, "0 errors, 0 warnings"},
		{[]string{"-D", memory + "1073741824"}, 0, "but this host has"},
		{[]string{"-D", memory + "8g"}, 1, "fix: set yarn.nodemanager.resource.memory-mb to 8192"},
		{[]string{"somewhere"}, usageStatus, "name a directory with --conf"},
	} {
		if status, out := runDoctorIn(t, t.TempDir(), c.args...); status != c.status || !strings.Contains(out, c.want) {
			t.Errorf("%v: status %d\n%s", c.args, status, out)
		}
	}
	if status, out := runDoctorIn(t, filepath.Join(t.TempDir(), "absent")); status != 1 || !strings.Contains(out, "[conf-unreadable]") {
		t.Errorf("status %d\n%s", status, out)
	}
}

func TestDoctorJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "yarn-site.xml")
	content := "<configuration>\n<property name='yarn.resourcemanager.resource-tracker.nm.ip-hostname-check' value='true'/><property name='a&#x9b;' value='1'/></configuration>"
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	status, out := runDoctorIn(t, filepath.Dir(path), "--json")
	var report doctor.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil || status != 1 || report.Errors != 1 || strings.Contains(out, "\u009b") {
		t.Fatalf("status %d, %v\n%s", status, err, out)
	}
	if f := report.Findings[0]; f.Code != "conf-unsupported" || f.File != path || f.Line != 2 || f.Advice[0].Try != "false" {
		t.Errorf("got %+v", f)
	}
}

func TestDoctorPassesWhatDevWrites(t *testing.T) {
	cluster := startPrivate(t, 0)
	if err := cluster.Close(); err != nil {
		t.Error(err)
	}
	if status, out := runDoctorIn(t, cluster.ConfDir()); status != 0 || !strings.Contains(out, "0 errors, 0 warnings") || strings.Contains(out, "Ignored") {
		t.Errorf("status %d\n%s", status, out)
	}
}
