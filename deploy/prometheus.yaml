# For Prometheus 3 with --web.enable-otlp-receiver. It scrapes nothing.
otlp:
  # The dashboard's names are the ones that this gives: gpuspan_kernel_duration_seconds.
  translation_strategy: UnderscoreEscapingWithSuffixes
  # service.name and service.instance.id become job and instance unasked.
  promote_resource_attributes: [gpuspan.job.id, host.name]

rule_files: [rules.yaml]

storage:
  tsdb:
    # An exported recording keeps the times of its run.
    out_of_order_time_window: 1d
