package logread

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/logframe"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const (
	// firstSlack is how much a log may grow between two requests before another is needed.
	firstSlack = 16 << 10
	maxTries   = 6
)

func hadoopPath(id yarn.ContainerID) string { return "/ws/v1/node/containers/" + id.String() }

// askHadoop calls one of the NodeManager's routes. It wraps one exception in another, so its words say more than its status.
func (n *Node) askHadoop(ctx context.Context, path string, query url.Values, contentType string) (*reply, error) {
	if n.client.lends && httpd.Naming(n.client.site, n.user).Has(httpd.OnBehalfParameter) {
		return nil, yarn.ErrUnsupported.Withf("%s is Hadoop's NodeManager, which would show the ResourceManager more than %.100s may see. "+
			"Use yarn logs, or the node's own page at %s://%s", n.name, n.user, n.client.site.Scheme(), n.address)
	}
	r, err := n.get(ctx, request{path: path, query: query, header: http.Header{"Accept": {contentType}}})
	if err != nil || r.status == http.StatusOK && r.is(contentType) {
		return r, err
	}
	reason := r.reason()
	var wrapped struct{ RemoteException struct{ Message string } }
	if json.Unmarshal([]byte(reason), &wrapped) == nil {
		reason = cmp.Or(wrapped.RemoteException.Message, reason)
	}
	causes := strings.Split(reason, "Exception: ")
	reason = causes[len(causes)-1]
	switch {
	case r.is("text/html"):
		reason = ""
	case strings.Contains(reason, "is not authorized to view"):
		return nil, yarn.ErrAccessDenied.Withf("%s says: %s", n.name, reason)
	case r.status == http.StatusTemporaryRedirect:
		return nil, Missing(n.name+" no longer has the logs, and refers to its log server", false)
	case r.status == http.StatusNotFound, strings.HasPrefix(reason, "Unknown container"), strings.HasPrefix(reason, "Container is not yet"), strings.HasPrefix(reason, "Container wasn't"):
		return nil, Missing(n.name+" says: "+reason, false)
	}
	return nil, r.unexpected(reason)
}

func (n *Node) decodeHadoop(ctx context.Context, path string, value any) error {
	r, err := n.askHadoop(ctx, path, nil, "application/json")
	if err != nil {
		return err
	}
	return r.decode(value)
}

// several is a list, which Hadoop writes without brackets when it has one entry.
type several[T any] []T

func (s *several[T]) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) || string(text) == "null" {
		return json.Unmarshal(text, (*[]T)(s))
	}
	*s = make([]T, 1)
	return json.Unmarshal(text, &(*s)[0])
}

// A hadoopPlace is the logs of one aggregation type. Depending on the NodeManager's JSON library, they may be inside another.
type hadoopPlace struct {
	LogAggregationType string
	ContainerLogInfo   several[struct {
		FileName, LastModifiedTime string
		FileSize                   json.Number
	}]
	ContainerLogsInfo several[hadoopPlace]
}

func (n *Node) listOfHadoop(ctx context.Context, id yarn.ContainerID) (Listing, error) {
	// The state comes first, so that the sizes of an ended container's logs are final.
	var known struct{ Container struct{ State string } }
	if err := n.decodeHadoop(ctx, hadoopPath(id), &known); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Listing{}, err
	}
	state := known.Container.State
	listing := Listing{Growing: state != "" && state != "DONE"}

	var places several[hadoopPlace]
	if err := n.decodeHadoop(ctx, hadoopPath(id)+"/logs", &places); err != nil {
		return Listing{}, err
	}
	if len(places) == 1 {
		places = append(places, places[0].ContainerLogsInfo...)
	}
	for _, place := range places {
		for _, file := range place.ContainerLogInfo {
			if size, err := file.FileSize.Int64(); err == nil && place.LogAggregationType == logframe.Local {
				modified, _ := time.Parse(logframe.TimeLayout, file.LastModifiedTime) // it may be N/A
				listing.Files = append(listing.Files, File{Name: file.FileName, Size: size, Modified: modified})
			}
		}
	}
	if len(listing.Files) == 0 { // as for any container of an application that it knows
		return Listing{}, Missing(fmt.Sprintf("%s has no logs of %s", n.name, id), false)
	}
	slices.SortFunc(listing.Files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return listing, nil
}

func (n *Node) containersOfHadoop(ctx context.Context, id yarn.ApplicationID) ([]yarn.ContainerID, error) {
	var known struct {
		App struct{ ContainerIDs several[yarn.ContainerID] }
	}
	err := n.decodeHadoop(ctx, "/ws/v1/node/apps/"+id.String(), &known)
	return known.App.ContainerIDs, err
}

// openOnHadoop makes a range of a head or a tail, which are all that there is. Where a tail starts depends on the
// size at that moment, which its header gives. So it asks for a little too much, and again if the log grew by more.
func (n *Node) openOnHadoop(ctx context.Context, id yarn.ContainerID, name string, span Span) (*Reader, error) {
	path, err := filePath(hadoopPath(id)+"/logs", name)
	if err != nil {
		return nil, err
	}
	var ask int64 // nothing, to learn the size
	if span.From < 0 {
		ask = max(span.From, -Rest)
	} else if span.From <= firstSlack {
		ask = span.From + min(span.Length, Rest-span.From)
	}
	for try, slack := 0, int64(firstSlack); try < maxTries; try, slack = try+1, 8*slack {
		r, err := n.askHadoop(ctx, path, url.Values{"size": {strconv.FormatInt(ask, 10)}}, "text/plain")
		if err != nil {
			return nil, err
		}
		body := bufio.NewReader(r)
		size, err := logframe.SkipHeader(body)
		offset, length := span.Within(size)
		start, sent := logframe.Part(size, ask)
		covered := length == 0 || start <= offset && offset+length <= start+sent
		if err == nil && covered && length > 0 {
			_, err = io.Copy(io.Discard, &part{r, body, offset - start, n})
		}
		if err == nil && covered {
			return &Reader{&part{r, body, length, n}, offset, length, size}, nil
		}
		if _ = r.Close(); err != nil {
			return nil, err
		}
		ask = offset - size - slack
	}
	return nil, fmt.Errorf("%s of %s grows too fast for %s, which is Hadoop's, to serve a range of it", name, id, n.name)
}
