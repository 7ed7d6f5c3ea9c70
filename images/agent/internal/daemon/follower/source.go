package follower

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"pgkeel/agent/internal/decide/follow"
	"pgkeel/agent/internal/host/pace"
	"pgkeel/agent/internal/host/session"
	"pgkeel/agent/internal/model/report"
	"pgkeel/agent/internal/ops/backup"
	"pgkeel/agent/internal/ops/provision"
)

const (
	surveyPeriod = 5 * time.Second
	// patience keeps a request that fails once out of the status.
	patience = 3 * surveyPeriod
)

// noSource is for a node that has got its spec past the check, as a new machine does.
const noSource = "restore_from.follow was removed without a cutover: put it back, or run `pgkeel cutover --force`"

func (l *Loop) watchSource(ctx context.Context) {
	if !l.config.Follows() {
		l.source.Store(&report.Source{Error: noSource})
		return
	}
	for view := range l.Views(ctx) {
		if view.Informed && l.View().Statuses[view.Name].Following.Joined {
			break
		}
	}
	surveyor := backup.NewSurveyor(l.config)
	var worked time.Time
	for range pace.Every(ctx, surveyPeriod) {
		view, last := l.View(), *l.source.Load()
		if follow.HasSeenEnough(view.Statuses[view.Name]) {
			continue
		}
		found, err := surveyor.Survey(ctx, view.Stanza())
		if err == nil {
			worked = time.Now()
		} else if found = last; time.Since(worked) > patience {
			found.Error = strings.Join(strings.Fields(err.Error()), " ")
		}
		l.source.Store(&found)
	}
}

// watchPasswords warns of those in the outputs that do not work yet, and that would change under the clients at the cutover.
func (l *Loop) watchPasswords(ctx context.Context) {
	local := session.Local(l.config, session.Database)
	var next time.Time
	for view := range l.Views(ctx) {
		if view.Server.Phase != report.Running || time.Now().Before(next) {
			continue
		}
		next = time.Now().Add(time.Minute)
		var roles, warnings []string
		err := local.Once(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
			roles, err = provision.OtherPasswords(ctx, conn, l.config)
			return err
		})
		if err != nil {
			next = time.Now().Add(surveyPeriod) // the status tells of a server that is down in other words
		} else if len(roles) > 0 {
			warnings = []string{fmt.Sprintf("The source lacks the roles %q, or has other passwords for them. Its own hold until the cutover, "+
				"and this cluster's from then on: give the source's as password in roles.", roles)}
		}
		l.Problems.Warn("passwords", warnings...)
	}
}
