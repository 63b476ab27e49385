package pprof

import (
	"math/bits"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// estimate returns the samples with estimated code for the work that has no stack. Package stats says how much of
// each origin's work belongs to each stack. What is decided here is only in which ranges that stack's part lies.
func (p *Profile) estimate() []*sample {
	shares := p.tables.Shares()
	var result samples
	var origins []stats.Origin
	stackless := map[stats.Origin][]*sample{}
	for _, s := range p.samples.list {
		if shares[s.origin] != nil {
			if stackless[s.origin] == nil {
				origins = append(origins, s.origin)
			}
			stackless[s.origin] = append(stackless[s.origin], s)
			continue
		}
		kept := result.of(sampleKey{leaf: s.leaf, code: s.code, estimated: s.estimated})
		for kind, value := range s.values {
			kept.values[kind] += value
		}
	}
	for _, origin := range origins {
		p.divide(stackless[origin], shares[origin], &result)
	}
	return result.list
}

// divide divides the samples of one origin among its stacks, such that each sample and each stack keeps its total.
func (p *Profile) divide(stackless []*sample, shares []stats.Share, result *samples) {
	var count, time int64
	for _, s := range stackless {
		count, time = count+s.values[operations], time+s.values[gpuTime]
	}
	var stacks []*sample // with the values that each has yet to get
	stats.Divide(shares, uint64(count), time, func(stack *event.Stack, count uint64, ns int64) {
		stacks = append(stacks, &sample{sampleKey{code: stack}, [valueKinds]int64{operations: int64(count), gpuTime: ns}})
	})
	for _, kind := range []int{operations, gpuTime} {
		left := make([]int64, len(stackless))
		give := func(i int, to *sample, value int64) {
			if value > 0 {
				left[i], to.values[kind] = left[i]-value, to.values[kind]-value
				result.of(sampleKey{leaf: stackless[i].leaf, code: to.code, estimated: true}).values[kind] += value
			}
		}
		// A sample first goes to the stacks that were seen in its own ranges, in proportion to what they lack.
		for i, s := range stackless {
			var seen []*sample
			var room int64
			for _, stack := range stacks {
				if stack.values[kind] > 0 && p.samples.byKey[sampleKey{leaf: s.leaf, code: stack.code}] != nil {
					seen, room = append(seen, stack), room+stack.values[kind]
				}
			}
			left[i] = s.values[kind]
			for _, stack := range seen {
				lacks := stack.values[kind]
				give(i, stack, proportion(min(left[i], room), lacks, room))
				room -= lacks
			}
		}
		// What remains is about as large as the estimate's error.
		for i, j := 0, 0; i < len(left) && j < len(stacks); {
			give(i, stacks[j], min(left[i], stacks[j].values[kind]))
			if left[i] <= 0 {
				i++
			} else {
				j++
			}
		}
	}
}

// proportion returns value * part / whole, but at most value. part must be positive.
func proportion(value, part, whole int64) int64 {
	if part >= whole {
		return value
	}
	high, low := bits.Mul64(uint64(max(value, 0)), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))
	return int64(quotient)
}
