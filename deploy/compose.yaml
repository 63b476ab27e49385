# The gateway, Jaeger, Prometheus and Grafana:
#
#   docker compose --file deploy/compose.yaml up --detach
#
# Every port is for this machine alone. GATEWAY_ADDRESS=0.0.0.0 opens the gateway to other hosts.
name: gpuspan

services:
  gateway:
    image: otel/opentelemetry-collector:0.165.0
    command: [--config=/etc/gateway.yaml]
    environment:
      JAEGER_ENDPOINT: jaeger:4317
      PROMETHEUS_URL: http://prometheus:9090
    volumes:
      - ./gateway.yaml:/etc/gateway.yaml:ro
    ports:
      - ${GATEWAY_ADDRESS:-127.0.0.1}:4317:4317
      - ${GATEWAY_ADDRESS:-127.0.0.1}:4318:4318
    depends_on: [jaeger, prometheus]

  # It keeps the latest 100,000 traces, in memory.
  jaeger:
    image: jaegertracing/jaeger:2.12.0
    ports:
      - 127.0.0.1:16686:16686

  prometheus:
    image: prom/prometheus:v3.13.7
    command:
      - --config.file=/etc/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
      # Without a zero at a run's start, rate() misses all that its first report counted.
      - --enable-feature=created-timestamp-zero-ingestion,exemplar-storage
    volumes:
      - ./prometheus.yaml:/etc/prometheus.yaml:ro
      - ./rules.yaml:/etc/rules.yaml:ro
      - metrics:/prometheus
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/gpuspan.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/gpuspan.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/gpuspan.yaml:ro
      - ./grafana/gpuspan.json:/etc/dashboards/gpuspan.json:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]

volumes:
  metrics:
