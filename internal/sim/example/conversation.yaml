# What the scripted model says for team.yaml, one entry for each visit of an
# agent. After changing any words, run render.py.
#
# An agent says its opening, then one answer for each turn of the caller's.
# The last answer is repeated for as long as the caller stays.

- agent: Front desk
  voice: marin
  opening: {clip: desk-greeting, text: "Thanks for calling Northwind. How can I help?"}
  turns:
    - caller: {clip: caller-charge, text: "Hi, I was charged twice for a kettle that I ordered last week."}
      answer: {clip: desk-to-billing, text: "I'm sorry about that. Let me put you through to billing."}
      tool: handoff_to_billing
      arguments: '{"summary": "The caller was charged twice for a kettle ordered last week. Nothing has been checked or refunded yet."}'
  stuck: &stuck {clip: desk-stuck, text: "Sorry, I couldn't put you through. Ask me again, and I'll have another try."}

- agent: Billing
  voice: cedar
  opening: {clip: billing-opening, text: "Billing here. I can see both charges for the kettle. Shall I refund the second one?"}
  turns:
    - caller: {clip: caller-refund, text: "Yes please. How long will that take?"}
      answer: {clip: billing-refund, text: "I have refunded the second charge. You will have it in three working days."}
    - caller: {clip: caller-hours, text: "Thank you. Is the shop open on Saturday?"}
      answer: {clip: billing-to-desk, text: "The front desk will know. One moment."}
      tool: handoff_to_front_desk
      arguments: "{}"
  stuck: {clip: billing-stuck, text: "Sorry, I couldn't put you through. Ask me again, and I'll have another try."}

- agent: Front desk
  voice: marin
  after: Billing
  opening: {clip: desk-hours, text: "Front desk again. Yes, on Saturday we are open from nine to six."}
  turns:
    - caller: {clip: caller-delivery, text: "Great. And when will my order arrive?"}
      answer: {clip: desk-to-deliveries, text: "I'll pass you to deliveries."}
      tool: handoff_to_deliveries
      arguments: "{}"
  stuck: *stuck

- agent: Deliveries
  voice: coral
  opening: {clip: deliveries-opening, text: "Hello, this is deliveries. Your kettle arrives on Friday, and I see that your refund is on its way."}
  turns:
    - caller: {clip: caller-goodbye, text: "Perfect, that's everything. Goodbye."}
      answer: {clip: deliveries-goodbye, text: "Thank you for calling. That is the end of my script, so you can hang up whenever you like."}
