package pages

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/trend"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// The names in this file's JSON are kept from release to release.

const usualLimit, largestLimit = 1000, 10_000

type jsonRoute func(*http.Request) (any, error)

func (serve jsonRoute) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	if value, err := serve(r.WithContext(ctx)); err != nil {
		failure := failureOf(err)
		httpd.WriteJSON(w, failure.Status(), failure)
	} else {
		httpd.WriteJSON(w, http.StatusOK, value)
	}
}

func (s *site) usageJSON(r *http.Request) (any, error) {
	longest := trend.Spans[len(trend.Spans)-1]
	span, err := time.ParseDuration(cmp.Or(r.FormValue("span"), "1h"))
	if err != nil || span <= 0 || span > longest {
		return nil, web.BadSubject.Errorf("span must be a length of time such as 30m, up to %.0fh.", longest.Hours())
	}
	samples, stretch := s.cluster.Trend(span)
	return struct {
		StepSeconds float64        `json:"stepSeconds"`
		Samples     []trend.Sample `json:"samples"`
	}{stretch.Seconds(), samples}, nil
}

type holdupJSON struct {
	Queue        string             `json:"queue"`
	Code         explain.Code       `json:"code"`
	Meaning      string             `json:"meaning"`
	Never        bool               `json:"never"`
	Applications int                `json:"applications"`
	Containers   int64              `json:"containers"`
	WantedMiB    int64              `json:"wantedMiB"`
	WantedVCores int32              `json:"wantedVCores"`
	Oldest       yarn.ApplicationID `json:"oldest"`
	Submitted    time.Time          `json:"oldestSubmitted"`
}

func (s *site) waitingJSON(r *http.Request) (any, error) {
	holdups, err := s.cluster.Holdups(r.Context())
	all := []holdupJSON{}
	for _, h := range holdups {
		all = append(all, holdupJSON{h.Queue, h.Code, meaningOf(h.Code), h.Never, h.Applications, h.Containers, h.Wanted.MemoryMiB, h.Wanted.VCores, h.Oldest, h.Since.UTC()})
	}
	return struct {
		Waiting []holdupJSON `json:"waiting"`
	}{all}, err
}

// containerJSON leaves out what is not known.
type containerJSON struct {
	ID         yarn.ContainerID `json:"id"`
	Role       string           `json:"role"`
	Node       yarn.NodeID      `json:"node"`
	Created    time.Time        `json:"created"`
	Launched   time.Time        `json:"launched,omitzero"`
	Finished   time.Time        `json:"finished,omitzero"`
	ExitStatus *yarn.ExitStatus `json:"exitStatus,omitempty"`
	Failed     bool             `json:"failed"`
	AskedMiB   int64            `json:"askedMiB,omitempty"`
	GrantedMiB int64            `json:"grantedMiB"`
	VCores     int32            `json:"grantedVCores"`
	LimitBytes int64            `json:"limitBytes,omitempty"`
	PeakBytes  int64            `json:"peakBytes,omitempty"`
	CPUSeconds float64          `json:"cpuSeconds,omitempty"`
}

func (c containerUse) json() containerJSON {
	j := containerJSON{
		ID: c.ID, Role: c.Role, Node: c.Node(), Created: c.Created.UTC(), Launched: c.Launched.UTC(), Finished: c.Finished.UTC(), Failed: c.Abnormal,
		AskedMiB: c.AskedMiB, GrantedMiB: c.GrantedMiB, VCores: c.VCores, LimitBytes: c.LimitBytes, PeakBytes: c.PeakBytes, CPUSeconds: c.CPU.Seconds(),
	}
	if !c.Finished.IsZero() {
		j.ExitStatus = &c.Exit
	}
	return j
}

// measured waits for as long as the request may.
func (s *site) measured(r *http.Request, app yarn.ApplicationReport, id explain.ID) (*measurement, error) {
	a := s.measurement(r.Context(), source.CallerOf(r), app, id)
	if !a.Ready {
		return nil, web.Unavailable.Errorf("The ResourceManager is busy with other questions. Try again.")
	}
	return a.Value, a.Err
}

func (s *site) applicationUsageJSON(r *http.Request) (any, error) {
	id, err := pathID(r, yarn.ParseApplicationID, "an application")
	if err != nil {
		return nil, err
	}
	limit, err := strconv.Atoi(cmp.Or(r.FormValue("limit"), strconv.Itoa(usualLimit)))
	if err != nil || limit < 1 || limit > largestLimit {
		return nil, web.BadSubject.Errorf("limit must be from 1 to %d.", largestLimit)
	}
	var from yarn.ContainerID
	if text := r.FormValue("from"); text != "" {
		if from, err = yarn.ParseContainerID(text); err != nil {
			return nil, web.BadSubject.Errorf("from must be the id of a container.")
		}
	}
	app, err := s.viewableApplication(r, id)
	if err != nil {
		return nil, err
	}
	m, err := s.measured(r, app, explain.WholeApplication(id))
	if err != nil {
		return nil, err
	}
	reply := struct {
		Measured   time.Time        `json:"measured"`
		Total      int              `json:"total"`
		Containers []containerJSON  `json:"containers"`
		Next       yarn.ContainerID `json:"next,omitzero"`
		Unknown    []string         `json:"unknown,omitempty"`
	}{Measured: m.At.UTC(), Total: len(m.Containers), Containers: []containerJSON{}, Unknown: m.Unknown}
	first, _ := slices.BinarySearchFunc(m.Containers, from, func(c containerUse, id yarn.ContainerID) int { return c.ID.Compare(id) })
	for _, c := range m.Containers[first:] {
		if len(reply.Containers) == limit {
			reply.Next = c.ID
			break
		}
		reply.Containers = append(reply.Containers, c.json())
	}
	return reply, nil
}

type sampleJSON struct {
	Time        time.Time `json:"time"`
	MemoryBytes int64     `json:"memoryBytes"`
	CacheBytes  int64     `json:"cacheBytes"`
	CPUSeconds  float64   `json:"cpuSeconds"`
}

func (s *site) containerUsageJSON(r *http.Request) (any, error) {
	app, report, err := s.findContainer(r)
	if err != nil {
		return nil, err
	}
	m, err := s.measured(r, app, explain.ID{Kind: explain.KindContainer, Scope: report.ID})
	if err != nil {
		return nil, err
	}
	if m.Only == nil {
		return nil, web.Unknown.Errorf("There is no record of %s.", report.ID)
	}
	history := []sampleJSON{}
	if seen := m.Only.Evidence; seen != nil {
		for _, sample := range seen.History {
			history = append(history, sampleJSON{sample.Time.UTC(), sample.MemoryBytes, sample.CacheBytes, sample.CPU.Seconds()})
		}
	}
	return struct {
		containerJSON
		History []sampleJSON `json:"history"`
		Unknown []string     `json:"unknown,omitempty"`
	}{m.Containers[0].json(), history, m.Unknown}, nil
}
