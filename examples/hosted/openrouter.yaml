# All three stages by way of OpenRouter, with a key in OPENROUTER_API_KEY.
# Not run against the service.
models:
  main:
    provider: cascade
    stt: {url: "https://openrouter.ai/api/v1", model: openai/whisper-1, api_key_env: OPENROUTER_API_KEY}
    llm:
      url: https://openrouter.ai/api/v1
      model: anthropic/claude-sonnet-4.6
      api_key_env: OPENROUTER_API_KEY
      options: {provider: {sort: latency}}
    tts: {url: "https://openrouter.ai/api/v1", model: canopylabs/orpheus-3b-0.1-ft, api_key_env: OPENROUTER_API_KEY}

agents:
  - name: Front desk
    voice: tara
    greeting: Thanks for calling Northwind.
    instructions: You answer the phone for Northwind, a shop. Keep each answer short.
    handoffs:
      - {name: Billing, description: "invoices, refunds and payments", context: summary}
  - name: Billing
    voice: leo
    instructions: You handle billing for Northwind. Keep each answer short.
