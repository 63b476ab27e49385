GO ?= go
CORE := $(wildcard internal/capture/core/*.c internal/capture/core/*.h) internal/capture/core/library.flags
STRICT := -Wall -Wextra -Werror
# Every C, C++ and CUDA file, tests too.
NATIVE = $(shell git ls-files --cached --others --exclude-standard '*.c' '*.h' '*.cc' '*.cu')
PYTHON_FILES = $(shell git ls-files --cached --others --exclude-standard '*.py')
SHELL_FILES = $(shell git grep --untracked -lE '^.!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.go' ':!*.md')
# These must build without a C compiler.
PURE_GO := ./cupti/event ./internal/capture/shm ./internal/recording ./internal/correlate/... ./internal/pipeline \
	./internal/stats ./internal/analysis ./internal/output/...
# These start no goroutine, so the race detector would only make their tests ten times as slow.
SEQUENTIAL := ./internal/correlate/... ./internal/analysis/... ./internal/stats ./internal/policy ./internal/output/otlp/shape

.PHONY: build dist demo test test-binary test-packages gpu-suite cupti-releases test-gpu bench jaeger lint lint-scripts clean

# The binary holds the injected library, so it needs no compiler where it runs.
build: internal/capture/core/libgpuspan.so
	$(GO) build -tags prebuilt -trimpath -ldflags='-s -w' -o bin/gpuspan ./cmd/gpuspan

internal/capture/core/libgpuspan.so: $(CORE)
	$(CC) @internal/capture/core/library.flags -o $@ $(filter %.c,$^) -ldl

dist:
	tools/dist dist

# It needs no GPU, since it reports on a recording.
demo: DEMO := test/testdata/stacks/loop-decoding-loader.gpuspan
demo: build
	@echo "This is a recording of test/gpu/programs/loops/decoding_loader.py, a PyTorch loop that was"
	@echo "written to have a slow loader. It was made on an H100, and is analysed here and now:"
	@echo
	@bin/gpuspan report $(DEMO) | sed '/^Lines of code/,$$d'
	@echo "Line 21 is:"
	@grep guilty test/gpu/programs/loops/decoding_loader.py
	@echo
	@bin/gpuspan report --html --output bin/demo.html $(DEMO)

# The two halves take about equally long, and run side by side.
test:
	$(MAKE) --no-print-directory -j2 test-binary test-packages

# The tests under test/ run a gpuspan that is built apart, so the race detector would check only their own code.
test-binary:
	$(GO) test -count=1 -p 1 -timeout 9m ./test ./test/deploy

test-packages:
	$(GO) test -race -count=1 -p 1 $(filter-out $(shell $(GO) list $(SEQUENTIAL) ./test/...),$(shell $(GO) list ./...))
	$(GO) test -count=1 -p 1 $(SEQUENTIAL) ./test/install

# Copy bin/ to a machine with a GPU, nvcc and PyTorch, and run bin/gpu.test or bin/bench there.
gpu-suite: build
	$(GO) test -c -tags gpu -trimpath -ldflags='-s -w' -o bin/gpu.test ./test/gpu
	$(GO) build -trimpath -ldflags='-s -w' -o bin/ ./bench ./examples/vectoradd ./examples/service

cupti-releases:
	for folder in "$$(tools/install cupti)"/cupti-*; do \
		mkdir -p "bin/cupti/$${folder##*-}" && cp -L "$$folder"/lib/libcupti.so.?? "bin/cupti/$${folder##*-}" || exit; done

test-gpu: gpu-suite cupti-releases
	bin/gpu.test -test.v

bench: gpu-suite
	bin/bench

jaeger:
	tools/jaeger

lint: lint-scripts
	$(GO) vet -tags gpu ./...
	CGO_ENABLED=0 $(GO) build $(PURE_GO)
	$(GO) run ./internal/eventcheck
	cd internal/capture/shm && $(GO) run generate_layout.go -check
	$(CC) @internal/capture/core/library.flags $(STRICT) -o /dev/null internal/capture/core/*.c -ldl
	for file in internal/*/*.c internal/device/*/*.c examples/internal/*/*.c; do $(CC) -std=gnu11 -O2 $(STRICT) -c -o /dev/null $$file || exit; done
	tools=$$(tools/install lint) && \
		"$$tools/lint/bin/clang-format" --dry-run --Werror $(NATIVE) && \
		"$$tools/lint/bin/golangci-lint" run --build-tags gpu && \
		cd tools/collector && "$$tools/lint/bin/golangci-lint" run

# Lints the Python, the shell scripts, the workflows, and the page's JavaScript and CSS. conda's tsc needs CONDA_PREFIX.
lint-scripts:
	tools=$$(tools/install lint-scripts)/lint-scripts && export PATH="$$tools/bin:$$PATH" && \
		ruff check $(PYTHON_FILES) && \
		ruff format --check $(PYTHON_FILES) && \
		mypy --config-file python/pyproject.toml python/gpuspan python/gpuspan_otel && \
		shellcheck $(SHELL_FILES) && \
		"$$tools/../actionlint/bin/actionlint" .github/workflows/*.yml && \
		cd internal/output/page && biome check --error-on-warnings && CONDA_PREFIX="$$tools" tsc

clean:
	rm -rf bin dist internal/capture/core/libgpuspan.so
