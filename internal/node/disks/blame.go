package disks

import (
	"cmp"
	"slices"

	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Survey says who held how much of one disk at one moment.
type Survey struct {
	Space
	Applications map[yarn.ApplicationID]Holder
	OneOfSeveral bool // the node has other disks
}

// A Holder is an application in a survey.
type Holder struct {
	Shared     int64 // what any of its containers may have written
	Inert      int64 // the node's downloads and ended containers' directories, for which no live container answers
	Containers map[yarn.ContainerID]Holding
	Unknown    bool // it could not be measured in time
}

// A Holding is a live container's own part.
type Holding struct {
	Logs, Scratch int64
	Writing
}

func (h Holding) bytes() int64 { return h.Logs + h.Scratch + h.Deleted }

func (h Holder) bytes() int64 {
	sum := h.Shared + h.Inert
	for _, holding := range h.Containers {
		sum += holding.bytes()
	}
	return sum
}

// A Culprit is a container that is filling a disk.
type Culprit struct {
	ID yarn.ContainerID
	// Holds is all that it has on the disk, and ApplicationHolds what its application has besides its containers'.
	Holds, ApplicationHolds int64
	// The rest is growth over the same time.
	Logs, Scratch int64
	Shared        int64 // its part of its application's directory
	Disk          int64
}

// Bytes returns all that the container added.
func (c Culprit) Bytes() int64 { return c.Logs + c.Scratch + c.Shared }

// These are fractions of a disk's size, as divisors.
const (
	blameWindow = 20  // blame is for the last 5% of growth
	surveyStep  = 200 // the history has a survey for each 0.5% at most
	nearStep    = 1000
)

// A History is the surveys of one disk. It is kept by bytes and not by time, so
// a disk that does not change costs nothing, and a slow leak is found like a fast one.
type History struct {
	rising []Survey // each fuller than the one before
	last   Survey
}

// Due reports whether a disk has changed enough for a new survey. The less room
// it has, the less is enough.
func (h *History) Due(d Dir, near bool) bool {
	step := max(d.Total/surveyStep, d.Room/4)
	if near {
		step = d.Total / nearStep
	}
	moved := d.Used() - h.last.Used()
	return len(h.rising) == 0 || max(moved, -moved) > step
}

// Add records a survey, and returns the containers that are the main cause of the disk's growth, if any are.
func (h *History) Add(now Survey) (culprits []Culprit) {
	h.rising = slices.DeleteFunc(h.rising, func(s Survey) bool { return s.Used() > now.Used() })
	window := now.Total / blameWindow
	for len(h.rising) > 1 && now.Used()-h.rising[1].Used() >= window {
		h.rising = slices.Delete(h.rising, 0, 1)
	}
	if len(h.rising) > 0 {
		culprits = blame(h.rising[0], h.last, now, window)
	}
	if len(h.rising) == 0 || now.Used()-h.rising[len(h.rising)-1].Used() > now.Total/surveyStep {
		h.rising = append(h.rising, now)
	}
	h.last = now
	return culprits
}

// blame looks for an application that is still growing, and since base has added
// over a third of the disk's growth and more than all that is no application's.
func blame(base, last, now Survey, window int64) []Culprit {
	growth := now.Used() - base.Used()
	span := max(growth, window) // what was there before the history began is nobody's
	foreign := span
	var (
		suspect yarn.ApplicationID
		most    int64
	)
	for id, holder := range now.Applications {
		if holder.Unknown || base.Applications[id].Unknown {
			continue
		}
		grown := max(0, holder.bytes()-base.Applications[id].bytes())
		foreign -= grown
		if holder.bytes() > last.Applications[id].bytes() && (grown > most || grown == most && id.String() < suspect.String()) {
			suspect, most = id, grown
		}
	}
	if most <= span/3 || most <= foreign {
		return nil
	}

	// Its heaviest writers go together, if they explain most of it. They may not:
	// the node's downloads and ended containers' files count for the application too.
	culprits := now.apportion(base.Applications[suspect], now.Applications[suspect])
	var explained int64
	for i := range culprits {
		if culprits[i].Bytes() < culprits[0].Bytes()/2 {
			culprits = culprits[:i]
			break
		}
		culprits[i].Disk = growth
		explained += culprits[i].Bytes()
	}
	if explained <= most/2 {
		return nil
	}
	return culprits
}

// apportion returns what each container has added, the most first. Files in the
// application's directory have no owner, so a container answers for as much of
// them as it wrote outside its own directories.
func (s Survey) apportion(base, now Holder) (all []Culprit) {
	shared := max(0, now.Shared-base.Shared)
	for id, is := range now.Containers {
		was := base.Containers[id]
		c := Culprit{ID: id, Holds: is.bytes(), ApplicationHolds: now.Shared + now.Inert}
		c.Logs, c.Scratch = max(0, is.Logs-was.Logs), max(0, is.Scratch+is.Deleted-was.Scratch-was.Deleted)
		wrote := is.Stored - was.Stored
		if s.InMemory {
			wrote = is.Written - was.Written
		}
		// The counts do not say where the bytes went. If that is in doubt, it must be seen writing here.
		if inDoubt := s.InMemory || s.OneOfSeveral; !inDoubt || is.Sharing || was.Sharing {
			c.Shared = min(shared, max(0, wrote-c.Bytes()))
		}
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b Culprit) int {
		return cmp.Or(cmp.Compare(b.Bytes(), a.Bytes()), cmp.Compare(a.ID.String(), b.ID.String()))
	})
	return all
}
