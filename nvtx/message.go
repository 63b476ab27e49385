package nvtx

import (
	"sync"

	client "github.com/gpuspan/gpuspan/internal/nvtxclient"
)

// A Message is a string that [Register] has registered with the tool. It belongs to the domain that registered it.
type Message struct {
	domain *Domain
	text   string
	handle func() uintptr
}

// Register is like the function [Register]. It may be called before a tool attaches.
func (d *Domain) Register(message string) *Message {
	return &Message{d, message, sync.OnceValue(func() uintptr { return client.Name(client.String, d.handle, 0, message) })}
}

// inline returns the text to send with each event. That is empty unless the tool cannot register strings.
func (m *Message) inline() string {
	if m.handle() == 0 {
		return m.text
	}
	return ""
}

func (m *Message) ready() bool { return m != nil && m.domain != nil && m.domain.ready() }

// Mark is like the function [Mark].
func (m *Message) Mark(options ...Option) {
	if client.Listening() && m.ready() {
		m.domain.mark(m.inline(), m, options)
	}
}

// RangeStart is like the function [RangeStart].
func (m *Message) RangeStart(options ...Option) (id RangeID) {
	if client.Listening() && m.ready() {
		id = m.domain.start(m.inline(), m, options)
	}
	return id
}

// Push is like the function [Push]. The Pop of m's domain closes the range.
func (m *Message) Push(options ...Option) {
	if m.ready() {
		m.domain.push(m.inline(), m, options)
	}
}
