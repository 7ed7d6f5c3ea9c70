package decide

import "slices"

// Link is the state of the path to a peer that answers at least now and then. One that is cut counts as Sound:
// the peer's silence says enough.
type Link int

// Packet loss slows TCP to a crawl long before it silences a node.
const (
	Sound Link = iota
	// Shaky has just lost packets, and Lossy has done so for twice the grace period.
	Shaky
	Lossy
)

// reachesWell reports whether any peer but that one answers over a sound link, which clears this node of the blame.
func (v View) reachesWell(except string) bool {
	return slices.ContainsFunc(without(v.Spec.CoreNodes(), v.Name, except), func(name string) bool {
		return v.answers(name) && v.Links[name] == Sound
	})
}

func (v View) primaryLosesPackets() bool {
	primary := v.record().Primary
	return v.Links[primary] == Lossy && v.reachesWell(primary)
}

// standbyLosesPackets leaves strict durability its last standby, since slow commits are better than none.
func (v View) standbyLosesPackets(name string) bool {
	return v.Links[name] == Lossy && v.reachesWell(name) && !v.indispensable(name)
}

// losesPackets reports whether this node is to blame for the loss on its links.
func (v View) losesPackets() bool {
	return !v.reachesWell("") && slices.ContainsFunc(v.Spec.CoreNodes(), func(name string) bool { return v.Links[name] == Lossy })
}
