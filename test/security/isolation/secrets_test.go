package isolation

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/node"
	"github.com/bobbin-cluster/bobbin/internal/rm"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// secrets are by what they are.
type secrets map[string][]byte

func (s secrets) plant(what string) string {
	text := rand.Text()
	s[what] = []byte(text)
	return text
}

// in returns those that text holds: as they are, in hex, as Go prints bytes, or in base64 at any offset.
func (s secrets) in(text string) (found []string) {
	for what, secret := range s {
		forms := []string{string(secret), hex.EncodeToString(secret), fmt.Sprintf("%X", secret), strings.Trim(fmt.Sprintf("%d", secret), "[]"), strings.Trim(fmt.Sprintf("%q", secret), `"`)}
		for skip := range 3 {
			whole := secret[skip:][:(len(secret)-skip)/3*3]
			forms = append(forms, base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) }) {
			found = append(found, what)
		}
	}
	return found
}

func TestNoSecretIsShown(t *testing.T) {
	s, planted := newSite(t), secrets{}
	s.useHTTPS(t, planted.plant("the keystore's password"))
	cookieSecret := filepath.Join(s.dir, "cookie-secret")
	must(t, os.WriteFile(cookieSecret, []byte(planted.plant("the cookie's secret")), 0o600))
	s.settings = s.settings.With(stock.Settings{
		"bobbin.security.shared-container-user":            "true",
		"yarn.nodemanager.aux-services":                    "spark_shuffle",
		"spark.authenticate":                               "true",
		"hadoop.http.authentication.signature.secret.file": cookieSecret,
		"fs.s3a.secret.key":                                planted.plant("a bucket's key"),
		"yarn.nodemanager.admin-env":                       "SITE_PASSWORD=" + planted.plant("a password for every container"),
		"hadoop.security.sensitive-config-keys":            `\.pin$`,
		"site.pin":                                         planted.plant("a setting that the site marked"),
	})
	for _, daemon := range []string{"resourcemanager", "nodemanager"} {
		keys, err := keytab.Load(s.settings["yarn."+daemon+".keytab"])
		must(t, err)
		for i, entry := range keys.Entries {
			planted[fmt.Sprint("key ", i, " of the ", daemon)] = entry.Key.KeyValue
		}
	}
	s.start(t, "export DAEMON_TOKEN="+planted.plant("a variable of the daemons"))

	app := s.submit(t, "alice")
	newToken := func(what string) yarn.Token {
		fresh, err := app.client.NewToken(t.Context(), "yarn")
		must(t, err)
		planted[what] = fresh.Password
		return fresh
	}
	delegation := newToken("a delegation token")
	var credentials token.Credentials
	credentials.Add("own", delegation)
	credentials.Add("foreign", yarn.Token{Kind: "OTHER", Identifier: []byte("id"), Password: []byte(planted.plant("another service's token"))})
	credentials.AddSecret("key", []byte(planted.plant("a secret among the credentials")))
	launch := yarn.LaunchContext{
		Credentials: credentials.Marshal(),
		Env:         map[string]string{"DATABASE": planted.plant("a container's variable")},
		ServiceData: map[string][]byte{"spark_shuffle": []byte(planted.plant("the shuffle's secret"))},
	}
	flag := "--password=" + planted.plant("a password in a command")

	running := app.start(t, launch, `echo "$PWD"; sleep 600`, flag)
	planted["a container token"] = running.Token.Password
	stock.Await(t, "the container to start", func() bool { return app.stdout(running.ID) != "" })
	failed, _ := app.run(t, launch, "no-such-program", flag)
	subjects := map[string][]string{
		"app": {app.id.String()}, "attempt": {running.ID.Attempt.String()}, "container": {running.ID.String(), failed.ID.String()},
		"node": {running.Node.String()}, "file": {"stdout", "stderr"}, "user": {"alice"}, "queue": {"root.default"}, "state": {"RUNNING"},
	}
	// Bash quotes a value that it cannot read. The application gets a token of its own, which ends with it.
	credentials.Add("own", newToken("a delegation token that is cancelled"))
	launch.Credentials = credentials.Marshal()
	launch.Env["API_PASSWORD"] = "${.}" + planted.plant("a password with a dollar in it")
	launch.Commands = []string{"true"}
	id := drive.Submit(t, app.client, yarn.Submission{AMLaunch: launch, AMSize: yarn.Resources{MemoryMiB: 128, VCores: 1}, MaxAttempts: 1})
	report, err := app.client.Wait(t.Context(), id)
	must(t, err)
	check.Contains(t, report.Diagnostics, "bash cannot read the value of API_PASSWORD")
	subjects["app"] = append(subjects["app"], id.String())

	// The search finds them where they belong.
	tokens, err := os.ReadFile(strings.TrimSpace(app.stdout(running.ID)) + "/container_tokens")
	must(t, err)
	for _, form := range []string{string(tokens), hex.EncodeToString(tokens), base64.StdEncoding.EncodeToString(tokens)} {
		if found := planted.in(form); len(found) != 3 {
			t.Errorf("the container's token file has %q; want its three", found)
		}
	}

	ticket := "hadoop.security.kerberos.ticket.cache.path=" + s.kdc.Kinit(t, "alice")
	shown := s.visit(t, ticket, subjects, "?delegation="+token.Encode(delegation))
	commands := [][]string{{"config"}, {"config", "--json"}, {"config", "site.pin"}, {"config", "ssl.server.keystore.password"}, {"doctor"}}
	for _, subject := range slices.Concat(subjects["app"], subjects["container"], subjects["node"]) {
		commands = append(commands, []string{"why", subject}, []string{"why", "--json", subject})
	}
	for _, words := range commands {
		said, _ := stock.BobbinCommand(t, slices.Concat(words[:1], []string{"--conf", s.conf, "-D", ticket}, words[1:])...).CombinedOutput()
		shown[strings.Join(words, " ")] = string(said)
	}
	check.Contains(t, shown["config"], "site.pin = ****")
	check.Contains(t, shown["why "+failed.ID.String()], "could not run no-such-program")
	if !slices.ContainsFunc(slices.Collect(maps.Values(shown)), func(text string) bool { return strings.Contains(text, "--password=***") }) {
		t.Error("nothing shows the command, so nothing had to mask it")
	}

	audit, err := os.ReadFile(filepath.Join(s.dir, "bobbin", "resourcemanager", "audit.log"))
	must(t, err)
	shown["the audit log"], shown["the ResourceManager's log"], shown["the node's log"] = string(audit), s.rm.Log(), s.node.Log()
	for where, text := range shown {
		if found := planted.in(text); len(found) > 0 {
			t.Errorf("%s shows %q", where, found)
		}
	}
}

