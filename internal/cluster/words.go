package cluster

import (
	"fmt"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Refusals and endings are put in the same words as findings.
var (
	amountIn, amountOf = explain.AmountIn, explain.AmountOf
	see, seeShare      = explain.See, explain.SeeShare
	onLabel            = explain.OnLabel
)

func (c *Cluster) countedTypes() []string { return c.sizing.Types() }

// amount gives only the resources that the scheduler counts.
func (c *Cluster) amount(size yarn.Resources) string { return c.sizing.Amount(size) }

// clip shortens text to about limit bytes. It keeps the head, where the first cause is.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return fmt.Sprintf("%s... (%d more bytes)", text[:limit], len(text)-limit)
}
