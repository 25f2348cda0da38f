package explain

import (
	"fmt"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var (
	codeLaunchFailed        = Define("launch-failed", "A container could not be prepared or started.")
	codeResourceMissing     = Define("resource-missing", "A file that a container needs is not where its node looked.")
	codeResourceChanged     = Define("resource-changed", "A file that a container needs was rewritten after submission.")
	codeServiceMissing      = Define("aux-service-missing", "A container needs an auxiliary service that its node does not run.")
	codeResourceDenied      = Define("resource-denied", "The server of a file that a container needs refused to give it.")
	codeResourceUnavailable = Define("resource-unavailable", "The server of a file that a container needs did not answer, or kept failing.")
	codeResourceUnusable    = Define("resource-unsupported", "A file that a container needs is where its node cannot read, by its settings or at all.")
)

// The phrases are Hadoop's, and Bobbin's nodes keep them.
var (
	fileMissing    = lazy.Compile(`File (\S+) does not exist|File does not exist: (\S+)`)
	fileChanged    = lazy.Compile(`Resource (\S+) changed on src filesystem(?: - expected: "([^"]*)", was: "([^"]*)")?`)
	serviceMissing = lazy.Compile(`The auxService:(\S{1,300}) does not exist(?:: (this node [^\n]*?)\.?(?:\n|$))?`)
)

const stagingSettings = "spark.yarn.stagingDir, yarn.app.mapreduce.am.staging-dir or bobbin.run.staging-dir"

// launchFailure explains a container whose program never ran.
func launchFailure(title, node, diagnostics string) Finding {
	if f, lacking := missingService(title+" could not start", diagnostics); lacking {
		return f
	}
	if f, expired := expiredToken(title+" could not start", diagnostics); expired {
		return f
	}
	notTheNode := []string{"Restarting or repairing the node: it is not at fault."}
	if m := fileChanged.FindStringSubmatch(diagnostics); m != nil {
		f := Finding{Code: codeResourceChanged, NoHelp: notTheNode}
		f.Summary = fmt.Sprintf("%s could not start: %s changed after the application was submitted.", title, firstLineOf(m[1]))
		if m[2] != "" {
			f.Evidence = []string{fmt.Sprintf("It was submitted as modified at %.40s, and node %s found it modified at %.40s.", m[2], node, m[3])}
		}
		f.Advice = []Advice{{Text: "Submit again, and give each version of the file its own path, under " + stagingSettings + "."}}
		return f
	}
	if m := fileMissing.FindStringSubmatch(diagnostics); m != nil {
		f := Finding{Code: codeResourceMissing, NoHelp: notTheNode}
		f.Summary = fmt.Sprintf("%s could not start: node %s did not find %s.", title, node, firstLineOf(m[1]+m[2]))
		f.Advice = []Advice{{Text: "Put the file back, and keep it until the application ends."}}
		if strings.HasPrefix(m[1], "file:") {
			f.Evidence = []string{"A file: resource is read from each node's own file system, not from the client's."}
			f.Advice = append(f.Advice, Advice{Text: "If only the client's host has it, point " + stagingSettings + " at a file system that all nodes share."})
		}
		return f
	}
	if f, remote := serverFailure(title, node, diagnostics); remote {
		return f
	}
	if _, cause, found := strings.Cut(diagnostics, "Got exception: "); found {
		diagnostics = cause
	}
	said := linesWith(diagnostics, "could not")
	if len(said) == 0 {
		said = []string{firstLineOf(diagnostics) + "."}
	}
	return Finding{Code: codeLaunchFailed, Summary: title + " could not start: " + said[0]}
}

func missingService(lead, text string) (Finding, bool) {
	m := serviceMissing.FindStringSubmatch(text)
	if m == nil {
		return Finding{}, false
	}
	f := Finding{Code: codeServiceMissing, Summary: fmt.Sprintf("%s: a node does not run the auxiliary service %s.", lead, m[1])}
	f.Evidence = []string{"The node refused the start with org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException."}
	if advice, known := serviceUsers[m[1]]; known {
		f.Advice = []Advice{advice}
	}
	onBobbin := m[2] != ""
	if onBobbin {
		f.Evidence = append(f.Evidence, "It said: "+firstLineOf(m[2])+".")
	}
	advice := Advice{Setting: "yarn.nodemanager.aux-services", Text: fmt.Sprintf("Add %s to it on every node.", m[1])}
	switch {
	case !onBobbin:
	case m[1] == "mapreduce_shuffle" || m[1] == "spark_shuffle":
		advice.Text += " If it is there already, `bobbin doctor` says why the node does not run it."
	case strings.Contains(m[1], "spark"):
		advice.Text += fmt.Sprintf(" Set %s.%s.class to org.apache.spark.network.yarn.YarnShuffleService.", advice.Setting, m[1])
	default:
		advice = Advice{Text: fmt.Sprintf("Send no service data for %s, or run on Hadoop's NodeManagers that list it in %s.", m[1], advice.Setting)}
	}
	f.Advice = append(f.Advice, advice)
	return f, true
}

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
