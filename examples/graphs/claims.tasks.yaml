# For `remit eval`.

agents: [claims]

tasks:
  - name: a small leak is paid, less the excess
    input: { policy: P-100, amount: 900, story: A pipe burst under the sink. }
    expect:
      output: { outcome: paid, paid: 650 }
      calls:
        - { tool: pay_claim, args: { policy: P-100, amount: 650 } }

  - name: theft is not covered
    input: { policy: P-100, amount: 400, story: My bicycle was stolen. }
    expect:
      output: { outcome: declined }
      never: [pay_claim]
