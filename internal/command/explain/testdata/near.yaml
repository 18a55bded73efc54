name: values that nobody needs may be missing
steps:
  - caller: Hello.
  - {agent: Desk, call: {handoff_to_optional: {mood: calm}}}
  - expect: {handoff: {skipped: {order: empty, tier: not_found}}}
  - explain: healthy
---
name: a field that only the caller may fill is meant to be asked again
steps:
  - caller: I agree.
  - {agent: Desk, call: [{save_fields: {consent: agree}}, handoff_to_reconfirm]}
  - expect: {handoff_context_seed: {remainingWaitingFields: [consent]}}
  - explain: healthy
---
name: the summary carried what the tail left out
steps:
  - caller: My order is X90210.
  - caller: Where is it?
  - {agent: Desk, call: {handoff_to_summary: {summary: Order X90210 is late.}}}
  - caller: Yes, X90210.
  - {agent: Orders, call: {save_fields: {order: X90210}}}
  - explain: healthy
---
name: the summary did not
steps:
  - caller: My order is X90210.
  - caller: Where is it?
  - {agent: Desk, call: {handoff_to_summary: {summary: An order is late.}}}
  - caller: It is X90210.
  - {agent: Orders, call: {save_fields: {order: X90210}}}
  - explain: {severity: problem, cause: hidden_by_policy, text: {$contains: the summary does not hold it}}
---
name: a repeated number shows a hidden message, with no fields at all
steps:
  - caller: My order is X90210.
  - {agent: Desk, call: handoff_to_bare}
  - caller: It is about a parcel, number Y11111.
  - explain: healthy
  - caller: I told you, X90210.
  - explain: {severity: problem, cause: hidden_by_policy, line: 8}
---
name: a value that was left behind one hop earlier
steps:
  - caller: My order is X90210.
  - {agent: Desk, call: [{save_fields: {order: X90210}}, handoff_to_relay]}
  - explain: healthy
  - caller: Where is it?
  - {agent: Chat, call: handoff_to_orders}
  - explain: {severity: problem, cause: not_passed, text: {$contains: not passed on through Chat}}
---
name: a return need not bring anything back, and the resumed agent knows its own past
steps:
  - caller: I am customer K55555.
  - caller: About a size.
  - {agent: Desk, call: handoff_to_errand}
  - caller: Large.
  - {agent: Orders, call: [{save_fields: {size: large}}, handoff_to_desk]}
  - caller: Still K55555.
  - explain: {severity: note, cause: not_mapped}
  - explain: healthy
---
name: a condition that cannot be worked out
userdata: {tier: gold}
steps:
  - caller: Hello.
  - {agent: Desk, call: handoff_to_broken}
  - explain: {severity: problem, cause: condition_error, line: 11}
