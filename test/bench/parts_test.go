package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
)

// A measurement adds its samples as it goes, so that a late failure keeps the earlier ones.
type measurement func(t *testing.T, s subject, fresh *report.Samples)

// part is what is measured and stored in one piece.
type part struct {
	name    string
	cluster blueprint
	measure measurement
	// shares is set if the part leaves its cluster as it found it, and needs no new one.
	shares bool
	// group is a name for it besides the words of its own.
	group string
}

// keys stand for the setups in the names of parts.
var keys = map[report.Setup]string{
	report.Instant: "instant", report.Fast: "fast", report.Default: "default",
	report.PatroniFastest: "patroni-fastest", report.PatroniDefault: "patroni-defaults",
}

// parts has those that can share a cluster next to each other.
func parts() (all []part) {
	standard := blueprint{setup: report.Default}
	outage := func(name string, cluster blueprint, fault report.Fault) {
		all = append(all, part{name + "/" + keys[cluster.setup], cluster, outages(fault), true, "outages"})
	}
	alone := func(name string, cluster blueprint, measure measurement) {
		all = append(all, part{name: name, cluster: cluster, measure: measure})
	}

	for _, setup := range report.Setups {
		cluster := blueprint{setup: setup}
		outage("power-off", cluster, report.PowerOff)
		outage("partition", cluster, report.Partition)
		outage("crash", cluster, report.Crash)
		if setup == report.Default || !setup.IsPgkeel() {
			outage("switchover", cluster, report.Switchover)
		}
		if setup == report.Default || setup == report.Instant {
			outage("standby-loss", cluster, report.StandbyLoss)
			outage("address-loss", cluster, report.HolderLoss)
		}
		if setup.IsPgkeel() {
			all = append(all, part{name: "cuts/" + keys[setup], cluster: cluster, measure: measureCuts, shares: true})
		}
	}
	outage("second-standby-loss", blueprint{setup: report.Default, twoReplicas: true}, report.SpareLoss)
	fixed := blueprint{setup: report.Default, multiHost: true}
	all = append(all,
		part{name: "multi-host/primary", cluster: fixed, measure: outages(report.MultiHostPrimaryLoss), shares: true},
		part{name: "multi-host/first-host", cluster: fixed, measure: outages(report.MultiHostFirstLoss), shares: true})
	alone("cuts/repeated", blueprint{setup: report.Instant}, measureRepeatedCuts)
	alone("scale/clients", standard, measureCrowd)
	alone("scale/data", standard, measureData)
	alone("throughput", standard, measureThroughput)
	alone("rest/instant", blueprint{setup: report.Instant}, measureRest)
	alone("rest/default", standard, measureRest)
	alone("dumps", standard, measureDumps)
	alone("cutover", standard, measureCutovers)
	alone("import", blueprint{setup: report.Default, roomy: true}, measureCopies)
	alone("checksums", standard, measureChecksums)
	for _, setup := range report.Profiles {
		alone("saturation/"+keys[setup], blueprint{setup: setup}, measureSaturation)
	}
	return all
}

func (p part) answersTo(word string) bool {
	return word == p.name || word == p.group && word != "" || slices.Contains(strings.Split(p.name, "/"), word)
}

// choose takes names, either half of a name, and groups.
func choose(list string) ([]part, error) {
	all := parts()
	if list == "" {
		return all, nil
	}
	words := strings.Split(list, ",")
	for _, word := range words {
		if !slices.ContainsFunc(all, func(p part) bool { return p.answersTo(word) }) {
			return nil, fmt.Errorf("ONLY has %q, which names none of these parts: %s", word, strings.Join(names(all), ", "))
		}
	}
	return slices.DeleteFunc(all, func(p part) bool { return !slices.ContainsFunc(words, p.answersTo) }), nil
}

func names(parts []part) (all []string) {
	for _, p := range parts {
		all = append(all, p.name)
	}
	return all
}

func TestPartsAreChosenByNameOrGroup(t *testing.T) {
	for list, want := range map[string][]string{
		"rest":                     {"rest/instant", "rest/default"},
		"dumps,crash/fast,dumps":   {"crash/fast", "dumps"},
		"patroni-fastest":          {"power-off/patroni-fastest", "partition/patroni-fastest", "crash/patroni-fastest", "switchover/patroni-fastest"},
		"scale,saturation/instant": {"scale/clients", "scale/data", "saturation/instant"},
	} {
		chosen, err := choose(list)
		require.NoError(t, err)
		assert.Equal(t, want, names(chosen))
	}
	_, err := choose("outages,throughput,scale,rest,saturation,dumps,checksums")
	require.NoError(t, err)
	for _, list := range []string{"power", "rest,", "rest/fast"} {
		_, err = choose(list)
		assert.Error(t, err, list)
	}
}
