package config

import (
	"fmt"
	"slices"
	"strings"
)

var (
	haEnabled = define(rm+"ha.enabled", "false", "There are several ResourceManagers, of which one is active. They need `bobbin.store.etcd.endpoints`.")
	haIDs     = define(rm+"ha.rm-ids", "", "Their ids. Each has a hostname or addresses of its own, under keys that end with `.ID`.")
	haID      = define(rm+"ha.id", "", "Which of them this is. Unset, it is the one whose address for clients is this machine's.")

	// perRM are the keys that take an id.
	perRM = []key{rmHostname, rmBindHost, rmAddress, schedulerAddress, trackerAddress, adminAddress, webAddress, rmHTTPSAddress}
)

func (r *reader) allRMEndpoints() []endpoint {
	return append(slices.Clone(rmEndpoints), r.webEndpoint())
}

// maxRMs bounds the names that a start resolves, and the calls that a failover makes at once.
const maxRMs = 16

// Addresses are one port of every ResourceManager, in the order of their ids. Without HA there is one.
type Addresses []Address

// Strings returns each as host:port.
func (as Addresses) Strings() []string { return each(as, Address.String) }

func (as Addresses) String() string { return strings.Join(as.Strings(), " or ") }

// Source says where each came from.
func (as Addresses) Source() string { return strings.Join(each(as, Address.Source), "; ") }

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// rmIDs returns the ids of the ResourceManagers. Without HA, the only one's is "".
func (r *reader) rmIDs() []string {
	if !r.boolean(haEnabled) {
		return []string{""}
	}
	var ids []string
	for _, id := range r.list(haIDs) {
		switch {
		case len(ids) == maxRMs:
			r.fail(haIDs, "want at most %d ids", maxRMs)
			return nil
		case strings.HasPrefix(id, ".") || strings.ContainsAny(id, " \t$}"):
			r.fail(haIDs, "want ids with commas between them, and no dot in front, such as rm1,rm2")
			return nil
		case id != "" && !slices.Contains(ids, id):
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		r.fail(haEnabled, "set %s to the ids of the ResourceManagers, such as rm1,rm2", haIDs.name)
	}
	return ids
}

func (k key) of(id string) key { return key{name: k.name + "." + id} }

// endpointOf returns the keys of one ResourceManager. As in Hadoop's HAUtil, the
// hostname and addresses without an id count for nothing under HA.
func (r *reader) endpointOf(e endpoint, id string) endpoint {
	if id == "" {
		return e
	}
	return endpoint{e.address.of(id), e.hostname.of(id), r.either(e.bindHost.of(id), e.bindHost), e.defaultPort}
}

// isNamed is false for an endpoint of an id that no key gives a host.
func (r *reader) isNamed(e endpoint) bool {
	_, named := r.entries[e.address.name]
	return named
}

// addDefaultsPerRM gives each address of an id its default, which needs that id's hostname.
func (s *Settings) addDefaultsPerRM() {
	r := &reader{Settings: s}
	for _, id := range r.rmIDs() {
		for _, general := range r.allRMEndpoints() {
			if e := r.endpointOf(general, id); !r.isNamed(e) && s.isSet(e.hostname) {
				s.entries[e.address.name] = entry{raw: fmt.Sprintf("${%s}:%d", e.hostname.name, e.defaultPort), origin: builtIn}
			}
		}
	}
}

// IsPerRM reports whether HA is on and the named key therefore counts only with an id after it.
func (s *Settings) IsPerRM(name string) bool {
	return (&reader{Settings: s}).boolean(haEnabled) && name != rmBindHost.name && slices.ContainsFunc(perRM, func(k key) bool { return k.name == name })
}

// Uses is Reads for these settings, which say whether keys with an id count, or those without.
func (s *Settings) Uses(name string) bool {
	if Reads(name) {
		return !s.IsPerRM(name)
	}
	return slices.ContainsFunc(perRM, func(k key) bool {
		id, has := strings.CutPrefix(name, k.name+".")
		return has && id != "" && slices.Contains((&reader{Settings: s}).rmIDs(), id)
	})
}

// dialAddresses returns where to call an endpoint of each ResourceManager.
func (r *reader) dialAddresses(e endpoint) Addresses {
	return each(r.rmIDs(), func(id string) Address { return r.dialAddress(r.endpointOf(e, id)) })
}
