# Mistral hears and thinks, with a key in MISTRAL_API_KEY. Not run against the service.
# OpenAI speaks, with OPENAI_API_KEY.
models:
  main:
    provider: cascade
    stt:
      url: https://api.mistral.ai/v1
      model: voxtral-mini-latest
      api_key_env: MISTRAL_API_KEY
    llm: {url: "https://api.mistral.ai/v1", model: mistral-small-latest, api_key_env: MISTRAL_API_KEY}
    tts: reader
  reader: {provider: openai, model: gpt-realtime-2.1-mini}

agents:
  - name: Front desk
    model: main
    voice: marin
    greeting: Thanks for calling Northwind.
    instructions: You answer the phone for Northwind, a shop. Keep each answer short.
    handoffs:
      - {name: Billing, description: "invoices, refunds and payments", context: summary}
  - name: Billing
    model: main
    voice: cedar
    instructions: You handle billing for Northwind. Keep each answer short.
