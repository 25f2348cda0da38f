package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// An ask is one kind of container that a framework asks for, unless a job says otherwise.
type ask struct {
	r        *config.Reader // the settings as the framework sees them
	role     string
	isMaster bool
	optional bool // not every job has one
	queue    string

	mib int64
	key string
	// otherKey goes into the size too: the JVM's options, or Spark's overhead.
	otherKey string
	chosen   bool   // the site set the size
	sum      string // how mib comes about, if it is not key's value
	// within is the largest value of key that asks for no more than so many MiB, or "".
	within func(mib int64) string

	vcores    int64
	vcoresKey string

	heap heap
}

// place is where the size is written, if anywhere.
func (a ask) place() Place { return placeIn(a.r, firstSet(a.r, a.key, a.otherKey)) }

// A heap is the -Xmx that counts among a JVM's options. It is zero if there is none.
type heap struct {
	key, flag string
	mib       int64
}

// A jvmRole is a container whose size and JVM options are separate keys. Of several keys, the first that is set counts.
type jvmRole struct {
	name           string
	isMaster       bool
	size, options  []string
	vcores         string
	defaultMiB     int64
	defaultOptions string
	// ratioKey, if there is one, makes the heap decide a size that is not set.
	ratioKey string
	// typed starts the keys of a newer way to give the size, which is not checked.
	typed string
}

const (
	sparkFile    = "spark-defaults.conf"
	heapRatioKey = "mapreduce.job.heap.memory-mb.ratio"
	// usualHeapRatio is the part of a container that MapReduce and Tez give the heap.
	usualHeapRatio = 0.8
)

// xmlFrameworks keep their settings in Hadoop's format. A framework's defaults are checked only if inUse has a value that starts with inUseValue.
var xmlFrameworks = []struct {
	file, inUse, inUseValue, queueKey string
	roles                             []jvmRole
}{
	{"mapred-site.xml", "mapreduce.framework.name", "yarn", "mapreduce.job.queuename", []jvmRole{
		{
			name: "MapReduce's ApplicationMaster", isMaster: true, defaultMiB: 1536, defaultOptions: "-Xmx1024m",
			size: []string{"yarn.app.mapreduce.am.resource.mb"}, options: []string{"yarn.app.mapreduce.am.command-opts"},
			vcores: "yarn.app.mapreduce.am.resource.cpu-vcores", typed: "yarn.app.mapreduce.am.resource.memory",
		},
		mapReduceTask("map"), mapReduceTask("reduce"),
	}},
	{"tez-site.xml", "tez.lib.uris", "", "tez.queue.name", []jvmRole{tezRole("am", "Tez's ApplicationMaster"), tezRole("task", "a Tez task")}},
}

func mapReduceTask(kind string) jvmRole {
	return jvmRole{
		name: "a " + kind + " task", defaultMiB: 1024, ratioKey: heapRatioKey,
		size:    []string{"mapreduce." + kind + ".memory.mb", "mapred.job." + kind + ".memory.mb"},
		options: []string{"mapreduce." + kind + ".java.opts", "mapred." + kind + ".child.java.opts", "mapred.child.java.opts"},
		vcores:  "mapreduce." + kind + ".cpu.vcores", typed: "mapreduce." + kind + ".resource.memory",
	}
}

func tezRole(kind, name string) jvmRole {
	return jvmRole{
		name: name, isMaster: kind == "am", defaultMiB: 1024, vcores: "tez." + kind + ".resource.cpu.vcores",
		size: []string{"tez." + kind + ".resource.memory.mb"}, options: []string{"tez." + kind + ".launch.cmd-opts"},
	}
}

// describesNodes is false for a client's directory, which says nothing of what the nodes run.
func (e *exam) describesNodes() bool { return len(e.r.Names("yarn.nodemanager.")) > 0 }

// readFrameworks reports faults in their files as warnings, since those stop no daemon.
func (e *exam) readFrameworks() (asks []ask) {
	for _, framework := range xmlFrameworks {
		settings, doubts, err := e.r.ForApplications(framework.file)
		r := settings.Reader()
		inUse := r.IsSet(framework.inUse) && strings.HasPrefix(r.Text(framework.inUse), framework.inUseValue)
		var keys []string
		for _, role := range framework.roles {
			keys = slices.Concat(keys, role.size, role.options, []string{role.vcores})
			if a, ok := role.read(r); ok && (inUse || a.chosen || r.IsSet(a.heap.key) || r.IsSet(a.vcoresKey)) {
				a.queue = r.Text(framework.queueKey)
				asks = append(asks, a)
			}
		}
		warnOfSlips(r, keys)
		if inUse && framework.file == "mapred-site.xml" {
			e.checkMapReduceShuffle(r)
		}
		e.addProblems(r, explain.Warning, slices.Concat(config.Problems(errors.Join(err, r.Err())), doubts, r.Warned())...)
	}
	if path := sparkDefaults(e.r.Dir()); path != "" {
		settings, err := e.r.ForSpark(path)
		r := settings.Reader()
		asks = append(asks, readSpark(r)...)
		e.checkSparkShuffle(r)
		e.addProblems(r, explain.Warning, slices.Concat(config.Problems(errors.Join(err, r.Err())), r.Warned())...)
	}
	return asks
}

