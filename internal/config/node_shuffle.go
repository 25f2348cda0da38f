package config

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

var (
	auxServices        = define(nm+"aux-services", "", "The [shuffle services](shuffle.md) to run: `mapreduce_shuffle`, `spark_shuffle` or both.")
	shuffleConnections = define("bobbin.shuffle.max-connections", "16384", "Connections that each shuffle service takes at once.")
	auxManifest        = key{name: nm + "aux-services.manifest.enabled", fallback: "false"}

	mapReducePort        = define("mapreduce.shuffle.port", "13562", "The port of `mapreduce_shuffle`. With 0 it takes any, and running jobs lose it at a restart.")
	mapReduceConnections = define("mapreduce.shuffle.max.connections", "0", "If above 0, that service's own limit.")
	mapReduceKeepAlive   = define("mapreduce.shuffle.connection-keep-alive.enable", "false", "Whether it keeps a connection open when the reducer does not ask.")
	mapReduceTLS         = key{name: "mapreduce.shuffle.ssl.enabled", fallback: "false"}
)

const (
	mapReduceShuffle = "mapreduce_shuffle"
	mapredSite       = "mapred-site.xml"
)

// A ShuffleService is an auxiliary service that the node runs.
type ShuffleService struct {
	Name           string
	Address        Address // to listen on
	MaxConnections int

	// One of these is set.
	MapReduce *MapReduceShuffle
	Spark     *SparkShuffle
}

// MapReduceShuffle is what is particular to that service.
type MapReduceShuffle struct{ KeepAlive bool }

// A shuffleKind is a Java class that Bobbin stands in for. A service with no class goes by its name.
type shuffleKind struct {
	name, class string
	// settings adds the kind's own file to the node's.
	file     string
	settings func(r *reader, service string) (*Settings, error)
	// read fills in the port and the kind's own settings, or says why the service cannot be run.
	read func(*reader, *ShuffleService) *Problem
}

var shuffleKinds = []shuffleKind{
	{mapReduceShuffle, "org.apache.hadoop.mapred.ShuffleHandler", mapredSite, (*reader).withMapredSite, (*reader).mapReduceShuffle},
	{sparkShuffle, sparkShuffleClass, sparkOverlay, (*reader).withSparkOverlay, (*reader).sparkShuffle},
}

// serviceName is Hadoop's rule. The name becomes part of a variable's.
var serviceName = lazy.Compile(`^[A-Za-z_]\w*$`)

var serviceKey = lazy.Compile(`^yarn\.nodemanager\.aux-services\.\w+\.class(path)?$`)

// shuffleServices sorts the site's auxiliary services into those to run, on host, and the reasons why the rest are not.
func (r *reader) shuffleServices(host string) (run []ShuffleService, missed []Problem) {
	if strings.EqualFold(r.text(auxManifest), "true") {
		fix := Fix{Text: "List the manifest's services in " + auxServices.name + ", and remove this key."}
		missed = append(missed, r.Problem(Unsupported, auxManifest.name, fix, "%s has no effect: Bobbin's node runs no service from a manifest", auxManifest.name))
	}
	seen := map[string]bool{}
	for _, name := range r.list(auxServices) {
		if seen[name] {
			continue
		}
		seen[name] = true
		service, why := r.shuffleService(name)
		if why == nil {
			why = r.portClash(service, run)
		}
		if why != nil {
			missed = append(missed, *why)
			continue
		}
		service.Address.Host = host
		run = append(run, service)
	}
	return run, missed
}

// shuffleService reads one service's settings. A fault in them leaves it off, and the node still starts.
func (r *reader) shuffleService(name string) (service ShuffleService, why *Problem) {
	class := r.text(key{name: auxServices.name + "." + name + ".class"})
	i := slices.IndexFunc(shuffleKinds, func(k shuffleKind) bool { return class == k.class || class == "" && name == k.name })
	if i < 0 || !serviceName.MatchString(name) {
		return service, new(r.foreignService(name, class))
	}
	kind := shuffleKinds[i]
	settings, err := kind.settings(r, name)
	if err != nil {
		why = &Problems(err)[0]
		why.Message = fmt.Sprintf("the node does not run %s, as it cannot read %s: %s", name, kind.file, why.Message)
		return service, why
	}
	service = ShuffleService{Name: name, MaxConnections: r.integer(shuffleConnections, 1)}
	own := &reader{Settings: settings}
	if why = kind.read(own, &service); why == nil && own.err() != nil {
		why = &Problems(own.err())[0]
		why.Message += "; the node does not run " + name
	}
	return service, why
}

// portClash is likely where a site keeps each of Spark's overlays in a jar.
func (r *reader) portClash(service ShuffleService, earlier []ShuffleService) *Problem {
	port := service.Address.Port
	i := slices.IndexFunc(earlier, func(other ShuffleService) bool { return other.Address.Port == port })
	if i < 0 || port == 0 {
		return nil
	}
	fix := Fix{Text: fmt.Sprintf("Give each its own port. Spark's is in a %s in a directory of %s.NAME.classpath, and not in a jar.", sparkOverlay, auxServices.name)}
	return new(r.Problem(Unsupported, auxServices.name, fix, "the node does not run %s, as %s has its port, %d", service.Name, earlier[i].Name, port))
}

func (r *reader) foreignService(name, class string) Problem {
	if class != "" {
		name = fmt.Sprintf("%.200s (%.200s)", name, class)
	}
	fix := Fix{Text: "Remove it from the list, or keep Hadoop's NodeManager where jobs need it. Bobbin has mapreduce_shuffle and spark_shuffle."}
	return r.Problem(Unsupported, auxServices.name, fix, "%s names %.420s, which Bobbin's node does not run: it refuses a container that needs that service", auxServices.name, name)
}

// MissedServices reports each auxiliary service that the site expects, and a node does not run.
func (s *Settings) MissedServices() []Problem {
	_, missed := (&reader{Settings: s}).shuffleServices("")
	return Abridge(missed)
}

// withMapredSite is not ForApplications: a NodeManager loads that file after yarn-site.xml, and a client before it.
func (r *reader) withMapredSite(string) (*Settings, error) { return r.withSideFile(mapredSite) }

func (r *reader) mapReduceShuffle(service *ShuffleService) *Problem {
	if r.boolean(mapReduceTLS) {
		return new(r.Problem(Unsupported, mapReduceTLS.name, Fix{Key: mapReduceTLS.name, Try: "false", Text: "Only if the site can do without it."},
			"%s asks for an encrypted shuffle, so the node does not run %s", mapReduceTLS.name, service.Name))
	}
	service.Address = r.port(mapReducePort)
	service.MapReduce = &MapReduceShuffle{KeepAlive: r.boolean(mapReduceKeepAlive)}
	if limit := r.integer(mapReduceConnections, math.MinInt32); limit > 0 {
		service.MaxConnections = limit
	}
	return nil
}

// port reads a key that is a port alone.
func (r *reader) port(k key) Address {
	port := r.integer(k, 0)
	if port > math.MaxUint16 {
		r.fail(k, "want a port, up to %d", math.MaxUint16)
	}
	return Address{Port: port, Key: k.name, Origin: r.entries[k.name].origin}
}
