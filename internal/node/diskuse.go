package node

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/node/disks"
	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// measureTime bounds a request's wait for its turn, and then its walk.
const measureTime = 10 * time.Second

// applicationUse is what an application has on this node's disks.
type applicationUse struct {
	ID         string `json:"id"`
	User       string `json:"user,omitempty"` // unknown once it has finished
	Finished   bool   `json:"finished"`
	LocalBytes int64  `json:"localBytes"`
	LogBytes   int64  `json:"logBytes"`
	Partial    bool   `json:"partial"`
}

// diskUseHandler serves one application if the path names it, and else all.
// One request walks at a time, so that requests can neither swamp a disk nor pile up on a hung one.
func (n *Node) diskUseHandler() http.HandlerFunc {
	turn := make(chan struct{}, 1)
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		named := r.PathValue("application")
		only, err := yarn.ParseApplicationID(named)
		if named != "" && err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		wanted := n.listedFor(r)
		if named != "" {
			wanted = func(id yarn.ApplicationID) bool { return id == only }
		}
		select {
		case turn <- struct{}{}:
		case <-time.After(measureTime):
			http.Error(w, "The node is still measuring its disks for an earlier request.", http.StatusServiceUnavailable)
			return
		case <-r.Context().Done():
			return
		}
		uses := func() []applicationUse {
			defer func() { <-turn }()
			return n.diskUse(r.Context(), wanted)
		}()
		var reply any = uses
		if named != "" {
			if len(uses) == 0 {
				http.Error(w, fmt.Sprintf("This node has no files of %s.", only), http.StatusNotFound)
				return
			}
			reply = uses[0]
		}
		httpd.WriteJSON(w, http.StatusOK, reply)
	}
}

// diskUse measures the unfinished applications, and then those whose logs remain.
func (n *Node) diskUse(ctx context.Context, wanted func(yarn.ApplicationID) bool) []applicationUse {
	ctx, cancel := context.WithTimeout(ctx, measureTime)
	defer cancel()
	users := n.applicationUsers()
	ids := slices.SortedFunc(maps.Keys(users), yarn.ApplicationID.Compare)
	for _, app := range n.retainedLogs() {
		if _, listed := users[app.id]; !listed {
			ids, users[app.id] = append(ids, app.id), ""
		}
	}
	uses := []applicationUse{}
	for _, id := range ids {
		if !wanted(id) {
			continue
		}
		user := users[id]
		ctx, cancel := context.WithTimeout(ctx, applicationSurveyTime)
		var local, logs disks.Use
		for _, dir := range n.dirs.logs.OfApplication(id) {
			logs.Measure(ctx, dir, nil)
		}
		if user != "" {
			for _, dir := range n.dirs.appDirs(user, id) {
				local.Measure(ctx, dir, nil)
			}
		}
		cancel()
		if user != "" || logs != (disks.Use{}) {
			uses = append(uses, applicationUse{id.String(), user, user == "", local.Bytes, logs.Bytes, local.Partial || logs.Partial})
		}
	}
	return uses
}
