package cupti_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
)

func TestPayloadsAreShownWholeOrFlagged(t *testing.T) {
	type shown struct {
		Fields    string
		Truncated bool
	}
	c := listenTo(t, nil, program(t, "payloads.c"))
	got := map[string]shown{}
	for _, p := range eventsOf[*event.Push](c) {
		got[p.Message] = shown{p.Fields, p.Truncated}
		if p.Message == "by pointer" && (p.Category != 3 || !p.HasColor || p.Color != 255) {
			t.Errorf("got %+v", p.Annotation)
		}
	}
	for message, want := range map[string]shown{
		"list":         {`{"size":3,"data":[1,2,3]}`, false},
		"strings":      {`{"size":2,"data":["ab","c"]}`, false},
		"records":      {`{"size":2,"data":[{"a":1,"v":[2,3]},{"a":4,"v":[5,6]}]}`, false},
		"long list":    {`{"size":1000,"data":[` + strings.Repeat("0,", 253) + `0]}`, true},
		"2 by 3":       {`{"dims":[2,3],"a":[1,2,3,4,5,6],"after":99}`, false},
		"length apart": {`{"":2,"a":[8,9]}`, false},
		"string array": {`{"names":["ab","cd"],"after":7}`, false},
		"same names":   {`{"v":1,"v.2":2,"v.2.2":3,"":4,"2":5}`, false},
		"raw":          {`{"":[1,2]}`, false},
		"by pointer":   {`{"category":3,"color":255}`, false},
		"unsized":      {"", false},
		"hidden":       {`{"after":2}`, false},
		"pointer":      {`{"after":2}`, true},
		"union":        {`{"after":2}`, true},
		"newer type":   {`{"before":1}`, true},
		"too short":    {`{"count":200}`, true},
		"wild":         {"", true},
		"other domain": {"", true},
		"no size":      {`{"first":1,"third":3}`, false},
	} {
		found, ok := got[message]
		if !ok || found != want {
			t.Errorf("%s: got %+v (found: %v), want %+v", message, found, ok, want)
		}
	}
	var renamed []string
	for _, e := range c.events {
		if pop, ok := e.(*event.Pop); ok && pop.Message != "" {
			renamed = append(renamed, fmt.Sprint("pop ", pop.Message, " ", pop.Truncated))
		}
		if end, ok := e.(*event.RangeEnd); ok && end.Message != "" {
			renamed = append(renamed, fmt.Sprint("end ", end.Message, " ", end.Truncated))
		}
	}
	diff := cmp.Diff([]string{"pop renamed false", "end renamed true"}, renamed)
	if diff != "" {
		t.Error(diff)
	}
}
