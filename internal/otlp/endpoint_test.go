package otlp

import (
	"errors"
	"strings"
	"testing"
)

func TestEndpointsAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ endpoint, protocol, env, want string }{
		{"", "", "", "http://localhost:4317 grpc"},
		{"", "HTTP", "", "http://localhost:4318/v1/traces http/protobuf"},
		{"localhost:4317", "", "", "http://localhost:4317 grpc"},
		{"LOCALHOST", "", "", "http://LOCALHOST:4317 grpc"},
		{"localhost/", "http", "", "http://localhost:4318/v1/traces http/protobuf"},
		{"4317", "", "", "http://localhost:4317 grpc"},
		{"http://localhost", "", "", "http://localhost:4317 grpc"},
		{"http://host", "", "", "http://host:80 grpc"},
		{"https://host", "", "", "https://host grpc"},
		{":4317", "", "", "http://localhost:4317 grpc"},
		{"0.0.0.0:4317", "", "", "http://0.0.0.0:4317 grpc"},
		{"grpc://host:4317", "", "", "http://host:4317 grpc"},
		{"HTTP://HOST:1/V1/Traces/", "", "", "http://HOST:1/v1/traces http/protobuf"},
		{"[::1]:4317", "", "", "http://[::1]:4317 grpc"},
		{"collector:4317", "", "", "https://collector:4317 grpc"},
		{"collector:4317", "", "INSECURE=True", "http://collector:4317 grpc"},
		{" HTTP://host:4317/ ", "", "", "http://host:4317 grpc"},
		{"http://host:4318", "", "", "http://host:4318/v1/traces http/protobuf"},
		{"https://host/v1/traces/", "", "", "https://host/v1/traces http/protobuf"},
		{"https://host/custom", "http", "", "https://host/custom http/protobuf"},
		{"", "http", "ENDPOINT=https://host/otlp/", "https://host/otlp/v1/traces http/protobuf"},
		{"", "http", "TRACES_ENDPOINT=https://host/custom", "https://host/custom http/protobuf"},
		{"http://host:1", "", "TRACES_PROTOCOL=http/json", "http://host:1/v1/traces http/json"},
		{"http://flag:1", "grpc", "ENDPOINT=http://variable:1", "http://flag:1 grpc"},
		{"", "", "TRACES_ENDPOINT=http://h/a%2Fb/v1/traces?key=1", "http://h/a%2Fb/v1/traces?key=1 http/protobuf"},
		{"", "", "TRACES_ENDPOINT=http://h:4318", "http://h:4318/ http/protobuf"},
		{"", "", "TRACES_ENDPOINT=http://h/V1/Traces/", "http://h/V1/Traces/ http/protobuf"},
		{"", "", "TRACES_ENDPOINT=http://localhost", "http://localhost:4317 grpc"},
		{"", "http", "ENDPOINT=http://h/a%2Fb?key=1", "http://h/a%2Fb/v1/traces?key=1 http/protobuf"},
		{"http://h:4318?key=1", "", "", "http://h:4318/v1/traces?key=1 http/protobuf"},
		{"collector:4317", "", "INSECURE=yes", "https://collector:4317 grpc"},
		{"http://h:4318", "", "PROTOCOL=http/proto", "http://h:4318/v1/traces http/protobuf"},
	} {
		t.Run("", func(t *testing.T) {
			if c.env != "" {
				setenv(t, envPrefix+c.env)
			}
			got, err := environment{traces, func(error) {}}.resolve(Config{Endpoint: c.endpoint, Protocol: c.protocol})
			if err != nil || got.url.String()+" "+got.protocol != c.want {
				t.Errorf("%+v gave %v, %v", c, got, err)
			}
		})
	}
}

func TestAColonWithoutAPortIsAnError(t *testing.T) {
	for _, endpoint := range []string{"http://host:", "host:", "https://[::1]:/v1/traces", "localhost:", ":"} {
		_, err := environment{traces, func(error) {}}.resolve(Config{Endpoint: endpoint})
		if err == nil || !strings.Contains(err.Error(), "no port follows") || errors.As(err, new(Unusable)) {
			t.Errorf("%s gave %v", endpoint, err)
		}
	}
}
