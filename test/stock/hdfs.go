package stock

import (
	"cmp"
	_ "embed" // for the Java source
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/yarn"
)

//go:embed java/Hdfs.java
var hdfsSource string

// HDFSOptions shape a file system.
type HDFSOptions struct {
	DataNodes int // zero means one
	// HA gives it a name service with two NameNodes, of which the second is active first.
	HA bool
	// KDC makes it ask for Kerberos, with block tokens, SASL to DataNodes and SPNEGO. The superuser is then hdfs.
	KDC *KDC
	// HTTPS makes its web ports speak only that, with a certificate that Settings trust.
	HTTPS    bool
	Settings Settings
}

// HDFS is Hadoop's NameNodes and DataNodes in one JVM. Permissions are checked, and whoever runs the tests is the superuser.
type HDFS struct {
	// URL is hdfs://AUTHORITY.
	URL string
	// Settings are what its clients need, fs.defaultFS among them.
	Settings Settings
	jvm      *daemon
}

// StartHDFS starts a file system that lasts until the test ends. It does not wait: [HDFS.Run] does.
func StartHDFS(t testing.TB, options HDFSOptions) *HDFS {
	t.Helper()
	site, authority := Settings{"dfs.replication": "1"}, "stock"
	suffixes := []string{""}
	if options.HA {
		suffixes = []string{".stock.nn1", ".stock.nn2"}
		site["dfs.nameservices"], site["dfs.ha.namenodes.stock"] = authority, "nn1,nn2"
		site["dfs.client.failover.proxy.provider.stock"] = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
	}
	for _, suffix := range suffixes {
		site["dfs.namenode.rpc-address"+suffix] = ReserveAddress(t, loopback)
		site["dfs.namenode.http-address"+suffix] = ReserveAddress(t, loopback)
	}
	h := &HDFS{URL: "hdfs://" + cmp.Or(site["dfs.namenode.rpc-address"], authority)}
	site["fs.defaultFS"] = h.URL
	servers := Settings{"dfs.namenode.fs-limits.min-block-size": "0", "dfs.heartbeat.interval": "1"}
	if options.KDC != nil {
		forClients, forServers := kerberizedHDFS(t, options.KDC)
		site, servers = site.With(forClients), servers.With(forServers)
	}
	dir := t.TempDir()
	if options.HTTPS {
		site["dfs.http.policy"], site["bobbin.web.tls.trust"] = "HTTPS_ONLY", writeKeystore(t, dir)
		servers["dfs.datanode.https.address"] = loopback + ":0"
		for _, suffix := range suffixes {
			site["dfs.namenode.https-address"+suffix] = ReserveAddress(t, loopback)
		}
	}
	h.Settings = site.With(options.Settings)

	writeFiles(t, dir, map[string]string{"Hdfs.java": hdfsSource})
	writeConf(t, dir, dir, site.With(servers).With(options.Settings))
	address := ReserveAddress(t, loopback)
	h.jvm = startDaemon(t, "hdfs", address, false, Compile(t, dir).With(dir).serverLine(t,
		"Hdfs", portOf(t, address), filepath.Join(dir, "data"), fmt.Sprint(max(options.DataNodes, 1))))
	return h
}

func kerberizedHDFS(t testing.TB, k *KDC) (clients, servers Settings) {
	clients = Settings{
		"dfs.namenode.kerberos.principal": "hdfs/_HOST@" + k.Realm,
		"dfs.data.transfer.protection":    "authentication",
	}
	site := k.Site(t)
	for _, key := range []string{"hadoop.security.authentication", "hadoop.security.auth_to_local", "bobbin.security.krb5-conf"} {
		clients[key] = site[key]
	}
	// The daemons share a JVM, and so a login.
	principal := "hdfs/localhost@" + k.Realm
	keytab, webKeytab := k.Keytab(t, principal), site["hadoop.http.authentication.kerberos.keytab"]
	return clients, Settings{
		"dfs.namenode.kerberos.principal": principal,
		"dfs.namenode.keytab.file":        keytab,
		"dfs.datanode.kerberos.principal": principal,
		"dfs.datanode.keytab.file":        keytab,
		"dfs.block.access.token.enable":   "true",
		"ignore.secure.ports.for.testing": "true", // or DataNodes would insist on HTTPS
		"hadoop.proxyuser.hdfs.hosts":     "*",    // for Try
		"hadoop.proxyuser.hdfs.users":     "*",

		"dfs.web.authentication.kerberos.principal":     "HTTP/localhost@" + k.Realm,
		"dfs.web.authentication.kerberos.keytab":        webKeytab,
		"hadoop.http.authentication.type":               "kerberos",
		"hadoop.http.authentication.kerberos.principal": "*",
		"hadoop.http.authentication.kerberos.keytab":    webKeytab,
	}
}

