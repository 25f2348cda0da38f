package explain

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var (
	codeResourceDenied      = Define("resource-denied", "The server of a file that a container needs refused to give it.")
	codeResourceUnavailable = Define("resource-unavailable", "The server of a file that a container needs did not answer, or kept failing.")
	codeResourceUnusable    = Define("resource-unsupported", "A file that a container needs is where its node cannot read, by its settings or at all.")
)

// The phrases are those of Bobbin's localizer: the URL, its cause in brackets, and what to do.
var (
	accessDenied      = lazy.Compile(`Access to (\w+://.*?) was denied for \S+ \((.*)\)\. (.*)`)
	serverUnavailable = lazy.Compile(`The server of (\w+://.*?) was unavailable to \S+ \((.*)\)\. `)
	notSetUp          = lazy.Compile(`This node is not set up to read (\S+://.*?) \((cannot .*)\)\. `)
)

// serverFailure explains a resource that HDFS, S3 or a web server did not give.
func serverFailure(title, node, diagnostics string) (Finding, bool) {
	finding := func(f Finding, format string, m []string) (Finding, bool) {
		f.Summary = title + " could not start: " + fmt.Sprintf(format, node, firstLineOf(m[1]))
		f.Evidence = []string{"The node said: " + firstLineOf(m[2]) + "."}
		return f, true
	}
	if m := accessDenied.FindStringSubmatch(diagnostics); m != nil {
		return finding(Finding{
			Code: codeResourceDenied, Advice: []Advice{{Text: "Grant the access. " + firstLineOf(m[3]) + "."}},
			NoHelp: []string{"Submitting again unchanged: the server will refuse again."},
		}, "node %s was denied %s.", m)
	}
	if m := serverUnavailable.FindStringSubmatch(diagnostics); m != nil {
		return finding(Finding{Code: codeResourceUnavailable, Advice: []Advice{
			{Text: "Check that the server's name is right, that it is up and that the node can reach it. Then submit again."},
			{Setting: "bobbin.files.retry-ms", Text: "Raise it on the nodes, if they should sit out longer outages."},
		}}, "node %s gave up on the server of %s.", m)
	}
	if m := notSetUp.FindStringSubmatch(diagnostics); m != nil {
		return finding(Finding{Code: codeResourceUnusable, Advice: []Advice{
			{Text: "Keep the file elsewhere, or mend the setting that the node names and restart the nodes."},
		}}, "node %s cannot read %s.", m)
	}
	return Finding{}, false
}
