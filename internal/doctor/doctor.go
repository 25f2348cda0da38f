// Package doctor checks a site's settings with no cluster running.
//
// It judges no value a second time: faults come from the readers that the daemons start with,
// and sizes from a scheduler that is given the site's queues. Whatever would stop a daemon is
// an error. It writes nothing, and no finding holds a secret. Text from the files stays raw until it is printed.
package doctor

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Report is all that is found in one directory.
type Report struct {
	Dir      string `json:"dir,omitempty"`
	Errors   int    `json:"errors"`
	Warnings int    `json:"warnings"`
	// Findings start with the gravest, and then go by file and line.
	Findings []Finding `json:"findings"`
	Settings []Setting `json:"settings"`
	// Unknown says what could not be checked, and why.
	Unknown []string `json:"unknown,omitempty"`
}

// A Finding is about one place in the settings.
type Finding struct {
	explain.Finding
	Place
}

// A Setting is a key that the site sets, and what Bobbin does with it.
type Setting struct {
	Place
	Use config.Use `json:"use"`
}

// A Place is where a key got its value. One from a default or a flag has no File.
type Place struct {
	Key    string `json:"key,omitempty"`
	Origin string `json:"origin,omitempty"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
}

func placeOf(key string, origin config.Origin) Place {
	return Place{Key: key, Origin: origin.String(), File: origin.File, Line: origin.Line}
}

// Host is the machine that the check runs on. It is zero if it was not measured.
type Host struct {
	Has yarn.Resources
	// Offers is what a node offers there if it is told nothing.
	Offers yarn.Resources
}

// Examine checks the settings for both daemons, for clients, and for the frameworks whose files lie beside them.
func Examine(options config.Options, host Host) Report {
	settings, unreadable := config.Salvage(options)
	e := &exam{r: settings.Reader(), host: host}
	rms := settings.CheckResourceManagers()
	_, nodeFaults := settings.Node()
	_, clientFaults := settings.Client()
	site, queueFaults := queues.Load(settings)
	e.addProblems(e.r, explain.Error, slices.Concat(config.Problems(unreadable), rms.Faults, config.Problems(errors.Join(nodeFaults, clientFaults, queueFaults)))...)
	_, unexpanded := settings.All()
	e.addProblems(e.r, explain.Warning, slices.Concat(besideFrameworks(settings.Dir(), settings.Warnings()), rms.Doubts, site.Warnings, settings.ListDoubts(), config.Abridge(config.Problems(unexpanded)))...)
	e.addProblems(e.r, explain.Warning, settings.MissedServices()...)
	e.checkExposure()
	e.checkSecurity()
	if queueFaults == nil {
		e.checkQueueAdministrators(site)
	}
	if len(rms.Unchecked) > 0 {
		e.unknown = append(e.unknown, "This machine is none of the ResourceManagers and cannot read all their files, so these were not checked: "+strings.Join(rms.Unchecked, ", ")+".")
	}
	if settings.Dir() == "" && unreadable == nil {
		e.unknown = append(e.unknown, "No file was read. Name a directory with --conf, YARN_CONF_DIR or HADOOP_CONF_DIR.")
	}

	asks := e.readFrameworks()
	sized, sizeFaults := site, error(nil)
	if queueFaults != nil {
		sized, sizeFaults = queues.Sizes(settings)
	}
	switch {
	case unreadable != nil:
		e.unknown = append(e.unknown, "Sizes were not checked, and other findings may change, as not every file could be read.")
	case sizeFaults != nil:
		e.unknown = append(e.unknown, "Sizes were not checked, as the limits on a container have faults.")
	default:
		if queueFaults != nil {
			e.unknown = append(e.unknown, "Sizes were not checked against the queues, as those have faults.")
		}
		c := e.newCluster(sized)
		c.checkNode()
		c.checkHost()
		c.checkAsks(asks)
		c.checkAMShares(asks)
	}
	return e.report(site)
}

// LogForResourceManager logs what concerns that daemon, beyond the warnings of the settings and the queues themselves.
func LogForResourceManager(log *slog.Logger, settings *config.Settings, site queues.Site) {
	e := &exam{r: settings.Reader()}
	e.checkExposure()
	e.checkQueueAdministrators(site)
	c := e.newCluster(site)
	c.checkNode()
	c.checkAMShares(nil)
	e.log(log)
}

// LogForNode is the same for a node, which itself speaks of its machine.
func LogForNode(log *slog.Logger, settings *config.Settings) {
	e := &exam{r: settings.Reader()}
	e.addProblems(e.r, explain.Warning, settings.MissedServices()...)
	e.checkExposure()
	if site, err := queues.Sizes(settings); err == nil { // those are the ResourceManager's faults
		e.newCluster(site).checkNode()
	}
	e.log(log)
}

// An exam gathers findings.
type exam struct {
	r        *config.Reader
	host     Host
	findings []Finding
	unknown  []string
}

func (e *exam) checkExposure() {
	if p, exposed := e.r.Exposure(); exposed {
		e.addProblems(e.r, explain.Warning, p)
	}
}

// addProblems leaves out what another reader has said, and any more about a value that has an error.
func (e *exam) addProblems(r *config.Reader, severity explain.Severity, problems ...config.Problem) {
	for _, p := range problems {
		place := placeOf(p.Key, p.Origin)
		said := func(f Finding) bool {
			return f.Place == place && (f.Summary == p.Message || p.Key != "" && f.Severity == explain.Error && p.Code != config.Overridden)
		}
		if slices.ContainsFunc(e.findings, said) {
			continue
		}
		code := explain.Code(p.Code)
		advice := explain.Advice{Text: cmp.Or(p.Fix.Text, usualFix[code])}
		if p.Fix.Try != "" {
			advice = try(r, p.Fix.Key, p.Fix.Try, p.Fix.Text)
		}
		e.add(place, explain.Finding{Code: code, Severity: cmp.Or(milder[p.Code], severity), Summary: p.Message, Advice: []explain.Advice{advice}})
	}
}

func (e *exam) add(at Place, f explain.Finding) { e.findings = append(e.findings, Finding{f, at}) }

// addWithFix adds a finding whose fix is no one value.
func (e *exam) addWithFix(at Place, code explain.Code, severity explain.Severity, summary, fix string) {
	e.add(at, explain.Finding{Code: code, Severity: severity, Summary: summary, Advice: []explain.Advice{{Text: fix}}})
}

func placeIn(r *config.Reader, key string) Place {
	return placeOf(key, cmp.Or(r.Origin(key), config.Origin{Source: "default"}))
}

// try proposes a value for a key.
func try(r *config.Reader, key, value, text string) explain.Advice {
	at := r.Origin(key)
	advice := explain.Advice{Setting: key, File: at.File, Line: at.Line, Try: value, Text: text}
	if !r.IsSecret(key) {
		advice.Value = r.Text(key)
	}
	return advice
}

func (e *exam) log(log *slog.Logger) {
	for _, f := range e.findings {
		if f.Severity != explain.Note {
			log.Warn("doubtful setting", "at", f.Origin, "problem", f.Summary, "code", f.Code)
		}
	}
}

func (e *exam) report(site queues.Site) Report {
	report := Report{Dir: e.r.Dir(), Findings: append([]Finding{}, e.findings...), Settings: []Setting{}, Unknown: e.unknown}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(a.Severity.Compare(b.Severity), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	verdicts := map[Place]config.Use{}
	for _, f := range report.Findings {
		switch f.Severity {
		case explain.Error:
			report.Errors++
		case explain.Warning:
			report.Warnings++
		}
		verdicts[f.Place] = cmp.Or(verdicts[f.Place], useImplied[f.Code])
	}
	for _, key := range e.r.Names("") {
		s := Setting{placeIn(e.r, key), e.r.Use(key)}
		if s.Use == config.Honoured && site.Ignores(e.r, key) {
			s.Use = config.Ignored
		}
		s.Use = cmp.Or(verdicts[s.Place], s.Use)
		report.Settings = append(report.Settings, s)
	}
	return report
}
