package mapreduce

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/writable"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const protocolName, protocolVersion = "mapreduce", "1.0.0"

// numbersRoom is what the header of a part usually needs besides its attempt's id.
const numbersRoom = 16

// A fetch asks for one reducer's part of some maps' output.
type fetch struct {
	job       string
	reducer   int64
	maps      []string
	keepAlive bool
}

// The messages that begin with a capital are ShuffleHandler's, which people search for.
func parseFetch(request *http.Request) (fetch, error) {
	query := request.URL.Query()
	switch {
	case request.Method != http.MethodGet || request.ContentLength != 0:
		return fetch{}, refusef(http.StatusMethodNotAllowed, "Only GET is served.")
	case request.Header.Get("name") != protocolName || request.Header.Get("version") != protocolVersion:
		return fetch{}, refusef(http.StatusBadRequest, "Incompatible shuffle request version")
	case !query.Has("job") || !query.Has("map") || !query.Has("reduce"):
		return fetch{}, refusef(http.StatusBadRequest, "Required param job, map and reduce")
	case len(query["job"]) > 1 || len(query["reduce"]) > 1:
		return fetch{}, refusef(http.StatusBadRequest, "Too many job/reduce parameters")
	}
	reducer, err := strconv.ParseUint(query.Get("reduce"), 10, 31)
	if err != nil {
		return fetch{}, refusef(http.StatusBadRequest, "Bad reduce parameter")
	}
	return fetch{
		job: query.Get("job"), reducer: int64(reducer), keepAlive: strings.EqualFold(query.Get("keepAlive"), "true"),
		maps: strings.Split(strings.Join(query["map"], ","), ","),
	}, nil
}

// answer finds every part before it sends one, so that a missing one gets a status.
func (s *Service) answer(conn *shuffle.Conn, port int, request *http.Request) (keep bool, _ error) {
	f, err := parseFetch(request)
	if err != nil {
		return false, err
	}
	hash := request.Header.Get("UrlHash")
	app, err := s.authorize(f.job, strconv.Itoa(port)+request.RequestURI, hash)
	if err != nil {
		return false, err
	}
	parts, headers := make([]part, len(f.maps)), make([][]byte, len(f.maps))
	var length int64
	for i, attempt := range f.maps {
		if parts[i], err = s.findPart(app.Files, attempt, f.reducer); err != nil {
			return false, refusef(http.StatusInternalServerError, "The output of %.100q cannot be served: %v", attempt, err)
		}
		headers[i] = writable.AppendStrings(make([]byte, 0, len(attempt)+numbersRoom), []byte(attempt))
		for _, number := range []int64{parts[i].stored, parts[i].raw, f.reducer} {
			headers[i] = writable.AppendCount(headers[i], number)
		}
		length += int64(len(headers[i])) + parts[i].stored
	}
	keep = f.keepAlive || s.settings.KeepAlive
	headers[0] = append(replyHead(http.StatusOK, length, keep, "ReplyHash: "+sign(app.Secret, hash)+"\r\n"), headers[0]...)
	for i, p := range parts {
		if err := s.sendPart(conn, headers[i], p); err != nil {
			return false, err
		}
	}
	return keep, nil
}

func (s *Service) authorize(job, signed, hash string) (shuffle.Application, error) {
	number, isJob := strings.CutPrefix(job, "job_")
	id, err := yarn.ParseApplicationID("application_" + number)
	app, known := s.applications(id)
	switch {
	case !isJob || err != nil || !known:
		return app, refusef(http.StatusUnauthorized, "Can't find job token for job %.100q: it has ended, or ran no task on this node", job)
	case !hmac.Equal([]byte(hash), []byte(sign(app.Secret, signed))):
		return app, refusef(http.StatusUnauthorized, "Verification of the hashReply failed: the request is not signed with the key of %s", job)
	}
	return app, nil
}

func sign(key []byte, text string) string {
	mac := hmac.New(sha1.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
