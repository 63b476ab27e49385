package main

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/session"
)

// parseSwitch reads the usual words for on and off.
func parseSwitch(text string) (on bool, err error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "1", "t", "true", "yes", "on":
		return true, nil
	case "0", "f", "false", "no", "off":
		return false, nil
	}
	return false, errors.New("give 1 or 0")
}

// A toggle is a Boolean flag that takes the words of [parseSwitch].
type toggle struct{ pflag.Value }

func (t toggle) Set(text string) error {
	on, err := parseSwitch(text)
	if err != nil {
		return err
	}
	return t.Value.Set(strconv.FormatBool(on))
}

func (toggle) IsBoolFlag() bool { return true }

func useToggles(f *pflag.Flag) {
	if f.Value.Type() == "bool" {
		f.Value = toggle{f.Value}
	}
}

// A bufferSize is in mebibytes.
type bufferSize int

func (b *bufferSize) Set(text string) error {
	value, err := strconv.Atoi(strings.TrimSpace(text))
	*b = bufferSize(value)
	if err != nil || value < 1 || value > 1024 {
		return errors.New("give a whole number from 1 to 1024")
	}
	return nil
}

func (b *bufferSize) String() string { return strconv.Itoa(int(*b)) }
func (*bufferSize) Type() string     { return "MiB" }

// A limit is a count. The user writes 0 for none, which is stored as -1, since a zero in a config means the default.
type limit int

func limitFlag(f *pflag.FlagSet, n *int, name string, value int, usage string) {
	*n = value
	f.Var((*limit)(n), name, usage)
}

func (l *limit) Set(text string) error {
	value, err := strconv.ParseUint(strings.NewReplacer(",", "", "_", "").Replace(text), 10, 31)
	if err != nil {
		return errors.New("give a whole number up to 2,147,483,647, or 0 for no limit")
	}
	*l = limit(value)
	if value == 0 {
		*l = -1
	}
	return nil
}

func (l *limit) String() string { return strconv.Itoa(max(int(*l), 0)) }
func (*limit) Type() string     { return "N" }

// A duration is positive. A bare number is in seconds.
type duration time.Duration

// longestDuration is as good as for ever, and can be added to a time or multiplied without overflow.
const longestDuration = 10 * 365 * 24 * time.Hour

func durationFlag(f *pflag.FlagSet, d *time.Duration, name string, value time.Duration, usage string) {
	*d = value
	f.Var((*duration)(d), name, usage)
}

func (d *duration) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value <= 0 {
		return errors.New("give a positive duration, such as 500ms or 5s")
	}
	*d = duration(min(value, longestDuration))
	return nil
}

func (d *duration) String() string { return time.Duration(*d).String() }
func (*duration) Type() string     { return "duration" }

// A size is in bytes. The user writes 0 for none, which is stored as -1, since a zero in a config means the default.
type size int64

var sizeForm = lazy.Regexp(`^([\d.]+) ?(?:([kmgt])(i?))?(b?)$`)

func (s *size) Set(text string) error {
	m := sizeForm().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m != nil {
		value, err := strconv.ParseFloat(m[1], 64)
		base := 1024.0
		if m[2] != "" {
			if m[3] == "" && m[4] != "" {
				base = 1000
			}
			value *= math.Pow(base, float64(1+strings.Index("kmgt", m[2])))
		}
		if err == nil && (value == 0 || value >= recording.MinLimit && value < 1<<60) {
			*s = size(value)
			if value == 0 {
				*s = -1
			}
			return nil
		}
	}
	return errors.New("give a size of 16KiB or more, such as 500MB or 2GiB, or 0")
}

func (s *size) String() string { return strings.ReplaceAll(display.Bytes(max(int64(*s), 0)), " ", "") }
func (*size) Type() string     { return "SIZE" }

// A percentage may be written with or without the percent sign.
type percentage float64

func (p *percentage) Set(text string) error {
	value, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(value >= 0) {
		return errors.New("give a percentage, such as 10 or 2.5%")
	}
	*p = percentage(value)
	return nil
}

func (*percentage) String() string { return "" }
func (*percentage) Type() string   { return "PERCENT" }

// A stackChoice is one of [session.StackChoices].
type stackChoice string

func (s *stackChoice) Set(text string) error {
	word := strings.ToLower(strings.TrimSpace(text))
	on, err := parseSwitch(word)
	if err == nil && !on {
		word = "off"
	}
	if !slices.Contains(session.StackChoices, word) {
		return errors.New("give waits, all or off")
	}
	*s = stackChoice(word)
	return nil
}

func (s *stackChoice) String() string { return string(*s) }
func (*stackChoice) Type() string     { return "WHICH" }
