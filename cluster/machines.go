package cluster

import "net"

// machine is what a node says of the computer that it runs on.
type machine struct {
	name string
	// cores is 0 if the service account's profile hides it.
	cores uint64
}

// threadsPerShard divides each machine's cores among the shards that have a node on it.
// It returns 0 unless all machines are shared, since one figure goes to every node.
func threadsPerShard(nodes []*Node) int {
	type place struct {
		machine
		host string
	}
	shards := map[place]map[int]bool{}
	for _, n := range nodes {
		host, _, _ := net.SplitHostPort(n.NativeAddr)
		at := place{n.health.Load().machine, host}
		if shards[at] == nil {
			shards[at] = map[int]bool{}
		}
		shards[at][n.Shard] = true
	}
	threads := 0
	for at, sharing := range shards {
		if len(sharing) < 2 || at.cores == 0 {
			return 0
		}
		threads = max(threads, (int(at.cores)+len(sharing)-1)/len(sharing)) //nolint:gosec // A count of cores is small.
	}
	return threads
}
