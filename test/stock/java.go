package stock

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// quickJVM trades peak speed, which no test runs long enough to reach, for a fast and small start.
var quickJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

// unverified has a JVM start sooner.
var unverified = []string{"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"}

// A Classpath is a list of directories and jars that Java classes can be run from.
type Classpath []string

// Hadoop returns the jars that pom.xml pins, or skips the test.
func Hadoop(t testing.TB) Classpath {
	t.Helper()
	NeedTools(t, "java")
	return Classpath{filepath.Join(hadoopJars.need(t), "*")}
}

// HadoopDir returns where in the cache [Fetch] puts Hadoop's jars.
func HadoopDir() (string, error) { return hadoopJars.dir() }

// Compile compiles the Java files in dir against Hadoop, and returns the classpath that runs them.
func Compile(t testing.TB, dir string) Classpath {
	t.Helper()
	hadoop := Hadoop(t)
	NeedTools(t, "javac")
	sources, err := filepath.Glob(filepath.Join(dir, "*.java"))
	if err != nil || len(sources) == 0 {
		t.Fatalf("no Java sources in %s", dir)
	}
	classes := t.TempDir()
	args := []string{"-proc:none", "-encoding", "UTF-8", "-cp", hadoop.String(), "-d", classes}
	for _, flag := range quickJVM {
		args = append(args, "-J"+flag)
	}
	Output(t, Command(t, "javac", append(args, sources...)...))
	return hadoop.With(classes)
}

// ForContainers returns a command line that starts a JVM, given its further arguments, in a
// container. It runs from a copy of the classpath, as the original may be closed to other users.
func (c Classpath) ForContainers(t testing.TB) []string {
	t.Helper()
	dir := OpenDir(t)
	var copies Classpath
	for i, entry := range c {
		from, jars := strings.CutSuffix(entry, "/*")
		to := filepath.Join(dir, strconv.Itoa(i))
		must(t, os.CopyFS(to, os.DirFS(from)))
		if jars {
			to += "/*"
		}
		copies = append(copies, to)
	}
	java, err := exec.LookPath("java")
	must(t, err)
	line := copies.commandLineIn(t, dir)
	line[0] = java
	return line
}

// With returns the classpath with dir in front. That is how Hadoop's classes find their settings.
func (c Classpath) With(dir string) Classpath {
	return append(Classpath{dir}, c...)
}

func (c Classpath) String() string {
	return strings.Join(c, string(os.PathListSeparator))
}

// Java prepares a JVM. Its arguments are any JVM options, the main class, then that class's own.
func (c Classpath) Java(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	line := c.commandLine(t, args...)
	return Command(t, line[0], line[1:]...)
}

// serverLine is commandLine for one of Hadoop's servers, which starts sooner if its classes go unverified.
func (c Classpath) serverLine(t testing.TB, args ...string) []string {
	t.Helper()
	return c.commandLine(t, slices.Concat(unverified, args)...)
}

// commandLine gives the JVM a temporary directory and a hosts file of its own.
func (c Classpath) commandLine(t testing.TB, args ...string) []string {
	t.Helper()
	return c.commandLineIn(t, t.TempDir(), args...)
}

func (c Classpath) commandLineIn(t testing.TB, tmp string, args ...string) []string {
	t.Helper()
	writeFiles(t, tmp, map[string]string{"hosts": hostsFile(t)})
	return slices.Concat([]string{"java"}, quickJVM, c.kerberosOptions(), []string{
		"-Xmx512m",
		"-Dfile.encoding=UTF-8",
		"-Djava.io.tmpdir=" + tmp,
		"-Djdk.net.hosts.file=" + filepath.Join(tmp, "hosts"),
		"-cp", c.String(),
	}, args)
}

// kerberosOptions name the realm of a settings directory that has one.
func (c Classpath) kerberosOptions() []string {
	for _, dir := range c {
		if conf := filepath.Join(dir, "krb5.conf"); exists(conf) {
			return []string{"-Djava.security.krb5.conf=" + conf}
		}
	}
	return nil
}

// hostsFile stands in for a JVM's resolver. Hadoop looks up every address that it meets, and a test
// should neither query DNS nor find this machine's name beyond loopback.
func hostsFile(t testing.TB) string {
	t.Helper()
	self, err := os.Hostname()
	must(t, err)
	return "127.0.0.1 localhost " + self + "\n"
}

// ContainerJVM returns options that have a JVM of any user start quickly, and resolve no name beyond loopback.
func ContainerJVM(t testing.TB) string {
	t.Helper()
	dir := OpenDir(t)
	writeFiles(t, dir, map[string]string{"hosts": hostsFile(t)})
	return strings.Join(slices.Concat(quickJVM, unverified, []string{"-Djdk.net.hosts.file=" + filepath.Join(dir, "hosts")}), " ")
}

func javaHome(t testing.TB) string {
	t.Helper()
	java, err := exec.LookPath("java")
	must(t, err)
	java, err = filepath.EvalSymlinks(java)
	must(t, err)
	return filepath.Dir(filepath.Dir(java))
}
