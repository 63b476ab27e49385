package test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var (
	screenshot = flag.String("screenshot", "", "keep the picture that the manual has in this `file`")
	pictures   = flag.String("pictures", "", "take pictures of these `pages`, separated by commas; each may end in a #fragment")
)

func (b browser) keepPicture(path string, action chromedp.Action[[]byte]) {
	eval[bool](b, "true")
	picture, err := chromedp.Run(b.tab.(chromium).ctx, action)
	if err := errors.Join(err, os.WriteFile(path, picture, 0o600)); err != nil {
		b.Fatal(err)
	}
}

// keepManualsPicture shows the page of a real run as it opens.
func keepManualsPicture(t *testing.T) {
	b := browser{t, newChromium(t)}
	page, _ := writePage(t, "testdata/stacks/loop-decoding-loader.gpuspan")
	b.must(b.tab.resize(1280, 900))
	b.open(page)
	b.keepPicture(*screenshot, chromedp.CaptureScreenshot())
}

// keepPictures writes four pictures beside each page: wide and narrow, in light and in dark.
func keepPictures(t *testing.T) {
	b := browser{t, newChromium(t)}
	for i, page := range strings.Split(*pictures, ",") {
		path, _, _ := strings.Cut(page, "#")
		for _, width := range []int64{1280, 640} {
			for _, scheme := range []string{"light", "dark"} {
				media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
				if _, err := chromedp.Call(b.tab.(chromium).ctx, emulation.SetEmulatedMedia, media); err != nil {
					b.Fatal(err)
				}
				b.must(errors.Join(b.tab.navigate("about:blank"), b.tab.resize(width, 800)))
				b.open(page)
				eval[bool](b, "(scrollTo(0, 0), true)")
				b.keepPicture(filepath.Join(filepath.Dir(path), fmt.Sprintf("%d-%d-%s.png", i, width, scheme)), chromedp.FullScreenshot(100))
			}
		}
	}
}
