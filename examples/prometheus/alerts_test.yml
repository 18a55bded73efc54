# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy node with one failed handoff raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="callengine"}', values: 1+0x90}
      - {series: 'callengine_calls_ended_total{reason="caller_hangup"}', values: 0+10x90}
      - {series: 'callengine_calls_ended_total{reason="model_error"}', values: 0+0x90}
      - {series: 'callengine_handoffs_total{outcome="completed"}', values: 0+1x90}
      - {series: 'callengine_handoffs_total{outcome="timeout"}', values: 0+0x85 1+0x4}
      - {series: 'callengine_handoff_fallbacks_total{kind="summary_fallback"}', values: 0+0x90}
      - {series: callengine_redis_lag_seconds, values: 0+0x90}
      - {series: callengine_calls_resumed_total, values: 0+0x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}
  - name: a node with every trouble raises every alert
    interval: 1m
    input_series:
      - {series: 'up{job="callengine"}', values: 0+0x90}
      - {series: 'callengine_calls_ended_total{reason="caller_hangup"}', values: 0+10x90}
      - {series: 'callengine_calls_ended_total{reason="model_error"}', values: 0+1x90}
      - {series: 'callengine_handoffs_total{outcome="completed"}', values: 0+10x90}
      - {series: 'callengine_handoffs_total{outcome="timeout"}', values: 0+1x90}
      - {series: 'callengine_handoff_fallbacks_total{kind="summary_fallback"}', values: 0+1x90}
      - {series: 'callengine_handoff_silence_seconds_bucket{le="2"}', values: 0+8x90}
      - {series: 'callengine_handoff_silence_seconds_bucket{le="3"}', values: 0+10x90}
      - {series: 'callengine_handoff_silence_seconds_bucket{le="+Inf"}', values: 0+10x90}
      - {series: 'callengine_model_errors_total{model="main"}', values: 0+5x90}
      - {series: callengine_redis_lag_seconds, values: 30+0x90}
      - {series: 'callengine_redis_troubles_total{cause="evicting"}', values: 0+0x85 1+0x4}
      - {series: callengine_calls_resumed_total, values: 0+0x85 1+0x4}
      - {series: callengine_late_frames_total, values: 0+600x90}
      - {series: callengine_recording_lost_seconds_total, values: 0+60x90}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: [{labels: '{}', value: 11}]
