package rm

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cluster"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/rm/archive"
	issued "github.com/bobbin-cluster/bobbin/internal/rm/delegation"
	"github.com/bobbin-cluster/bobbin/internal/rm/renewal"
	"github.com/bobbin-cluster/bobbin/internal/store"
	"github.com/bobbin-cluster/bobbin/internal/web/metrics"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// fetchedVersions are those of the fetched tokens that a node is known to have, and that it was last sent.
type fetchedVersions struct{ held, sent int64 }

// restoreRenewal also ends the records of applications that are over, so a crash only puts their cancellations off.
func (rm *RM) restoreRenewal() error {
	settings := rm.settings.Delegation.Renewal
	keeper := renewal.New(renewal.Options{
		Settings: settings, Servers: tokenServers{renewal.NewNameNodes(settings), rm}, Store: tokenStore{rm}, Logger: rm.log, Version: rm.era.Timestamp,
	})
	unrecorded := map[yarn.ApplicationID]string{}
	rm.mu.Lock()
	rm.delegation.keeper = keeper
	for _, id := range rm.core.ApplicationIDs() {
		unrecorded[id], _, _, _ = rm.core.Access(id)
	}
	rm.mu.Unlock()
	err := archive.Each(rm.archive.Tokens(), rm.dropDamaged, func(r renewal.Record) {
		keeper.Restore(r)
		delete(unrecorded, r.ID)
		rm.endTokensIfOver(r.ID)
	})
	if err != nil {
		return err
	}
	// These are from before Kerberos was turned on, or their record was damaged. Who else has their tokens is not known.
	for id, user := range unrecorded {
		launch, err := rm.archive.Launch(id)
		if errors.Is(err, store.ErrUnavailable) {
			return err
		}
		credentials, _ := token.ParseCredentials(launch.GetTokens()) // its next launch will say what is wrong
		r, _ := renewal.NewRecord(id, user, credentials, false)
		keeper.Restore(r)
		rm.journal.Append(archive.SaveTokens(r))
		rm.endTokensIfOver(id)
	}
	return nil
}

func (rm *RM) endTokensIfOver(id yarn.ApplicationID) {
	rm.mu.Lock()
	defer rm.mu.Unlock()
	if _, runs := rm.core.AttemptReport(id); !runs {
		rm.delegation.keeper.End(id)
	}
}

// prepareTokens renews a submission's tokens, and rejects it if that fails. It is nil if there is nothing to keep.
func (rm *RM) prepareTokens(ctx context.Context, s *cluster.Submission, m *pb.Submission, credentials token.Credentials) (*renewal.Prepared, error) {
	keeper := rm.delegation.keeper
	if keeper == nil {
		return nil, nil //nolint:nilnil // as the comment says
	}
	record, err := renewal.NewRecord(s.ID, s.User.Name, credentials, m.GetCancelTokensWhenComplete() || keeper.Settings.AlwaysCancel)
	if err != nil {
		return nil, err
	}
	// A repeat of the call has nothing to wait for.
	if exists, _, err := rm.submitted(s.ID); exists || err != nil {
		return nil, err
	}
	prepared, err := keeper.Prepare(ctx, record)
	if ctx.Err() != nil {
		return nil, rm.later("The ResourceManager was interrupted while it renewed the application's tokens.")
	}
	if trouble, own := errors.AsType[unsaved](err); own {
		return nil, trouble.error
	}
	if err != nil {
		s.Rejection = err.Error()
		return nil, nil //nolint:nilnil,nilerr // the application carries it
	}
	return &prepared, nil
}

// endTokens is part of a step, and follows the append of its batch.
func (rm *RM) endTokens(effects cluster.Effects) {
	d := &rm.delegation
	if d.keeper == nil {
		return
	}
	for _, app := range effects.Applications {
		if app.Over {
			d.keeper.End(app.Report.ID)
		}
	}
	for _, change := range effects.Roster {
		if !change.Present {
			d.nodeVersions.Delete(change.Node)
		}
	}
}

// exchangeTokens is part of answering a heartbeat. The request may be nil.
func (rm *RM) exchangeTokens(node yarn.NodeID, request *pb.HeartbeatRequest, response *pb.HeartbeatResponse) {
	d := &rm.delegation
	if d.keeper == nil {
		return
	}
	for _, id := range request.GetNodeStatus().GetKeepAliveApplications() {
		d.keeper.KeepAlive(id.Yarn())
	}
	held := request.GetTokenSequenceNo()
	version, all := d.keeper.Fetched(held)
	if before, known := d.nodeVersions.Load(node); known && (request == nil || request.TokenSequenceNo == nil) { // Hadoop's before 3.2 never say
		held = before.(fetchedVersions).sent
	}
	d.nodeVersions.Store(node, fetchedVersions{held, version})
	response.TokenSequenceNo = &version
	for id, credentials := range all {
		response.SystemCredentialsForApps = append(response.SystemCredentialsForApps, &pb.SystemCredentials{AppId: pb.FromApplicationID(id), CredentialsForApp: credentials})
	}
}