// visit gets every route of both daemons, about each subject, and returns the replies by their URLs.
// It also sends each daemon a query that holds a secret.
func (s *site) visit(t *testing.T, ticket string, subjects map[string][]string, secretQuery string) map[string]string {
	settings, err := config.Load(config.Options{Dir: s.conf, Overrides: []string{ticket}})
	must(t, err)
	caller, err := settings.Client()
	must(t, err)
	base := &http.Transport{}
	defer base.CloseIdleConnections()
	browser := http.Client{Transport: caller.Web.Transport(base), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	replies := map[string]string{}
	for daemon, patterns := range routes(t, settings) {
		served := 0
		for _, pattern := range patterns {
			method, path, hasMethod := strings.Cut(pattern, " ")
			if !hasMethod {
				method, path = http.MethodGet, pattern
			}
			if method != http.MethodGet {
				continue
			}
			answered := false
			for _, path := range fill(strings.TrimSuffix(path, "{$}"), subjects) {
				for _, query := range []string{"", secretQuery} {
					url := "https://" + s.settings["yarn."+daemon+".webapp.https.address"] + path
					response, err := browser.Get(url + query)
					must(t, err)
					body, err := io.ReadAll(response.Body)
					must(t, err)
					must(t, response.Body.Close())
					replies[url] += fmt.Sprint(response.Header, string(body))
					answered = answered || response.StatusCode == http.StatusOK
				}
			}
			if answered {
				served++
			}
		}
		if t.Logf("the %s served %d of %d routes", daemon, served, len(patterns)); served < len(patterns)/2 {
			t.Error("too few for the search to mean anything")
		}
	}
	return replies
}

var wildcard = regexp.MustCompile(`\{[^}]*\}`)

// fill puts in each wildcard's place the subjects that it is named after, or else all of them.
func fill(pattern string, subjects map[string][]string) (paths []string) {
	name := wildcard.FindString(pattern)
	if name == "" {
		return []string{pattern}
	}
	var named, all []string
	for kind, some := range subjects {
		if all = append(all, some...); strings.Contains(strings.ToLower(name), kind) {
			named = append(named, some...)
		}
	}
	if named == nil {
		named = all
	}
	for _, subject := range named {
		paths = append(paths, fill(strings.Replace(pattern, name, subject, 1), subjects)...)
	}
	return paths
}

// routes asks a pair of daemons in this process, which have the site's settings but its ports and directories.
func routes(t *testing.T, settings *config.Settings) map[string][]string {
	apart := map[string]string{"hadoop.tmp.dir": t.TempDir(), "yarn.nodemanager.aux-services": ""}
	for _, key := range addressKeys {
		apart[key] = "127.0.0.1:0"
	}
	settings, quiet := settings.With("the test", apart), slog.New(slog.DiscardHandler)
	rmSettings, err := settings.ResourceManager()
	must(t, err)
	queues, err := queues.Load(settings)
	must(t, err)
	manager, err := rm.Start(rm.Options{Settings: rmSettings, Queues: queues, Logger: quiet})
	must(t, err)
	defer func() { must(t, manager.Close()) }()
	nodeSettings, err := settings.With("the test", map[string]string{"yarn.resourcemanager.resource-tracker.address": manager.Addresses().Tracker}).Node()
	must(t, err)
	n, err := node.Start(node.Options{Settings: nodeSettings, Logger: quiet, RunAsCaller: true})
	must(t, err)
	defer func() { must(t, n.Close()) }()
	return map[string][]string{"resourcemanager": manager.Routes(), "nodemanager": n.Routes()}
}
