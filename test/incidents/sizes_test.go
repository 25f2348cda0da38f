package incidents

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// An AM edits its granted container to the size that it wants, and starts a JVM in it that reserves
// 30 GB and uses almost none. On YARN the edit fooled the AM's logs, the JVM was killed for its
// virtual size, and the status that the AM saw was 0.
func TestAnAMEditsItsGrantAndAJVMOnlyReserves(t *testing.T) {
	const virtualCheck = "yarn.nodemanager.vmem-check-enabled"
	classpath := stock.Compile(t, "java/sizes")

	t.Run("a JVM that only reserves lives", func(t *testing.T) {
		heard, worker := runEditingMaster(t, classpath, 7, stock.FineSizes.With(stock.Settings{virtualCheck: ""}))
		if !strings.HasPrefix(heard, "exit status 0\n") || worker.ExitStatus != yarn.ExitSuccess || worker.Evidence.EndedBy != yarn.EndedByProgram {
			t.Errorf("the worker was ended by %s with %d, and the AM heard %q", worker.Evidence.EndedBy, worker.ExitStatus, heard)
		}
		size := yarn.Resources{MemoryMiB: 1300, VCores: 7}
		wantSizes(t, worker, size, size)
	})

	t.Run("the virtual check explains itself", func(t *testing.T) {
		heard, worker := runEditingMaster(t, classpath, 1, stock.DefaultSizes.With(stock.Settings{virtualCheck: "true"}))
		if worker.ExitStatus != yarn.ExitVirtualMemory || worker.Evidence.EndedBy != yarn.EndedByBobbin {
			t.Errorf("the worker was ended by %s with %d", worker.Evidence.EndedBy, worker.ExitStatus)
		}
		check.Contains(t, heard, "exit status -103\n", "of 4.2 GB virtual memory used", "of 2 GB physical memory used",
			"real memory was fine", "-Xmx", "yarn.nodemanager.vmem-pmem-ratio", virtualCheck)
		wantSizes(t, worker, yarn.Resources{MemoryMiB: 1300, VCores: 1}, yarn.Resources{MemoryMiB: 2048, VCores: 1})
	})
}

// wantSizes checks that asked, granted, enforced and used stand side by side.
func wantSizes(t *testing.T, worker yarn.ContainerReport, asked, granted yarn.Resources) {
	t.Helper()
	seen := worker.Evidence
	t.Logf("asked %v, granted %v, enforced %d MiB, used %d MiB, reserved %d MiB",
		worker.Asked, worker.Size, seen.LimitBytes>>20, seen.PeakMemoryBytes>>20, seen.PeakVirtualBytes>>20)
	if worker.Asked != asked || worker.Size != granted || seen.LimitBytes != granted.MemoryMiB<<20 {
		t.Errorf("want %v asked, and %v granted and enforced", asked, granted)
	}
	if seen.PeakMemoryBytes <= 0 || seen.PeakMemoryBytes > 512<<20 || seen.PeakVirtualBytes < 30<<30 {
		t.Error("want little used, and over 30 GiB reserved")
	}
}

// runEditingMaster runs sizes.Master to its end on a new cluster. It returns what that heard of
// the worker's end, and what the ResourceManager has on the worker afterwards.
func runEditingMaster(t *testing.T, classpath stock.Classpath, vcores int, site stock.Settings) (string, yarn.ContainerReport) {
	t.Helper()
	ctx := t.Context()
	cluster := stock.StartCluster(t, stock.Bobbin, 1, site)
	stock.ShowLogsOnFailure(t, cluster.Dir)
	cluster.AwaitListening(t)
	c := drive.Connect(t, cluster.ConfDir)

	java := classpath.With(cluster.ConfDir).ForContainers(t)
	alive := filepath.Join(stock.OpenDir(t), "alive")
	worker := slices.Concat(java, []string{"-Xms16m", "-Xmx30g", "sizes.Worker", alive})
	launch, err := client.Command(append(java, "sizes.Master", fmt.Sprint(vcores), alive, "'"+strings.Join(worker, "' '")+"'"), nil)
	must(t, err)
	// The AM is a JVM too, and needs this much to pass the virtual check.
	id := drive.Submit(t, c, yarn.Submission{AMSize: yarn.Resources{MemoryMiB: 4096, VCores: 1}, AMLaunch: launch, MaxAttempts: 1})

	var app yarn.ApplicationReport
	stock.Await(t, "the application to end", func() bool {
		app, err = c.Application(ctx, id)
		must(t, err)
		return app.FinalStatus != yarn.FinalUndefined
	})
	if app.FinalStatus != yarn.FinalSucceeded {
		t.Fatalf("the application is %s: %s", app.FinalStatus, app.Diagnostics)
	}
	attempt := yarn.AttemptID{Application: id, Number: 1}
	var containers []yarn.ContainerReport
	stock.Await(t, "evidence on the AM, the worker and the witness", func() bool {
		containers, err = c.Containers(ctx, attempt)
		must(t, err)
		return len(containers) == 3 && !slices.ContainsFunc(containers, func(c yarn.ContainerReport) bool { return c.Evidence == nil })
	})
	edited := containers[1]
	e := cluster.Why(t, edited.ID.String())
	if use := e.Roles[0]; use.AskedMiB != 1300 || use.GrantedMiB != edited.Size.MemoryMiB || use.EnforcedMiB != use.GrantedMiB || use.PeakMiB == 0 {
		t.Errorf("why gives the worker's sizes as %+v", use)
	}
	if edited.ExitStatus == yarn.ExitVirtualMemory {
		wantCause(t, e, "virtual-memory-limit", "real memory was fine", "-Xmx", "vmem-pmem-ratio", "vmem-check-enabled")
	}
	return app.Diagnostics, edited
}
