package config

import (
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
)

var (
	webAddress = define(rm+"webapp.address", "${"+rm+"hostname}:8088",
		"Where the ResourceManager serves HTTP. If that cannot be had, a free port is used, with a warning. It stays on loopback while the other ports do.")
	rmHTTPSAddress   = define(rm+"webapp.https.address", "${"+rm+"hostname}:8090", "Takes its place with `HTTPS_ONLY`.")
	nodeHTTPSAddress = define(nm+"webapp.https.address", "${"+nm+"hostname}:8044", "Where a node serves logs with `HTTPS_ONLY`.")
	webNames         = define("bobbin.web.host-names", "", "More names by which browsers reach the daemons' web ports, such as a load balancer's or a gateway's.")

	proxyAddress   = define("yarn.web-proxy.address", "", "The proxy that tracking URLs name, if not the ResourceManager's. Bobbin starts nothing there.")
	proxyTimed     = define(rm+"proxy.timeout.enabled", "true", "Whether the proxy gives up on an ApplicationMaster that is silent.")
	proxySilence   = define(rm+"proxy.connection.timeout", "60000", "How long that silence may last, in milliseconds.")
	driverNetworks = define("bobbin.proxy.driver-networks", "", "Addresses or networks, such as `10.1.0.0/16`, at which the proxy may reach any application's page.")

	// It is not among rmEndpoints: sites had this key before Bobbin read it, and it must take none off loopback.
	webEndpoint = endpoint{webAddress, rmHostname, rmBindHost, 8088}
)

func (r *reader) webEndpoint() endpoint {
	if r.usesHTTPS() {
		return endpoint{rmHTTPSAddress, rmHostname, rmBindHost, 8090}
	}
	return webEndpoint
}

func (r *reader) nodeWebEndpoint() endpoint {
	if r.usesHTTPS() {
		return endpoint{nodeHTTPSAddress, nodeHostname, nodeBindHost, 8044}
	}
	return nodeWebEndpoint
}

// proxyPort is where Hadoop's own proxy listens if its address has no port.
const proxyPort = 9099

// Proxy is what the ResourceManager's proxy to ApplicationMasters needs.
type Proxy struct {
	// Elsewhere is the proxy that tracking URLs are to name instead. Its Host is "" if there is none.
	Elsewhere Address
	// Silence is zero if there is no limit.
	Silence time.Duration
	Drivers []netip.Prefix
	// ClusterPorts are those of every ResourceManager, and of etcd.
	ClusterPorts []int
}

func (r *reader) proxy() Proxy {
	p := Proxy{Elsewhere: r.proxyElsewhere()}
	if r.boolean(proxyTimed) {
		p.Silence = r.duration(proxySilence, time.Millisecond, 0)
	}
	for _, text := range r.list(driverNetworks) {
		network, err := netip.ParsePrefix(text)
		if ip, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			r.fail(driverNetworks, "want IP addresses or networks, such as 10.1.0.0/16")
		}
		p.Drivers = append(p.Drivers, network)
	}
	for _, e := range r.allRMEndpoints() {
		p.ClusterPorts = append(p.ClusterPorts, each(r.dialAddresses(e), func(a Address) int { return a.Port })...)
	}
	for _, endpoint := range r.list(etcdEndpoints) {
		if u, err := url.Parse(endpoint); err == nil {
			port, _ := strconv.Atoi(u.Port()) // etcd reports what is wrong with it
			p.ClusterPorts = append(p.ClusterPorts, port)
		}
	}
	return p
}

// proxyElsewhere ignores a value that is no address, as sites had this key before Bobbin read it. checkProxy reports that.
func (r *reader) proxyElsewhere() Address {
	host, port, err := xmlconf.ParseAddress(r.text(proxyAddress), proxyPort)
	if err != nil {
		return Address{}
	}
	return Address{host, port, proxyAddress.name, r.entries[proxyAddress.name].origin}
}

func (c *checker) checkProxy() {
	if c.text(proxyAddress) == "" {
		return
	}
	elsewhere := c.proxyElsewhere()
	fix := Fix{Text: "Remove the key, from clients' files too, to use the ResourceManager's own proxy."}
	switch {
	case elsewhere.Host == "":
		c.warn(BadValue, proxyAddress.name, fix, "%s is ignored: want host:port", proxyAddress.name)
	case !slices.Contains(c.dialAddresses(c.webEndpoint()).Strings(), elsewhere.String()):
		c.warn(Doubtful, proxyAddress.name, fix, "tracking URLs lead to %s, as %s says, but Bobbin starts no proxy there", elsewhere, proxyAddress.name)
	}
}

// webHost is the name by which others reach a ResourceManager's web port.
func (r *reader) webHost(id string, onNetwork bool) string {
	host := r.address(r.endpointOf(r.webEndpoint(), id)).Host
	if !isWildcard(host) {
		return host
	}
	if !onNetwork {
		return loopback
	}
	if host = r.address(r.endpointOf(clientEndpoint, id)).Host; isWildcard(host) {
		host, _ = os.Hostname() // it is a system call that Linux does not refuse
	}
	return host
}

// webNames adds the site's list to a daemon's own hosts. On a network it also adds the machine's name, and the short
// forms that a search domain allows. A laptop on loopback may be where strangers answer for those.
func (r *reader) webNames(onNetwork bool, own ...string) (names []string) {
	if machine, _ := os.Hostname(); onNetwork {
		own = append(own, machine)
	}
	for _, name := range own {
		if _, err := netip.ParseAddr(name); err == nil || name == "" {
			continue
		}
		names = append(names, name)
		if short, _, _ := strings.Cut(name, "."); onNetwork {
			names = append(names, short)
		}
	}
	for _, text := range r.list(webNames) {
		name, err := parseHost(text)
		if err != nil {
			r.fail(webNames, "want host names, with commas between them and no wildcards")
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *reader) rmWebNames(id string, onNetwork bool) []string {
	return r.webNames(onNetwork, r.webHost(id, onNetwork), r.address(r.endpointOf(clientEndpoint, id)).Host,
		r.text(r.endpointOf(r.webEndpoint(), id).hostname), r.proxyElsewhere().Host)
}
