// Package spark is the auxiliary service spark_shuffle, which serves what Spark's executors have written, even once they are gone.
//
// Each connection has one goroutine, which answers its requests in order and uses one file at a time.
// A connection belongs to one application: the one that it proves, or without authentication the first that it names.
// Whatever it sends, it reaches only files in that application's directories. An executor's registration
// is durable before it is answered, and all else is as the disk has it when it is asked for.
package spark

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Service is a [shuffle.Service].
type Service struct {
	settings     config.SparkShuffle
	applications shuffle.Applications
	opener       *shuffle.Opener
	log          *slog.Logger
	limits       limits
	largeFrames  *semaphore.Weighted // in bytes
	strangers    *rate.Sometimes     // complaints about connections that have no application

	mu       sync.Mutex
	accounts map[yarn.ApplicationID]*account
}

// New returns the service.
func New(settings config.SparkShuffle, applications shuffle.Applications, log *slog.Logger) *Service {
	return &Service{
		settings: settings, applications: applications, opener: shuffle.NewOpener(), log: log, limits: usualLimits,
		largeFrames: semaphore.NewWeighted(allLargeFrames), strangers: newComplaints(), accounts: map[yarn.ApplicationID]*account{},
	}
}

// Secret is the data itself, which is empty for an application that does not authenticate.
// With spark.yarn.shuffle.server.recovery.disabled, Spark wraps it in JSON.
func (*Service) Secret(serviceData []byte) ([]byte, error) {
	var wrapped *struct{ Secret string }
	if json.Unmarshal(serviceData, &wrapped) == nil && wrapped != nil {
		return []byte(wrapped.Secret), nil
	}
	return serviceData, nil
}

// Metadata is empty: executors find the port in their own settings.
func (*Service) Metadata(int) []byte { return []byte{} }

// Serve answers requests until the peer leaves, falls silent or sends what cannot be read, or its application ends.
func (s *Service) Serve(ctx context.Context, conn *net.TCPConn) {
	c := newSession(s, conn)
	defer c.leave()
	for {
		if err := c.serveOne(ctx); err != nil {
			if ctx.Err() == nil && !isFarewell(err) {
				c.complain("a Spark connection was closed", err)
			}
			return
		}
	}
}
