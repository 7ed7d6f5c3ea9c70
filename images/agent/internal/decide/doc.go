// Package decide holds every rule of failover, and does no input or output.
//
// A Watch turns what an agent observes into a View, by running the timers. Next turns the View
// into one Step, and the agent carries it out. Agents never command each other: each publishes a
// Report, and acts on its own node alone.
//
// The invariant: every acknowledged commit is on the primary and, when the record's sync set is not
// empty, on at least one of its members; a set that is not empty holds every name that may
// acknowledge. docs/failover.md gives the rules in prose, and names the file that holds each.
package decide
