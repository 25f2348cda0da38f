package disks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

// Dirs are directories in the order of their setting.
type Dirs []Dir

// In returns those in one of the states.
func (dirs Dirs) In(states ...State) Dirs {
	return slices.DeleteFunc(slices.Clone(dirs), func(d Dir) bool { return !slices.Contains(states, d.State) })
}

// On returns those that can be read, on one file system.
func (dirs Dirs) On(device uint64) Dirs {
	return slices.DeleteFunc(dirs.In(Good, Full), func(d Dir) bool { return d.Device != device })
}

// Paths returns their paths.
func (dirs Dirs) Paths() (paths []string) {
	for _, d := range dirs {
		paths = append(paths, d.Path)
	}
	return paths
}

// Status is a [Set] at one moment.
type Status struct {
	Local, Logs Dirs
	minHealthy  float64
}

// All returns the local directories, then the log directories.
func (s Status) All() Dirs { return slices.Concat(s.Local, s.Logs) }

// Devices returns one readable directory of each file system whose size is known: an overdue one, or else the first.
func (s Status) Devices() map[uint64]Dir {
	devices := map[uint64]Dir{}
	for _, d := range s.All().In(Good, Full) {
		if chosen, seen := devices[d.Device]; d.Total > 0 && (!seen || d.Overdue() && !chosen.Overdue()) {
			devices[d.Device] = d
		}
	}
	return devices
}

// Healthy reports whether enough directories of both kinds are good.
func (s Status) Healthy() bool {
	enough := func(dirs Dirs) bool {
		good := len(dirs.In(Good))
		return good > 0 && float32(good)/float32(len(dirs)) >= float32(s.minHealthy) // Hadoop's precision
	}
	return enough(s.Local) && enough(s.Logs)
}

// Report says what is wrong, if anything. What to do comes first, since readers
// may keep only the start. The rest is worded as by Hadoop's
// LocalDirsHandlerService, for the monitors that match it.
func (s Status) Report() string {
	parts := s.advice()
	for _, kind := range []struct {
		name string
		dirs Dirs
	}{{"local-dirs", s.Local}, {"log-dirs", s.Logs}} {
		list := func(phrase string, bad Dirs) {
			var items []string
			for _, d := range bad {
				items = append(items, d.Path+" : "+d.problem())
			}
			if len(bad) > 0 {
				parts = append(parts, fmt.Sprintf("%d/%d %s %s [ %s ]", len(bad), len(kind.dirs), kind.name, phrase, strings.Join(items, " , ")))
			}
		}
		list("have errors: ", kind.dirs.In(Failed, Hung))
		list("usable space is below configured utilization percentage/no more usable space", kind.dirs.In(Full))
	}
	return strings.Join(parts, " ; ")
}

// advice names each full disk once, with the bytes to clear, under the setting that asks for them.
func (s Status) advice() (parts []string) {
	const budget = 600 // bytes of disks' names
	full := s.All().In(Full)
	for len(full) > 0 {
		first := full[0]
		var items []string
		length, unnamed := 0, 0
		for {
			i := slices.IndexFunc(full, func(d Dir) bool { return d.Setting == first.Setting })
			if i < 0 {
				break
			}
			disk := full[i]
			full = slices.DeleteFunc(full, func(d Dir) bool { return d.Device == disk.Device })
			item := fmt.Sprintf("%s from the disk of %s", Size(-disk.Room), disk.Path)
			if len(items) > 0 {
				item = fmt.Sprintf("%s from %s", Size(-disk.Room), disk.Path)
			}
			if length += len(item); length <= budget || len(items) == 0 {
				items = append(items, item)
			} else {
				unnamed++
			}
		}
		if unnamed > 0 {
			items = append(items, fmt.Sprintf("and some from %d more", unnamed))
		}
		parts = append(parts, fmt.Sprintf("To meet %s=%v, clear %s", first.Setting, first.Limit, strings.Join(items, ", ")))
	}
	return parts
}

func (d Dir) problem() string {
	switch {
	case d.State != Full:
		return d.Err.Error()
	case d.Setting == config.MinFreeKey || d.Setting == config.HighFreeKey:
		return fmt.Sprintf("free space below limit of %.0fMB (clear %d bytes)", d.Limit, -d.Room)
	default:
		return fmt.Sprintf("used space above threshold of %.1f%% (clear %d bytes)", d.Limit, -d.Room)
	}
}
