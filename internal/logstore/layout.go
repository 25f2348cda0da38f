// Package logstore keeps aggregated logs as Hadoop does: one TFile for each application and node.
//
//	ROOT/USER/bucket-SUFFIX/NNNN/APPLICATION/HOST_PORT[_MILLIS]   what is written; NNNN ends the application's number
//	ROOT/USER/SUFFIX/APPLICATION/HOST_PORT[_MILLIS]               what Hadoop wrote before 3.3
//
// A node that uploads while an application runs adds the time to each name, so one log may be in several files.
// A file has the keys VERSION, APPLICATION_ACL and APPLICATION_OWNER, and then a key for each container.
// That key's value is each log's name, its size in decimal, and its bytes.
//
// An [Uploader] writes, and a [Sweep] deletes what is old. A [Source] reads one application's files, and a daemon
// keeps its Sources on a [Shelf]. A [Handover] gives one node's logs from the node or from the store, whichever has them.
package logstore

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const bucketPrefix = "bucket-"

// AppDirs returns the directories that may hold an application's files, the one that is written first.
// There are none for a user whose name could not be a directory's.
func AppDirs(place config.LogPlace, includeOlder bool, user string, app yarn.ApplicationID) []string {
	if user == "" || user == "." || user == ".." || strings.ContainsAny(user, "/\x00") {
		return nil
	}
	home := path.Join(place.Root.Path, user)
	dirs := []string{path.Join(home, bucketPrefix+place.Suffix, bucketOf(app), app.String())}
	if includeOlder {
		dirs = append(dirs, path.Join(home, place.Suffix, app.String()), path.Join(home, place.BareSuffix, app.String()))
	}
	return slices.Compact(dirs)
}

// appURL names the directory that is written, or the root for a user who can have none.
func appURL(place config.LogPlace, user string, app yarn.ApplicationID) string {
	on := place.Root
	if dirs := AppDirs(place, false, user, app); dirs != nil {
		on.Path = dirs[0]
	}
	return urlText(on)
}

// urlText is as Hadoop writes a path, with nothing escaped.
func urlText(u url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

func bucketOf(app yarn.ApplicationID) string { return fmt.Sprintf("%04d", app.Sequence%10000) }

// FileName returns the name of a node's file. The time is zero unless the node uploads more than once.
func FileName(node yarn.NodeID, rolled time.Time) string {
	name := strings.ReplaceAll(node.String(), ":", "_")
	if !rolled.IsZero() {
		name += "_" + strconv.FormatInt(rolled.UnixMilli(), 10)
	}
	return name
}

var fileName = lazy.Compile(`^([^.].*)_(\d{1,5})(_\d{6,19})?$`)

// parseFileName returns the node that a file is from. It refuses an unfinished file, and whatever else is no node's.
// An IPv6 host keeps the underscores that its colons became.
func parseFileName(name string) (_ yarn.NodeID, ok bool) {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return yarn.NodeID{}, false
	}
	port, _ := strconv.Atoi(match[2])
	return yarn.NodeID{Host: match[1], Port: int32(port)}, true
}

// IsFileOf reports whether a name is that of one of the node's files.
func IsFileOf(name string, node yarn.NodeID) bool {
	from, ok := parseFileName(name)
	return ok && FileName(from, time.Time{}) == FileName(node, time.Time{})
}
