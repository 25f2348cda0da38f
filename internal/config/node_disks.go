package config

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	diskChecker   = nm + "disk-health-checker."
	healthChecker = nm + "health-checker."
	logMonitor    = nm + "container-log-monitor."
)

// The keys that a node names in its health report and in diagnostics.
const (
	MaxUtilizationKey = diskChecker + "max-disk-utilization-per-disk-percentage"
	LowUtilizationKey = diskChecker + "disk-utilization-watermark-low-per-disk-percentage"
	MinFreeKey        = diskChecker + "min-free-space-per-disk-mb"
	HighFreeKey       = diskChecker + "min-free-space-per-disk-watermark-high-mb"
	LogDirLimitKey    = logMonitor + "dir-size-limit-bytes"
	LogTotalLimitKey  = logMonitor + "total-size-limit-bytes"
)

// Disks and health.
var (
	checkDisks       = define(diskChecker+"enable", "true", "Checks the local and log directories, and stops a container that fills a disk.")
	diskInterval     = define(diskChecker+"interval-ms", "120000", "The time between those checks.")
	minHealthyDisks  = define(diskChecker+"min-healthy-disks", "0.25", "The fraction of local directories, and of log directories, that a healthy node needs.")
	checkUtilization = define(diskChecker+"disk-utilization-threshold.enabled", "true", "Applies the next two keys.")
	maxUtilization   = define(MaxUtilizationKey, "90.0", "A disk that is fuller takes no new containers.")
	lowUtilization   = define(LowUtilizationKey, "", "The percentage at which a full disk returns. Unset, it is the key above.")
	checkFreeSpace   = define(diskChecker+"disk-free-space-threshold.enabled", "true", "Applies the next two keys.")
	minFree          = define(MinFreeKey, "0", "A disk with fewer MiB free takes no new containers.")
	highFree         = define(HighFreeKey, "", "The free MiB at which a full disk returns. Unset, it is the key above.")

	healthScripts  = define(healthChecker+"scripts", "script", "Names of health scripts. Each has `health-checker.NAME.path`, and may have `.opts`, `.interval-ms` and `.timeout-ms`.")
	scriptInterval = define(healthChecker+"interval-ms", "600000", "The time between runs of a health script.")
	scriptTimeout  = define(healthChecker+"timeout-ms", "1200000", "A health script that runs longer makes the node unhealthy.")
	scriptsFirst   = define(healthChecker+"run-before-startup", "false", "Runs the health scripts before the node registers.")

	monitorLogs   = define(logMonitor+"enable", "false", "Stops a container whose logs pass a limit below.")
	logInterval   = define(logMonitor+"interval-ms", "60000", "The time between measurements of logs.")
	logDirLimit   = define(LogDirLimitKey, "1000000000", "The most that a container may log in one log directory.")
	logTotalLimit = define(LogTotalLimitKey, "10000000000", "The most that a container may log in all.")
)

var healthScriptKey = lazy.Compile(`^` + regexp.QuoteMeta(healthChecker) + `.+\.(path|opts|interval-ms|timeout-ms)$`)

// Health is how a node watches its disks and itself. The zero value watches nothing.
type Health struct {
	DiskInterval    time.Duration // zero means that disks are not checked
	DiskPatience    time.Duration // how long a call on a disk may take. Zero means a minute; no key sets it
	MinHealthyDisks float64
	// A disk is full once it passes Full, and until it is back within Return.
	Full, Return DiskThreshold

	Scripts            []HealthScript
	ScriptsBeforeStart bool

	LogInterval                time.Duration // zero means that logs have no limit
	LogDirBytes, LogTotalBytes int64
}

// A DiskThreshold is how full a disk may be.
type DiskThreshold struct {
	ByPercent  bool // whether Percent applies
	Percent    float64
	MinFreeMiB int64
}

// A HealthScript is a program by which the site judges a node.
type HealthScript struct {
	Name, Path        string
	Args              []string
	Interval, Timeout time.Duration
}

func (r *reader) health() Health {
	h := Health{Scripts: r.healthScripts(), ScriptsBeforeStart: r.boolean(scriptsFirst)}
	if r.boolean(checkDisks) {
		h.DiskInterval = r.duration(diskInterval, time.Millisecond, 1)
		if h.MinHealthyDisks = r.float(minHealthyDisks); h.MinHealthyDisks < 0 || h.MinHealthyDisks > 1 {
			r.fail(minHealthyDisks, "want a fraction from 0 to 1")
		}
		// As in Hadoop, a watermark on the wrong side of its threshold is the threshold.
		if r.boolean(checkUtilization) {
			h.Full = DiskThreshold{ByPercent: true, Percent: r.diskPercent(maxUtilization)}
			h.Return = DiskThreshold{ByPercent: true, Percent: min(h.Full.Percent, r.diskPercent(r.either(lowUtilization, maxUtilization)))}
		}
		if r.boolean(checkFreeSpace) {
			h.Full.MinFreeMiB = int64(r.integer(minFree, 0))
			h.Return.MinFreeMiB = max(h.Full.MinFreeMiB, int64(r.integer(r.either(highFree, minFree), 0)))
		}
	}
	if r.boolean(monitorLogs) {
		h.LogInterval = r.duration(logInterval, time.Millisecond, 1)
		h.LogDirBytes, h.LogTotalBytes = r.number(logDirLimit, 64, 0), r.number(logTotalLimit, 64, 0)
	}
	return h
}

// diskPercent takes more than 100 for 100, as Hadoop does.
func (r *reader) diskPercent(k key) float64 {
	percent, err := xmlconf.ParseFloat(r.text(k))
	if err != nil || !(percent >= 0) {
		r.fail(k, "want a number from 0 to 100")
	}
	return min(percent, 100)
}

func (r *reader) healthScripts() (scripts []HealthScript) {
	for _, name := range r.list(healthScripts) {
		own := func(suffix string) key { return key{name: healthChecker + name + "." + suffix} }
		millis := func(suffix string, general key) time.Duration {
			if r.text(own(suffix)) == "0" {
				return r.duration(general, time.Millisecond, 1)
			}
			return r.duration(r.either(own(suffix), general), time.Millisecond, 1)
		}
		path := r.text(own("path"))
		if path == "" || slices.ContainsFunc(scripts, func(s HealthScript) bool { return s.Name == name }) {
			continue
		}
		scripts = append(scripts, HealthScript{
			Name: name, Path: r.localPath(own("path"), path),
			Args:     strings.FieldsFunc(r.text(own("opts")), func(c rune) bool { return c == ',' }),
			Interval: millis("interval-ms", scriptInterval), Timeout: millis("timeout-ms", scriptTimeout),
		})
	}
	return scripts
}
