version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    # Imports point one way, along the data. Each rule names one package, and the only folders that
    # may import it. Tests may import anything.
    depguard:
      rules:
        cupti:
          files:
            - "!$test"
            - "!${base-path}/internal/device/**"
            - "!${base-path}/agent/**"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/internal/doctor/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/cupti$
              desc: it needs cgo; the events are in cupti/event
        capture-core:
          files:
            - "!$test"
            - "!${base-path}/cupti/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/capture/core
              desc: only the Listener starts capture
        capture-shm:
          files:
            - "!$test"
            - "!${base-path}/cupti/**"
            - "!${base-path}/internal/capture/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/capture/shm
              desc: only the Listener reads shared memory
        device:
          files:
            - "!$test"
            - "!${base-path}/internal/device/**"
            - "!${base-path}/internal/doctor/**"
            - "!${base-path}/cmd/**"
            - "!${base-path}/internal/session/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/device
              desc: it needs cgo; its measurements are events
        recording:
          files:
            - "!$test"
            - "!${base-path}/internal/pipeline/**"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/cmd/**"
            - "!${base-path}/agent/**"
            - "!${base-path}/bench/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/recording
              desc: later stages take events or traces, and not files
        model:
          files:
            - "!$test"
            - "!${base-path}/internal/correlate/**"
            - "!${base-path}/internal/policy/**"
            - "!${base-path}/internal/control/**"
            - "!${base-path}/internal/stats/**"
            - "!${base-path}/internal/analysis/**"
            - "!${base-path}/internal/output/**"
            - "!${base-path}/internal/pipeline/**"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/cmd/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/model
              desc: capture and recordings know only events
        policy:
          files:
            - "!$test"
            - "!${base-path}/internal/correlate/**"
            - "!${base-path}/internal/session/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/policy
              desc: later stages read its results in the model
        correlate:
          files:
            - "!$test"
            - "!${base-path}/internal/correlate/**"
            - "!${base-path}/internal/pipeline/**"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/cmd/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/correlate
              desc: later stages read the model
        stats:
          files:
            - "!$test"
            - "!${base-path}/internal/analysis/**"
            - "!${base-path}/internal/output/**"
            - "!${base-path}/internal/pipeline/**"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/cmd/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/stats
              desc: it comes after correlation
        analysis:
          files:
            - "!$test"
            - "!${base-path}/internal/analysis/**"
            - "!${base-path}/internal/output/**"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/cmd/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/analysis
              desc: it comes after stats
        output:
          files:
            - "!$test"
            - "!${base-path}/internal/output/**"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/cmd/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/output
              desc: outputs are the last stage
        pipeline:
          files:
            - "!$test"
            - "!${base-path}/internal/session/**"
            - "!${base-path}/cmd/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/pipeline
              desc: a stage must not know what drives it
        session:
          files:
            - "!$test"
            - "!${base-path}/internal/supervise/**"
            - "!${base-path}/cmd/**"
            - "!${base-path}/agent/**"
          deny:
            - pkg: github.com/gpuspan/gpuspan/internal/session
              desc: a stage must not know how it is wired
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gpuspan/gpuspan]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
