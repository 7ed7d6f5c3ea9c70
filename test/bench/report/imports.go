package report

import (
	"fmt"
	"strconv"
)

// Cutover is one, under load, between two major versions.
type Cutover struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Seconds is the pause that a client has seen, and Errors counts its own and pgbench's.
	Seconds float64 `json:"seconds"`
	Errors  int     `json:"errors"`
	TPS     float64 `json:"tps"`
}

// Cutovers are those of both directions.
type Cutovers []Cutover

func (c Cutover) seconds() float64 { return c.Seconds }

var directions = []string{"To the newer version", "Back"}

func (all Cutovers) going(direction string) Cutovers {
	return where(all, func(c Cutover) bool { return c.From < c.To == (direction == directions[0]) })
}

func (all Cutovers) targets() []target {
	return []target{
		within("A major upgrade pauses writes for under 2 s", series(all.going(directions[0]), Cutover.seconds), 2, 2),
		within("So does its way back", series(all.going(directions[1]), Cutover.seconds), 2, 2),
	}
}

// Table has a row for each direction.
func (all Cutovers) Table() fmt.Stringer {
	t := table{{"Cutover", "Runs", "Pause, s: median / worst", "Client errors", "pgbench, transactions a second"}}
	for _, direction := range directions {
		if runs := all.going(direction); len(runs) > 0 {
			t = append(t, []string{
				direction, strconv.Itoa(len(runs)), medianAndWorst(series(runs, Cutover.seconds)),
				fixed(series(runs, func(c Cutover) int { return c.Errors }).Sum(), 0), fixed(series(runs, func(c Cutover) float64 { return c.TPS }).Median(), 0),
			})
		}
	}
	return t
}

// Copy is one round: the same database, imported and restored.
type Copy struct {
	DatabaseMB     int     `json:"database_mb"`
	ImportSeconds  float64 `json:"import_seconds"`
	RestoreSeconds float64 `json:"restore_seconds"`
}

// Copies are the rounds of all sizes.
type Copies []Copy

// Table has a row for each size.
func (all Copies) Table() fmt.Stringer {
	t := table{{"Database, MB", "Rounds", "`import_from`, s: median / worst", "`pg_dump \\| pg_restore`", "The import's speed against it"}}
	for _, size := range distinct(series(all, func(c Copy) int { return c.DatabaseMB })) {
		rounds := where(all, func(c Copy) bool { return float64(c.DatabaseMB) == size })
		imports, restores := series(rounds, func(c Copy) float64 { return c.ImportSeconds }), series(rounds, func(c Copy) float64 { return c.RestoreSeconds })
		t = append(t, []string{fixed(size, 0), strconv.Itoa(len(rounds)), medianAndWorst(imports), medianAndWorst(restores), pairedRatio(restores, imports).against(1, "%.2f")})
	}
	return t
}
