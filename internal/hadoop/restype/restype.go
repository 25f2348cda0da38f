// Package restype knows the names and units of Hadoop's resource types, which the wire and the settings share.
package restype

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// MaxAmount is 1Pi, the most of a custom type that a container or a node may have.
// The amounts of eight thousand such nodes can still be added up.
const MaxAmount = 1 << 50

const maxName = 256

// namePattern is a name that starts with a letter, after an optional namespace in the form of a host name.
var namePattern = lazy.Compile(`^((` + hostLabel + `\.)*` + hostLabel + `/)?[A-Za-z][\w.-]*$`)

const hostLabel = `[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?`

// CheckName refuses what Hadoop does not accept as the name of a custom type.
func CheckName(name string) error {
	switch {
	case name == "memory" || name == "memory-mb" || name == "vcores":
		return fmt.Errorf("%q is built in, and cannot name a custom resource type", name)
	case len(name) > maxName || !namePattern.MatchString(name):
		return fmt.Errorf("%.100q is not a valid resource name: after an optional namespace such as yarn.io/, "+
			"a name is a letter and then letters, digits, dots, dashes and underscores, %d characters at most", name, maxName)
	}
	return nil
}

var units = map[string]*big.Rat{
	"p": big.NewRat(1, 1e12), "n": big.NewRat(1, 1e9), "u": big.NewRat(1, 1e6), "m": big.NewRat(1, 1e3), "": big.NewRat(1, 1),
	"k": big.NewRat(1e3, 1), "M": big.NewRat(1e6, 1), "G": big.NewRat(1e9, 1), "T": big.NewRat(1e12, 1), "P": big.NewRat(1e15, 1),
	"Ki": big.NewRat(1<<10, 1), "Mi": big.NewRat(1<<20, 1), "Gi": big.NewRat(1<<30, 1), "Ti": big.NewRat(1<<40, 1), "Pi": big.NewRat(1<<50, 1),
}

// The errors of Convert that come with a value.
var (
	ErrRange    = errors.New("the amount is too large")
	ErrFraction = errors.New("the amount is not a whole number, and Bobbin counts no fractions of a resource")
)

// Convert changes an amount's unit. With ErrRange the result is the nearest int64,
// with ErrFraction it is rounded toward zero, and for an unknown unit it is zero.
func Convert(amount int64, from, to string) (int64, error) {
	for _, unit := range [...]string{from, to} {
		if units[unit] == nil {
			return 0, fmt.Errorf("%.20q is not a unit: use k, M, G, T, P, Ki, Mi, Gi, Ti, Pi or none", unit)
		}
	}
	if from == to {
		return amount, nil
	}
	exact := new(big.Rat).SetInt64(amount)
	exact.Mul(exact, units[from]).Quo(exact, units[to])
	whole := new(big.Int).Quo(exact.Num(), exact.Denom())
	switch {
	case !whole.IsInt64() && amount < 0:
		return math.MinInt64, ErrRange
	case !whole.IsInt64():
		return math.MaxInt64, ErrRange
	case !exact.IsInt():
		return whole.Int64(), ErrFraction
	}
	return whole.Int64(), nil
}

// Count gives an amount of a custom type without its unit, if a container or a node may have it.
func Count(amount int64, unit string) (int64, error) {
	count, err := Convert(amount, unit, "")
	switch {
	case amount < 0:
		return 0, errors.New("the amount is negative")
	case count > MaxAmount:
		return 0, fmt.Errorf("%w: the limit is 1Pi", ErrRange)
	case err != nil:
		return 0, err
	}
	return count, nil
}
