package bench

import (
	"archive/zip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/bench/report"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// quickJVM starts soonest: one compiler, no collector's threads, and no checks of bytecode.
var quickJVM = []string{
	"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xlog:disable",
	"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
}

// forColdRuns gives Hadoop its native files and, if it is tuned, its defaults without their prose.
// They are in a jar, as classes cannot be shared if a directory is ahead of them.
func forColdRuns(t testing.TB, s side) stock.Production {
	t.Helper()
	stock.NeedIsolation(t)
	if s = withNativeFiles(t, s); s.name == report.Tuned {
		unpackDefaults(t, s.classes[0])
		jar, err := os.Create(filepath.Join(t.TempDir(), "ahead.jar"))
		must(t, err)
		entries := zip.NewWriter(jar)
		must(t, entries.AddFS(os.DirFS(s.classes[0])))
		must(t, entries.Close())
		must(t, jar.Close())
		s.classes[0] = jar.Name()
	}
	return stock.Production{Maker: s.maker, Settings: s.settings, JVM: s.jvm, Classes: s.classes, Binary: *binary}
}

// An archive is a file of classes that are parsed already (AppCDS). The first JVM
// to be given it writes it as it exits, so that run must not be measured.
type archive string

func newArchive(t testing.TB) archive { return archive(filepath.Join(t.TempDir(), "classes.jsa")) }

// given adds the archive to a JVM's command line. One that cannot use it fails.
func (a archive) given(line []string) []string {
	option := "-XX:SharedArchiveFile="
	if _, err := os.Stat(string(a)); err != nil {
		option = "-XX:ArchiveClassesAtExit="
	}
	return slices.Insert(slices.Clone(line), 1, "-Xshare:on", option+string(a))
}
