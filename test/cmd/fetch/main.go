// Command fetch downloads the pinned Hadoop and Spark that the tests run into their cache.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

func main() {
	if err := stock.Fetch(context.Background(), os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
