package isolation

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// leaveShuffleOutput leaves the user's name as a block of Spark's, and its first three letters as a map's output.
var leaveShuffleOutput = fmt.Sprintf(`(cd "$LOCAL_DIRS"; mkdir -p 00 output/map; printf "of $USER" >00/rdd_1_0
	printf %%.3s "$USER" >output/map/file.out; base64 -d <<<%s >output/map/file.out.index); `, base64.StdEncoding.EncodeToString(mapIndex(3)))

func mapIndex(size int64) []byte {
	entry := encode(int64(0), size, size)
	return binary.BigEndian.AppendUint64(entry, uint64(crc32.ChecksumIEEE(entry)))
}

func (a *application) shuffleSecret() string { return "the-shuffle-secret-of-" + a.user }

func shuffleSecrets(t *testing.T, a *application) map[string][]byte {
	job, err := base64.RawURLEncoding.DecodeString(token.Encode(yarn.Token{Kind: "mapreduce.job", Password: []byte(a.shuffleSecret())}))
	must(t, err)
	return map[string][]byte{"mapreduce_shuffle": job, "spark_shuffle": []byte(a.shuffleSecret())}
}

func (n *neighbours) testShuffle(t *testing.T) {
	theirDir := filepath.Dir(n.workDir)
	end, ourDir := n.ours.run(t, yarn.LaunchContext{ServiceData: shuffleSecrets(t, n.ours)}, leaveShuffleOutput+`cd "$LOCAL_DIRS"; printf %s "$PWD"
		ln -s "$1/output/map" output/theirs; mkdir output/keys; cp output/map/file.out.index output/keys; ln -s "$2" output/keys/file.out
		ln -s "$1/00/rdd_1_0" 00/rdd_2_0; ln -s "$2" 00/rdd_3_0`, theirDir, n.keytab)
	if end.ExitStatus != 0 {
		t.Fatal(end.Diagnostics)
	}

	t.Run("MapReduce", func(t *testing.T) {
		for _, c := range []struct {
			signer, job   *application
			attempt, want string
		}{
			{n.theirs, n.theirs, "map", `^200 .*man$`},
			{n.ours, n.ours, "map", `^200 .*gam$`},
			{n.ours, n.theirs, "map", `^401 .*not signed with the key`},
			{n.ours, n.ours, "theirs", `^500 .*cannot be served`},
			{n.ours, n.ours, "keys", `^500 .*cannot be served`},
			{n.ours, n.ours, strings.Repeat("../", 4) + "man/appcache/" + n.theirs.id.String() + "/output/map", `^500 .*cannot be served`},
		} {
			if got := n.reduce(t, c.signer, c.job, c.attempt); !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("%s asks for %s of %s's job, and gets %q; want %s", c.signer.user, c.attempt, c.job.user, got, c.want)
			}
		}
	})
	t.Run("Spark", func(t *testing.T) {
		check.Contains(t, n.dialSpark(t).fetch(n.theirs, "rdd_1_0"), "refused", "spark.authenticate=true")
		check.Contains(t, n.dialSpark(t).prove(n.theirs, n.ours.shuffleSecret()), "refused", "not the secret")

		ours, theirs := n.dialSpark(t), n.dialSpark(t)
		for p, c := range map[*sparkPeer]struct {
			*application
			dir string
		}{ours: {n.ours, ourDir}, theirs: {n.theirs, theirDir}} {
			check.Contains(t, p.prove(c.application, c.shuffleSecret()), "rspauth=")
			p.register(c.application, c.dir)
			if got := p.fetch(c.application, "rdd_1_0"); got != "of "+c.user {
				t.Errorf("%s's own block is %q", c.user, got)
			}
		}
		check.Contains(t, ours.fetch(n.theirs, "rdd_1_0"), "refused")
		check.Contains(t, ours.fetch(n.ours, "rdd_2_0"), "refused")
		check.Contains(t, ours.fetch(n.ours, "rdd_3_0"), "refused")
		ours.register(n.ours, theirDir)
		if got := ours.fetch(n.ours, "rdd_1_0"); got == "of man" {
			t.Error("an executor that names another user's directory gets that user's block")
		}
	})
}

