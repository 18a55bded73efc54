# Ollama thinks, and examples/local hears and speaks. Not run against Ollama.
#
#   OLLAMA_CONTEXT_LENGTH=16384 ollama serve    # the route cannot set it, and a call must fit
#   ollama pull qwen3:8b
#   python examples/local/run.py models
models:
  main:
    provider: cascade
    llm:
      url: http://127.0.0.1:11434/v1
      model: qwen3:8b
      options: {reasoning_effort: none}  # a caller waits while it thinks
    stt: {url: "http://127.0.0.1:8000/v1", model: whisper}
    tts: {url: "http://127.0.0.1:8000/v1", model: piper}

limits: {handoff_timeout: 30s}  # lower it to suit what `callengine check` measures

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
