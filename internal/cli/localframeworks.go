//go:build linux

package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/install"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

const (
	mapredFile = "mapred-site.xml"
	log4jFile  = "log4j.properties"
	// suppliedFile, in ConfDir, has the values that were supplied for MapReduce and Flink. To a cluster
	// that starts from these settings they are not the site's, since jars and directories may have moved.
	suppliedFile = ".bobbin-supplied.json"
)

// Hadoop's clients report a job's progress and failure only through log4j.
const log4jSettings = "# " + config.GeneratedMark + `
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
`

// laptopSizes let a job run in 2 GiB. Each group gives way as a whole if the site sets one of its keys or
// rivals, from which MapReduce would work a size out. A task's heap is left to follow its size.
var laptopSizes = []struct {
	values map[string]string
	rivals []string // prefixes
}{
	{
		map[string]string{"yarn.app.mapreduce.am.resource.mb": "1024", "yarn.app.mapreduce.am.command-opts": "-Xmx768m"},
		[]string{"yarn.app.mapreduce.am.resource.m", "yarn.app.mapreduce.am.command-opts"},
	},
	{map[string]string{"mapreduce.map.memory.mb": "768"}, taskSizeKeys("map")},
	{map[string]string{"mapreduce.reduce.memory.mb": "768"}, taskSizeKeys("reduce")},
}

func taskSizeKeys(kind string) []string {
	return []string{
		"mapreduce." + kind + ".memory.mb", "mapreduce." + kind + ".resource.memory", "mapred.job." + kind + ".memory.mb",
		"mapreduce." + kind + ".java.opts", "mapred." + kind + ".child.java.opts", "mapred.child.java.opts", "mapreduce.task.io.sort.mb",
	}
}

// adoptHadoop finds the jars that the environment names, and completes that environment for containers and
// for the command, as Hadoop's scripts do for a node. Without jars the cluster still runs Spark, so it only warns.
func adoptHadoop(log *slog.Logger) (install.Classpath, error) {
	jars, err := install.Find()
	if err != nil {
		if !errors.Is(err, install.ErrNotNamed) {
			log.Warn("MapReduce and Flink will not run", "problem", err.Error())
		}
		return nil, nil
	}
	env := map[string]string{}
	if env["JAVA_HOME"], err = install.JavaHome(); err != nil {
		log.Warn("MapReduce and Flink will not run", "problem", err.Error())
	}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		env["HADOOP_HOME"] = home
		for _, project := range install.Projects {
			env[project.HomeVariable] = cmp.Or(os.Getenv(project.HomeVariable), home)
		}
	}
	for name, dir := range env {
		if dir == "" {
			continue
		}
		if dir, err = filepath.Abs(dir); err != nil {
			return nil, err
		}
		if err := os.Setenv(name, dir); err != nil {
			return nil, err
		}
	}
	return jars, nil
}

// frameworkSettings are what MapReduce and Flink need, and the site has left unsaid.
type frameworkSettings struct {
	yarn, mapred map[string]string
	own          []xmlconf.Property // of the site's mapredFile
}

func (c *localCluster) readFrameworks() (f frameworkSettings, err error) {
	if c.Jars == nil {
		return f, nil
	}
	var stale map[string]string
	if dir := c.Settings.Dir(); dir != "" {
		content, _ := os.ReadFile(filepath.Join(dir, suppliedFile))
		_ = json.Unmarshal(content, &stale) // without it, every value is the site's
	}
	isStale := func(key, value string) bool { was, supplied := stale[key]; return supplied && was == value }

	if f.own, err = c.Settings.Properties(mapredFile); err != nil {
		return f, err
	}
	f.own = slices.DeleteFunc(f.own, func(p xmlconf.Property) bool { return isStale(p.Name, p.Value) })
	r := c.Settings.Reader()
	taken := slices.DeleteFunc(r.Names(""), func(key string) bool {
		value, _, _ := c.Settings.Lookup(key) // one that cannot be expanded comes as written
		return value.Origin.File != "" && isStale(key, value.Text)
	})
	for _, p := range f.own {
		if !p.NoValue {
			taken = append(taken, p.Name)
		}
	}

	jars := c.jarsForContainers()
	// Flink's ApplicationMaster finds the ResourceManager only through a yarn-site.xml on this classpath.
	f.yarn = map[string]string{"yarn.application.classpath": "$HADOOP_CONF_DIR," + jars, "yarn.nodemanager.aux-services": "mapreduce_shuffle"}
	maps.DeleteFunc(f.yarn, func(key, _ string) bool { return slices.Contains(taken, key) })

	f.mapred = map[string]string{
		"mapreduce.framework.name":        "yarn",
		"mapreduce.application.classpath": jars,
		// A client that misses the whole of a short job needs a history server. An empty address for that
		// is no cure: the client then takes every job that has finished for a success.
		"mapreduce.client.progressmonitor.pollinterval": "200",
	}
	if systems, err := c.Settings.FileSystems(); err == nil && systems.Default.Scheme == "file" {
		f.mapred["yarn.app.mapreduce.am.staging-dir"] = filepath.Join(c.Dir, "mapreduce", "staging")
		f.mapred["mapreduce.jobhistory.intermediate-done-dir"] = filepath.Join(c.Dir, "mapreduce", "history", "intermediate")
		f.mapred["mapreduce.jobhistory.done-dir"] = filepath.Join(c.Dir, "mapreduce", "history", "done")
	}
	for _, size := range laptopSizes {
		isRival := func(key string) bool {
			return slices.ContainsFunc(size.rivals, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		}
		if !slices.ContainsFunc(taken, isRival) {
			maps.Copy(f.mapred, size.values)
		}
	}
	for _, p := range f.own {
		if !p.NoValue {
			delete(f.mapred, p.Name)
		}
	}
	return f, nil
}

// jarsForContainers is a setting's value: a list with commas, which bash then reads in double quotes.
func (c *localCluster) jarsForContainers() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(c.Jars), func(entry string) bool {
		unfit := strings.ContainsAny(entry, ",$`\"\\") || strings.Contains(entry, "{{") || strings.Contains(entry, "}}")
		if unfit {
			c.Logger.Warn("containers will not have this on their classpath, which cannot hold a comma or shell syntax: move it or link to it", "path", entry)
		}
		return unfit
	}), ",")
}

// prepare records what is supplied, and removes what an earlier cluster wrote, to make way for links to the site's files.
func (f frameworkSettings) prepare(dir, site string) error {
	if dir == site && f.mapred == nil {
		return nil // they are the site's now
	}
	for _, name := range []string{mapredFile, log4jFile} {
		if path := filepath.Join(dir, name); config.IsGenerated(path) && dir != site {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	supplied := map[string]string{}
	maps.Copy(supplied, f.yarn)
	maps.Copy(supplied, f.mapred)
	return writeJSON(filepath.Join(dir, suppliedFile), supplied)
}

func (f frameworkSettings) write(dir string, settings *config.Settings) error {
	if f.mapred == nil {
		return nil
	}
	if err := settings.WriteProperties(filepath.Join(dir, mapredFile), f.mapred, f.own); err != nil {
		return err
	}
	path := filepath.Join(dir, log4jFile)
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, []byte(log4jSettings), 0o644)
}
