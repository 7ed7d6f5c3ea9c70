package spec

import (
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
)

// Maintenance says when the jobs run that backups have no part in.
type Maintenance struct {
	VerifySchedule Schedule `json:"verify_schedule"`
	DumpSchedule   Schedule `json:"dump_schedule"`
	DumpsKept      int      `json:"dumps_kept"`
}

// Schedule is cron's five fields, in UTC. The empty one never comes.
type Schedule string

// Came reports whether one of the schedule's moments lies after since, and not after now.
func (s Schedule) Came(since, now time.Time) bool {
	parsed, err := cron.ParseStandard(string(s))
	return err == nil && !parsed.Next(since.UTC()).After(now)
}

func (s Schedule) check(input string) error {
	if s == "" {
		return nil
	}
	parsed, err := cron.ParseStandard(string(s))
	if err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	if parsed.Next(time.Now().UTC()).IsZero() {
		return fmt.Errorf("%s: %q names a day that never comes", input, s)
	}
	return nil
}

func (s Spec) checkSchedules() error {
	return errors.Join(
		s.Backup.Schedule.check("backup.schedule"), s.Backup.DrillSchedule.check("backup.drill_schedule"),
		s.Maintenance.VerifySchedule.check("maintenance.verify_schedule"), s.Maintenance.DumpSchedule.check("maintenance.dump_schedule"),
	)
}
