package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/logfind"
	"github.com/bobbin-cluster/bobbin/internal/logread"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// A Keeper is what the routes need to know of the node.
type Keeper struct {
	Node yarn.NodeID
	// Guard says why a user may not read an application's logs, or returns nil.
	Guard func(ctx context.Context, user string, id yarn.ApplicationID) error
	Live  func(yarn.ContainerID) bool
	// Fate says when and why an application's logs were deleted, or returns "".
	Fate func(yarn.ApplicationID) string
	// Moved reports that they have been uploaded, and that what is here may be half deleted.
	Moved func(yarn.ApplicationID) bool
	// Trouble says why their upload is failing, or returns "".
	Trouble func(yarn.ApplicationID) string
	// Sent says how much of each of a container's logs, by name, has gone in rolled uploads.
	Sent func(yarn.ContainerID) map[string]int64
	// LogServers serve logs that have been uploaded.
	LogServers []url.URL
}

// TroubleHeader has Keeper.Trouble in each reply about an application's logs, while there is any.
const TroubleHeader = "Bobbin-Upload-Failure"

// searchTime includes the wait for a turn.
const (
	searchTime  = 20 * time.Second
	maxSearches = 2
)

type server struct {
	Keeper
	dirs     Dirs
	searcher *Searcher
	finder   *logfind.Finder
}

// Mount adds every route that reads logs. Each request names its user, for the guard to turn away if it will.
func (d Dirs) Mount(mux *httpd.Mux, keeper Keeper) {
	s := &server{keeper, d, NewSearcher(d, maxSearches), logfind.New(maxSearches)}
	mux.HandleFunc("GET /api/v1/applications/{application}/logs", s.serveContainers)
	mux.Handle("GET /api/v1/containers/{container}/logs", s.guarded(s.serveList, refuseInText))
	mux.Handle("GET /api/v1/containers/{container}/logs/{file}", s.guarded(s.serveFile, refuseInText))
	mux.Handle("GET /api/v1/containers/{container}/logs/{file}/search", s.guarded(s.serveSearch, refuseInText))
	mux.Handle("GET /api/v1/containers/{container}/clues", s.guarded(s.serveClues, refuseInText))
	s.mountLinks(mux)
	s.mountServices(mux)
}

// A route returns an error only before it has written anything.
type route func(http.ResponseWriter, *http.Request, yarn.ContainerID) error

// A refusal is an error with its status.
type refusal struct {
	status  int
	message string
	// state is for logread.StateHeader.
	state string
}

func (r *refusal) Error() string { return r.message }

func badRequest(message string) *refusal {
	return &refusal{status: http.StatusBadRequest, message: message}
}

func refuseInText(w http.ResponseWriter, _ *http.Request, why *refusal) {
	if why.state != "" {
		w.Header().Set(logread.StateHeader, why.state)
	}
	http.Error(w, why.message, why.status)
}

func (s *server) guarded(serve route, refuse func(http.ResponseWriter, *http.Request, *refusal)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		logread.KeepInert(w)
		id, err := yarn.ParseContainerID(r.PathValue("container"))
		if err != nil {
			refuse(w, r, badRequest(err.Error()))
			return
		}
		if err = s.admit(w, r, id.Attempt.Application); err == nil {
			err = serve(w, r, id)
		}
		if err != nil {
			refuse(w, r, s.explain(err, id.Attempt.Application, id))
		}
	}
}

// admit lets anyone hear that there are no logs. The list of their viewers goes with them, and their owner must still learn why.
func (s *server) admit(w http.ResponseWriter, r *http.Request, id yarn.ApplicationID) error {
	err := s.Guard(r.Context(), httpd.User(r), id)
	switch {
	case err == nil:
		if trouble := s.Trouble(id); trouble != "" {
			w.Header().Set(TroubleHeader, strconv.QuoteToASCII(trouble))
		}
		return nil
	case !s.dirs.has(id):
		return fs.ErrNotExist
	}
	return &refusal{status: http.StatusForbidden, message: err.Error()}
}

// stillHere follows a listing, which is whole only if the deletion had not begun by then.
func (s *server) stillHere(id yarn.ApplicationID, err error) error {
	if s.Moved(id) {
		return fs.ErrNotExist
	}
	return err
}

