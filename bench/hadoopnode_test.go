package bench

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// withNativeFiles spares Hadoop's node the processes that it would start for want of libhadoop.so.
func withNativeFiles(t testing.TB, s side) side {
	t.Helper()
	if s.maker != stock.HadoopYARN {
		return s
	}
	s.classes = stock.Compile(t, "testdata/native")
	return s.with(stock.Settings{"fs.file.impl": "NativeFiles$ForFileSystem", "fs.AbstractFileSystem.file.impl": "NativeFiles$ForFileContext"})
}

// unpackDefaults puts the least of Hadoop's default settings in a directory that is ahead of its jars: YARN's
// without their prose, and none of HDFS's or MapReduce's. Its node parses them all twice for each container.
func unpackDefaults(t testing.TB, dir string) {
	t.Helper()
	jars, err := stock.HadoopDir()
	must(t, err)
	prose := regexp.MustCompile(`(?s)<!--.*?-->|<description>.*?</description>`)
	for name, pattern := range map[string]string{"core-default.xml": "hadoop-common-*[0-9].jar", "yarn-default.xml": "hadoop-yarn-common-*[0-9].jar"} {
		found, _ := filepath.Glob(filepath.Join(jars, pattern))
		if len(found) != 1 {
			t.Fatalf("%s in %s matches %q", pattern, jars, found)
		}
		jar, err := zip.OpenReader(found[0])
		must(t, err)
		text, err := fs.ReadFile(jar, name)
		must(t, err)
		must(t, jar.Close())
		must(t, os.WriteFile(filepath.Join(dir, name), prose.ReplaceAll(text, nil), 0o600))
	}
	for _, name := range []string{"hdfs-default.xml", "mapred-default.xml"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("<configuration/>"), 0o600))
	}
}
