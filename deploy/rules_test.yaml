# Made-up series for rules.yaml, with one value a minute. Each test also lists all the alerts that fire.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a slow rank is named, and explains a starved GPU
    interval: 1m
    input_series:
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+30x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+30x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+54x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+6x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="2", host_name="node2"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="2", host_name="node2"}'
        values: 0+30x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="2", host_name="node2"}'
        values: 0+30x60
      - series: 'gpuspan_step_duration_seconds_sum{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_step_duration_seconds_count{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_gpu_idle_seconds_total{job="train", gpuspan_idle_cause="host", gpuspan_step_phase="steady"}'
        values: 0+24x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="GpuspanSlowRank"}', value: 1}]
    alert_rule_test:
      - eval_time: 5m
        alertname: GpuspanSlowRank
        exp_alerts:
          - exp_labels: {severity: warning, job: train, gpuspan_job_key: a, gpuspan_rank: "1", host_name: node1}
            exp_annotations:
              summary: Rank 1 of train, on node1, works 400ms longer in each step than the other ranks.

  - name: the slower of two ranks is named
    interval: 1m
    input_series:
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+36x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+24x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+54x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+6x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="GpuspanSlowRank"}', value: 1}]

  - name: ranks that differ a little, or in a small part of the step, or that are of other jobs, are not slow
    interval: 1m
    input_series:
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+50x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="0", host_name="node0"}'
        values: 0+10x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+57x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="1", host_name="node1"}'
        values: 0+3x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="a", gpuspan_rank="2", host_name="node2"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="2", host_name="node2"}'
        values: 0+50x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="a", gpuspan_rank="2", host_name="node2"}'
        values: 0+10x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="b", gpuspan_rank="0", host_name="node0"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="b", gpuspan_rank="0", host_name="node0"}'
        values: 0+1x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="b", gpuspan_rank="0", host_name="node0"}'
        values: 0+59x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="b", gpuspan_rank="1", host_name="node1"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="b", gpuspan_rank="1", host_name="node1"}'
        values: 0+5x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="b", gpuspan_rank="1", host_name="node1"}'
        values: 0+55x60
      - series: 'gpuspan_rank_steps_total{job="train", gpuspan_job_key="b", gpuspan_rank="2", host_name="node2"}'
        values: 0+60x60
      - series: 'gpuspan_rank_own_seconds_total{job="train", gpuspan_job_key="b", gpuspan_rank="2", host_name="node2"}'
        values: 0+1x60
      - series: 'gpuspan_rank_waiting_seconds_total{job="train", gpuspan_job_key="b", gpuspan_rank="2", host_name="node2"}'
        values: 0+59x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: a hang is one alert for the job, until it is over
    interval: 1m
    input_series:
      - series: 'gpuspan_hang_seconds{job="train", gpuspan_rank="0"}'
        values: _ 60+60x4 0x5
      - series: 'gpuspan_hang_seconds{job="train", gpuspan_rank="1"}'
        values: _ 60+60x4 0x5
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="GpuspanHang"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples: []
    alert_rule_test:
      - eval_time: 3m
        alertname: GpuspanHang
        exp_alerts:
          - exp_labels: {severity: critical, job: train}
            exp_annotations:
              summary: train has made no progress for 3m 0s. Its spans of the kind hang say where each rank is.

  - name: ranks that wait for a checkpoint do not hang, for half an hour
    interval: 1m
    input_series:
      - series: 'gpuspan_hang_seconds{job="train", gpuspan_rank="1"}'
        values: 60+60x40
      - series: 'gpuspan_silence_seconds{job="train", gpuspan_rank="0", gpuspan_silence_reason="checkpoint"}'
        values: 60+60x40
      - series: 'gpuspan_silence_seconds{job="serve", gpuspan_silence_reason="nothing-unfinished"}'
        values: 60+60x40
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="GpuspanHang"}', value: 1}]

  - name: nor do ranks that wait for an evaluation, but another job's work is no excuse
    interval: 15s
    input_series:
      - series: 'gpuspan_rank_steps_total{job="train", instance="a0", gpuspan_job_id="a", gpuspan_job_key="a", gpuspan_rank="0"}'
        values: 9x160
      - series: 'gpuspan_kernel_duration_seconds_count{job="train", instance="a0", gpuspan_job_id="a"}'
        values: 0+100x160
      - series: 'gpuspan_rank_steps_total{job="train", instance="a1", gpuspan_job_id="a", gpuspan_job_key="a", gpuspan_rank="1"}'
        values: 9x160
      - series: 'gpuspan_hang_seconds{job="train", instance="a1", gpuspan_job_id="a", gpuspan_rank="1"}'
        values: 60+15x160
      - series: 'gpuspan_rank_steps_total{job="train", instance="b1", gpuspan_job_id="b", gpuspan_job_key="b", gpuspan_rank="1"}'
        values: 9x160
      - series: 'gpuspan_kernel_duration_seconds_count{job="train", instance="b1", gpuspan_job_id="b"}'
        values: 100x160
      - series: 'gpuspan_hang_seconds{job="train", instance="b1", gpuspan_job_id="b", gpuspan_rank="1"}'
        values: 60+15x160
    promql_expr_test:
      - expr: count by (alertname, gpuspan_job_id) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{alertname="GpuspanHang", gpuspan_job_id="b"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="GpuspanHang"}', value: 2}]

  - name: a starved GPU
    interval: 1m
    input_series:
      - series: 'gpuspan_step_duration_seconds_sum{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_step_duration_seconds_count{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_gpu_idle_seconds_total{job="train", gpuspan_idle_cause="host", gpuspan_step_phase="steady"}'
        values: 0+30x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="GpuspanStarvedGPU"}', value: 1}]
    alert_rule_test:
      - eval_time: 15m
        alertname: GpuspanStarvedGPU
        exp_alerts:
          - exp_labels: {severity: warning, job: train}
            exp_annotations:
              summary: The GPUs of train wait for the host for 50% of each step.

  - name: idle time outside the steady steps starves nothing
    interval: 1m
    input_series:
      - series: 'gpuspan_step_duration_seconds_sum{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_step_duration_seconds_count{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_gpu_idle_seconds_total{job="train", gpuspan_idle_cause="host", gpuspan_step_phase="steady"}'
        values: 0+6x60
      - series: 'gpuspan_gpu_idle_seconds_total{job="train", gpuspan_idle_cause="host", gpuspan_step_phase="none"}'
        values: 0+40x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: a step that got slower
    interval: 1m
    input_series:
      - series: 'gpuspan_step_duration_seconds_sum{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_step_duration_seconds_count{job="train", gpuspan_step_loop="0"}'
        values: 0+60x60 3640+40x59
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{alertname="GpuspanStepGotSlower"}', value: 1}]
    alert_rule_test:
      - eval_time: 80m
        alertname: GpuspanStepGotSlower
        exp_alerts:
          - exp_labels: {severity: warning, job: train, gpuspan_step_loop: "0"}
            exp_annotations:
              summary: A step of train takes 1.5 times as long as in the hour before.

  - name: a few slow minutes raise nothing
    interval: 1m
    input_series:
      - series: 'gpuspan_step_duration_seconds_sum{job="train", gpuspan_step_loop="0"}'
        values: 0+60x120
      - series: 'gpuspan_step_duration_seconds_count{job="train", gpuspan_step_loop="0"}'
        values: 0+60x60 3620+20x2 3720+60x56
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 75m
        exp_samples: []

  - name: memory that keeps growing
    interval: 1m
    input_series:
      - series: 'gpuspan_memory_usage_bytes{job="train", gpuspan_memory_store="device"}'
        values: 0+10485760x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{alertname="GpuspanMemoryGrowth"}', value: 1}]
    alert_rule_test:
      - eval_time: 50m
        alertname: GpuspanMemoryGrowth
        exp_alerts:
          - exp_labels: {severity: warning, job: train, gpuspan_memory_store: device}
            exp_annotations:
              summary: The device memory of train keeps growing, by 100MiB in ten minutes.

  - name: memory that grows only at first
    interval: 1m
    input_series:
      - series: 'gpuspan_memory_usage_bytes{job="train", gpuspan_memory_store="device"}'
        values: 0+1000000000x12 12000000000x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: lost events
    interval: 1m
    input_series:
      - series: 'gpuspan_events_total{job="train", gpuspan_outcome="exported"}'
        values: 0+1000x30
      - series: 'gpuspan_events_total{job="train", gpuspan_outcome="lost", gpuspan_reason="buffer_full"}'
        values: 0x10 500x20
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{alertname="GpuspanLostEvents"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
    alert_rule_test:
      - eval_time: 12m
        alertname: GpuspanLostEvents
        exp_alerts:
          - exp_labels: {severity: info, job: train, gpuspan_reason: buffer_full}
            exp_annotations:
              summary: gpuspan is losing events of train, for the reason buffer_full.
