package cli

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestRunShipsAnotherBinary(t *testing.T) {
	t.Parallel()
	u := newUser(t, startCluster(t, stock.Bobbin, 1))
	program, err := os.ReadFile(stock.Binary(t))
	must(t, err)
	const machineOffset = 18
	binary.LittleEndian.PutUint16(program[machineOffset:], uint16(elf.EM_VAX)) // which no emulator claims
	u.write("foreign", string(program[:4096]))
	u.run(words("--am-binary foreign -- true"), 1, "Change: --am-binary", "name one for its system and processor with --am-binary")

	// A script can leave the choice to the node.
	u.write("chooser", "#!/bin/sh\nexec "+stock.Binary(t)+` "$@"`)
	stdout, _ := u.run(words("--am-binary chooser -- echo hello"), 0)
	u.wantLines(stdout, "[0] hello")

	u.run(words("--am-binary absent -- true"), 2, "--am-binary: stat absent: no such file")
	u.run(words("--am-binary . -- true"), 2, "--am-binary: . is not a file")
	u.wantEmpty(u.staging)

	u.conf = "" // a private cluster is on this machine, whatever the site's nodes are
	u.run(words("--am-binary foreign -- true"), 0)
}
