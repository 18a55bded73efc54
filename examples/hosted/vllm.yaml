# vLLM thinks, and examples/local hears and speaks. Not run against vLLM.
#
#   vllm serve Qwen/Qwen3-8B --port 8001 --enable-auto-tool-choice --tool-call-parser hermes
#   python examples/local/run.py models
models:
  main:
    provider: cascade
    llm:
      url: http://127.0.0.1:8001/v1
      model: Qwen/Qwen3-8B
      options: {chat_template_kwargs: {enable_thinking: false}}  # a caller waits while it thinks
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
