package reduce

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/writable"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const jobKey = "the key of this job"

// MapReduce fetches as Hadoop's Fetcher does: twenty maps in a signed request, on a connection that is kept if the server allows.
type MapReduce struct{ Output }

// ServiceData is the job's token.
func (MapReduce) ServiceData() []byte {
	return writable.AppendStrings(nil, []byte("job"), []byte(jobKey), []byte("mapreduce.job"), nil)
}

// Port reads what a node tells containers of the service.
func (MapReduce) Port(metadata []byte) uint16 { return uint16(binary.BigEndian.Uint32(metadata)) }

// attempt has the length of a real id. No service looks for the job's in it.
func attempt(m int) string { return fmt.Sprintf("attempt_1700000000000_0001_m_%06d_0", m) }

// Write fills dir with what the maps would leave in their application's directory.
func (job MapReduce) Write(dir string) error {
	for m, blocks := range job.Output {
		var index []byte
		var offset int
		for _, block := range blocks {
			for _, field := range []int{offset, len(block), len(block)} {
				index = binary.BigEndian.AppendUint64(index, uint64(field))
			}
			offset += len(block)
		}
		index = binary.BigEndian.AppendUint64(index, uint64(crc32.ChecksumIEEE(index)))
		data := filepath.Join(dir, "output", attempt(m), "file.out")
		if err := errors.Join(writeFile(data, blocks...), writeFile(data+".index", index)); err != nil {
			return err
		}
	}
	return nil
}

// Register has nothing to do, as MapReduce's service looks on every disk.
func (MapReduce) Register(context.Context, netip.AddrPort, yarn.ApplicationID, string) error {
	return nil
}

// Fetch gets every block once.
func (job MapReduce) Fetch(ctx context.Context, service netip.AddrPort, id yarn.ApplicationID) error {
	return job.fetchAll(ctx, func(context.Context) (fetcher, error) {
		return &httpFetcher{
			Output: job.Output, service: service, job: strings.Replace(id.String(), "application", "job", 1),
			transport: http.Transport{DisableCompression: true, ReadBufferSize: readSize}, body: bufio.NewReaderSize(nil, readSize),
		}, nil
	})
}

type httpFetcher struct {
	Output
	service   netip.AddrPort
	job       string
	transport http.Transport
	body      *bufio.Reader
}

func (f *httpFetcher) close() { f.transport.CloseIdleConnections() }

func (f *httpFetcher) fetch(ctx context.Context, group, reducer int) error {
	attempts := make([]string, mapsAtOnce)
	for i := range attempts {
		attempts[i] = attempt(group*mapsAtOnce + i)
	}
	target := fmt.Sprintf("/mapOutput?job=%s&reduce=%d&map=%s", f.job, reducer, strings.Join(attempts, ","))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+f.service.String()+target, nil)
	if err != nil {
		return err
	}
	hash := sign(fmt.Sprint(f.service.Port(), target))
	request.Header = http.Header{"name": {"mapreduce"}, "version": {"1.0.0"}, "UrlHash": {hash}}
	reply, err := f.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close() //nolint:errcheck // only read
	if reply.StatusCode != http.StatusOK || reply.Header.Get("ReplyHash") != sign(hash) {
		text, _ := io.ReadAll(io.LimitReader(reply.Body, 300))
		return fmt.Errorf("the reply is not a signed success: %s, %q", reply.Status, text)
	}
	f.body.Reset(reply.Body)
	for i, name := range attempts {
		block := f.Output[group*mapsAtOnce+i][reducer]
		header := writable.AppendStrings(nil, []byte(name))
		for _, field := range []int{len(block), len(block), reducer} {
			header = writable.AppendCount(header, field)
		}
		if err := expect(f.body, header, block); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func sign(text string) string {
	mac := hmac.New(sha1.New, []byte(jobKey))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
