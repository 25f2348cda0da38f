package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

func splitOverride(override string) (name, text string, err error) {
	name, text, ok := strings.Cut(override, "=")
	if name = xmlconf.Trim(name); !ok || name == "" {
		return "", "", fmt.Errorf("-D %q: want key=value", name)
	}
	return name, text, nil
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
