package test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// A driver works one tab of a browser. It fails its test if a page has an error, or asks for anything but itself.
type driver interface {
	navigate(url string) error
	evaluate(promise string, result any) error
	resize(width, height int64) error
	click(at point, count int) error
	wheel(at point, pixels float64) error
	drag(from point, pixels float64, withShift bool) error
	keys(keys string) error // as in chromedp's package kb
	paste(text string) error
}

var drivers = map[string]func(testing.TB) driver{"Chromium": newChromium, "Firefox": newFirefox}

// A browser does what a user does, and fails its test if it cannot.
type browser struct {
	testing.TB
	tab driver
}

func (b browser) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// eval waits until the page has been drawn, and returns the value of a JavaScript expression, which may use the page's app.
func eval[T any](b browser, expression string) (result T) {
	b.Helper()
	b.must(b.tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => typeof started === 'undefined' ? null : started).then((app) => "+expression+")", &result))
	return result
}

func (b browser) open(page string) {
	b.Helper()
	b.must(b.tab.navigate("file://" + page))
	eval[bool](b, "true")
}

func (b browser) text(id string) string {
	return eval[string](b, fmt.Sprintf("document.getElementById(%q).innerText", id))
}

// view returns the nanoseconds that the timeline shows.
func (b browser) view() (from, length int) {
	_, _ = fmt.Sscan(eval[string](b, "timeline.dataset.view"), &from, &length)
	return from, length - from
}

func (b browser) wantText(id string, texts ...string) {
	b.Helper()
	for _, want := range texts {
		got := b.text(id)
		if !strings.Contains(got, want) {
			b.Fatalf("#%s lacks %q: %s", id, want, got)
		}
	}
}

func writePage(t testing.TB, args ...string) (page string, r testkit.Result) {
	t.Helper()
	page = filepath.Join(t.TempDir(), "page.html")
	return page, testkit.Run(t, testkit.Command(t, gpuspan, append([]string{"report", "--html", page}, args...)...)).Succeeded(t)
}

// want fails unless each JavaScript expression is true.
func (b browser) want(expressions ...string) {
	b.Helper()
	for _, expression := range expressions {
		if !eval[bool](b, "Boolean("+expression+")") {
			b.Fatalf("not so: %s\nThe details say: %s", expression, b.text("details"))
		}
	}
}

type point struct{ X, Y float64 }

// centre scrolls to the element that a JavaScript expression gives, and returns a point in it.
func (b browser) centre(element string) point {
	b.Helper()
	return eval[point](b, `{ const e = `+element+`; e.scrollIntoView({block: "center"}); const r = e.getClientRects()[0]; return {X: r.x + r.width / 2, Y: r.y + r.height / 2} }`)
}

func (b browser) click(element string) {
	b.Helper()
	b.must(b.tab.click(b.centre(element), 1))
}

// withText returns an expression for the first element that matches a selector and has some text.
func withText(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
}

// placeOf returns where the timeline has drawn the item that an expression gives.
func (b browser) placeOf(item string) point {
	b.Helper()
	b.centre("scroller")
	return eval[point](b, `{ const i = `+item+`, {model, canvas} = app, r = timeline.getBoundingClientRect();
		return {X: r.x + canvas.x((model.start[i] + model.end[i]) / 2), Y: r.y + canvas.yOf(model.rowOf(i)) + 8} }`)
}

func (b browser) drag(from point, pixels float64, withShift bool) {
	b.Helper()
	b.must(b.tab.drag(from, pixels, withShift))
}

func (b browser) keys(keys string) {
	b.Helper()
	b.must(b.tab.keys(keys))
}

// search replaces the text in the search box, as pasting does.
func (b browser) search(text string) {
	b.Helper()
	eval[bool](b, "(search.focus(), search.select(), true)")
	b.must(b.tab.paste(text))
}

// table returns the rows of the selection's table whose title has some text, by their last cells.
func (b browser) table(title string) map[string][]string {
	b.Helper()
	return eval[map[string][]string](b, `Object.fromEntries([...`+withText("#selection section > :first-child", title)+`.parentElement.querySelectorAll("tbody tr")]
		.map((row) => [row.lastChild.textContent, [...row.cells].map((cell) => cell.textContent)]))`)
}

// unpackPage returns the JSON that describes a page's timeline, and its encoded items.
func unpackPage(t *testing.T, args ...string) (description, items []byte) {
	var packed struct{ Description, Items []byte }
	page := cli(t, append([]string{"report", "--html", "-o-"}, args...)...).Succeeded(t).Stdout
	must(t, json.Unmarshal([]byte(regexp.MustCompile(`application/json">(.*)</script>`).FindStringSubmatch(page)[1]), &packed))
	return gunzip(t, packed.Description), gunzip(t, packed.Items)
}

// figuresOfPage decodes the timeline's items without a browser.
func figuresOfPage(t *testing.T, args ...string) figures {
	description, items := unpackPage(t, args...)
	var data struct{ Styles []struct{ Name, Kind string } }
	must(t, json.Unmarshal(description, &data))
	next := func(count int64) (numbers []int64) {
		for range count {
			v, n := binary.Varint(items)
			numbers, items = append(numbers, v), items[n:]
		}
		return numbers
	}
	f := newFigures()
	tables := map[string]map[string]figure{
		"kernel": f.Work, "collective": f.Work, "copy": f.Work, "range": f.Ranges, "sync": f.Stalls, "alloc": f.Stalls, "compile": f.Stalls, "launch": f.Untimed,
	}
	for len(items) > 0 {
		head := next(8)
		duration, style, values, busy := head[1], data.Styles[head[3]], next(head[7]/2), int64(0)
		if style.Kind == "range" {
			busy = values[0]
		}
		tally(tables[style.Kind], style.Name, 1, duration, busy)
	}
	return f
}

func gunzip(t *testing.T, packed []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	content, err := io.ReadAll(r)
	must(t, err)
	return content
}
