package pages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/web"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/internal/web/source"
	"github.com/bobbin-cluster/bobbin/internal/web/ui"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const containersPerPage = 25

var applicationPage, attemptPage, containerPage = newKind("application"), newKind("attempt"), newKind("container")

// work is what the pages of an application, an attempt and a container have in common.
type work struct {
	App applicationRow
	Why why
	// Use is nil while it is being worked out, or if Trouble says why not.
	Use      *measurement
	Trouble  string
	Memory   []chart
	Timeline timeline
	Table    containerTable
}

type containerTable struct {
	Tabs  []tab
	Rows  []*containerUse
	Pager pager
}

type attemptRow struct {
	yarn.AttemptReport
	Status status
	Took   time.Duration
	Placed bool
}

func attemptRowOf(a yarn.AttemptReport, app yarn.ApplicationReport) attemptRow {
	return attemptRow{a, attemptStatus(a, app), lasted(a.Started, a.Finished), a.AMContainer != yarn.ContainerID{}}
}

// findApplication has why say whether one that is missing was pruned.
func (s *site) findApplication(r *http.Request, id yarn.ApplicationID) (source.Application, error) {
	caller := source.CallerOf(r)
	app, err := s.cluster.Application(r.Context(), caller, id)
	if errors.Is(err, yarn.ErrApplicationNotFound) {
		if _, worded := s.turns.Explain(r.Context(), caller.User, id.String()); worded != nil {
			err = worded
		}
		if s.cluster.Info().Aggregates {
			err = forgotten{err, id}
		}
	}
	return app, err
}

// forgotten is the error for an application whose logs may have outlasted its record.
type forgotten struct {
	error
	id yarn.ApplicationID
}

func (f forgotten) Unwrap() error { return f.error }

func (s *site) viewableApplication(r *http.Request, id yarn.ApplicationID) (yarn.ApplicationReport, error) {
	app, err := s.findApplication(r, id)
	if err == nil && app.Withheld {
		err = notViewable(r, id)
	}
	return app.ApplicationReport, err
}

func notViewable(r *http.Request, id yarn.ApplicationID) error {
	return web.Forbidden.Errorf("User %.100q may not view %s. That is for its owner, those in its view ACL, and the administrators of its queue or of the cluster.",
		source.CallerOf(r).User, id)
}

// examine gets the costly parts of a page, for a visitor who may view the application.
func (s *site) examine(r *http.Request, app yarn.ApplicationReport, id explain.ID, subject status) work {
	ctx, cancel := context.WithTimeout(r.Context(), costlyPatience)
	defer cancel()
	w := work{App: rowOf(app)}
	phase := phaseOf(app)
	if id.Kind != explain.KindApplication {
		phase += subject.Text
	}
	var explaining sync.WaitGroup
	explaining.Go(func() {
		w.Why = whyOf(s.explanation(ctx, r, id.String(), phase, keepFor(app)), subject.Tone)
	})
	measured := s.measurement(ctx, source.CallerOf(r), app, id)
	explaining.Wait()
	switch {
	case measured.Err != nil:
		w.Trouble = failureOf(measured.Err).Message
	case measured.Ready:
		w.Use = measured.Value
		s.cluster.Briefly(func() { w.Memory, w.Timeline, w.Table = w.Use.memoryCharts(), w.Use.timeline(app), w.Use.table(r) })
	}
	return w
}

// refresh is zero once nothing more can change.
func (w work) refresh() time.Duration {
	switch {
	case w.Why.Coming, w.Use == nil && w.Trouble == "":
		return refreshSoon
	case w.Why.Trouble == "" && w.Use != nil && w.App.State.Ended() && w.Use.At.Sub(w.App.Finished) > settlingTime:
		return 0
	}
	return refreshEvery
}

func (m *measurement) table(r *http.Request) (t containerTable) {
	const anchor = "#containers"
	var shown []*containerUse
	for _, choice := range []struct {
		text, word string
		has        func(*containerUse) bool
	}{
		{"All", "", func(*containerUse) bool { return true }},
		{"Running", "running", func(c *containerUse) bool { return c.Finished.IsZero() }},
		{"Failed", "failed", func(c *containerUse) bool { return c.Abnormal }},
	} {
		var count int64
		current := r.FormValue("show") == choice.word
		for i := range m.Containers {
			if c := &m.Containers[i]; choice.has(c) {
				if count++; current {
					shown = append(shown, c)
				}
			}
		}
		t.Tabs = append(t.Tabs, tab{choice.text, here(r, "show", choice.word, "page", "") + anchor, ui.Count(count), current})
	}
	t.Rows, t.Pager = pageOf(r, shown, containersPerPage, anchor)
	return t
}

