entry: Front desk
vars: {company: Northwind Café, crm: "https://crm.example.com"}
models:
  main:
    provider: openai
    fallback: spare
  spare:
    provider: openai
    model: gpt-realtime-2.1-mini
    url: wss://proxy.example.com/v1/realtime
    api_key_env: SPARE_KEY
limits: {max_handoffs: 10, handoff_timeout: 3s}
userdata: {account_id: {readonly: true}, card: {sensitive: true}}
memory: {claim_notes: {owner: Front desk, default: ""}}
on_failure:
  - http: {url: "{{vars.crm}}/outages", body: {call: "{{system_vars.session_id}}"}}
  - hang_up: true
agents:
  - name: Front desk
    model: main
    voice: marin
    language: en
    instructions: |
      You answer the phone for {{vars.company}}.
      The caller is {{userdata.name}}.
    greeting: Thanks for calling {{vars.company}}.
    knowledge: [faq.md]
    gather:
      - {name: policy_number, description: the policy number, pattern: '^[A-Z]{2}\d+$'}
      - {name: claim_ref, required: false}
    tools:
      - name: lookup_account
        description: Find the caller's account.
        parameters: {type: object, properties: {id: {type: string}}, required: [id]}
        operations:
          - http:
              url: "{{vars.crm}}/accounts/{{args.id}}"
              headers: {Authorization: "Bearer {{env.CRM_TOKEN}}"}
          - set: {userdata.tier: "{{result.tier}}", userdata.lookups: {expr: userdata.lookups + 1}}
          - when: result.overdue
            handoff: {name: Billing, context: summary, summary: "Account {{args.id}} is overdue."}
        reply: {tier: "{{result.tier}}"}
    handoffs:
      - name: Billing
        description: invoices, refunds and payments
        context: summary
        message: Let me put you through to billing.
      - name: Claims
        description: a new or open claim
        when: fields.policy_number != nil
        pass: [policy_number, request]
        infer: [incident]
        set: {priority: "{{userdata.tier}}"}
        grants: [{path: claim_notes, access: read}]
        return: true
        on_return: {map: {claim_id: claim_ref}, set: {userdata.claimed: true}, clear: [policy_number]}
  - name: Billing
    model: main
    voice: {main: cedar, spare: ash}
    instructions: You handle billing. The caller's tier is {{userdata.tier}}.
    handoffs:
      - {name: Front desk, description: anything that is not about billing, context: none, recent_turns: 2}
  - name: Claims
    model: spare
    private: true
    instructions: You take claims. Notes so far are {{memory.claim_notes}}.
    gather:
      - {name: policy_number}
      - {name: incident, enum: [theft, crash]}
      - {name: request}
      - {name: priority}
      - {name: claim_id}
      - {name: consent, type: boolean, satisfied_by: [caller]}
