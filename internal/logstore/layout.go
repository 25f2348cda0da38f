// Package logstore keeps aggregated logs as Hadoop does: one TFile for each application and node.
//
//	ROOT/USER/bucket-SUFFIX/NNNN/APPLICATION/HOST_PORT[_MILLIS]   what is written; NNNN ends the application's number
//	ROOT/USER/SUFFIX/APPLICATION/HOST_PORT[_MILLIS]               what Hadoop wrote before 3.3
//
// A node that uploads while an application runs adds the time to each name, so one log may be in several files.
// A file has the keys VERSION, APPLICATION_ACL and APPLICATION_OWNER, and then a key for each container.
// That key's value is each log's name, its size in decimal, and its bytes.
//
// An [Uploader] writes, and a [Sweep] deletes what is old.
//
// To read, take each of config.Aggregation's Places that is a TFile one, open its Root with files.Open, and:
//
//	for _, dir := range logstore.AppDirs(place, settings.IncludeOlder, user, app) {
//		infos, err := system.List(ctx, dir) // the users are the entries of place.Root.Path
//		for _, info := range infos {
//			if node, ok := logstore.ParseFileName(info.Name); ok {
//				file, err := logstore.OpenFile(ctx, system, path.Join(dir, info.Name), info.Size)
//				// file.Owner, file.ACLs, file.Containers()
//				for log, err := range file.Logs(func(id yarn.ContainerID) bool { return id == wanted }) {
//					// log.Container, log.Name, log.Size, log.Skip(offset), io.Copy(w, log)
//				}
//				file.Close()
package logstore

import (
	"fmt"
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

// ParseFileName returns the node that a file is from. It refuses an unfinished file, and whatever else is no node's.
// An IPv6 host keeps the underscores that its colons became.
func ParseFileName(name string) (_ yarn.NodeID, ok bool) {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return yarn.NodeID{}, false
	}
	port, _ := strconv.Atoi(match[2])
	return yarn.NodeID{Host: match[1], Port: int32(port)}, true
}

// IsFileOf reports whether a name is that of one of the node's files.
func IsFileOf(name string, node yarn.NodeID) bool {
	from, ok := ParseFileName(name)
	return ok && FileName(from, time.Time{}) == FileName(node, time.Time{})
}
