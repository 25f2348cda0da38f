//go:build linux

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/install"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/node"
	"github.com/bobbin-cluster/bobbin/internal/owner"
	"github.com/bobbin-cluster/bobbin/internal/rm"
	"github.com/bobbin-cluster/bobbin/internal/safedir"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	loopback = "127.0.0.1"
	// localOrigin is where the settings that a local cluster fixes are said to come from.
	localOrigin = "the local cluster"

	clientKey    = "yarn.resourcemanager.address"
	schedulerKey = "yarn.resourcemanager.scheduler.address"
	trackerKey   = "yarn.resourcemanager.resource-tracker.address"
	adminKey     = "yarn.resourcemanager.admin.address"
	webKey       = "yarn.resourcemanager.webapp.address"
	nodeKey      = "yarn.nodemanager.address"
	nodeWebKey   = "yarn.nodemanager.webapp.address"
)

var managerKeys = []string{clientKey, schedulerKey, trackerKey, adminKey, webKey}

// laptopDefaults let small containers be small, let any size that a node
// can hold be asked for, let several applications run side by side, and put up with a nearly full disk.
var laptopDefaults = map[string]string{
	"yarn.scheduler.minimum-allocation-mb":                                          "128",
	"yarn.scheduler.maximum-allocation-mb":                                          "16777216",
	"yarn.scheduler.maximum-allocation-vcores":                                      "4096",
	"yarn.scheduler.capacity.maximum-am-resource-percent":                           "0.8",
	"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms":                       "250",
	"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms":              "0",
	"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "99.5",
}

type localOptions struct {
	// Dir holds everything. If it is empty, a temporary one is made, and removed at Close.
	Dir      string
	Settings *config.Settings
	Nodes    int
	// Size is each node's. A zero part is left to the settings, which by default measure the machine.
	Size yarn.Resources
	// Jars are Hadoop's. With them, the cluster is set up for MapReduce and Flink.
	Jars install.Classpath
	// Private keeps off Hadoop's ports, where other programs would find the cluster.
	Private bool
	Logger  *slog.Logger
}

// localCluster is a ResourceManager and its nodes in this process, talking over loopback.
// It serves only the user who started it, as whom its containers run.
type localCluster struct {
	localOptions
	temporary bool
	rm        *rm.RM
	nodes     []*node.Node
}

