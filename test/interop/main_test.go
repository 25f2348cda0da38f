// Package interop tests Bobbin with unmodified Hadoop and Spark, and against Hadoop's own daemons.
package interop

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK

const (
	capacityPrefix = "yarn.scheduler.capacity."
	fairScheduler  = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"
)