// writeKeystore gives the servers whose settings are in dir a certificate for loopback, and returns its PEM file.
func writeKeystore(t testing.TB, dir string) string {
	const password = "keystore"
	store, certificate := filepath.Join(dir, "keystore"), filepath.Join(OpenDir(t), "hdfs.pem")
	for _, args := range [][]string{
		{"-genkeypair", "-keyalg", "EC", "-dname", "CN=localhost", "-ext", "SAN=dns:localhost,ip:" + loopback},
		{"-exportcert", "-rfc", "-file", certificate},
	} {
		Output(t, Command(t, "keytool", append(args, "-keystore", store, "-storepass", password)...))
	}
	ssl := Settings{"ssl.server.keystore.location": store, "ssl.server.keystore.password": password, "ssl.server.keystore.keypassword": password}
	writeFiles(t, dir, map[string]string{"ssl-server.xml": ssl.XML()})
	return certificate
}

// Token returns a new delegation token of a user, with the service that a stock client would give it.
func (h *HDFS) Token(t testing.TB, user, renewer string) yarn.Token {
	t.Helper()
	var token yarn.Token
	_, err := fmt.Sscanf(h.Run(t, "token", user, renewer), "%x %x %s %s", &token.Identifier, &token.Password, &token.Kind, &token.Service)
	must(t, err)
	return token
}

// TokenExpiry returns when a token runs out unless it is renewed, and whether it still works.
// The time is zero if the active NameNode does not know the token, as after a cancellation.
func (h *HDFS) TokenExpiry(t testing.TB, token yarn.Token) (expires time.Time, live bool) {
	t.Helper()
	var millis int64
	_, err := fmt.Sscan(h.Run(t, "token-expiry", hex.EncodeToString(token.Identifier)), &millis)
	must(t, err)
	if millis != 0 {
		expires = time.UnixMilli(millis)
	}
	return expires, time.Now().Before(expires)
}

// SetTokenExpiry moves the time at which a token runs out unless it is renewed. One in the past expires it.
func (h *HDFS) SetTokenExpiry(t testing.TB, token yarn.Token, expires time.Time) {
	t.Helper()
	h.Run(t, "token-expiry", hex.EncodeToString(token.Identifier), fmt.Sprint(expires.UnixMilli()))
}

// Run returns what `hdfs WORDS` prints as the superuser, and fails the test unless that succeeds.
// The commands are dfs and ec, and the harness's own failover, stop-datanode N, observe, which makes the standby
// an observer, damage FILE, which empties each copy of its first block on the DataNodes' disks,
// and encrypt DIR, which makes one encryption zone if hadoop.security.key.provider.path is set.
func (h *HDFS) Run(t testing.TB, words ...string) string {
	t.Helper()
	output, succeeded := h.Try(t, "", words...)
	if !succeeded {
		t.Fatalf("hdfs %s:\n%s", strings.Join(words, " "), tail(output))
	}
	return output
}

// Try is [HDFS.Run] as a user, or for "" the superuser, and lets the command fail.
func (h *HDFS) Try(t testing.TB, user string, words ...string) (output string, succeeded bool) {
	t.Helper()
	h.jvm.awaitListening(t)
	conn, err := net.Dial("tcp", h.jvm.address)
	must(t, err)
	defer conn.Close() //nolint:errcheck // the other end has closed
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	fmt.Fprintf(conn, "%s\t%s\n", user, strings.Join(words, "\t"))
	reply, err := io.ReadAll(conn)
	must(t, err)
	return strings.CutSuffix(string(reply), "\x00")
}
