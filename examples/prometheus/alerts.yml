# Alerts for nodes that are scraped as the job "callengine". The thresholds are starting points.
groups:
  - name: callengine
    rules:
      - alert: CallengineNodeDown
        expr: up{job="callengine"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: CallengineCallsFailing
        expr: |
          sum(increase(callengine_calls_ended_total{reason=~"model_error|internal"}[10m])) > 2
          and
          sum(rate(callengine_calls_ended_total{reason=~"model_error|internal"}[10m])) / sum(rate(callengine_calls_ended_total[10m])) > 0.02
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Over 2% of calls end in an error. Read the model.error events, and the log.

      - alert: CallengineHandoffsFailing
        expr: |
          sum(increase(callengine_handoffs_total{outcome=~"timeout|model_error"}[10m])) > 2
          and
          sum(rate(callengine_handoffs_total{outcome=~"timeout|model_error"}[10m])) / sum(rate(callengine_handoffs_total[10m])) > 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 2% of handoffs fail. The phase in agent.handoff_failed says where.

      - alert: CallengineRedisBehind
        expr: callengine_redis_lag_seconds > 5
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Redis is not taking the writes of {{ $labels.instance }}. Calls go on, but a crash would lose their records."

      - alert: CallengineRedisLostCalls
        expr: increase(callengine_redis_troubles_total{cause=~"evicting|emptied"}[10m]) > 0
        labels: {severity: page}
        annotations:
          summary: "Redis has deleted stored calls ({{ $labels.cause }}). The node's /readyz and its log name the setting."

      - alert: CallengineAudioLate
        expr: rate(callengine_late_frames_total[5m]) > 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} plays audio late. Give it more CPU, or lower --max-calls."

      - alert: CallengineCallsTakenOver
        expr: sum(increase(callengine_calls_resumed_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A node crashed or stood still, and callers rejoined on another. Those who did not are listed as node_lost.

      - alert: CallengineDeadAir
        expr: histogram_quantile(0.95, sum by (le) (rate(callengine_handoff_silence_seconds_bucket[10m]))) > 2
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: One handoff in twenty leaves over 2 s of silence. The timings_ms of agent.handoff say why.

      - alert: CallengineContextFallbacks
        expr: |
          sum by (kind) (rate(callengine_handoff_fallbacks_total[1h]))
          / scalar(sum(rate(callengine_handoffs_total{outcome="completed"}[1h]))) > 0.05
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Over 5% of handoffs have {{ $labels.kind }}, so their targets are not told what the team intends."

      - alert: CallengineModelErrors
        expr: sum by (model) (increase(callengine_model_errors_total[10m])) > 10
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The model {{ $labels.model }} keeps failing, though callers may be spared by its fallback."

      - alert: CallengineRecordingsLost
        expr: increase(callengine_recording_lost_seconds_total[10m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full or slow, and recordings have gaps."
