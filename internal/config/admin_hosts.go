package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var (
	includePath  = define(rm+"nodes.include-path", "", "A file of the hosts that may have nodes. Unset or empty, it admits all.")
	excludePath  = define(rm+"nodes.exclude-path", "", "A file of the hosts that may not.")
	drainTimeout = define(rm+"nodemanager-graceful-decommission-timeout-secs", "3600", "How long a node has to drain, if the call to refresh names no time; -1 is for ever.")
)

// Hosts are the include and exclude lists, by name in lower case or by address in its usual form.
type Hosts struct {
	Include map[string]bool
	// Exclude has a host's own time to drain, if it has one. A negative time is for ever.
	Exclude map[string]*time.Duration
	// ByAddress means that some entry is an address.
	ByAddress    bool
	DrainTimeout time.Duration
	// Doubts are the faults that Hadoop starts with: an entry that can match nothing, and a missing exclude file.
	Doubts []error
}

// Hosts reads the include and exclude lists for a refresh, to which even a doubt is an error.
func (s *Settings) Hosts() (Hosts, error) {
	hosts, err := part(s, (*reader).hosts)
	return hosts, errors.Join(append(hosts.Doubts, err)...)
}

func (r *reader) hosts() Hosts {
	h := Hosts{DrainTimeout: r.duration(drainTimeout, time.Second, -1)}
	for host := range r.hostList(&h, includePath) {
		if h.Include == nil {
			h.Include = map[string]bool{}
		}
		h.Include[host] = true
	}
	h.Exclude = r.hostList(&h, excludePath)
	return h
}

type hostEntry struct {
	name    string
	timeout *time.Duration
	at      xmlconf.Position
}

func (r *reader) hostList(h *Hosts, k key) map[string]*time.Duration {
	if r.text(k) == "" {
		return nil
	}
	path, read := r.localPath(k, r.text(k)), readPlainHosts
	if strings.HasSuffix(strings.ToLower(path), ".xml") {
		read = readXMLHosts
	}
	entries, err := read(path)
	if _, inFile := errors.AsType[*xmlconf.Error](err); inFile {
		r.record(k.name, err)
	} else if errors.Is(err, fs.ErrNotExist) && k == excludePath {
		h.Doubts = append(h.Doubts, r.Problem(Doubtful, k.name, Fix{Text: "Create the file."}, "%s is %s, which does not exist; create it, empty if no host is excluded", k.name, path))
	} else if err != nil {
		r.fail(k, "%v", err)
	}

	list := map[string]*time.Duration{}
	for _, entry := range entries {
		name, isAddress := hostKey(entry.name)
		list[name], h.ByAddress = entry.timeout, h.ByAddress || isAddress
		if !isAddress && !hostName.MatchString(name) && len(h.Doubts) < MaxWarnings {
			message := fmt.Sprintf("%.100q matches no host; write each name or address on a line of its own, with no port, comma or wildcard", entry.name)
			h.Doubts = append(h.Doubts, Problem{Code: Doubtful, Origin: originAt(entry.at), Message: message})
		}
	}
	return list
}

var hostName = lazy.Compile(`^\w[\w.-]*$`)

// hostKey is the one spelling under which a host is listed.
func hostKey(text string) (key string, isAddress bool) {
	if ip, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return ip.Unmap().String(), true
	}
	return strings.ToLower(text), false
}

func readPlainHosts(path string) (entries []hostEntry, err error) {
	err = readWords(path, beforeHash, func(at xmlconf.Position, words []string) error {
		for _, word := range words {
			if strings.HasPrefix(word, "<") {
				return &xmlconf.Error{Position: at, Cause: "this looks like XML, which is read only from a file whose name ends in .xml"}
			}
			entries = append(entries, hostEntry{name: word, at: at})
		}
		return nil
	})
	return entries, err
}

func readXMLHosts(path string) (entries []hostEntry, err error) {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 && info.Mode().IsRegular() {
		return nil, nil // as `touch` or `>` leaves it
	}
	root, err := xmlconf.ReadTree(path, "hosts")
	if err != nil {
		return nil, err
	}
	const form = "write <host><name>HOST</name><timeout>SECONDS</timeout></host>, with or without the timeout"
	if text := xmlconf.Trim(root.Text); text != "" {
		return nil, &xmlconf.Error{Position: root.Position, Cause: fmt.Sprintf("%.100q stands outside any <host>; %s", text, form)}
	}
	for _, host := range root.Children {
		var names []string
		var timeout *time.Duration
		for _, child := range host.Children {
			switch child.Name {
			case "name":
				names = append(names, xmlconf.ParseList(child.Text)...)
			case "timeout":
				seconds, err := xmlconf.ParseInt(child.Text, 32)
				if err != nil {
					return nil, &xmlconf.Error{Position: child.Position, Cause: fmt.Sprintf("the timeout is %.100q; write whole seconds, or -1 for no limit", child.Text)}
				}
				timeout = new(time.Duration(seconds) * time.Second)
			default:
				return nil, &xmlconf.Error{Position: child.Position, Cause: fmt.Sprintf("<%s> is unknown; %s", child.Name, form)}
			}
		}
		if host.Name != "host" || len(names) == 0 {
			return nil, &xmlconf.Error{Position: host.Position, Cause: fmt.Sprintf("this <%s> names no host; %s", host.Name, form)}
		}
		for _, name := range names {
			entries = append(entries, hostEntry{name, timeout, host.Position})
		}
	}
	return entries, nil
}