// besideFrameworks rewords the warning that a directory has no settings file, if it has a framework's.
func besideFrameworks(dir string, warnings []config.Problem) []config.Problem {
	at := slices.IndexFunc(warnings, func(p config.Problem) bool { return p.Code == config.NoFiles })
	if at < 0 {
		return warnings
	}
	names := []string{sparkFile}
	for _, framework := range xmlFrameworks {
		names = append(names, framework.file)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !exists(filepath.Join(dir, name)) })
	if len(names) > 0 {
		warnings = slices.Clone(warnings)
		warnings[at].Message = fmt.Sprintf("%s holds %s but no yarn-site.xml, so sizes are checked against a cluster with every default", dir, strings.Join(names, ", "))
	}
	return warnings
}

// exists counts a dangling link, so that reading it is reported.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// warnOfSlips finds misspellings of the keys that are checked. A framework's other keys are its own affair.
func warnOfSlips(r *config.Reader, keys []string) {
	for _, name := range r.Names("") {
		if meant := config.Nearest(name, keys); meant != "" && meant != name && len(r.Warned()) < config.MaxWarnings {
			r.Advise(config.UnknownKey, name, config.Renaming(meant), "unknown key %q; the nearest is %q", name, meant)
		}
	}
}

func firstSet(r *config.Reader, keys ...string) string {
	return keys[max(slices.IndexFunc(keys, r.IsSet), 0)]
}

// count reads a key that may be unset.
func count(r *config.Reader, key string, least, otherwise int64) int64 {
	if !r.IsSet(key) {
		return otherwise
	}
	return r.Number(key, 32, least)
}

func (role jvmRole) read(r *config.Reader) (a ask, ok bool) {
	a = ask{r: r, role: role.name, isMaster: role.isMaster, key: firstSet(r, role.size...), within: number, vcoresKey: role.vcores}
	options := firstSet(r, role.options...)
	a.heap = parseHeap(options, cmp.Or(r.Text(options), role.defaultOptions))
	a.mib, a.vcores = count(r, a.key, -1, -1), count(r, role.vcores, 0, 1)
	if a.chosen = a.mib > 0; !a.chosen {
		a.mib = role.defaultMiB
		if role.ratioKey != "" && a.heap.mib > 0 {
			ratio, err := xmlconf.ParseFloat(r.Text(role.ratioKey))
			if err != nil || ratio < 0.01 || ratio > 1 {
				ratio = usualHeapRatio
			}
			a.mib = int64(math.Ceil(float64(a.heap.mib) / ratio))
			a.otherKey, a.sum = options, "That follows from "+a.heap.flag+" in "+options+"."
		}
	}
	return a, !r.Failed(a.key) && !r.Failed(role.vcores) && (role.typed == "" || len(r.Names(role.typed)) == 0)
}

var heapFlag = lazy.Compile(`^-Xmx(\d{1,15})([kKmMgGtT]?)$`)

// parseHeap takes the last -Xmx, as a JVM does.
func parseHeap(key, options string) (h heap) {
	for word := range strings.FieldsSeq(options) {
		if match := heapFlag.FindStringSubmatch(word); match != nil {
			h = heap{key, word, inMiB(match[1], strings.ToLower(match[2]))}
		}
	}
	return h
}

// inMiB takes digits and the first letter of a unit, or none for bytes. It saturates.
func inMiB(digits, unit string) int64 {
	n, _ := strconv.ParseFloat(digits, 64)
	power := strings.Index("bkmgtp", unit) - 2
	return int64(min(n*math.Pow(1024, float64(power)), math.MaxInt32))
}

// sparkDefaults returns the path of Spark's file, or "".
func sparkDefaults(confDir string) string {
	for _, dir := range []string{confDir, os.Getenv("SPARK_CONF_DIR")} {
		if path := filepath.Join(dir, sparkFile); dir != "" && exists(path) {
			return path
		}
	}
	return ""
}