// awaitFetchedTokens keeps a node from localizing an ApplicationMaster before it has the tokens to do that with.
// It is false if the launch is no longer wanted. After giveUp the node may try without them, and say what it lacks.
func (rm *RM) awaitFetchedTokens(launch cluster.Launch, giveUp time.Time, wanted func() bool) bool {
	d := &rm.delegation
	if d.keeper == nil {
		return true
	}
	const looksPerHeartbeat = 10
	needed := d.keeper.FetchedVersion(launch.ID.Attempt.Application)
	for needed != 0 && time.Now().Before(giveUp) {
		if versions, known := d.nodeVersions.Load(launch.Node); known && versions.(fetchedVersions).held >= needed {
			break
		}
		if !sleep(rm.ctx, rm.settings.HeartbeatInterval/looksPerHeartbeat) || !wanted() {
			return false
		}
	}
	return true
}

// clientKey is absent without Kerberos.
func (rm *RM) clientKey(attempt yarn.AttemptID) token.Key {
	if rm.delegation.keeper == nil {
		return token.Key{}
	}
	return rm.delegation.keeper.ClientKey(attempt)
}

// clientToken lets a caller who may view an application talk to its ApplicationMaster. It is nil while none has registered.
func (rm *RM) clientToken(caller ipc.Caller, report yarn.ApplicationReport) *pb.Token {
	if report.State == yarn.ApplicationAccepted {
		return nil
	}
	if key := rm.clientKey(report.Attempt); !key.IsZero() {
		return pb.FromToken(token.Client{Attempt: report.Attempt, User: caller.User}.Sign(key))
	}
	return nil
}

// explainTokens adds the tokens that are about to run out.
func (rm *RM) explainTokens(id yarn.ApplicationID, e *explain.Explanation) {
	if keeper := rm.delegation.keeper; keeper != nil {
		e.Findings = append(e.Findings, keeper.Facts(id).Findings()...)
	}
}

func (rm *RM) scrapeTokens(s *metrics.Scrape) {
	var out int
	var totals renewal.Totals
	if d := &rm.delegation; d.keeper != nil {
		d.mu.Lock()
		out = d.issuer.Len()
		d.mu.Unlock()
		totals = d.keeper.Totals()
	}
	s.Gauge("rm_delegation_tokens", "The ResourceManager's own tokens that are out.", float64(out))

	const held, calls = "Applications' tokens that are being renewed, and those whose last renewal failed.", "Calls to renew, cancel or fetch applications' tokens."
	s.With("state", "renewing").Gauge("application_tokens", held, float64(totals.Renewing))
	s.With("state", "failing").Gauge("application_tokens", held, float64(totals.Failing))
	for _, action := range []renewal.Action{renewal.Renew, renewal.Cancel, renewal.Fetch} {
		s := s.With("action", string(action))
		s.With("outcome", "done").Counter("application_token_calls", calls, totals.Calls[renewal.Outcome{Action: action}])
		s.With("outcome", "failed").Counter("application_token_calls", calls, totals.Calls[renewal.Outcome{Action: action, Failed: true}])
	}
}

// tokenServers are the NameNodes, and the ResourceManager itself. As in Hadoop, it renews its own tokens whichever renewer they name.
type tokenServers struct {
	*renewal.NameNodes
	rm *RM
}

func (s tokenServers) Renew(ctx context.Context, t yarn.Token) (time.Time, error) {
	if t.Kind != token.KindRM {
		return s.NameNodes.Renew(ctx, t)
	}
	g, err := s.rm.changeGrant(ctx, archive.SaveGrant, func(i *issued.Issuer) (issued.Grant, error) { return i.Renew(time.Now(), t, "", true) })
	return g.Expires, s.outcome(protocol.RenewDelegationToken.Name, t, err)
}

func (s tokenServers) Cancel(ctx context.Context, t yarn.Token) error {
	if t.Kind != token.KindRM {
		return s.NameNodes.Cancel(ctx, t)
	}
	_, err := s.rm.changeGrant(ctx, archive.DropGrant, func(i *issued.Issuer) (issued.Grant, error) { return i.Cancel(t, "", true) })
	return s.outcome(protocol.CancelDelegationToken.Name, t, err)
}

func (s tokenServers) outcome(action string, t yarn.Token, err error) error {
	s.rm.auditToken(ipc.Caller{}, action, t, err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, yarn.ErrInvalidToken):
		return renewal.Dead(err)
	}
	return unsaved{err}
}

// unsaved is the store's failure and not the token's, so a submission is to be repeated rather than failed.
type unsaved struct{ error }

type tokenStore struct{ rm *RM }

func (s tokenStore) Save(r renewal.Record)        { s.rm.journal.Append(archive.SaveTokens(r)) }
func (s tokenStore) Forget(id yarn.ApplicationID) { s.rm.journal.Append(archive.DropTokens(id)) }

// Settle first lets the step under way append its batch.
func (s tokenStore) Settle(ctx context.Context) error {
	s.rm.step(nil)
	if !s.rm.outlast(s.rm.journal.Last()) {
		return s.rm.ctx.Err()
	}
	return s.rm.confirm(ctx)
}
