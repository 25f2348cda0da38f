package explain

import (
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var codeTokenRefused = Define("token-refused", "The application failed at submission, as a delegation token could not be renewed or fetched.")

// These start the diagnostics of an application that failed at submission. The first is Hadoop's.
const (
	RenewalFailed = "Failed to renew token: "
	FetchFailed   = "Failed to fetch HDFS tokens for "
)

// deadToken matches the words of Hadoop's servers, and of Bobbin's, for a delegation token that is no good any more.
var deadToken = lazy.Compile(`(?i)\btoken\b.*(?:(?:is|has) expired, current time|can't be found in cache|has expired or was cancelled)|tried to renew an expired token|Renewal request for unknown token`)

// expiredToken explains a failure whose text blames a token.
func expiredToken(lead, text string) (Finding, bool) {
	said := deadToken.FindStringIndex(text)
	if said == nil {
		return Finding{}, false
	}
	return Finding{
		Code: codeTokenExpired, Summary: lead + ": a delegation token had expired or was cancelled.",
		Evidence: []string{"The error was: " + firstLineOf(text[said[0]:]) + "."},
		Advice:   []Advice{ownKeytab, keepShared},
		NoHelp:   []string{"More attempts, or another node: they get the same token."},
	}, true
}

// tokenFailure explains an application's own diagnostics, if they are about a token.
func tokenFailure(diagnostics string) (Finding, bool) {
	f := Finding{Code: codeTokenRefused, Summary: "It failed at submission. " + firstLineOf(diagnostics) + "."}
	switch {
	case strings.HasPrefix(diagnostics, FetchFailed):
		f.Advice = []Advice{allowProxy, {Text: "Submit it with an HDFS token of its own."}}
	case !strings.HasPrefix(diagnostics, RenewalFailed):
		return expiredToken("It failed", diagnostics)
	case deadToken.MatchString(diagnostics):
		f.Advice = []Advice{{Text: "Submit it with new tokens. If HADOOP_TOKEN_FILE_LOCATION is set, they come from that file."}, keepShared}
	case strings.Contains(diagnostics, "non-matching renewer"):
		f.Advice = []Advice{{Setting: "yarn.resourcemanager.principal", Text: "Give the client the ResourceManager's value, as it names the renewer by that."}}
	default:
		f.Advice = []Advice{
			{Text: "Check that the token's server is up, and that the ResourceManager can reach it. Then submit again."},
			{Text: "Leave it unrenewed, with spark.yarn.kerberos.renewal.excludeHadoopFileSystems or mapreduce.job.hdfs-servers.token-renewal.exclude."},
		}
	}
	return f, true
}
