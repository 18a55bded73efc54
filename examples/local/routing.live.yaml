# python examples/local/run.py test --live examples/local/routing.live.yaml
name: a double charge goes to Billing
steps:
  - caller: I was charged twice and I want a refund.
  - {agent: Front desk, call: {handoff_to_billing: {summary: The caller was charged twice and wants a refund.}}}
  - {agent: Billing, say: I can refund that.}
  - expect: {agent.handoff: {to_name: Billing}}
  - knows: {Billing: charged twice}
  - judge: Does the caller ask for a refund?
