package test

import (
	"context"
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

type chromium struct{ ctx context.Context }

func newChromium(t testing.TB) driver {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testkit.Program(t, "chromium")),
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WindowSize(1280, 800))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	var faults sync.Map
	t.Cleanup(func() {
		cancel()
		for fault := range faults.Range {
			t.Error(fault)
		}
	})
	err := chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults.Store(e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description, nil)
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				faults.Store(e.Entry.Text, nil)
			}
		case *network.EventRequestWillBeSent:
			if e.Type != network.ResourceTypeDocument {
				faults.Store("it asked for "+e.Request.URL, nil)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return chromium{ctx}
}

func (c chromium) evaluate(promise string, result any) error {
	text, err := chromedp.Run(c.ctx, chromedp.Evaluate[string](promise+".then(JSON.stringify)", chromedp.EvalAwaitPromise))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), result)
}

func (c chromium) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }
func (c chromium) keys(keys string) error    { return chromedp.Do(c.ctx, chromedp.KeyEvent(keys)) }

func (c chromium) resize(width, height int64) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(width, height))
}

func (c chromium) click(at point, count int) error {
	return chromedp.Do(c.ctx, chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(count)))
}

func (c chromium) mouse(events ...input.DispatchMouseEventParams) error {
	for _, e := range events {
		if _, err := chromedp.Call(c.ctx, input.DispatchMouseEvent, e); err != nil {
			return err
		}
	}
	return nil
}

func (c chromium) wheel(at point, pixels float64) error {
	return c.mouse(input.DispatchMouseEventParams{Type: "mouseWheel", X: at.X, Y: at.Y, DeltaX: 1, DeltaY: pixels})
}

func (c chromium) drag(from point, pixels float64, withShift bool) error {
	press := input.DispatchMouseEventParams{Type: "mousePressed", X: from.X, Y: from.Y, Button: "left", ClickCount: 1}
	if withShift {
		press.Modifiers = 8
	}
	move, release := press, press
	move.Type, move.X, release.Type, release.X = "mouseMoved", from.X+pixels, "mouseReleased", from.X+pixels
	return c.mouse(press, move, release)
}

func (c chromium) paste(text string) error {
	_, err := chromedp.Call(c.ctx, input.InsertText, input.InsertTextParams{Text: text})
	return err
}
