// Package reduce is the reducers of a job, as a shuffle service sees them. It makes up the maps' output,
// writes it in MapReduce's layout or Spark's, fetches it on that framework's wire, and checks every byte.
package reduce

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// Sizes are log-normal: one block in twenty is under 1.4 KiB, one in a hundred over 520 KiB, and the mean is 49 KiB.
	medianBlock, spread = 16 << 10, 1.5
	largestBlock        = 8 << 20

	// mapsAtOnce is how many a MapReduce reducer asks for. For Spark, it is how many each executor has run.
	mapsAtOnce = 20
	// atOnce is how many reducers run together, each with its own connection.
	atOnce = 8
	// readSize is Netty's largest read.
	readSize = 64 << 10
)

// Output has a block for each map and reducer.
type Output [][][]byte

// NewOutput gives the same for the same arguments. There are twenty maps in a group.
func NewOutput(groups, reducers int) Output {
	source := rand.NewChaCha8([32]byte{})
	noise := make([]byte, 2*largestBlock) // which the blocks share
	_, _ = source.Read(noise)             // never fails
	random := rand.New(source)
	output := make(Output, groups*mapsAtOnce)
	for m := range output {
		for range reducers {
			size := min(medianBlock*math.Exp(spread*random.NormFloat64()), largestBlock)
			output[m] = append(output[m], noise[random.IntN(largestBlock):][:int(size)])
		}
	}
	return output
}

// Bytes is the size of all the blocks.
func (o Output) Bytes() (n int64) {
	for _, blocks := range o {
		for _, block := range blocks {
			n += int64(len(block))
		}
	}
	return n
}

// A fetcher is one reducer at a time, on a connection of its own.
type fetcher interface {
	// fetch gets a reducer's blocks from one group of maps.
	fetch(ctx context.Context, group, reducer int) error
	close()
}

// fetchAll runs every reducer.
func (o Output) fetchAll(ctx context.Context, connect func(context.Context) (fetcher, error)) error {
	var started atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for range atOnce {
		workers.Go(func() error {
			f, err := connect(ctx)
			if err != nil {
				return err
			}
			defer f.close()
			for reducer := int(started.Add(1) - 1); reducer < len(o[0]); reducer = int(started.Add(1) - 1) {
				for group := range len(o) / mapsAtOnce {
					if err := f.fetch(ctx, group, reducer); err != nil {
						return fmt.Errorf("reducer %d: %w", reducer, err)
					}
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

// expect reads exactly these bytes.
func expect(in *bufio.Reader, parts ...[]byte) error {
	for _, want := range parts {
		for len(want) > 0 {
			if _, err := in.Peek(1); err != nil {
				return err
			}
			got, _ := in.Peek(min(in.Buffered(), len(want)))
			if !bytes.HasPrefix(want, got) {
				text, _ := in.Peek(in.Buffered())
				return fmt.Errorf("got %.300q, want %.40q", text, want)
			}
			_, _ = in.Discard(len(got)) // they are in the buffer
			want = want[len(got):]
		}
	}
	return nil
}

// writeFile syncs, so that the kernel has nothing to write back during a measurement.
func writeFile(path string, parts ...[]byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(bytes.Join(parts, nil))
	return errors.Join(err, file.Sync(), file.Close())
}
