package pipeline

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/recording"
)

// maxTurn bounds the recordings of one host that are read side by side.
const maxTurn = 2 * recording.MaxSideBySide

// turns divides recordings, by their indexes, into sets to read one after another. Each that is being read takes some
// megabytes, and only those of one host can share a GPU, so many recordings are read host by host. The first turn
// has the run that began first.
func turns(readers []*recording.Reader) (all [][]int) {
	var order []int
	for i := range readers {
		order = append(order, i)
	}
	if len(readers) <= recording.MaxSideBySide {
		return [][]int{order}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(readers[a].Origin().Start, readers[b].Origin().Start) })
	var hosts []string
	byHost := map[string][]int{}
	for _, i := range order {
		host := readers[i].Origin().Host
		if byHost[host] == nil {
			hosts = append(hosts, host)
		}
		byHost[host] = append(byHost[host], i)
	}
	for _, host := range hosts {
		all = slices.AppendSeq(all, slices.Chunk(byHost[host], maxTurn))
	}
	return all
}

// A TurnObserver is told when all recordings that were being read have ended, and others follow. Their times may
// be earlier. If sameHost is false, they use none of the GPUs that have been seen so far.
type TurnObserver interface {
	TurnEnded(sameHost bool)
}

func endTurn(subscribers []Subscriber, sameHost bool) {
	for _, o := range subscribersThatAre[TurnObserver](subscribers) {
		o.TurnEnded(sameHost)
	}
}
