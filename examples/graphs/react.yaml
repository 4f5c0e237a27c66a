# The ReAct loop, as a graph. It uses the model and the tools of ../acme/manifest.yaml, so apply that first.

agents:
  - name: looper
    engine: graph
    instructions: You settle invoices.
    tools: [find_invoice, pay_invoice]
    graph:
      state:
        calls: { type: integer }
        answer: { type: string }

      nodes:
        - name: think
          label: Think
          agent: { converse: true }
          writes: { calls: result.calls, answer: text }
          max_visits: 50
          routes:
            - { when: calls > 0, to: act, label: it asks for tools }

        - name: act
          label: Act
          tool: { asked_for: true }
          next: think

      output: answer
