package config

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	aggregation     = "yarn.log-aggregation."
	nodeAggregation = nm + "log-aggregation."

	tfileName  = "TFile"
	tfileClass = "org.apache.hadoop.yarn.logaggregation.filecontroller.tfile.LogAggregationTFileController"
)

// The keys that are named where logs are missed.
const (
	RemoteLogDirKey    = nm + "remote-app-log-dir"
	RemoteRetentionKey = aggregation + "retain-seconds"
)

var (
	aggregate       = define("yarn.log-aggregation-enable", "false", "Nodes [upload an application's logs](aggregation.md) when it ends, and then delete their own copies.")
	remoteLogDir    = define(RemoteLogDirKey, "/tmp/logs", "Where to, on `fs.defaultFS` unless it names a file system.")
	remoteLogSuffix = define(RemoteLogDirKey+"-suffix", "logs", "Part of the name of each user's directory there.")
	includeOlder    = define(RemoteLogDirKey+"-include-older", "true", "Logs are also looked for in the layout of Hadoop before 3.3.")
	remoteLogGroup  = define(RemoteLogDirKey+".groupname", "", "The group of that directory, if a node has to make it. Unset, it is the node's own.")
	logFormats      = define(aggregation+"file-formats", tfileName, "Formats of aggregated logs. Each may have `yarn.log-aggregation.NAME.remote-app-log-dir` and `-suffix`. Bobbin has only TFile.")
	remoteRetention = define(RemoteRetentionKey, "-1", "How long aggregated logs stay; -1 is for ever.")
	retentionCheck  = define(aggregation+"retain-check-interval-seconds", "-1", "How often the ResourceManager deletes those that are older; -1 is a tenth of the key above.")
	localCleanup    = define(aggregation+"enable-local-cleanup", "true", "If false, a node keeps what it has uploaded for `yarn.nodemanager.log.retain-seconds`.")
	uploadThreads   = define(nm+"logaggregation.threadpool-size-max", "100", "The most uploads that a node runs at once.")
	logCompression  = define(nodeAggregation+"compression-type", "none", "`none` or `gz`.")
	logPolicy       = define(nodeAggregation+"policy.class", "", "Which of Hadoop's policies chooses the containers to upload, for an application that names none. Unset, all are.")
	logPolicyParams = define(nodeAggregation+"policy.parameters", "", "That policy's parameters.")
	rollInterval    = define(nodeAggregation+"roll-monitoring-interval-seconds", "-1", "How often a running application's logs are uploaded, if it asks for that; -1 is never.")
	leastRoll       = define(rollInterval.name+".min", "3600", "The key above is raised to this.")
	rollDebug       = define(nodeAggregation+"debug-enabled", "false", "Lifts that minimum.")
	rolledFiles     = define(nodeAggregation+"num-log-files-per-app", "30", "How many of those uploads are kept, for each application and node.")
)

var logFormatKey = lazy.Compile(`^yarn\.log-aggregation\.(\w+\.remote-app-log-dir(-suffix)?|file-controller\.\w+\.class)$`)

// Aggregation is where applications' logs go when they leave their nodes.
type Aggregation struct {
	// Enabled is false too if the settings name a place that Bobbin cannot write to.
	Enabled bool
	// Place is where Bobbin writes. Places are all that may hold logs, in the order in which Hadoop looks.
	Place  LogPlace
	Places []LogPlace
	// IncludeOlder has readers look in the layout without buckets too.
	IncludeOlder bool
	FileSystems  FileSystems

	Group        string // of a root directory that has to be made; "" is the node's own
	Compression  string // none or gz
	Uploads      int    // at once
	LocalCleanup bool

	Policy           LogPolicy
	PolicyParameters string

	RollInterval time.Duration // zero means that nothing is uploaded early
	RolledFiles  int

	Retention         time.Duration // negative means for ever
	RetentionInterval time.Duration
}

// A LogPlace is where one of Hadoop's file controllers keeps logs.
type LogPlace struct {
	Format string // the controller's name
	TFile  bool   // or else Bobbin cannot read it
	Root   url.URL
	Suffix string // as in logs-tfile
	// BareSuffix is what Hadoop used before it added the format's name, as in logs.
	BareSuffix string
}

// A LogPolicy chooses the containers whose logs are uploaded. The zero value chooses all.
type LogPolicy string

