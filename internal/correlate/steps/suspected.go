package steps

// SuspectsLoop reports whether the process has repeated itself, though not yet for long enough to be believed.
func (t *Tracker) SuspectsLoop() bool { return t.search.suspects }
