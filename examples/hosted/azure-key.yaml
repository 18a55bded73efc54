# Azure OpenAI, with a key in AZURE_OPENAI_API_KEY. Not run against the service.
models:
  main:
    provider: openai
    url: wss://my-resource.openai.azure.com/openai/v1/realtime
    model: my-realtime              # your deployment of gpt-realtime-2.1
    transcription: my-transcriber   # your deployment of gpt-transcribe
    api_key_env: AZURE_OPENAI_API_KEY

agents:
  - name: Front desk
    voice: marin
    greeting: Thanks for calling Northwind.
    instructions: You answer the phone for Northwind, a shop. Keep each answer short.
    handoffs:
      - {name: Billing, description: "invoices, refunds and payments", context: summary}
  - name: Billing
    voice: cedar
    instructions: You handle billing for Northwind. Keep each answer short.
