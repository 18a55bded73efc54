# Grok's voice API, with a key in XAI_API_KEY. Not run against the service.
models:
  main: {provider: xai, model: grok-voice-latest}

agents:
  - name: Front desk
    voice: eve
    greeting: Thanks for calling Northwind.
    instructions: You answer the phone for Northwind, a shop. Keep each answer short.
    handoffs:
      - {name: Billing, description: "invoices, refunds and payments", context: summary}
  - name: Billing
    voice: rex
    instructions: You handle billing for Northwind. Keep each answer short.
