package job

import (
	"slices"
	"testing"
)

func TestResourceAttributesSurviveBadEntries(t *testing.T) {
	t.Setenv("OTEL_SERVICE_NAME", "")
	for value, malformed := range map[string]bool{
		",team=ml": false, "team=ml,": false, "team = m%6C , ,": false, "service.name=,team=ml": false,
		"junk,team=ml": true, "team=ml,=x": true,
	} {
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", value)
		got, err := Overrides(Names{})
		if !slices.Equal(got, []Attribute{{"team", "ml"}}) || (err != nil) != malformed {
			t.Errorf("%q gave %v and %v", value, got, err)
		}
	}
}
