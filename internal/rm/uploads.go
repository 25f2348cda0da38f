package rm

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Most reports of log aggregation come once their application is over, and so only in the store. They are gathered,
// and written behind into its record. One that a crash loses comes again when its node registers.

const (
	// maxLateReports wait for the store. Any more are dropped, and their nodes time out.
	maxLateReports = 20_000
	// lateReportsPause lets the nodes of one application share a write.
	lateReportsPause = 200 * time.Millisecond
	// maxLogContextBytes bounds what every container's token repeats.
	maxLogContextBytes = 16 << 10
)

type lateReports struct {
	due chan struct{}

	mu      sync.Mutex
	waiting map[yarn.ApplicationID][]cluster.Upload
	count   int
	dropped int
}

func (l *lateReports) add(id yarn.ApplicationID, report cluster.Upload) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count == maxLateReports {
		l.dropped++
		return
	}
	if l.waiting == nil {
		l.waiting = map[yarn.ApplicationID][]cluster.Upload{}
	}
	l.waiting[id], l.count = append(l.waiting[id], report), l.count+1
	select {
	case l.due <- struct{}{}:
	default:
	}
}

func (l *lateReports) take() (waiting map[yarn.ApplicationID][]cluster.Upload, dropped int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting, dropped = l.waiting, l.dropped
	l.waiting, l.count, l.dropped = nil, 0, 0
	return waiting, dropped
}

// takeUploads is part of the step that takes a node's call.
func (rm *RM) takeUploads(core *cluster.Cluster, node yarn.NodeID, reports []*pb.LogAggregationReport) {
	for _, m := range reports {
		words := *cmp.Or(m.Diagnostics, new("")) // and not its default, N/A
		id, report := m.GetApplicationId().Yarn(), cluster.ReportedUpload(node, cluster.UploadStatus(m.GetLogAggregationStatus().Word()), words)
		if rm.settings.Aggregation.Enabled && !core.TakeUpload(id, report) {
			rm.lateReports.add(id, report)
		}
	}
}

func (rm *RM) saveLateReports() {
	for {
		select {
		case <-rm.lateReports.due:
		case <-rm.ctx.Done():
			return
		}
		waiting, dropped := rm.lateReports.take()
		if dropped > 0 {
			rm.log.Warn("dropped reports of log aggregation, as the store is behind", "reports", dropped)
		}
		// An application's last record may still be on its way.
		if rm.outlast(rm.journal.Last()) {
			rm.reviseUploads(waiting)
		}
		sleep(rm.ctx, lateReportsPause)
	}
}

func (rm *RM) reviseUploads(waiting map[yarn.ApplicationID][]cluster.Upload) {
	rm.revising.Lock()
	defer rm.revising.Unlock()
	var last store.Batch
	for _, id := range slices.SortedFunc(maps.Keys(waiting), yarn.ApplicationID.Compare) {
		changes, err := rm.archive.ReviseUploads(id, waiting[id], time.Now())
		for errors.Is(err, store.ErrUnavailable) && sleep(rm.ctx, time.Second) {
			changes, err = rm.archive.ReviseUploads(id, waiting[id], time.Now())
		}
		switch {
		case rm.ctx.Err() != nil:
			return
		case len(changes) > 0:
			last = rm.journal.Append(changes...)
		case archive.Damaged(err):
			rm.skipRecord(err)
		}
	}
	rm.outlast(last)
}

// shownUploads is Bobbin's own part of one application's report.
func (rm *RM) shownUploads(u cluster.Uploads, now time.Time) *pb.Uploads {
	if !u.Enabled {
		return nil
	}
	m := &pb.Uploads{Outstanding: pb.Map(u.Nodes(now), archive.FromUpload), Succeeded: pb.Millis(u.Succeeded)}
	if settings := rm.settings.Aggregation; settings.Enabled {
		m.RetainSeconds = new(int64(settings.Retention / time.Second))
	}
	return m
}

// encodeLogContext is for the core, which carries it unread from the submission to each grant.
func encodeLogContext(m *pb.LogAggregationContext) (string, error) {
	if m == nil {
		return "", nil
	}
	// What Java does not know, it may not sign alike.
	m = proto.CloneOf(m)
	m.ProtoReflect().SetUnknown(nil)
	encoded, err := proto.Marshal(m)
	if len(encoded) > maxLogContextBytes {
		return "", yarn.ErrRefused.Withf("The log aggregation context may have %d KiB. Shorten its patterns.", maxLogContextBytes>>10)
	}
	return string(encoded), err
}

// decodeLogContext gives nil for an empty one, which means the same.
func decodeLogContext(encoded string) *pb.LogAggregationContext {
	if encoded == "" {
		return nil
	}
	m := new(pb.LogAggregationContext)
	if proto.Unmarshal([]byte(encoded), m) != nil {
		return nil
	}
	return m
}
