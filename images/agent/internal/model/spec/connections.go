package spec

import "strconv"

const (
	// DefaultMaxConnections holds unless postgresql_settings has another.
	DefaultMaxConnections = 200
	// SuperuserConnections are kept free for the agents, repmgr, pgBackRest and the DBA.
	SuperuserConnections = 10
	// ownConnections is about how many the cluster itself holds on a primary.
	ownConnections = 20
	// DefaultMaxWALSenders must not grow: during a roll, a standby of an older release would wait for its primary to lower it.
	DefaultMaxWALSenders = 10
	// leastPool keeps a pool usable however many databases are declared.
	leastPool = 4
)

func (s Spec) number(setting string, otherwise int) int {
	if value, err := strconv.Atoi(s.Settings[setting]); err == nil {
		return value
	}
	return otherwise
}

// MaxConnections is that of the data nodes.
func (s Spec) MaxConnections() int { return s.number("max_connections", DefaultMaxConnections) }

// ReservedConnections are kept free for the poolers' own logins and the exporters.
func (s Spec) ReservedConnections() int {
	return max(min(s.MaxConnections()/12, 16), 5, s.number("reserved_connections", 0))
}

func (s Spec) clientConnections() int {
	return s.MaxConnections() - SuperuserConnections - s.ReservedConnections() - ownConnections
}

// pooledConnections is what all poolers together may hold on one server. A tenth is always left to clients that use none.
func (s Spec) pooledConnections() int { return max(s.clientConnections()*9/10, leastPool) }

// DirectConnections limits the clients that use no pooler, to half of what pgpool leaves.
func (s Spec) DirectConnections() int {
	return max((s.clientConnections()-s.BalancedSessions()*s.balancers())/2, 2)
}

// Consumers limits the connections for logical replication. A standby or read replica needs two of its own while it is cloned.
func (s Spec) Consumers() int {
	return s.number("max_wal_senders", DefaultMaxWALSenders) - 2*(len(s.Copies())-1)
}

// balancers counts the nodes whose pgpool gets clients at one time.
func (s Spec) balancers() int {
	if s.Endpoint.Floating {
		return 1
	}
	return len(s.CoreNodes())
}

// BalancedSessions is how many clients one pgpool serves at a time. Each has a connection to every server.
func (s Spec) BalancedSessions() int {
	if !s.Balanced() {
		return 0
	}
	return max(min(s.Pooling.BalancedSessions, s.pooledConnections()/2/s.balancers()), 1)
}

// PoolSize is the limit of each pgbouncer pool while that many are in use on its server, from all nodes.
// A share for each declared database is set aside beforehand, since a pool can fill before it is counted.
// The pools make room as the direct connections pass their tenth.
func (s Spec) PoolSize(inUse, direct int) int {
	budget := min(s.pooledConnections(), max(s.clientConnections()-direct-s.clientConnections()/20, leastPool)) - s.BalancedSessions()*s.balancers()
	beforehand := max(budget/max(len(s.Databases), 1), leastPool)
	return max(min(s.Pooling.PoolSize, beforehand, budget/max(inUse, 1)), 1)
}