// Hadoop's policies, by the start of their class names.
const (
	AllLogs            LogPolicy = "AllContainer"
	NoLogs             LogPolicy = "NoneContainer"
	MasterLogs         LogPolicy = "AMOnly"
	MasterOrFailedLogs LogPolicy = "AMOrFailedContainer"
	FailedLogs         LogPolicy = "FailedContainer"
	FailedOrKilledLogs LogPolicy = "FailedOrKilledContainer"
	SampledLogs        LogPolicy = "SampleContainer"
	LimitedLogs        LogPolicy = "LimitSizeContainer"
)

// ParseLogPolicy returns the policy that a class of Hadoop's stands for. For any other class that is AllLogs.
func ParseLogPolicy(class string) (_ LogPolicy, known bool) {
	for _, p := range []LogPolicy{AllLogs, NoLogs, MasterLogs, MasterOrFailedLogs, FailedLogs, FailedOrKilledLogs, SampledLogs, LimitedLogs} {
		if class == "org.apache.hadoop.yarn.server.nodemanager.containermanager.logaggregation."+string(p)+"LogAggregationPolicy" {
			return p, true
		}
	}
	return AllLogs, false
}

// Aggregation returns those settings, whether or not it is enabled. Their faults are only warnings.
func (s *Settings) Aggregation() (Aggregation, error) { return part(s, (*reader).aggregation) }

func (r *reader) aggregation() Aggregation {
	a := (&checker{reader: &reader{Settings: r.Settings}}).readAggregation()
	a.FileSystems = r.fileSystems()
	return a
}

// activeAggregation is a daemon's view, which is zero unless logs are aggregated.
func (r *reader) activeAggregation() Aggregation {
	if r.boolean(aggregate) {
		if a := r.aggregation(); a.Enabled {
			return a
		}
	}
	return Aggregation{}
}

func (c *checker) checkAggregation() {
	if c.boolean(aggregate) {
		c.readAggregation()
	}
}

// readAggregation warns of a value that it cannot use, and carries on: no work depends on these keys.
func (c *checker) readAggregation() Aggregation {
	a := Aggregation{
		IncludeOlder:     c.boolean(includeOlder),
		Group:            c.text(remoteLogGroup),
		Compression:      c.logCompression(),
		Uploads:          int(c.positive(uploadThreads)),
		LocalCleanup:     c.boolean(localCleanup),
		PolicyParameters: c.text(logPolicyParams),
		RolledFiles:      int(c.positive(rolledFiles)),
		Retention:        c.seconds(remoteRetention),
	}
	a.Place, a.Places = c.logPlaces()
	a.Enabled = c.boolean(aggregate) && c.canHoldLogs(a.Place)

	var known bool
	if a.Policy, known = ParseLogPolicy(c.text(logPolicy)); !known && c.text(logPolicy) != "" {
		c.warn(Unsupported, logPolicy.name, Fix{Text: "Name one of Hadoop's own policies, or remove the key."},
			"%s is %.200q, which is not one of Hadoop's own policies, so every container's logs are uploaded", logPolicy.name, c.text(logPolicy))
	}
	if a.RollInterval = max(c.seconds(rollInterval), 0); a.RollInterval > 0 && !c.boolean(rollDebug) {
		a.RollInterval = max(a.RollInterval, c.seconds(leastRoll))
	}
	if a.RetentionInterval = c.seconds(retentionCheck); a.RetentionInterval <= 0 {
		a.RetentionInterval = max(a.Retention/10, time.Second)
	}
	return a
}

func (c *checker) numberOrDefault(k key) int64 {
	n, err := xmlconf.ParseInt(c.text(k), 64)
	if err != nil {
		c.warn(BadValue, k.name, mendNumber(k.name, c.text(k)), "%s is %.200q, which is no whole number, so its default applies", k.name, c.text(k))
		n, _ = xmlconf.ParseInt(k.fallback, 64)
	}
	return n
}

func (c *checker) seconds(k key) time.Duration {
	return xmlconf.Scale(c.numberOrDefault(k), time.Second)
}

// positive takes anything less for the default, as Hadoop does.
func (c *checker) positive(k key) int64 {
	n := c.numberOrDefault(k)
	if n < 1 {
		n, _ = xmlconf.ParseInt(k.fallback, 64)
	}
	return n
}

func (c *checker) logCompression() string {
	name := c.text(logCompression)
	if name == "none" || name == "gz" {
		return name
	}
	c.warn(Unsupported, logCompression.name, Fix{Key: logCompression.name, Try: "gz"}, "%s is %.200q, but Bobbin has only none and gz, so it writes gz", logCompression.name, name)
	return "gz"
}

