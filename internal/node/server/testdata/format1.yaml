models: {main: {provider: scripted}}
userdata: {policy: {}, card: {sensitive: true}}
memory: {notes: {owner: Desk, default: none so far}}
agents:
  - name: Desk
    gather: [{name: claim_ref, required: false}]
    handoffs:
      - name: Claims
        description: a claim
        pass: [policy]
        grants: [{path: notes}]
        return: true
        on_return: {map: {policy: claim_ref}}
  - name: Claims
    instructions: "Notes: {{memory.notes}}"
    gather: [policy]
