# Gemini Live on Vertex AI. Not run against the service.
#
# A token lasts an hour, so run this on a timer, in this folder:
#   gcloud auth print-access-token > new.token && mv new.token vertex.token
models:
  main:
    provider: gemini
    url: wss://us-central1-aiplatform.googleapis.com
    model: projects/my-project/locations/us-central1/publishers/google/models/gemini-3.8-live
    api_key_file: vertex.token
    auth: bearer

agents:
  - name: Front desk
    voice: Kore
    greeting: Thanks for calling Northwind.
    instructions: You answer the phone for Northwind, a shop. Keep each answer short.
    handoffs:
      - {name: Billing, description: "invoices, refunds and payments", context: summary}
  - name: Billing
    voice: Puck
    instructions: You handle billing for Northwind. Keep each answer short.
