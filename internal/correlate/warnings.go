package correlate

// warnings passes on at most one warning for each subject.
type warnings struct {
	warn   func(string)
	warned map[string]bool
}

func newWarnings(warn func(string)) warnings { return warnings{warn, map[string]bool{}} }

// once passes on what text returns, unless there has been a warning on the subject.
func (w *warnings) once(subject string, text func() string) {
	if !w.warned[subject] {
		w.warned[subject] = true
		w.warn(text())
	}
}
