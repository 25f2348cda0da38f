package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/testcert"
	"github.com/bobbin-cluster/bobbin/test/proposals"
)

// soundSite has Kerberos, and nothing to find. KEYS is the directory of writeKeys.
const soundSite = `hadoop.security.authentication=kerberos
hadoop.security.auth_to_local=` + soundRules + `
bobbin.security.krb5-conf=KEYS/krb5.conf
yarn.resourcemanager.principal=rm/_HOST@A.TEST
yarn.resourcemanager.keytab=KEYS/daemons
yarn.resourcemanager.hostname=127.0.0.1
yarn.nodemanager.principal=nm/_HOST@A.TEST
yarn.nodemanager.keytab=KEYS/daemons
yarn.nodemanager.hostname=127.0.0.1
hadoop.http.authentication.kerberos.keytab=KEYS/web
yarn.http.policy=HTTPS_ONLY
bobbin.web.tls.certificate=KEYS/lasting.pem
bobbin.security.shared-container-user=true
yarn.acl.enable=true
yarn.admin.acl=yarn
hadoop.proxyuser.oozie.hosts=gateway
hadoop.proxyuser.oozie.users=*
== capacity-scheduler.xml
yarn.scheduler.capacity.root.acl_administer_queue=yarn`

const (
	soundRules = "RULE:[2:$1@$0]([rn]m@A.TEST)s/.*/yarn/ DEFAULT"
	elsewhere  = "yarn.resourcemanager.hostname=192.0.2.1\n"
)

