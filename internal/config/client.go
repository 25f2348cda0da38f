package config

import (
	"os"
	"path"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

// Client is what a client or an ApplicationMaster needs.
type Client struct {
	// Each ResourceManager's ports for clients and for ApplicationMasters, to dial.
	ClientAddresses, SchedulerAddresses Addresses
	// Configured says that a settings directory or a ResourceManager address was given.
	Configured     bool
	StagingDir     string        // an absolute local path, or else a URL for FileSystems.Qualify
	ConnectMaxWait time.Duration // negative means for ever
	Security       Security
	Web            WebSecurity
}

// Client returns a client's settings. It resolves no name.
func (s *Settings) Client() (Client, error) {
	r := &reader{Settings: s}
	c := Client{
		Security:        r.security(),
		Web:             r.webSecurity(),
		ClientAddresses: r.dialAddresses(clientEndpoint),
		Configured:      s.dir != "" || r.boolean(haEnabled) || slices.ContainsFunc([]key{rmHostname, rmAddress, schedulerAddress}, s.isSet),
		StagingDir:      r.stagingDir(),
		ConnectMaxWait:  r.duration(connectWait, time.Millisecond, -1),
	}
	for i, id := range r.rmIDs() {
		// Hadoop's clients do without this address, so a file that is only for them may lack it.
		e := r.endpointOf(schedulerEndpoint, id)
		address := Address{c.ClientAddresses[i].Host, e.defaultPort, e.address.name, builtIn}
		if r.isNamed(e) {
			address = r.dialAddress(e)
		}
		c.SchedulerAddresses = append(c.SchedulerAddresses, address)
	}
	if err := r.err(); err != nil {
		return Client{}, err
	}
	return c, nil
}

// stagingDir takes a path with no scheme to be local, whatever fs.defaultFS is.
func (r *reader) stagingDir() string {
	text := r.text(stagingDir)
	on := splitPath(text)
	if on.Scheme == "" || on.Scheme == "file" {
		return r.directory(stagingDir)
	}
	if !path.IsAbs(on.Path) || xmlconf.Unexpanded(text) != "" {
		r.fail(stagingDir, "want a directory, such as hdfs:///user/${user.name}/.bobbinStaging")
	}
	return text
}

// AdminClient is what `yarn rmadmin` needs.
type AdminClient struct {
	// IDs are those of the ResourceManagers, in the order of their admin ports. Without HA there are none.
	IDs       []string
	Addresses Addresses
	// AutomaticFailover can be off only where the ResourceManagers are Hadoop's.
	AutomaticFailover bool
}

// AdminClient returns an administrator's settings. It resolves no name.
func (s *Settings) AdminClient() (AdminClient, error) {
	return part(s, func(r *reader) AdminClient {
		automatic, said := xmlconf.ParseBool(r.text(key{name: rm + "ha.automatic-failover.enabled"}))
		c := AdminClient{Addresses: r.dialAddresses(adminEndpoint), AutomaticFailover: automatic || !said}
		if r.boolean(haEnabled) {
			c.IDs = r.rmIDs()
		}
		return c
	})
}

// WebAddressOf returns the web port of the ResourceManager whose port for clients is given.
// It is empty unless the settings name that port or its host: a default may be another cluster's.
func (s *Settings) WebAddressOf(clientAddress string) string {
	r := &reader{Settings: s}
	for _, id := range r.rmIDs() {
		web := r.endpointOf(r.webEndpoint(), id)
		if r.dialAddress(r.endpointOf(clientEndpoint, id)).String() == clientAddress && (r.isSet(web.address) || r.isSet(web.hostname)) {
			return r.dialAddress(web).String()
		}
	}
	return ""
}

// StagingURL is a Client's StagingDir, if that is a URL, with ${user.name} standing for a user of
// the cluster. A local directory goes by the account that owns it.
func (s *Settings) StagingURL(user string) (string, error) {
	referent := func(name string) (string, bool) {
		if name == "user.name" {
			return user, true
		}
		return s.referent(name)
	}
	text, err := xmlconf.Scope{Env: os.LookupEnv, Key: referent}.Expand(s.entries[stagingDir.name].raw)
	return xmlconf.Trim(text), err
}

// TokensByAddress reports whether a new token names its server by IP address, and not by host name.
func (s *Settings) TokensByAddress() bool { return (&reader{Settings: s}).boolean(tokensByAddress) }

// UserName is who Hadoop's own client would claim to be. A user with no name goes by number.
func UserName() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	return jvmProperties()["user.name"]
}
