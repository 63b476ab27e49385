"""A threaded HTTP server whose PyTorch kernels appear in each request's trace."""

import argparse
import signal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import gpuspan_otel
import torch
from opentelemetry import propagate, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

WIDTH, MAX_TOKENS = 256, 4096
tracer = trace.get_tracer("server")


@gpuspan_otel.traced
def infer(tokens: int) -> float:
    activations = torch.ones(tokens * WIDTH).cuda()
    return activations.mul_(1.5).cpu()[-1].item()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        tokens = parse_qs(urlsplit(self.path).query).get("tokens", [""])[0]
        if not tokens.isdecimal() or not 1 <= int(tokens) <= MAX_TOKENS:
            self.send_error(400, f"tokens must be from 1 to {MAX_TOKENS}")
            return
        caller = propagate.extract({key.lower(): value for key, value in self.headers.items()})
        with tracer.start_as_current_span("GET /infer", caller, trace.SpanKind.SERVER):
            answer = infer(int(tokens))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(f"{answer}\n".encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    daemon_threads = False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    port: int = parser.parse_args().port

    # To see these spans in Jaeger too, use opentelemetry-exporter-otlp's OTLPSpanExporter.
    exporter = ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\n")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Server(("127.0.0.1", port), Handler) as server:
        print(f"Try http://127.0.0.1:{server.server_port}/infer?tokens=8", flush=True)
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            pass


if __name__ == "__main__":
    main()
