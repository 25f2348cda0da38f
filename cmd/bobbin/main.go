// Bobbin is a YARN ResourceManager, NodeManager and command line in one binary.
package main

import (
	"os"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/heap"
)

func main() {
	heap.Tune()
	os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
}