// startLocal returns once the nodes have registered and ConfDir is written.
func startLocal(ctx context.Context, options localOptions) (_ *localCluster, err error) {
	if err := cmp.Or(options.Settings.CheckAlone(), owner.Check()); err != nil {
		return nil, err
	}
	c := &localCluster{localOptions: options, temporary: options.Dir == ""}
	if c.temporary {
		c.Dir, err = os.MkdirTemp("", "bobbin-")
	}
	if err == nil {
		c.Dir, err = filepath.Abs(c.Dir)
	}
	if err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *localCluster) start(ctx context.Context) error {
	fixed := map[string]string{
		"bobbin.state.dir":               c.Dir,
		"yarn.resourcemanager.hostname":  loopback,
		"yarn.resourcemanager.bind-host": loopback,
		"yarn.nodemanager.hostname":      loopback,
		"yarn.nodemanager.bind-host":     loopback,
	}
	if err := c.makeDirs(); err != nil {
		return err
	}
	frameworks, err := c.readFrameworks()
	if err != nil {
		return err
	}
	c.Settings = c.Settings.Alone(localOrigin).With(localOrigin, fixed).With(localOrigin, frameworks.yarn)

	if err := c.onFreePorts(c.startRM, managerKeys...); err != nil {
		return err
	}
	bound := c.rm.Addresses()
	addresses := map[string]string{clientKey: bound.Client, schedulerKey: bound.Scheduler, trackerKey: bound.Tracker, adminKey: bound.Admin, webKey: bound.Web}
	standIns := map[string]string{}
	for key, address := range addresses {
		standIns[address] = c.wantedAddress(key)
	}
	c.Settings = c.Settings.With(localOrigin, addresses)

	for range c.Nodes {
		if err := c.onFreePorts(c.startNode, nodeKey, nodeWebKey); err != nil {
			return err
		}
	}
	for i, n := range c.nodes {
		select {
		case <-n.Registered():
		case <-n.Done():
			return fmt.Errorf("node %d could not join", i+1) // Close adds the reason.
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.writeConf(standIns, frameworks)
}

// makeDirs keeps other users out of all that the cluster writes. A Dir that exists may be
// a project's or a home, so it is left as it is.
func (c *localCluster) makeDirs() error {
	if err := safedir.Make(c.Dir, 0o700); err != nil {
		return err
	}
	dirs := []string{c.ConfDir()}
	if c.Jars != nil {
		dirs = append(dirs, filepath.Join(c.Dir, "mapreduce"))
	}
	for i := range c.Nodes {
		dirs = append(dirs, filepath.Join(c.Dir, nodeName(i)))
	}
	for _, dir := range dirs {
		if err := safedir.MakePrivate(dir); err != nil {
			return err
		}
	}
	return nil
}

func nodeName(index int) string { return fmt.Sprint("node-", index+1) }

// onFreePorts starts a daemon with each address key on loopback: on its configured port if that is free, and otherwise on any.
func (c *localCluster) onFreePorts(start func(*config.Settings) error, keys ...string) error {
	preferred, anyPorts := map[string]string{}, map[string]string{}
	for _, key := range keys {
		anyPorts[key] = net.JoinHostPort(loopback, "0")
		preferred[key] = cmp.Or(c.freeAddress(key), anyPorts[key])
	}
	err := start(c.Settings.With(localOrigin, preferred))
	if errors.Is(err, syscall.EADDRINUSE) { // Someone took a port after the look.
		err = start(c.Settings.With(localOrigin, anyPorts))
	}
	return err
}

// freeAddress is the key's port on loopback, or "" if that cannot be had.
func (c *localCluster) freeAddress(key string) string {
	_, port, err := xmlconf.ParseAddress(c.wantedAddress(key), 0)
	if err != nil || port == 0 || c.Private {
		return ""
	}
	address := net.JoinHostPort(loopback, strconv.Itoa(port))
	if !isFree(address) {
		return ""
	}
	return address
}

func isFree(address string) bool {
	probe, err := net.Listen("tcp", address)
	return err == nil && probe.Close() == nil
}

// shareHost fits a node's shuffle services in beside those of other nodes and clusters. A MapReduce job
// learns each node's port as it starts a container there, but Spark takes one port for all from its own settings.
func (c *localCluster) shareHost(services []config.ShuffleService) (kept []config.ShuffleService) {
	for _, service := range services {
		problem := ""
		switch {
		case service.MapReduce != nil:
			service.Address.Port = 0
		case c.Private:
			problem = "a private cluster keeps off the site's ports"
		case c.Nodes > 1:
			problem = "it needs the same port on every node, and these share a host: use --nodes 1"
		case !isFree(service.Address.String()):
			problem = fmt.Sprintf("%s is taken: give dev and Spark another %s", service.Address, service.Address.Key)
		}
		if problem == "" {
			kept = append(kept, service)
		} else if len(c.nodes) == 0 {
			c.Logger.Warn("a shuffle service will not run", "service", service.Name, "problem", problem)
		}
	}
	return kept
}

func (c *localCluster) startRM(settings *config.Settings) error {
	typed, err := settings.ResourceManager()
	site, queueErr := queues.Load(settings)
	if err := errors.Join(err, queueErr); err != nil {
		return err
	}
	typed.Security.OwnerOnly = true
	// Without files of the site's own, those that the cluster hands out are the ones to edit.
	dir := cmp.Or(settings.Dir(), c.ConfDir())
	fixed := map[string]string{}
	for _, key := range managerKeys {
		fixed[key] = net.JoinHostPort(loopback, "0")
	}
	reload := func() (*config.Settings, error) {
		fresh, err := settings.Reload(dir)
		if err != nil {
			return nil, err
		}
		return fresh.Alone(localOrigin).With(localOrigin, fixed), nil // The site's addresses are not this cluster's concern.
	}
	c.rm, err = rm.Start(rm.Options{Settings: typed, Queues: site, Logger: c.Logger, Version: version(), Reload: reload, Local: true})
	return err
}

func (c *localCluster) startNode(settings *config.Settings) error {
	typed, err := settings.Node()
	if err != nil {
		return err
	}
	name := nodeName(len(c.nodes))
	dir := filepath.Join(c.Dir, name)
	typed.StateDir, typed.ConfDir = filepath.Join(dir, "state"), c.ConfDir()
	typed.LocalDirs, typed.LogDirs = []string{filepath.Join(dir, "local")}, []string{filepath.Join(dir, "logs")}
	typed.Security.OwnerOnly = true
	typed.Shuffle = c.shareHost(typed.Shuffle)
	// Not through the settings, which are written out for the next cluster to find.
	typed.Resources.MemoryMiB = cmp.Or(c.Size.MemoryMiB, typed.Resources.MemoryMiB)
	typed.Resources.VCores = cmp.Or(c.Size.VCores, typed.Resources.VCores)

	started, err := node.Start(node.Options{
		Settings: typed, Logger: c.Logger.With("daemon", name), RunAsCaller: true, EndWithProcess: true, Version: version(),
	})
	if err == nil {
		c.nodes = append(c.nodes, started)
	}
	return err
}

// Close kills the applications first, or the next cluster in this directory would run them again.
func (c *localCluster) Close() error {
	if c.rm != nil {
		c.rm.KillAll("Application was killed because its local cluster stopped.")
	}
	errs := make([]error, len(c.nodes))
	var stopping sync.WaitGroup
	for i, n := range c.nodes {
		stopping.Go(func() { errs[i] = n.Close() })
	}
	stopping.Wait()
	if c.rm != nil {
		errs = append(errs, c.rm.Close())
	}
	if c.temporary {
		errs = append(errs, removeAll(c.Dir))
	}
	return errors.Join(errs...)
}

// removeAll also removes read-only directories, which localized resources are.
func removeAll(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
