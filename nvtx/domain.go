package nvtx

import (
	"runtime"
	"sync"
	"sync/atomic"

	client "github.com/gpuspan/gpuspan/internal/nvtxclient"
)

// A Domain keeps one library's ranges, categories and stack of pushed ranges apart from those of other
// libraries. Its methods are like the package's functions. The zero Domain is the default domain.
type Domain struct {
	name string

	// A Domain may be made before a tool attaches, so it is announced on first use.
	announced  atomic.Bool
	handle     uintptr
	mu         sync.Mutex
	categories map[uint32]string // names that wait for the announcement
}

var defaultDomain Domain

// NewDomain returns the domain with this name.
func NewDomain(name string) *Domain { return &Domain{name: name} }

// ready reports whether a tool is attached and knows d.
func (d *Domain) ready() bool { return d.announced.Load() || d.announce() }

func (d *Domain) announce() bool {
	if client.Attached() == client.None {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.announced.Load() {
		if d.name != "" {
			d.handle = client.Name(client.Domain, 0, 0, d.name)
		}
		for category, name := range d.categories {
			client.Name(client.Category, d.handle, uintptr(category), name)
		}
		d.categories = nil
		d.announced.Store(true)
	}
	return true
}

// NameCategory names one of d's categories. It may be called before a tool attaches.
func (d *Domain) NameCategory(category uint32, name string) {
	d.ready()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.announced.Load() {
		client.Name(client.Category, d.handle, uintptr(category), name)
		return
	}
	if d.categories == nil {
		d.categories = map[uint32]string{}
	}
	d.categories[category] = name
}

// Mark is like the function [Mark].
func (d *Domain) Mark(message string, options ...Option) {
	if client.Listening() {
		d.mark(message, nil, options)
	}
}

// RangeStart is like the function [RangeStart].
func (d *Domain) RangeStart(message string, options ...Option) (id RangeID) {
	if client.Listening() {
		id = d.start(message, nil, options)
	}
	return id
}

// Push is like the function [Push].
func (d *Domain) Push(message string, options ...Option) { d.push(message, nil, options) }

// Pop closes the goroutine's latest push in d. With none open, it does nothing.
func (d *Domain) Pop() {
	if d.ready() && client.Pop(d.handle) {
		runtime.UnlockOSThread()
	}
}

// describe fills in a zero event. d must be ready, and registered may be nil.
func (d *Domain) describe(e *client.Event, registered *Message, options []Option) {
	e.Domain = d.handle
	if registered != nil {
		e.String = registered.handle()
	}
	for i := range options {
		options[i].apply(e)
	}
}

func (d *Domain) mark(message string, registered *Message, options []Option) {
	if d.ready() {
		var e client.Event
		d.describe(&e, registered, options)
		client.Begin(client.Mark, &e, message, nil, "")
	}
}

func (d *Domain) start(message string, registered *Message, options []Option) RangeID {
	if !d.ready() {
		return RangeID{}
	}
	var e client.Event
	d.describe(&e, registered, options)
	return newRangeID(d.handle, client.Begin(client.Start, &e, message, nil, ""))
}

// push reaches the tool even while an agent in this process is stopped, so that every Pop matches its own Push.
func (d *Domain) push(message string, registered *Message, options []Option) {
	if !d.ready() {
		return
	}
	runtime.LockOSThread()
	var e client.Event
	d.describe(&e, registered, options)
	if client.Begin(client.Push, &e, message, nil, "") == 0 {
		runtime.UnlockOSThread()
	}
}
