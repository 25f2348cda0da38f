package pages

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const applicationsPerPage = 50

var applicationsPage = newKind("applications")

// An outcomeTab is a word that may follow /cluster/apps/.
type outcomeTab struct {
	word string
	status
}

var outcomeTabs = []outcomeTab{{"RUNNING", running}, {"ACCEPTED", waiting}, {"FAILED", failed}, {"KILLED", killed}, {"SUCCEEDED", succeeded}}

// otherStates are Hadoop's words that have no tab.
var otherStates = []yarn.ApplicationState{yarn.ApplicationNew, yarn.ApplicationNewSaving, yarn.ApplicationSubmitted, yarn.ApplicationFinished}

type applicationList struct {
	Tabs   []tab
	Filter applicationFilter
	// Also has the queues and nodes that the text may mean.
	Also  []ui.Link
	Rows  []applicationRow
	Pager pager
	// Unfiltered counts those of any state.
	Unfiltered int
}

// An applicationFilter is the form above the list.
type applicationFilter struct{ Text, User, Queue, Type, Tag, Within string }

// Narrows is false if it lets all through.
func (f applicationFilter) Narrows() bool { return f != applicationFilter{} }

func (f applicationFilter) query() (source.Query, error) {
	listed := func(value string) []string {
		if value == "" {
			return nil
		}
		return []string{value}
	}
	q := source.Query{Text: f.Text, Users: listed(f.User), Types: listed(f.Type), Tags: listed(f.Tag), Under: f.Queue}
	if f.Within != "" {
		within, err := time.ParseDuration(f.Within)
		if err != nil || within <= 0 {
			return q, web.BadSubject.Errorf("%.100q is not a length of time, such as 24h.", f.Within)
		}
		q.Started.From = time.Now().Add(-within).UnixMilli()
	}
	return q, nil
}

type applicationRow struct {
	yarn.ApplicationReport
	Title  string
	Status status
	Took   time.Duration
	// Detailed means that it is live, and that its use and progress are known.
	Detailed bool
}

func nameOf(app yarn.ApplicationReport) string {
	return cmp.Or(strings.TrimSpace(app.Name), "(no name)")
}

func rowOf(app yarn.ApplicationReport) applicationRow {
	return applicationRow{ApplicationReport: app, Title: line(nameOf(app)), Status: outcomeOf(app), Took: lasted(app.Submitted, app.Finished)}
}

// Percent is the progress.
func (row applicationRow) Percent() int { return int(onScale(float64(row.Progress))) }

// lasted is so far, if there is no end.
func lasted(from, to time.Time) time.Duration {
	if to.IsZero() {
		return time.Since(from)
	}
	return to.Sub(from)
}

func (s *site) applicationRows(r *http.Request, outlines []yarn.ApplicationReport) []applicationRow {
	ctx, cancel := context.WithTimeout(r.Context(), detailPatience)
	defer cancel()
	rows := make([]applicationRow, len(outlines))
	for i, outline := range outlines {
		if rows[i] = rowOf(outline); outline.State.Ended() {
			continue
		}
		if app, err := s.cluster.Application(ctx, source.CallerOf(r), outline.ID); err == nil && !app.Withheld {
			rows[i].Usage, rows[i].Progress, rows[i].Detailed = app.Usage, app.Progress, true
		}
	}
	return rows
}

// stateFilter reads the word that follows /cluster/apps/.
func stateFilter(word string) (func(yarn.ApplicationReport) bool, error) {
	if word == "" {
		return func(yarn.ApplicationReport) bool { return true }, nil
	}
	if i := slices.IndexFunc(outcomeTabs, func(t outcomeTab) bool { return t.word == word }); i >= 0 {
		return func(app yarn.ApplicationReport) bool { return outcomeOf(app) == outcomeTabs[i].status }, nil
	}
	if state := yarn.ApplicationState(word); slices.Contains(otherStates, state) {
		return func(app yarn.ApplicationReport) bool { return app.State == state }, nil
	}
	return nil, web.Unknown.Errorf("%.100q is not a state of an application.", word)
}

func (s *site) applications(w http.ResponseWriter, r *http.Request) error {
	field := func(name string) string { return strings.TrimSpace(r.FormValue(name)) }
	list := applicationList{Filter: applicationFilter{field("q"), field("user"), field("queue"), field("type"), field("tag"), field("within")}}
	query, err := list.Filter.query()
	if err != nil {
		return err
	}
	if query.Under != "" {
		query.Under = s.queuePath(query.Under)
	}
	word := strings.ToUpper(r.PathValue("state"))
	wanted, err := stateFilter(word)
	if err != nil {
		return err
	}
	var shown window
	if from := field("from"); from != "" {
		if shown.from, err = yarn.ParseApplicationID(from); err != nil {
			return web.BadSubject.Errorf("%.200q is not the id of an application.", from)
		}
	}

	counts := map[status]int64{}
	if err := s.cluster.OutlinesFor(r.Context(), source.CallerOf(r), query, source.Each[yarn.ApplicationReport](func(app yarn.ApplicationReport) bool {
		list.Unfiltered++
		if counts[outcomeOf(app)]++; wanted(app) {
			shown.add(app)
		}
		return true
	})); err != nil {
		return err
	}
	list.Rows, list.Pager = s.applicationRows(r, shown.rows), shown.pager(r)

	list.Tabs = []tab{{"All", at("/cluster/apps", r, "from", ""), ui.Count(int64(list.Unfiltered)), word == ""}}
	for _, t := range outcomeTabs {
		list.Tabs = append(list.Tabs, tab{t.Text, at("/cluster/apps/"+t.word, r, "from", ""), ui.Count(counts[t.status]), word == t.word})
	}
	if slices.Contains(otherStates, yarn.ApplicationState(word)) {
		list.Tabs = append(list.Tabs, tab{word, here(r, "from", ""), ui.Count(int64(shown.total)), true})
	}
	if list.Filter.Text != "" {
		if list.Also, err = s.namedBy(r.Context(), list.Filter.Text); err != nil {
			return err
		}
	}
	return s.render(applicationsPage, w, r, ui.Page{Title: "Applications", Section: ui.Applications, Refresh: refreshEvery, Data: list})
}