func (s *server) list(id yarn.ContainerID) ([]File, error) {
	files, err := s.dirs.List(id)
	if err = s.stillHere(id.Attempt.Application, err); err != nil {
		return nil, err
	}
	return files, nil
}

func (s *server) explain(err error, app yarn.ApplicationID, subject fmt.Stringer) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return &refusal{status: http.StatusInternalServerError, message: err.Error()}
	}
	if id, ok := subject.(yarn.ContainerID); ok {
		if _, err := s.list(id); err == nil {
			return &refusal{status: http.StatusNotFound, message: fmt.Sprintf("This node has no such log of %s, though it has others.", id)}
		} else if s.Live(id) {
			return &refusal{http.StatusNotFound, fmt.Sprintf("This node has no such log of %s, which has yet to start.", id), logread.Growing}
		}
	}
	if fate := s.Fate(app); fate != "" {
		return &refusal{http.StatusNotFound, fate, logread.Deleted}
	}
	return &refusal{
		status:  http.StatusNotFound,
		message: fmt.Sprintf("This node has no such log of %s: it is not written yet, lies on another node, or is past its retention time.", subject),
	}
}

func (s *server) serveContainers(w http.ResponseWriter, r *http.Request) {
	logread.KeepInert(w)
	id, err := yarn.ParseApplicationID(r.PathValue("application"))
	if err != nil {
		refuseInText(w, r, badRequest(err.Error()))
		return
	}
	var containers []yarn.ContainerID
	if err = s.admit(w, r, id); err == nil {
		containers, err = s.dirs.Containers(id)
		err = s.stillHere(id, err)
	}
	if err != nil {
		refuseInText(w, r, s.explain(err, id, id))
		return
	}
	httpd.WriteJSON(w, http.StatusOK, containers)
}

func (s *server) serveList(w http.ResponseWriter, _ *http.Request, id yarn.ContainerID) error {
	growing, sent := s.Live(id), s.Sent(id) // before the sizes, which are then final if it is false
	files, err := s.list(id)
	if err != nil {
		return err
	}
	listing := logread.Listing{Files: make([]logread.File, len(files)), Growing: growing}
	for i, file := range files {
		listing.Files[i] = logread.File{Name: file.Name, Size: file.Size, Modified: file.Modified, Sent: min(sent[file.Name], file.Size)}
	}
	listing.Serve(w)
	return nil
}

func (s *server) serveClues(w http.ResponseWriter, r *http.Request, id yarn.ContainerID) error {
	ctx, cancel := context.WithTimeout(r.Context(), searchTime)
	defer cancel()
	found, err := s.searcher.Search(ctx, id, 0)
	if err = s.stillHere(id.Attempt.Application, err); err == nil {
		httpd.WriteJSON(w, http.StatusOK, found)
	}
	return err
}

func (s *server) serveSearch(w http.ResponseWriter, r *http.Request, id yarn.ContainerID) error {
	query, err := logfind.ParseQuery(r.URL.Query())
	if err != nil {
		return badRequest(err.Error())
	}
	return s.withLog(r, id, func(log io.ReaderAt, info fs.FileInfo) error {
		return logfind.Serve(w, func(tell func(logfind.Event) error) error {
			return s.finder.Search(r.Context(), log, info.Size(), query, tell)
		})
	})
}

func (s *server) serveFile(w http.ResponseWriter, r *http.Request, id yarn.ContainerID) error {
	return s.send(w, r, id, 0)
}

// send serves a log as it is now, from start, which counts from the end if negative.
func (s *server) send(w http.ResponseWriter, r *http.Request, id yarn.ContainerID, start int64) error {
	return s.withLog(r, id, func(log io.ReaderAt, info fs.FileInfo) error {
		offset, length := logread.Span{From: start, Length: logread.Rest}.Within(info.Size())
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		// No modification time: its one-second steps would hide a log's growth.
		http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(log, offset, length))
		return nil
	})
}

// withLog opens the file that a request names.
func (s *server) withLog(r *http.Request, id yarn.ContainerID, use func(io.ReaderAt, fs.FileInfo) error) error {
	file, err := s.dirs.Open(id, r.PathValue("file"))
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return use(file, info)
}

// number reads a parameter that may be absent.
func number(r *http.Request, name string, unset int64) (n int64, ok bool) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return unset, true
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}
