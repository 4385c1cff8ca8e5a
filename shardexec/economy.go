package shardexec

import "shardwise/rewrite/stage"

// Below these sizes, starting threads costs a node more than they save.
const (
	fewRows  = 1000
	fewBytes = 128 << 10
)

// spareThreads has a node do a small job on the thread that got it.
func (r *Request) spareThreads(settings map[string]string, s *stage.Stage, inputs []table) {
	choose := func(name, value string) {
		if _, chosen := r.Setting(name); !chosen && settings[name] == "" && r.Changeable != nil && r.Changeable(name) {
			settings[name] = value
		}
	}
	small := s.Handed && areSmall(inputs)
	if small {
		choose("max_threads", "1")
	}
	// An estimate may be for other literals, so it is trusted only where a key has picked the shard.
	if small || s.Routed && s.Rows < fewRows {
		choose("output_format_parallel_formatting", "0")
	}
}

func areSmall(tables []table) bool {
	size := 0
	for _, t := range tables {
		for _, held := range t.held {
			if held.block == nil {
				return false
			}
			size += held.block.Size()
		}
	}
	return size < fewBytes
}
