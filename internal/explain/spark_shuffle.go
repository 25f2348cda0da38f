package explain

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var codeShuffleRegistration = Define("shuffle-registration-failed", "A Spark executor could not register with its node's shuffle service.")

// registrationFailed matches the words of Spark's BlockManager, and leaves out the classes that wrap their cause.
var registrationFailed = lazy.Compile(`Unable to register with external shuffle server due to ?: (?:[\w.]+Exception: )*(.+)`)

// unregistered explains an executor whose log has that failure.
func (c *witnessed) unregistered(logged string) (Finding, bool) {
	matches := registrationFailed.FindAllStringSubmatch(logged, -1)
	if matches == nil {
		return Finding{}, false
	}
	cause := matches[len(matches)-1][1] // the logger's own line comes first, and is the more likely to be cut short
	return Finding{
		Code:    codeShuffleRegistration,
		Summary: fmt.Sprintf("%s could not register with the shuffle service on %s: %s.", c.title(), c.Node.Host, firstLineOf(cause)),
		Advice: []Advice{{Text: "Give the job and the nodes the same spark.shuffle.service.port, spark.authenticate and spark.network.crypto settings. " +
			"`bobbin doctor` compares them, and the node's log says what it refused."}},
	}, true
}
