package stock

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mitKerberos has its libraries too, which must be of the programs' own release.
var mitKerberos = debianTree("krb5", ".", "krb5-kdc", "krb5-admin-server", "krb5-user", "libkrb5-3", "libk5crypto3", "libkrb5support0",
	"libgssapi-krb5-2", "libgssrpc4", "libkadm5clnt-mit12", "libkadm5srv-mit12", "libkdb5-10", "libverto1", "libverto-libev1", "libev4", "libss2")

// Realm is that of a [KDC] which is given none.
const Realm = "BOBBIN.TEST"

// A KDC is MIT's, on loopback.
type KDC struct {
	Realm string
	// Conf is the krb5.conf of its clients.
	Conf string

	dir, programs string
	address       string
	server        *Process
}

// StartKDC returns once the KDC listens. It lasts until the test ends.
func StartKDC(t testing.TB, realm string) *KDC {
	t.Helper()
	k := &KDC{Realm: cmp.Or(realm, Realm), dir: OpenDir(t), programs: mitKerberos.need(t)}
	k.Conf = filepath.Join(k.dir, "krb5.conf")
	k.address = ReserveAddress(t, loopback)
	writeFiles(t, k.dir, map[string]string{
		"krb5.conf": fmt.Sprintf(`[libdefaults]
default_realm = %[1]s
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
%[1]s = {
  kdc = %[2]s
}
`, k.Realm, k.address),
		"kdc.conf": fmt.Sprintf(`[kdcdefaults]
kdc_listen = ""
kdc_tcp_listen = %[2]s
kdc_tcp_listen_backlog = 128
[realms]
%[1]s = {
  database_name = %[3]s/principals
  key_stash_file = %[3]s/stash
  default_principal_flags = +preauth
  max_renewable_life = 7d
}
[dbmodules]
db_module_dir = %[4]s/krb5/plugins/kdb
%[1]s = {
  db_library = db2
  disable_last_success = true
  disable_lockout = true
}
[logging]
default = STDERR
`, k.Realm, k.address, k.dir, k.libraries(t)[1]),
	})
	Output(t, k.Command(t, "kdb5_util", "create", "-s", "-P", "master", "-r", k.Realm))
	k.server = StartProcess(t, "kdc", k.commandLine(t, "krb5kdc", "-n")...)
	k.awaitListening(t)
	return k
}

func (k *KDC) awaitListening(t testing.TB) {
	t.Helper()
	Await(t, "the KDC to listen", func() bool {
		conn, err := net.Dial("tcp", k.address)
		return err == nil && conn.Close() == nil
	})
}

// Restart ends the KDC if it runs, and returns once a new one listens. That one has read Conf anew.
func (k *KDC) Restart(t testing.TB) {
	t.Helper()
	k.server.Kill()
	k.server.Start()
	k.awaitListening(t)
}

// Trust lets the other realm's principals get tickets for this one's services.
func (k *KDC) Trust(t testing.TB, other *KDC) {
	t.Helper()
	add := fmt.Sprintf("addprinc -pw shared -requires_preauth krbtgt/%s@%s", k.Realm, other.Realm)
	k.Admin(t, add)
	other.Admin(t, add)
}

// libraries are the directories for this architecture under lib and usr/lib.
func (k *KDC) libraries(t testing.TB) [2]string {
	found, err := filepath.Glob(filepath.Join(k.programs, "usr", "lib", "*-linux-gnu"))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s has the libraries %q", k.programs, found)
	}
	return [2]string{filepath.Join(k.programs, "lib", filepath.Base(found[0])), found[0]}
}

func (k *KDC) commandLine(t testing.TB, program string, args ...string) []string {
	libraries := k.libraries(t)
	return slices.Concat([]string{
		"env", "KRB5_CONFIG=" + k.Conf, "KRB5_KDC_PROFILE=" + filepath.Join(k.dir, "kdc.conf"),
		"LD_LIBRARY_PATH=" + strings.Join(libraries[:], ":"), "PATH=" + k.programs + "/usr/sbin:" + k.programs + "/usr/bin", program,
	}, args)
}

// Command prepares one of MIT's programs, such as kinit or kvno, for this realm.
func (k *KDC) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	line := k.commandLine(t, program, args...)
	return Command(t, line[0], line[1:]...)
}

// Admin runs commands of kadmin, and returns what they print.
func (k *KDC) Admin(t testing.TB, commands ...string) string {
	t.Helper()
	cmd := k.Command(t, "kadmin.local", "-p", "admin")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return Output(t, cmd)
}

// Keytab adds principals, unless they exist, and returns a new file with their keys, which only this user may read.
func (k *KDC) Keytab(t testing.TB, principals ...string) string {
	t.Helper()
	dir, err := os.MkdirTemp(k.dir, "keys-") //nolint:usetesting // it lasts as long as the KDC
	must(t, err)
	path := filepath.Join(dir, "keytab")
	var commands []string
	for _, principal := range principals {
		commands = append(commands, "addprinc -randkey "+principal, "ktadd -norandkey -k "+path+" "+principal)
	}
	if said := k.Admin(t, commands...); !exists(path) {
		t.Fatalf("kadmin made no keytab: %s", said)
	}
	return path
}

// Kinit adds a principal, unless it exists, and returns a ticket cache that kinit has filled.
func (k *KDC) Kinit(t testing.TB, principal string, options ...string) string {
	t.Helper()
	keytab := k.Keytab(t, principal)
	cache := filepath.Join(filepath.Dir(keytab), "tickets")
	Output(t, k.Command(t, "kinit", slices.Concat(options, []string{"-k", "-t", keytab, "-c", cache, principal})...))
	return cache
}

// ServiceKeytab is [KDC.Keytab] for services on every host that a test's daemons may take themselves to be on.
func (k *KDC) ServiceKeytab(t testing.TB, services ...string) string {
	t.Helper()
	machine, err := os.Hostname()
	must(t, err)
	var principals []string
	for _, service := range services {
		for _, host := range []string{"localhost", strings.ToLower(machine), loopback, "127.0.0.2", "127.0.0.3"} {
			principals = append(principals, service+"/"+host)
		}
	}
	return k.Keytab(t, principals...)
}

// Site returns the settings of a cluster in this realm. Both daemons' principals go by the name yarn.
func (k *KDC) Site(t testing.TB) Settings {
	t.Helper()
	return Settings{
		"hadoop.security.authentication": "kerberos",
		"hadoop.security.auth_to_local":  fmt.Sprintf("RULE:[2:$1@$0]([rn]m@%s)s/.*/yarn/\nDEFAULT", k.Realm),
		"bobbin.security.krb5-conf":      k.Conf,
		"yarn.resourcemanager.principal": "rm/_HOST@" + k.Realm,
		"yarn.resourcemanager.keytab":    k.ServiceKeytab(t, "rm"),
		"yarn.nodemanager.principal":     "nm/_HOST@" + k.Realm,
		"yarn.nodemanager.keytab":        k.ServiceKeytab(t, "nm"),

		"hadoop.http.authentication.type":               "kerberos",
		"hadoop.http.authentication.kerberos.principal": "HTTP/_HOST@" + k.Realm,
		"hadoop.http.authentication.kerberos.keytab":    k.ServiceKeytab(t, "HTTP"),
	}
}

// Server is the KDC's process, for a test that takes it away.
func (k *KDC) Server() *Process { return k.server }
