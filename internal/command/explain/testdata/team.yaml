agents:
  - name: Desk
    gather: [{name: order, required: false}, {name: consent, required: false}]
    handoffs:
      - {name: optional, agent: Chat, description: x, pass: [order, tier, request], infer: [mood]}
      - {name: reconfirm, agent: Pay, description: x}
      - {name: summary, agent: Orders, description: x, context: summary, recent_turns: 1}
      - {name: bare, agent: Chat, description: x, context: none}
      - {name: relay, agent: Chat, description: x}
      - {name: errand, agent: Orders, description: x, return: true, context: none, recent_turns: 1}
      - {name: broken, agent: Chat, description: x, when: userdata.tier / 2 > 1}
  - name: Chat
    handoffs: [{name: Orders, description: x}]
  - name: Pay
    gather: [{name: consent, satisfied_by: [caller]}]
  - name: Orders
    gather: [order, {name: size, required: false}]