// securityCases each change soundSite, and give the one finding that follows, if any.
var securityCases = []struct {
	changes  string
	code     explain.Code
	severity explain.Severity
	phrase   string
}{
	{"", "", "", ""},
	{"yarn.acl.enable=false", openAccess, explain.Warning, "yarn.acl.enable"},
	{"yarn.admin.acl=*", openAccess, explain.Warning, "yarn.admin.acl"},
	{"yarn.scheduler.capacity.root.acl_administer_queue=*", openAccess, explain.Warning, "the root queue"},
	{"hadoop.proxyuser.oozie.hosts=*", openProxy, explain.Warning, "oozie may act for any user"},
	{"hadoop.proxyuser.hue.hosts=*\nhadoop.proxyuser.hue.groups=*", openProxy, explain.Warning, "hue may"},
	{"hadoop.proxyuser.hue.hosts=*\nhadoop.proxyuser.hue.groups=staff", "", "", ""},
	{"bobbin.security.trust-network=true\n" + elsewhere, trustLeftOn, explain.Warning, "not needed"},
	{"fs.defaultFS=hdfs://127.0.0.1:1", hdfsPrincipal, explain.Warning, "hdfs://127.0.0.1:1"},
	{"bobbin.run.staging-dir=hdfs://127.0.0.1:1/staging", hdfsPrincipal, explain.Warning, "hdfs://127.0.0.1:1"},
	{"fs.defaultFS=hdfs://127.0.0.1:1\ndfs.namenode.kerberos.principal=nn/_HOST@A.TEST", "", "", ""},
	{"bobbin.security.krb5-conf=KEYS/absent", explain.Code(config.Unreadable), explain.Error, "the Kerberos settings"},

	{"yarn.resourcemanager.keytab=KEYS/absent", keytabUnfit, explain.Error, "the ResourceManager cannot start on this machine: there is no"},
	{"yarn.resourcemanager.keytab=KEYS/web", keytabUnfit, explain.Error, "has no key for rm/"},
	{"yarn.nodemanager.keytab=KEYS/krb5.conf", keytabUnfit, explain.Error, "a node cannot start"},
	{"hadoop.http.authentication.kerberos.keytab=KEYS/daemons", keytabUnfit, explain.Error, "has no key for HTTP/"},
	{"yarn.resourcemanager.keytab=KEYS/absent\n" + elsewhere, "", "", ""},
	{"yarn.nodemanager.keytab=KEYS/absent\n" + elsewhere, keytabUnfit, explain.Note, "a node cannot start"},
	{"yarn.nodemanager.keytab=KEYS/open", keytabOpen, explain.Error, "0644"},

	{rulesKey + "=RULE:[2:$1@$0](rm@A.TEST)s/.*/yarn/", unmapped, explain.Error, "a node is nobody"},
	{rulesKey + "=RULE:[2:$1@$0](.*@A.TEST)s/.*/yarn/ DEFAULT", rulesTooWide, explain.Warning, "ordinary users"},
	{rulesKey + "=RULE:[2:$1]([rn]m)s/.*/yarn/ DEFAULT", rulesTooWide, explain.Warning, "any realm"},
	{rulesKey + `=RULE:[1:$1@$0](.*@\QB.TEST\E)s/@.*// ` + soundRules, rulesTooWide, explain.Warning, "yarn@B.TEST"},
	{rulesKey + `=RULE:[1:$1@$0](yarn@B.TEST)s/.*/nobody/ RULE:[1:$1@$0](.*@B\.TEST)s/@.*// ` + soundRules, "", "", ""},

	{"yarn.http.policy=HTTP_ONLY", plainSPNEGO, explain.Warning, "plain HTTP"},
	{"bobbin.web.tls.certificate=KEYS/ending.pem", certificate, explain.Warning, "ends on"},
	{"bobbin.web.tls.certificate=KEYS/ended.pem", certificate, explain.Error, "expired"},
	{"bobbin.web.tls.certificate=KEYS/daily.pem", "", "", ""},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeKeys(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "keys-") //nolint:usetesting // others cannot enter t.TempDir
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	keys := func(services ...string) []byte {
		file := keytab.New()
		for _, service := range services {
			must(t, file.AddEntry(service+"/127.0.0.1", "A.TEST", "password", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96))
		}
		content, err := file.Marshal()
		must(t, err)
		return content
	}
	const day = 24 * time.Hour
	for name, content := range map[string][]byte{
		"krb5.conf": []byte("[libdefaults]\ndefault_realm = A.TEST\n"),
		"daemons":   keys("rm", "nm"), "open": keys("nm"), "web": keys("HTTP"),
		"lasting.pem": newCertificate(t, day, 364*day), "ending.pem": newCertificate(t, 355*day, 10*day),
		"ended.pem": newCertificate(t, 366*day, -day), "daily.pem": newCertificate(t, time.Hour, day),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	must(t, os.Chmod(dir, 0o755))
	must(t, os.Chmod(filepath.Join(dir, "open"), 0o644))
	return dir
}

func newCertificate(t *testing.T, age, left time.Duration) []byte {
	t.Helper()
	c := testcert.Issue(t, testcert.Request{From: time.Now().Add(-age), Until: time.Now().Add(left)})
	return []byte(c.PEM() + c.KeyPEM())
}

func TestSecurity(t *testing.T) {
	t.Setenv("SPARK_CONF_DIR", "")
	keys := writeKeys(t)
	dir := parseFiles(strings.ReplaceAll(soundSite, "KEYS", keys)).write(t)
	for _, c := range securityCases {
		changes := strings.FieldsFunc(strings.ReplaceAll(c.changes, "KEYS", keys), func(r rune) bool { return r == '\n' })
		report := Examine(config.Options{Dir: dir, Overrides: changes}, testHost)
		must(t, proposals.Check(report.Findings))
		got := report.Findings
		if c.code == "" && len(got) == 0 {
			continue
		}
		if len(got) != 1 || got[0].Code != c.code || got[0].Severity != c.severity || !strings.Contains(got[0].Summary, c.phrase) || got[0].Advice[0].Text == "" {
			t.Errorf("with %q, want %s %s with %q and a fix, got %+v", c.changes, c.severity, c.code, c.phrase, got)
		}
	}
}
