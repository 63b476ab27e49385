package deploy

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type service struct {
	Image       string
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

// compose returns the services as Docker Compose reads them, after its own checks.
func compose(t *testing.T, env ...string) map[string]service {
	t.Helper()
	var project struct{ Services map[string]service }
	r := run(t, append([]string{"GATEWAY_ADDRESS="}, env...), tool(t, "docker-compose"), "--file", deploy+"compose.yaml", "config", "--format=json").Succeeded(t)
	if r.Stderr != "" {
		t.Errorf("Compose warns: %s", r.Stderr)
	}
	decode(t, r.Stdout, &project)
	return project.Services
}

// args returns the service's arguments, with each mount replaced by what it leads to.
func (s service) args(t *testing.T) []string {
	args := slices.Clone(s.Command)
	for _, v := range s.Volumes {
		if v.Type == "volume" {
			v.Source = t.TempDir()
		}
		for i, arg := range args {
			if flag, found := strings.CutSuffix(arg, "="+v.Target); found {
				args[i] = flag + "=" + v.Source
			}
		}
	}
	return args
}

func TestComposeMountsFilesThatExist(t *testing.T) {
	for name, s := range compose(t) {
		for _, v := range s.Volumes {
			if _, err := os.Stat(v.Source); v.Type == "bind" && err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestComposeOpensOnlyTheGatewayAndOnlyWhenAsked(t *testing.T) {
	for address, want := range map[string][]string{"": nil, "0.0.0.0": {"gateway", "gateway"}} {
		var open []string
		for name, s := range compose(t, "GATEWAY_ADDRESS="+address) {
			for _, port := range s.Ports {
				if port.HostIP != "127.0.0.1" {
					open = append(open, name)
				}
			}
		}
		if !slices.Equal(open, want) {
			t.Errorf("with GATEWAY_ADDRESS=%s, other hosts reach ports of %q", address, open)
		}
	}
}

func TestComposeNamesTheVersionsThatAreTested(t *testing.T) {
	services := compose(t)
	find := func(pattern, text string) string {
		return append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "unknown")[1]
	}
	for name, version := range map[string]string{
		"gateway": find(`/otelcol v(\S+)`, read(t, root+"tools/collector/go.mod")),
		"jaeger":  find(`jaegertracing/jaeger:(\S+)`, read(t, root+"tools/jaeger")),
	} {
		image := services[name].Image
		if !strings.HasSuffix(image, ":"+version) {
			t.Errorf("the image is %s, but the version in tools/ is %s", image, version)
		}
	}
}
