# Jaeger on this machine only, with traces in memory.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:JAEGER_OTLP_GRPC:-127.0.0.1:4317}
      http:
        endpoint: ${env:JAEGER_OTLP_HTTP:-127.0.0.1:4318}

exporters:
  jaeger_storage_exporter:
    trace_storage: recent

extensions:
  jaeger_storage:
    backends:
      recent:
        memory:
          max_traces: 100000
  jaeger_query:
    storage:
      traces: recent
    http:
      endpoint: ${env:JAEGER_QUERY_HTTP:-127.0.0.1:16686}
    grpc:
      endpoint: ${env:JAEGER_QUERY_GRPC:-127.0.0.1:16685}
    ui:
      assets_path: "${env:JAEGER_UI:-}"
    max_clock_skew_adjust: ${env:JAEGER_SKEW:-0s}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    logs:
      level: error
    metrics:
      level: none
