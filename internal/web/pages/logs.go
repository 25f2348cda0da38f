package pages

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/logstore"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	uploadsPerPage = 100
	// maxReadingUploads bounds the requests that wait for the store of logs. They hold none of the turns that why needs.
	maxReadingUploads = 8
	// outstandingShown is how many nodes a page names.
	outstandingShown = 50
)

var logsPage = newKind("logs")

func uploadStatus(s cluster.UploadStatus) status {
	return map[cluster.UploadStatus]status{
		cluster.UploadDisabled:   {toneOff, "Not aggregated"},
		cluster.UploadNotStarted: {toneWait, "Not uploaded yet"},
		cluster.UploadRunning:    {toneLive, "Uploading"},
		cluster.UploadTroubled:   {toneWarn, "An upload failed"},
		cluster.UploadSucceeded:  {toneOK, "Uploaded"},
		cluster.UploadFailed:     {toneBad, "Upload failed"},
		cluster.UploadTimedOut:   {toneBad, "Upload timed out"},
	}[s]
}

// aggregation is how an application's uploads stand.
type aggregation struct {
	// Word is empty for an application that the ResourceManager does not know.
	Word        cluster.UploadStatus `json:"status,omitempty"`
	Outstanding []outstanding        `json:"outstanding"`
}

type outstanding struct {
	Node yarn.NodeID          `json:"node"`
	Word cluster.UploadStatus `json:"status"`
	Why  string               `json:"why,omitempty"`
}

func (a aggregation) Status() status { return uploadStatus(a.Word) }
func (o outstanding) Status() status { return uploadStatus(o.Word) }

// Shown has first the nodes that give a reason.
func (a aggregation) Shown() []outstanding {
	nodes := slices.Clone(a.Outstanding)
	slices.SortStableFunc(nodes, func(a, b outstanding) int { return min(len(b.Why), 1) - min(len(a.Why), 1) })
	return nodes[:min(len(nodes), outstandingShown)]
}

// Moving reports whether more news is expected.
func (a aggregation) Moving() bool {
	return a.Word == cluster.UploadRunning || a.Word == cluster.UploadTroubled || a.Word == cluster.UploadNotStarted && len(a.Outstanding) > 0
}

func aggregationOf(u cluster.Uploads) aggregation {
	now := time.Now()
	a := aggregation{Word: u.Status(now), Outstanding: []outstanding{}}
	for _, node := range u.Nodes(now) {
		a.Outstanding = append(a.Outstanding, outstanding{node.Node, node.Status, node.Why})
	}
	return a
}

// uploadedLogs is what the store has of an application.
type uploadedLogs struct {
	ID    yarn.ApplicationID `json:"application"`
	Owner string             `json:"owner"`
	aggregation
	Dir        string            `json:"directory,omitempty"`
	Containers []logstore.Placed `json:"containers"`
	// Missing says what cannot be read, or has gone.
	Missing []string `json:"missing,omitempty"`
}

func (s *site) uploadedLogs(r *http.Request) (logs uploadedLogs, err error) {
	if logs.ID, err = pathID(r, yarn.ParseApplicationID, "an application"); err != nil {
		return logs, err
	}
	if !s.readingUploads.TryAcquire(1) {
		return logs, web.Unavailable.Errorf("Too many requests are waiting for the store of aggregated logs.")
	}
	defer s.readingUploads.Release(1)
	uploaded, err := s.cluster.Uploaded(r.Context(), source.CallerOf(r), logs.ID, r.FormValue("owner"))
	if err != nil {
		return logs, err
	}
	defer uploaded.Release()
	if uploaded.Withheld != nil {
		return logs, uploaded.Withheld
	}
	logs.Owner, logs.aggregation, logs.Containers = uploaded.Owner, aggregationOf(uploaded.Uploads), []logstore.Placed{}
	if !uploaded.Known {
		logs.Word = ""
	}
	if uploaded.Store != nil {
		logs.read(r.Context(), uploaded)
	}
	return logs, nil
}

func (logs *uploadedLogs) read(ctx context.Context, from source.Uploaded) {
	contents, err := from.Store.Contents(ctx, nil)
	if err == nil && len(contents.Files) == 0 && from.Standing.Succeeded() {
		err = from.Store.Fate(from.Standing)
	}
	for _, doubt := range append(contents.Doubts, err) {
		if doubt != nil {
			logs.Missing = append(logs.Missing, doubt.Error())
		}
	}
	logs.Dir, logs.Containers = from.Store.Dir(), append(logs.Containers, contents.Containers...)
	slices.SortStableFunc(logs.Containers, func(a, b logstore.Placed) int { return a.ID.Compare(b.ID) })
}

func (s *site) logsJSON(r *http.Request) (any, error) { return s.uploadedLogs(r) }

func (s *site) logs(w http.ResponseWriter, r *http.Request) error {
	logs, err := s.uploadedLogs(r)
	if err != nil {
		return err
	}
	data := struct {
		uploadedLogs
		Uploads aggregation
		Rows    []logstore.Placed
		Pager   pager
	}{uploadedLogs: logs, Uploads: logs.aggregation}
	data.Missing = data.Missing[:min(len(data.Missing), outstandingShown)]
	data.Rows, data.Pager = pageOf(r, logs.Containers, uploadsPerPage, "#uploaded")
	page := ui.Page{Title: "Logs of " + logs.ID.String(), Section: ui.Applications, Trail: []ui.Link{ui.ApplicationsLink}, Data: data}
	if logs.Word != "" {
		page.Trail = append(page.Trail, ui.Link{Text: logs.ID.String(), URL: source.PagePath(logs.ID)})
	}
	if logs.Moving() {
		page.Refresh = refreshEvery
	}
	return s.render(logsPage, w, r, page)
}
