package symbols

import (
	"runtime/debug"
	"sync"
	"time"

	"github.com/gpuspan/gpuspan/internal/memo"
)

const (
	maxSharedPlaces = 8 << 20 // bytes

	// Readers wait for files for at most maxPatience at once, and for one part in patienceRatio of the time after that.
	maxPatience   = 3 * time.Second
	patienceRatio = 10

	// keepFilesFor is how long files stay open after the last new address.
	keepFilesFor = time.Minute
)

// A place is what is known of one address in a file. It never changes.
type place struct {
	file      File
	frames    []frame // from the innermost inlined call to the function that holds the address
	rule      rule
	endsCall  bool // the address is the last byte of a call instruction
	isGo      bool // Go's compiler made the code
	inGo      bool // the file is a Go program, although the code may be C
	inLibrary bool
}

func (p *place) size() int {
	if p == nil {
		return 0
	}
	size := 192 + sizeOfSavedRegister*len(p.rule.saved)
	for _, f := range p.frames {
		size += 2*sizeOfFrames + len(f.Function) + len(f.File) + len(f.symbol)
	}
	return size
}

type placeKey struct {
	file   File
	offset uint64
}

// shared is common to all processes, since the ranks of a job run the same code.
var shared struct {
	sync.Mutex
	places   memo.Table[placeKey, *place]
	patience time.Time // when all the patience that has been used will be back
}

// Only the goroutine that has sent to turn may use openFiles and closeLater.
var (
	turn       = make(chan struct{}, 1)
	openFiles  files
	closeLater *time.Timer
)

// findPlace returns what is at an offset in a file of the process pid, which is nil if that cannot be known.
// Another goroutine reads the file, and finishes even if findPlace gives up.
func findPlace(key placeKey, pid int, hurry func() bool) (p *place, ready bool) {
	start := time.Now()
	shared.Lock()
	p, ready = shared.places.Get(key)
	patience := maxPatience - max(shared.patience.Sub(start), 0)/patienceRatio
	shared.Unlock()
	if ready {
		return p, true
	}
	defer spendPatience(start)

	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	result, myTurn := make(chan *place, 1), turn
	// A reader without patience only starts the work, and does not wait even for a tick.
	if patience <= 0 {
		select {
		case turn <- struct{}{}:
			go readPlace(key, pid, result)
		default:
		}
		return nil, false
	}
	for {
		select {
		case myTurn <- struct{}{}:
			myTurn = nil
			go readPlace(key, pid, result)
		case p = <-result:
			return p, true
		case <-tick.C:
			if time.Since(start) > patience || hurry() {
				return nil, false
			}
		}
	}
}

func spendPatience(start time.Time) {
	shared.Lock()
	defer shared.Unlock()
	if shared.patience.Before(start) {
		shared.patience = start
	}
	shared.patience = shared.patience.Add(time.Since(start) * patienceRatio)
}

// readPlace sends the place to result, and ends the caller's turn.
func readPlace(key placeKey, pid int, result chan<- *place) {
	debug.SetPanicOnFault(true) // A mapped file may shrink.
	p := openFiles.place(key, pid)
	// A failure is not shared, because the file may be within reach through another process.
	if p != nil {
		shared.Lock()
		shared.places.Put(key, p, p.size(), maxSharedPlaces)
		shared.Unlock()
	}
	if closeLater == nil {
		closeLater = time.AfterFunc(keepFilesFor, closeFiles)
	}
	closeLater.Reset(keepFilesFor)
	<-turn
	result <- p
}

func closeFiles() {
	turn <- struct{}{}
	openFiles.closeAll()
	<-turn
}

// attempt calls f, which parses a file, and reports whether it returned. The parsers may panic on a damaged file.
func attempt(f func()) (ok bool) {
	defer func() { ok = recover() == nil }()
	f()
	return true
}