// reduce returns the status and the body.
func (n *neighbours) reduce(t *testing.T, signer, of *application, attempt string) string {
	port := n.settings["mapreduce.shuffle.port"]
	target := fmt.Sprintf("/mapOutput?job=%s&reduce=0&map=%s", strings.Replace(of.id.String(), "application", "job", 1), attempt)
	mac := hmac.New(sha1.New, []byte(signer.shuffleSecret()))
	mac.Write([]byte(port + target))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:"+port+target, nil)
	must(t, err)
	request.Header = http.Header{"Name": {"mapreduce"}, "Version": {"1.0.0"}, "Urlhash": {base64.StdEncoding.EncodeToString(mac.Sum(nil))}}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// encode takes numbers of fixed sizes, and strings, which get their length.
func encode(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			data = append(binary.BigEndian.AppendUint32(data, uint32(len(text))), text...)
		} else {
			data, _ = binary.Append(data, binary.BigEndian, field)
		}
	}
	return data
}

// A sparkPeer has enough of Spark's protocol to fetch a block. Each call returns the reply, or "refused" and why.
type sparkPeer struct {
	t    *testing.T
	conn net.Conn
}

func (n *neighbours) dialSpark(t *testing.T) *sparkPeer {
	conn, err := net.Dial("tcp", "127.0.0.1:"+n.settings["spark.shuffle.service.port"])
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(5*time.Minute)))
	return &sparkPeer{t, conn}
}

func (p *sparkPeer) exchange(success byte, fields ...any) string {
	body := encode(fields...)
	_, err := p.conn.Write(encode(int64(8+len(body)), body))
	must(p.t, err)
	var length int64
	must(p.t, binary.Read(p.conn, binary.BigEndian, &length))
	frame := make([]byte, length-8)
	_, err = io.ReadFull(p.conn, frame)
	must(p.t, err)
	if frame[0] != success {
		return "refused: " + string(frame[13:])
	}
	return string(frame[13:])
}

func (p *sparkPeer) call(kind byte, app *application, fields ...any) string {
	const request, response = 3, 4
	return p.exchange(response, byte(request), int64(1), string(encode(kind, app.id.String(), encode(fields...))))
}

func (p *sparkPeer) register(app *application, dir string) {
	const registerExecutor = 2
	p.call(registerExecutor, app, "1", int32(1), dir, int32(1), "sort")
}

func (p *sparkPeer) fetch(app *application, block string) string {
	const openBlocks, fetchChunk, chunk = 0, 0, 1
	handle := p.call(openBlocks, app, "1", int32(1), block)
	if strings.HasPrefix(handle, "refused") {
		return handle
	}
	return p.exchange(chunk, byte(fetchChunk), []byte(handle[1:9]), int32(0))
}

// prove is DIGEST-MD5, in Spark's dialect.
func (p *sparkPeer) prove(app *application, secret string) string {
	const sasl, uri = 0xea, "null/default"
	nonce := regexp.MustCompile(`nonce="([^"]*)"`).FindStringSubmatch(p.call(sasl, app, ""))[1]
	name := base64.StdEncoding.EncodeToString([]byte("sparkSaslUser"))
	sum := func(format string, args ...any) [md5.Size]byte { return md5.Sum(fmt.Appendf(nil, format, args...)) }
	key := sum("%s:%s:c", sum("%s:default:%s", name, base64.StdEncoding.EncodeToString([]byte(secret))), nonce)
	proof := sum("%x:%s:00000001:c:auth:%x", key, nonce, sum("AUTHENTICATE:%s", uri))
	return p.call(sasl, app, fmt.Sprintf(`charset=utf-8,username=%q,realm="default",nonce=%q,nc=00000001,cnonce="c",digest-uri=%q,response=%x,qop=auth`, name, nonce, uri, proof))
}
