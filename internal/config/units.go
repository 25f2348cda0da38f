package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/restype"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// ParseQuantity reads an amount such as 4, 5G or 5Gi, and returns it in base units.
// One without a unit is in the unit given.
func ParseQuantity(text, unit string) (int64, error) {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	if err != nil || n < 0 {
		return 0, errors.New("want a whole number that is not negative, with or without a unit, as in 4, 5G or 5Gi")
	}
	if digits != text {
		unit = text[len(digits):]
	}
	if n, err = restype.Convert(n, unit, ""); err != nil {
		return 0, err
	}
	return n, nil
}

var (
	sizePattern = lazy.Compile(`^(\d+(?:\.\d+)?) ?(?:([mgt])(?:i?b|i)?)?$`)
	mibPerUnit  = map[string]float64{"": 1, "m": 1, "g": 1 << 10, "t": 1 << 20}
)

// ParseSize reads a positive size from a flag: 512m, 2g, 1.5GiB or plain MiB.
// Units are powers of 1024 however they are spelt, as in Spark and the JVM.
func ParseSize(text string) (mib int64, err error) {
	match := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write 512m, 2g or a number of MiB", text)
	}
	number, err := strconv.ParseFloat(match[1], 64)
	size := number * mibPerUnit[match[2]]
	switch {
	case err != nil || size > math.MaxInt32: // Hadoop holds container sizes in an int
		return 0, fmt.Errorf("the size %q is too large", text)
	case size < 1:
		return 0, fmt.Errorf("the size %q is less than 1 MiB", text)
	case size != math.Trunc(size) && mibPerUnit[match[2]] == 1:
		return 0, fmt.Errorf("the size %q is not a whole number of MiB", text)
	}
	return int64(math.Ceil(size)), nil
}
