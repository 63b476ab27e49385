package test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// firefox is a driver that passes each action to testdata/firefox.cjs.
type firefox struct {
	t        testing.TB
	requests *json.Encoder
	replies  *json.Decoder
}

func newFirefox(t testing.TB) driver {
	cmd := exec.Command(testkit.Tool(t, "puppeteer", "puppeteer/bin/node"), "testdata/firefox.cjs", testkit.Program(t, "firefox-esr"))
	cmd.Env = append(os.Environ(), "NODE_PATH="+testkit.Tool(t, "puppeteer", "puppeteer/node_modules"), "HOME="+t.TempDir())
	cmd.Stderr = os.Stderr
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(in.Close(), cmd.Wait()); err != nil {
			t.Error(err)
		}
	})
	return firefox{t, json.NewEncoder(in), json.NewDecoder(out)}
}

// ask runs an action, and decodes its value into result unless that is nil.
func (f firefox) ask(result any, action ...any) error {
	reply := struct {
		Value  any
		Error  string
		Faults []string
	}{Value: result}
	if err := errors.Join(f.requests.Encode(action), f.replies.Decode(&reply)); err != nil {
		return err
	}
	for _, fault := range reply.Faults {
		f.t.Error(fault)
	}
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	return nil
}

func (f firefox) evaluate(promise string, result any) error {
	return f.ask(result, "evaluate", promise)
}
func (f firefox) navigate(url string) error            { return f.ask(nil, "navigate", url) }
func (f firefox) resize(width, height int64) error     { return f.ask(nil, "resize", width, height) }
func (f firefox) click(at point, count int) error      { return f.ask(nil, "click", at, count) }
func (f firefox) wheel(at point, pixels float64) error { return f.ask(nil, "wheel", at, pixels) }
func (f firefox) keys(keys string) error               { return f.ask(nil, "keys", keys) }
func (f firefox) paste(text string) error              { return f.ask(nil, "paste", text) }

func (f firefox) drag(from point, pixels float64, withShift bool) error {
	return f.ask(nil, "drag", from, pixels, withShift)
}
