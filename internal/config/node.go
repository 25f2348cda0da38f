package config

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Node is what the node daemon needs. Its directories are absolute paths.
type Node struct {
	TrackerAddresses Addresses     // each ResourceManager's, to dial
	ConnectMaxWait   time.Duration // negative means for ever
	ConnectRetry     time.Duration

	Address, WebAddress Address  // to listen on
	Host                string   // to advertise
	WebNames            []string // all that browsers may call it by
	MaxFrameBytes       int

	Security Security
	Keytab   string // of its Login
	Access   Access
	Web      WebSecurity

	ConfDir            string   // "" if there is none
	Files              []string // the names of those in ConfDir that were read
	StateDir           string   // this daemon's alone
	LocalDirs, LogDirs []string
	DeleteDelay        time.Duration // negative means never delete
	LogRetention       time.Duration
	Supervised         bool // something will start the node again, so a stop leaves the containers running

	// Resources is what to offer. Zero memory or vcores is unset: measure the machine.
	Resources yarn.Resources
	Label     OwnLabel

	EnvWhitelist []string
	AdminEnv     map[string]string // any $NAME in a value is still to be expanded
	KillDelay    time.Duration     // from SIGTERM to SIGKILL
	LimitUsers   bool              // a root node runs every container as LocalUser
	LocalUser    string
	KeepApart    bool // each user's containers must run as that user, or the node must not start
	Shuffle      []ShuffleService

	Limits Limits
	Cache  Cache
	Health Health

	FileSystems FileSystems
	Aggregation Aggregation // zero unless it is enabled
	LogServers  []url.URL   // likewise
}

// Node returns that daemon's settings, or every reason why it must not start.
func (s *Settings) Node() (Node, error) {
	r := &reader{Settings: s}
	r.refuse(security, nodeSecurity)
	r.refuseWithKerberos(r.safeguards(), nodeSafeguards, hostByDNS)
	r.checkExecutor(os.Geteuid())
	onNetwork := r.onNetwork()
	r.logInAs(nodePrincipal, nodeKeytab, r.address(nodeEndpoint).Host)
	c := Node{
		Security: r.security(),
		Access:   r.nodeAccess(),
		Keytab:   r.keytab(nodeKeytab),

		TrackerAddresses: r.dialAddresses(trackerEndpoint),
		ConnectMaxWait:   r.duration(r.either(nodeConnectWait, connectWait), time.Millisecond, -1),
		ConnectRetry:     r.duration(r.either(nodeConnectRetry, connectRetry), time.Millisecond, 1),

		Address:       r.listenAddress(nodeEndpoint, onNetwork),
		WebAddress:    r.listenAddress(r.nodeWebEndpoint(), onNetwork),
		MaxFrameBytes: r.integer(maxFrame, 1),

		ConfDir:      s.dir,
		Files:        s.files,
		StateDir:     filepath.Join(r.directory(stateDir), "nodemanager"),
		LocalDirs:    r.directories(localDirs),
		LogDirs:      r.directories(logDirs),
		DeleteDelay:  r.duration(deleteDelay, time.Second, -1),
		LogRetention: r.duration(logRetention, time.Second, 0),
		Supervised:   r.boolean(supervised),

		Resources: r.offers(),
		Label:     r.ownLabel(),

		EnvWhitelist: r.list(envWhitelist),
		AdminEnv:     r.environment(adminEnv),
		KillDelay:    r.duration(killDelay, time.Millisecond, 0),
		LimitUsers:   r.boolean(limitUsers),
		LocalUser:    r.text(localUser),

		Limits: r.limits(),
		Cache:  r.cache(),
		Health: r.health(),

		FileSystems: r.fileSystems(),
		Aggregation: r.activeAggregation(),
		LogServers:  r.logServers(),
	}
	c.Host = r.advertisedHost(c.Address, onNetwork)
	c.WebNames = r.webNames(onNetwork, c.Host, r.address(r.nodeWebEndpoint()).Host)
	c.Web = r.nodeWebSecurity(c.Host, c.WebNames)
	r.checkOpenWeb(c.Web, c.Access, onNetwork)
	if !onNetwork {
		c.WebAddress.Host = c.Address.Host // one advertised host has to reach both
	}
	var missed []Problem // see MissedServices
	c.Shuffle, missed = r.shuffleServices(c.Address.Host)
	r.refuseWeakerShuffle(missed)
	r.isolate(&c)
	if c.LocalUser == "" {
		r.fail(localUser, "want a user name")
	}
	if err := r.err(); err != nil {
		return Node{}, err
	}
	return c, nil
}

// DialsDefault reports whether no setting says where the ResourceManager is.
func (c Node) DialsDefault() bool { return c.TrackerAddresses[0].Origin == builtIn }

func (r *reader) advertisedHost(listen Address, onNetwork bool) string {
	host := r.address(nodeEndpoint).Host
	if !onNetwork {
		if ip, _ := resolveLoopback(host); ip == listen.Host {
			return host
		}
		return listen.Host
	}
	if !isWildcard(host) {
		return host
	}
	host, err := os.Hostname()
	if err != nil {
		r.record(nodeHostname.name, fmt.Errorf("set %s, since the machine's own name is unknown: %w", nodeHostname.name, err))
	}
	return host
}

// offered reads an amount for which -1 means unset, and returns 0 for that.
func (r *reader) offered(k key) int {
	n := r.integer(k, -1)
	if n == 0 {
		r.fail(k, "want at least 1, or -1 to measure the machine")
	}
	return max(n, 0)
}

// As in Hadoop, a comma always ends a value, and what is not an assignment is skipped.
var assignment = lazy.Compile(`(?:^|,)\s*([A-Za-z_]\w*)=([^,]*)`)

// environment reads the NAME=value pairs in k, and then the keys k.NAME.
func (r *reader) environment(k key) map[string]string {
	env := make(map[string]string)
	for _, match := range assignment.FindAllStringSubmatch(r.text(k), -1) {
		env[match[1]] = match[2]
	}
	for name := range r.entries {
		if variable, ok := strings.CutPrefix(name, k.name+"."); ok {
			env[variable] = r.text(key{name: name})
		}
	}
	return env
}