func (s *site) application(w http.ResponseWriter, r *http.Request) error {
	id, err := pathID(r, yarn.ParseApplicationID, "an application")
	if err != nil {
		return err
	}
	app, err := s.findApplication(r, id)
	if err != nil {
		return err
	}
	data := struct {
		work
		// Withheld says why there is only an outline.
		Withheld   string
		TakesNames bool
		// Attempts are the latest first.
		Attempts         []attemptRow
		MayKill, HasPage bool
		// Uploads is nil if its logs are not aggregated.
		Uploads *aggregation
	}{TakesNames: httpd.TakesNames(r), MayKill: !app.State.Ended() && s.cluster.MayModify(source.CallerOf(r), id)}
	page := ui.Page{Title: nameOf(app.ApplicationReport), Section: ui.Applications, Trail: []ui.Link{ui.ApplicationsLink}, Data: &data}
	if app.Withheld {
		data.App, data.Withheld, page.Refresh = rowOf(app.ApplicationReport), notViewable(r, id).Error(), refreshEvery
		return s.render(applicationPage, w, r, page)
	}
	data.work = s.examine(r, app.ApplicationReport, explain.WholeApplication(id), outcomeOf(app.ApplicationReport))
	data.HasPage, page.Refresh = isPage(app.AM.TrackingURL), data.refresh()
	if app.Uploads.Enabled {
		if data.Uploads = new(aggregationOf(app.Uploads)); data.Uploads.Moving() {
			page.Refresh = cmp.Or(page.Refresh, refreshEvery)
		}
	}
	if data.Use != nil {
		for _, attempt := range slices.Backward(data.Use.Attempts) {
			data.Attempts = append(data.Attempts, attemptRowOf(attempt, app.ApplicationReport))
		}
	}
	return s.render(applicationPage, w, r, page)
}

// isPage is false of a link to logs, which some give for want of a page, since there is a button for those.
func isPage(trackingURL string) bool {
	return trackingURL != "" && trackingURL != "N/A" && !strings.Contains(trackingURL, "/node/containerlogs/")
}

func trailTo(app yarn.ApplicationReport) []ui.Link {
	return []ui.Link{ui.ApplicationsLink, {Text: line(cut(nameOf(app), 60)), URL: source.PagePath(app.ID)}}
}

func (s *site) attempt(w http.ResponseWriter, r *http.Request) error {
	id, err := pathID(r, yarn.ParseAttemptID, "an attempt")
	if err != nil {
		return err
	}
	app, err := s.viewableApplication(r, id.Application)
	if err != nil {
		return err
	}
	attempts, err := s.cluster.Attempts(r.Context(), source.CallerOf(r), id.Application)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(attempts, func(a yarn.AttemptReport) bool { return a.ID == id })
	if i < 0 {
		return web.Unknown.Errorf("%s has no attempt %d on record. Its latest is number %d.", app.ID, id.Number, app.Attempt.Number)
	}
	row := attemptRowOf(attempts[i], app)
	data := struct {
		work
		Attempt attemptRow
	}{s.examine(r, app, explain.ID{Kind: explain.KindAttempt, Scope: yarn.ContainerID{Attempt: id}}, row.Status), row}
	return s.render(attemptPage, w, r, ui.Page{
		Title: fmt.Sprintf("Attempt %d of %s", id.Number, nameOf(app)), Section: ui.Applications, Trail: trailTo(app), Refresh: data.refresh(), Data: data,
	})
}

// findContainer has the evidence only of one that has ended.
func (s *site) findContainer(r *http.Request) (app yarn.ApplicationReport, report yarn.ContainerReport, err error) {
	id, err := pathID(r, yarn.ParseContainerID, "a container")
	if err == nil {
		app, err = s.viewableApplication(r, id.Attempt.Application)
	}
	if err == nil {
		report, err = s.cluster.Container(r.Context(), source.CallerOf(r), id)
	}
	return app, report, err
}

func (s *site) container(w http.ResponseWriter, r *http.Request) error {
	app, report, err := s.findContainer(r)
	if err != nil {
		return err
	}
	id, use := report.ID, useOf(report, false, app.Type)
	data := struct {
		work
		Report    yarn.ContainerReport
		Container containerUse
	}{s.examine(r, app, explain.ID{Kind: explain.KindContainer, Scope: id}, use.Status()), report, use}
	// One that was measured before it ended would be shown as running.
	if m := data.Use; m != nil && m.Only != nil && m.Only.State == report.State {
		data.Report, data.Container = *m.Only, m.Containers[0]
	} else {
		data.Container.Role = ""
	}
	return s.render(containerPage, w, r, ui.Page{
		Title: fmt.Sprintf("Container %d of %s", id.Sequence, nameOf(app)), Section: ui.Applications, Refresh: data.refresh(), Data: data,
		Trail: append(trailTo(app), ui.Link{Text: fmt.Sprint("Attempt ", id.Attempt.Number), URL: attemptURL(id.Attempt)}),
	})
}
