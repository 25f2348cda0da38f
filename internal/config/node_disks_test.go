package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestHealthSettings(t *testing.T) {
	ninety := DiskThreshold{ByPercent: true, Percent: 90}
	for name, c := range map[string]struct {
		pairs []string
		want  Health
	}{
		"defaults": {nil, Health{DiskInterval: 2 * time.Minute, MinHealthyDisks: 0.25, Full: ninety, Return: ninety}},
		"watermarks": {
			[]string{MaxUtilizationKey + "=150", LowUtilizationKey + "=80.5", MinFreeKey + "=10", HighFreeKey + "=5"},
			Health{DiskInterval: 2 * time.Minute, MinHealthyDisks: 0.25, Full: DiskThreshold{true, 100, 10}, Return: DiskThreshold{true, 80.5, 10}},
		},
		"no thresholds": {
			[]string{checkUtilization.name + "=false", checkFreeSpace.name + "=false", MinFreeKey + "=10"},
			Health{DiskInterval: 2 * time.Minute, MinHealthyDisks: 0.25},
		},
		"log limits": {
			[]string{checkDisks.name + "=false", monitorLogs.name + "=true"},
			Health{LogInterval: time.Minute, LogDirBytes: 1e9, LogTotalBytes: 1e10},
		},
		"scripts": {
			[]string{
				checkDisks.name + "=false", healthScripts.name + "=gpu, script2, gpu, unset",
				healthChecker + "gpu.path=/bin/gpu", healthChecker + "gpu.opts=-a,,b c", healthChecker + "gpu.timeout-ms=5",
				healthChecker + "script2.path=/bin/two", healthChecker + "script2.interval-ms=0",
			},
			Health{Scripts: []HealthScript{
				{"gpu", "/bin/gpu", []string{"-a", "b c"}, 10 * time.Minute, 5 * time.Millisecond},
				{"script2", "/bin/two", []string{}, 10 * time.Minute, 20 * time.Minute},
			}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := site(t, c.pairs...)
			got, err := s.Node()
			if diff := cmp.Diff(c.want, got.Health); err != nil || diff != "" || len(s.Warnings()) > 0 {
				t.Errorf("%v %v (-want +got):\n%s", err, s.Warnings(), diff)
			}
		})
	}
}

func TestBadHealthSettingsAreNamed(t *testing.T) {
	for name, value := range map[string]string{
		MaxUtilizationKey: "90%", LowUtilizationKey: "-1", minHealthyDisks.name: "25", diskInterval.name: "0", healthChecker + "script.timeout-ms": "-1",
	} {
		if _, err := site(t, healthChecker+"script.path=/bin/true", name+"="+value).Node(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
}