// logPlaces returns the first place for TFiles, which the site may not have listed, and all places.
func (c *checker) logPlaces() (ours LogPlace, all []LogPlace) {
	names := c.list(logFormats)
	all = each(names, c.logPlace)
	i := slices.IndexFunc(all, func(p LogPlace) bool { return p.TFile })
	switch {
	case i < 0:
		i, all = len(all), append(all, c.logPlace(tfileName))
		all[i].TFile = true
		c.warn(Unsupported, logFormats.name, Fix{Key: logFormats.name, Try: strings.Join(append([]string{tfileName}, names...), ",")},
			"%s is %.200q, but Bobbin writes and reads only TFile, and Hadoop's own tools look for that only if it is listed", logFormats.name, c.text(logFormats))
	case i > 0:
		c.warn(Unsupported, logFormats.name, Fix{Key: logFormats.name, Try: strings.Join(slices.Concat(names[i:i+1], names[:i], names[i+1:]), ",")},
			"%s starts with %.200q, but Bobbin writes and reads only TFile. Of an application that has logs in both, Hadoop's own tools show only the first", logFormats.name, names[0])
	}
	return all[i], all
}

func (c *checker) logPlace(name string) LogPlace {
	class := c.text(key{name: aggregation + "file-controller." + name + ".class"})
	own := c.text(key{name: aggregation + name + ".remote-app-log-dir-suffix"})
	return LogPlace{
		Format:     name,
		TFile:      class == tfileClass || class == "" && name == tfileName,
		Root:       c.fileSystems().Qualify(c.text(c.logRootKey(name))),
		Suffix:     cmp.Or(own, c.text(remoteLogSuffix)+"-"+strings.ToLower(name)),
		BareSuffix: cmp.Or(own, c.text(remoteLogSuffix)),
	}
}

func (c *checker) logRootKey(format string) key {
	return c.either(key{name: aggregation + format + ".remote-app-log-dir"}, remoteLogDir)
}

func (c *checker) canHoldLogs(p LogPlace) bool {
	var fault string
	k := c.logRootKey(p.Format)
	switch {
	case !slices.Contains([]string{"file", "hdfs", "webhdfs", "swebhdfs", "s3a"}, p.Root.Scheme):
		fault = "is on " + p.Root.Scheme + ":, which Bobbin cannot write to"
	case !path.IsAbs(p.Root.Path) || xmlconf.Unexpanded(c.text(k)) != "":
		fault = "is not an absolute path"
	default:
		return true
	}
	c.warn(Unsupported, k.name, Fix{Text: "Name a directory on hdfs:, s3a: or file:."}, "%s %s, so logs stay on the nodes", k.name, fault)
	return false
}

// UploadTimeoutKey is named where a node has timed out.
const UploadTimeoutKey = "yarn.log-aggregation-status.time-out.ms"

var uploadTimeout = define(UploadTimeoutKey, "600000", "How long after an application's end a node that has not uploaded its logs [counts as `TIME_OUT`](logs.md#the-status-of-aggregation).")

// uploadTimeout is zero unless logs are aggregated. Like the other keys for that, a bad value stops no start.
func (r *reader) uploadTimeout() time.Duration {
	if !r.activeAggregation().Enabled {
		return 0
	}
	return xmlconf.Scale((&checker{reader: &reader{Settings: r.Settings}}).positive(uploadTimeout), time.Millisecond)
}

// LogServerPath is where a ResourceManager serves what yarn.log.server.url may name. It is that of Hadoop's history server.
const LogServerPath = "/jobhistory/logs"

var logServer = define("yarn.log.server.url", "", "Where a node sends [links to logs that it has uploaded](logs.md#links). Unset, that is the ResourceManager.")

// logServers are the site's choice, if a browser could follow it, or else each ResourceManager whose web address is more than a default.
func (r *reader) logServers() (servers []url.URL) {
	if !r.activeAggregation().Enabled {
		return nil
	}
	if u, err := url.Parse(r.text(logServer)); err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") {
		return []url.URL{*u}
	}
	lenient := &reader{Settings: r.Settings} // a node starts whatever the ResourceManager's web address is
	for _, id := range r.rmIDs() {
		if web := r.endpointOf(r.webEndpoint(), id); r.isSet(web.address) || r.isSet(web.hostname) {
			servers = append(servers, url.URL{Scheme: WebSecurity{HTTPS: r.usesHTTPS()}.Scheme(), Host: lenient.dialAddress(web).String(), Path: LogServerPath})
		}
	}
	return servers
}
