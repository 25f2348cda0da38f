package logprint

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Gap is the containers of one node whose logs are missing for one reason.
type Gap struct {
	Node       yarn.NodeID
	Containers []yarn.ContainerID
	// Err is the first container's.
	Err error
}

// Lost is false if there may never have been any logs, as of a container that was granted and not started.
func (g Gap) Lost() bool {
	return !errors.Is(g.Err, fs.ErrNotExist) || errors.Is(g.Err, logread.ErrDeleted)
}

// ofFile is for a failure to read a file that was listed. That the node has no such file is then a loss too.
func ofFile(name string, err error) error {
	if err == nil || errors.Is(err, logread.ErrNoAnswer) || errors.Is(err, logread.ErrDeleted) {
		return err
	}
	return fmt.Errorf("%s was listed and cannot be read: %s", name, err.Error())
}

// Gaps are what has been missed so far.
func (p *Printer) Gaps() []Gap { return p.gaps }

func (p *Printer) noteGap(c Container, err error) {
	if err == nil {
		return
	}
	reason := func(err error, id yarn.ContainerID) string { return strings.ReplaceAll(err.Error(), id.String(), "") }
	i := slices.IndexFunc(p.gaps, func(g Gap) bool { return g.Node == c.Node && reason(g.Err, g.Containers[0]) == reason(err, c.ID) })
	if i < 0 {
		p.gaps = append(p.gaps, Gap{c.Node, []yarn.ContainerID{c.ID}, err})
	} else if gap := &p.gaps[i]; gap.Containers[len(gap.Containers)-1] != c.ID {
		gap.Containers = append(gap.Containers, c.ID)
	}
}
