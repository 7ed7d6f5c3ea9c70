package importing

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Changes arrive in the order of their commits. So once a side's beacon has arrived, all that was committed before it has.

func (s side) sendBeacon(ctx context.Context) (int64, error) {
	// The time is this cluster's, so that the source's clock does not matter.
	return one[int64](ctx, s, `UPDATE `+s.beacon.quoted()+` SET number = number + 1, sent = $1 RETURNING number`, time.Now())
}

// beaconOn returns the latest beacon of this side that a side has: none, while that table is being copied.
func (s side) beaconOn(ctx context.Context, where side) (number int64, sent time.Time, err error) {
	err = where.QueryRow(ctx, `SELECT coalesce(max(number), -1), coalesce(max(sent), now()) FROM `+s.beacon.quoted()).Scan(&number, &sent)
	return number, sent, where.wrap(err)
}

// lag is how far the other side is behind this one, to within the time between two beacons.
func (s side) lag(ctx context.Context, other side) (time.Duration, error) {
	arrived, sent, err := s.beaconOn(ctx, other)
	if err != nil {
		return 0, err
	}
	latest, _, err := s.beaconOn(ctx, s)
	switch {
	case err != nil || arrived == latest:
		return 0, err
	case arrived > latest:
		return 0, fmt.Errorf("%s %w", s.name, errAhead)
	default:
		return max(time.Since(sent), 0), nil
	}
}

var errAhead = errors.New("has lost commits that it had sent, as in a restore or an asynchronous failover")

// flush returns once the other side has all that this one has committed.
func (s side) flush(ctx context.Context, other side, limit time.Duration) error {
	number, err := s.sendBeacon(ctx)
	for began := time.Now(); err == nil; time.Sleep(5 * time.Millisecond) {
		var arrived int64
		if arrived, _, err = s.beaconOn(ctx, other); err == nil && arrived >= number {
			return nil
		} else if err == nil && time.Since(began) > limit {
			return fmt.Errorf("%s has not caught up with %s in %s; see `pgkeel status`", other.name, s.name, limit)
		}
	}
	return err
}
