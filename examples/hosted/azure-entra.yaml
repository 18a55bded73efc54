# Azure OpenAI, with an Entra token. Not run against the service.
#
# The identity needs the role Cognitive Services User on the resource.
# A token lasts about an hour, so run this on a timer, in this folder:
#   az account get-access-token --scope https://ai.azure.com/.default \
#     --query accessToken --output tsv > new.token && mv new.token entra.token
models:
  main:
    provider: openai
    url: wss://my-resource.openai.azure.com/openai/v1/realtime
    model: my-realtime              # your deployment of gpt-realtime-2.1
    transcription: my-transcriber   # your deployment of gpt-transcribe
    api_key_file: entra.token
    auth: bearer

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
