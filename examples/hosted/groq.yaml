# Groq hears and thinks, with a key in GROQ_API_KEY. Not run against the service.
# Its speech route gives no raw PCM, so OpenAI speaks, with OPENAI_API_KEY.
models:
  main:
    provider: cascade
    stt: {url: "https://api.groq.com/openai/v1", model: whisper-large-v3-turbo, api_key_env: GROQ_API_KEY}
    llm:
      url: https://api.groq.com/openai/v1
      model: openai/gpt-oss-120b
      api_key_env: GROQ_API_KEY
      options: {reasoning_effort: low}  # a caller waits while it reasons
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
