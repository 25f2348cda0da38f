package yarn

import "fmt"

// Resources is an amount of memory and CPU. Name the fields in a literal,
// as more may be added; it will always be comparable with ==.
type Resources struct {
	MemoryMiB int64
	VCores    int32
}

// Plus is the sum of r and other.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.MemoryMiB + other.MemoryMiB, r.VCores + other.VCores}
}

// Minus is what remains of r without other. Its parts may be negative.
func (r Resources) Minus(other Resources) Resources {
	return Resources{r.MemoryMiB - other.MemoryMiB, r.VCores - other.VCores}
}

// Min takes the smaller of r and other in each part.
func (r Resources) Min(other Resources) Resources {
	return Resources{min(r.MemoryMiB, other.MemoryMiB), min(r.VCores, other.VCores)}
}

// Max takes the larger of r and other in each part.
func (r Resources) Max(other Resources) Resources {
	return Resources{max(r.MemoryMiB, other.MemoryMiB), max(r.VCores, other.VCores)}
}

// FitsIn reports whether no part of r exceeds room.
func (r Resources) FitsIn(room Resources) bool {
	return r.MemoryMiB <= room.MemoryMiB && r.VCores <= room.VCores
}

func (r Resources) String() string {
	return fmt.Sprintf("<memory:%d, vCores:%d>", r.MemoryMiB, r.VCores)
}
