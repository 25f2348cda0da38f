package logread

import (
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/web/httpd"
)

// StateHeader is in Bobbin's reply to a listing, and has one of the values below.
const (
	StateHeader = "Bobbin-Logs"

	Growing  = "growing"
	Complete = "complete"
	Deleted  = "deleted"
)

// KeepInert sets the headers of a reply that may hold a log, which no browser must run or keep.
func KeepInert(w http.ResponseWriter) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	httpd.SetPolicy(w.Header(), httpd.Inert)
	w.Header().Set("Cache-Control", "no-store")
}

// Serve sends a listing as [Node.List] reads it.
func (l Listing) Serve(w http.ResponseWriter) {
	if w.Header().Set(StateHeader, Complete); l.Growing {
		w.Header().Set(StateHeader, Growing)
	}
	httpd.WriteJSON(w, http.StatusOK, l.Files)
}
