package spec

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func pooled(topology string, floating bool, databases, maxConnections int) Spec {
	s := Spec{
		Topology: topology, Endpoint: Endpoint{Floating: floating}, Pooling: Pooling{PoolSize: 20, BalancedSessions: 50},
		Nodes: map[string]Node{"pg1": {}, "pg2": {}, "pg3": {}, "witness": {}}, Databases: map[string]Database{},
		Settings: map[string]string{"max_connections": fmt.Sprint(maxConnections)},
	}
	for i := range databases {
		s.Databases[fmt.Sprint(i)] = Database{}
	}
	return s
}

func TestTheDefaultsFitAsTheyAre(t *testing.T) {
	s := pooled("two-replica", true, 1, DefaultMaxConnections)
	assert.Equal(t, []int{20, 50}, []int{s.PoolSize(4, 0), s.BalancedSessions()})
}

func TestThePoolsTogetherLeaveTheReservesAlone(t *testing.T) {
	for _, topology := range []string{"three-node", "two-replica"} {
		for floating, balancers := range map[bool]int{true: 1, false: 4} {
			for _, limit := range []int{120, 200, 1000} {
				s := pooled(topology, floating, 8, limit)
				free := limit - SuperuserConnections - s.ReservedConnections() - ownConnections - balancers*s.BalancedSessions()
				assert.Less(t, 8*s.PoolSize(0, 0), free, "one pooler, before anything is counted: %+v", s)
				for pools := 1; pools <= 32; pools++ {
					assert.Less(t, pools*s.PoolSize(pools, 0), free, "%d pools: %+v", pools, s)
				}
			}
		}
	}
}

func TestTheSmallestServerStillHasAPool(t *testing.T) {
	s := pooled("two-replica", false, 100, 30)
	assert.Equal(t, []int{1, 1, 15}, []int{s.PoolSize(50, 0), s.BalancedSessions(), SuperuserConnections + s.ReservedConnections()})
}

func TestThePoolsMakeRoomForDirectConnections(t *testing.T) {
	for _, topology := range []string{"three-node", "two-replica"} {
		s := pooled(topology, true, 1, DefaultMaxConnections)
		direct := s.DirectConnections()
		assert.Less(t, s.PoolSize(8, direct), s.PoolSize(8, 0))
		assert.LessOrEqual(t, 8*s.PoolSize(8, direct)+direct+s.BalancedSessions(), s.clientConnections())
		assert.Equal(t, 20, s.PoolSize(1, direct), "one pool keeps its size")
	}
}
