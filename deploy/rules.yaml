# Prometheus's rules and alerts for gpuspan's metrics. docs/ranks.md explains them.
#
# A job is a service (the label job) and a gpuspan_job_id. Among ranks, gpuspan_job_key also tells apart
# the jobs that have no id. rules_test.yaml tests this file:
#
#   promtool test rules deploy/rules_test.yaml
groups:
  - name: gpuspan
    interval: 30s
    rules:
      - record: rank:gpuspan_own_seconds:per_step
        expr: |
          sum by (job, gpuspan_job_id, gpuspan_job_key, gpuspan_rank, host_name) (rate(gpuspan_rank_own_seconds_total[5m]))
          / (sum by (job, gpuspan_job_id, gpuspan_job_key, gpuspan_rank, host_name) (rate(gpuspan_rank_steps_total[5m])) > 0)
      - record: rank:gpuspan_waiting_seconds:per_step
        expr: |
          sum by (job, gpuspan_job_id, gpuspan_job_key, gpuspan_rank, host_name) (rate(gpuspan_rank_waiting_seconds_total[5m]))
          / (sum by (job, gpuspan_job_id, gpuspan_job_key, gpuspan_rank, host_name) (rate(gpuspan_rank_steps_total[5m])) > 0)
      # A usual rank's. This is a little below the median, so that the slower of two ranks stands out.
      - record: job:gpuspan_own_seconds:per_step
        expr: quantile by (job, gpuspan_job_id, gpuspan_job_key) (0.4, rank:gpuspan_own_seconds:per_step)
      # How much longer than that a slow rank works in each step: at least a fifth, and a tenth of the step.
      - record: rank:gpuspan_excess_seconds:per_step
        expr: |
          (rank:gpuspan_own_seconds:per_step - on (job, gpuspan_job_id, gpuspan_job_key) group_left job:gpuspan_own_seconds:per_step)
          > 0.1 * (rank:gpuspan_own_seconds:per_step + rank:gpuspan_waiting_seconds:per_step)
          > on (job, gpuspan_job_id, gpuspan_job_key) group_left 0.2 * job:gpuspan_own_seconds:per_step
      - record: loop:gpuspan_step_seconds:mean5m
        expr: |
          sum by (job, gpuspan_job_id, gpuspan_step_loop) (rate(gpuspan_step_duration_seconds_sum[5m]))
          / (sum by (job, gpuspan_job_id, gpuspan_step_loop) (rate(gpuspan_step_duration_seconds_count[5m])) > 0)
      # The least that is in use, which the rise and fall within a step does not move.
      - record: store:gpuspan_memory_bytes:min10m
        expr: min_over_time(gpuspan_memory_usage_bytes{gpuspan_memory_incomplete=""}[10m])
      # The agents of each job of several ranks, and those of the jobs in which some rank still runs kernels.
      - record: instance:gpuspan_job:member
        expr: group by (job, instance, gpuspan_job_key) (gpuspan_rank_steps_total{gpuspan_job_key!=""})
      - record: instance:gpuspan_job:working
        expr: |
          instance:gpuspan_job:member and on (job, gpuspan_job_key) (
            instance:gpuspan_job:member and on (job, instance) rate(gpuspan_kernel_duration_seconds_count[1m]) > 0
          )

      - alert: GpuspanSlowRank
        expr: rank:gpuspan_excess_seconds:per_step
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            Rank {{ $labels.gpuspan_rank }} of {{ $labels.job }}, on {{ $labels.host_name }}, works
            {{ $value | humanizeDuration }} longer in each step than the other ranks.

      # One stuck rank makes all hang, so this is one alert for the job. While a rank writes a checkpoint, loads code
      # or runs kernels, as in an evaluation, the others may only be waiting for it. That excuse lasts for half an hour.
      - alert: GpuspanHang
        expr: |
          max by (job, gpuspan_job_id) (
            gpuspan_hang_seconds unless (gpuspan_hang_seconds < 1800 and on (job, instance) instance:gpuspan_job:working)
          ) > 0
          unless on (job, gpuspan_job_id) (0 < gpuspan_silence_seconds{gpuspan_silence_reason=~"checkpoint|loading"} < 1800)
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.job }} has made no progress for {{ $value | humanizeDuration }}. Its spans of the kind hang say where each rank is.

      # A slow rank explains the next two, and has an alert of its own.
      - alert: GpuspanStarvedGPU
        expr: |
          sum by (job, gpuspan_job_id) (rate(gpuspan_gpu_idle_seconds_total{gpuspan_idle_cause="host", gpuspan_step_phase="steady"}[5m]))
          / sum by (job, gpuspan_job_id) (rate(gpuspan_step_duration_seconds_sum[5m])) > 0.2
          unless on (job, gpuspan_job_id) rank:gpuspan_excess_seconds:per_step
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            The GPUs of {{ $labels.job }} wait for the host for {{ $value | humanizePercentage }} of each step.

      - alert: GpuspanStepGotSlower
        expr: |
          loop:gpuspan_step_seconds:mean5m / quantile_over_time(0.5, loop:gpuspan_step_seconds:mean5m[1h] offset 15m) > 1.2
          unless on (job, gpuspan_job_id) rank:gpuspan_excess_seconds:per_step
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            A step of {{ $labels.job }} takes {{ $value | printf "%.1f" }} times as long as in the hour before.

      # Growth by 16 MiB in each of three periods in a row is neither a warm-up nor one large batch.
      - alert: GpuspanMemoryGrowth
        expr: |
          max by (job, gpuspan_job_id, gpuspan_memory_store) (
            store:gpuspan_memory_bytes:min10m - store:gpuspan_memory_bytes:min10m offset 10m > 16 * 2^20
            and store:gpuspan_memory_bytes:min10m offset 10m - store:gpuspan_memory_bytes:min10m offset 20m > 16 * 2^20
            and store:gpuspan_memory_bytes:min10m offset 20m - store:gpuspan_memory_bytes:min10m offset 30m > 16 * 2^20
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            The {{ $labels.gpuspan_memory_store }} memory of {{ $labels.job }} keeps growing, by {{ $value | humanize1024 }}B in ten minutes.

      - alert: GpuspanLostEvents
        expr: sum by (job, gpuspan_job_id, gpuspan_reason) (increase(gpuspan_events_total{gpuspan_outcome="lost"}[5m])) > 0
        labels:
          severity: info
        annotations:
          summary: >-
            gpuspan is losing events of {{ $labels.job }}, for the reason {{ $labels.gpuspan_reason }}.
