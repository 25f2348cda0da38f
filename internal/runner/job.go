package runner

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	applicationType = "BOBBIN"
	indexVariable   = "BOBBIN_INDEX"
	countVariable   = "BOBBIN_COUNT"
	maxCount        = 100_000
)

// MasterSize is what the AM asks for.
var MasterSize = yarn.Resources{MemoryMiB: 128, VCores: 1}

// A Job is a command line of `bobbin run`.
type Job struct {
	Command []string
	Env     []string // NAME=value
	// Files and Archives are each a path or URL, with or without #name.
	Files, Archives []string
	Count           int
	Size            yarn.Resources
	Retries         int // for each index
	Queue, Name     string
	Label           string // of the nodes, for the AM too
	Priority        int32
	// Gang has all the indexes run together or not at all.
	Gang bool

	patience time.Duration // replaces firstPatience
}

// Check finds what is wrong with the job without asking a cluster.
func (j Job) Check() error {
	_, _, err := j.parse()
	return err
}

// A plan is what the AM needs to know. It is staged as JSON.
type plan struct {
	Count, Retries int
	Size           yarn.Resources
	Launch         yarn.LaunchContext
	Gang           bool
	Patience       time.Duration // with part of a gang
	// Scheduler is where the submitter would call the ResourceManager as an AM.
	// If its settings did not say, that is a guess, and the node's are better.
	Scheduler        string
	OtherSchedulers  []string // under HA
	SchedulerIsGuess bool
	Stage            string // a path or URL to remove at the end, or ""
	// Protection is hadoop.rpc.protection, if the submitter's settings have it, and WebScheme is that of the nodes' web ports.
	Protection, WebScheme string
}

// A shipment is a file or archive for the containers.
type shipment struct {
	path, name string
	kind       yarn.ResourceType
	remote     bool // the path is a URL
}

func (j Job) parse() (plan, []shipment, error) {
	switch {
	case len(j.Command) == 0 || j.Command[0] == "":
		return plan{}, nil, errors.New("there is no command to run")
	case j.Count < 1 || j.Count > maxCount:
		return plan{}, nil, fmt.Errorf("-n is %d; it must be from 1 to %d", j.Count, maxCount)
	case j.Size.VCores < 1:
		return plan{}, nil, fmt.Errorf("--vcores is %d; it must be at least 1", j.Size.VCores)
	case j.Retries < 0:
		return plan{}, nil, fmt.Errorf("--retries is %d; it cannot be negative", j.Retries)
	}
	if err := config.CheckLabel(j.Label); err != nil {
		return plan{}, nil, fmt.Errorf("--label %q: %w", j.Label, err)
	}
	env := map[string]string{countVariable: fmt.Sprint(j.Count)}
	for _, assignment := range j.Env {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return plan{}, nil, fmt.Errorf("--env %q: want NAME=value", assignment)
		}
		if name == indexVariable || name == countVariable {
			return plan{}, nil, fmt.Errorf("--env: bobbin run sets %s itself", name)
		}
		env[name] = value
	}
	launch, err := client.Command(piped(j.Command), env)
	if err != nil {
		return plan{}, nil, err
	}
	shipments, err := j.shipments()
	return plan{Count: j.Count, Retries: j.Retries, Size: j.Size, Launch: launch, Gang: j.Gang, Patience: cmp.Or(j.patience, firstPatience)}, shipments, err
}

func (j Job) name() string { return cmp.Or(j.Name, filepath.Base(j.Command[0])) }

func (j Job) tags() []string {
	if j.Gang {
		return []string{fmt.Sprint(yarn.GangTagPrefix, j.Count)}
	}
	return nil
}

func (j Job) shipments() ([]shipment, error) {
	var all []shipment
	for i, text := range slices.Concat(j.Files, j.Archives) {
		flag, kind := "--file", yarn.ResourceFile
		if i >= len(j.Files) {
			flag, kind = "--archive", yarn.ResourceArchive
		}
		s, err := parseShipment(text, kind)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", flag, text, err)
		}
		for _, other := range all {
			if isWithin(s.name, other.name) || isWithin(other.name, s.name) {
				return nil, fmt.Errorf("%s %q: its name clashes with that of %q; choose another with path#name", flag, text, other.path)
			}
		}
		all = append(all, s)
	}
	return all, nil
}

var (
	archiveSuffix = lazy.Compile(`(?i)\.(zip|jar|tar|tgz|tar\.gz)$`)
	remoteURL     = lazy.Compile(`(?i)^[a-z][a-z0-9]*:/`)
	// nodeFiles are in every working directory.
	nodeFiles = []string{"tmp", "container_tokens", "launch_container.sh"}
)

func parseShipment(text string, kind yarn.ResourceType) (shipment, error) {
	s := shipment{path: text, kind: kind}
	info, err := os.Stat(text)
	if hash := strings.LastIndexByte(text, '#'); err != nil && hash >= 0 {
		s.path, s.name = text[:hash], text[hash+1:]
		info, err = os.Stat(s.path)
	}
	switch s.remote = err != nil && remoteURL.MatchString(s.path); {
	case s.remote:
		if s.path, err = asHadoopPath(s.path); err != nil {
			return s, err
		}
	case err != nil:
		return s, err
	default:
		if s.path, err = filepath.Abs(s.path); err != nil {
			return s, err
		}
	}
	s.name = filepath.Clean(cmp.Or(s.name, filepath.Base(s.path)))
	switch {
	case kind == yarn.ResourceArchive && (!s.remote && info.IsDir() || !archiveSuffix.MatchString(s.path)):
		return s, fmt.Errorf("nodes unpack only .zip, .jar, .tar, .tgz and .tar.gz files; ship %s with --file", filepath.Base(s.path))
	case !filepath.IsLocal(s.name) || s.name == ".":
		return s, fmt.Errorf("the name %q is not inside the container's working directory", s.name)
	case slices.Contains(nodeFiles, s.name) || filepath.Base(s.name) == "*" || !utf8.ValidString(s.name):
		return s, fmt.Errorf("a node cannot use the name %q; choose another with path#name", s.name)
	}
	return s, nil
}

// asHadoopPath undoes the escapes of a web address. Other URLs have none.
func asHadoopPath(text string) (string, error) {
	if !strings.HasPrefix(strings.ToLower(text), "http") {
		return text, nil
	}
	u, err := url.Parse(text)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if u.RawQuery != "" || u.User != nil {
		return "", errors.New("a resource's URL can have neither a query nor a user")
	}
	return u.Scheme + "://" + u.Host + u.Path, nil
}

func isWithin(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }
