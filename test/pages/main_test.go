// Package pages takes headless Chromium through the web pages of real daemons.
package pages

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.Main(m) }

var must = check.OK
