package exporter

// Count is a number of spans and the sum of their weights.
type Count struct {
	Spans, Weight uint64
}

func (c *Count) add(d Count) {
	c.Spans += d.Spans
	c.Weight += d.Weight
}

func (c *Count) subtract(d Count) {
	c.Spans -= d.Spans
	c.Weight -= d.Weight
}

// Stats says what became of the spans given to an [Exporter]. After [Exporter.Shutdown], every
// span is in exactly one field. If a batch had to be split, its weight is shared out evenly among its spans.
type Stats struct {
	Sent        Count // the collector accepted them
	Spooled     Count // they wait on disk; see [WithSpool]
	Dropped     Count // the queue was full
	Rejected    Count // they were over 2 MiB; or the collector refused some of a batch, and its count is taken as their weight
	Undelivered Count // their batch failed for good, or Shutdown ran out of time
}

// addTaken counts the spans of a request that the collector has taken: that many as rejected, and the others as sent.
func (s *Stats) addTaken(spans Count, rejected uint64) {
	lost := Count{rejected, min(rejected, spans.Weight)}
	if rejected >= spans.Spans {
		lost = spans
	}
	spans.subtract(lost)
	s.Rejected.add(lost)
	s.Sent.add(spans)
}
