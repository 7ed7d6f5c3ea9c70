package spec

import "slices"

// IsReplica reports whether that node is a read replica: it follows the primary, and has no part in who that is.
func (s Spec) IsReplica(name string) bool { return s.Nodes[name].Kind == "replica" }

// Replicas lists the read replicas in order.
func (s Spec) Replicas() []string {
	return slices.DeleteFunc(s.Names(), func(name string) bool { return !s.IsReplica(name) })
}

// Copies lists the nodes that hold a copy of the database: the data nodes, and then the read replicas.
func (s Spec) Copies() []string { return append(s.DataNodes(), s.Replicas()...) }

// CoreNodes lists, in order, the data nodes and the witness. They decide, and run the poolers.
func (s Spec) CoreNodes() []string { return slices.DeleteFunc(s.Names(), s.IsReplica) }
