# Claims adjudication. `remit example` serves its tools and a scripted model on port 9000.

scopes:
  - name: claims
    members:
      - { who: user:alice, roles: [member] }
      - { who: user:fran, roles: [member, approver] }

models:
  - { name: default, base_url: "http://127.0.0.1:9000/v1", model: scripted }

tools:
  - name: find_policy
    http: { url: "http://127.0.0.1:9000/tools/find_policy" }
    effect: read
    source: claims
  - name: score_fraud
    http: { url: "http://127.0.0.1:9000/tools/score_fraud" }
    effect: read
    source: claims
  - name: pay_claim
    http: { url: "http://127.0.0.1:9000/tools/pay_claim" }
    effect: write
    retry: keyed
    source: claims
    input:
      type: object
      properties: { policy: { type: string }, amount: { type: number } }
      required: [policy, amount]

policies:
  # Only the graph pays, and it says when a person must agree.
  - name: claims
    cedar: |
      permit (principal in Members::"claims", action == Action::"tool:pay_claim", resource)
      when { context.agent == "claims" };

agents:
  - name: claims
    scope: claims
    engine: graph
    graph:
      state:
        claim:
          type: object
          properties: { policy: { type: string }, amount: { type: number, minimum: 0 }, story: { type: string } }
          required: [policy, amount, story]
        cover:
          type: object
          properties: { active: { type: boolean }, perils: { type: array }, excess: { type: number } }
        peril: { type: string }
        risk: { type: number, default: 1 }
        payable: { type: number, default: 0 }
        outcome: { enum: [paid, declined] }

      nodes:
        - name: intake
          label: Take in the claim
          context: input
          writes: { claim: result }
          next: [cover, classify, fraud]

        - name: cover
          label: Look up the policy
          reads: [claim]
          tool: { name: find_policy, args: { policy: claim.policy } }
          retry: 2
          writes: { cover: result }
          next: assess

        - name: classify
          label: Say what happened
          reads: [claim]
          agent:
            instructions: Name the peril that the claimant's story describes.
            output:
              type: object
              properties: { peril: { enum: [water, fire, theft, other] } }
              required: [peril]
          writes: { peril: result.peril }
          next: assess

        # With no score, the risk stays at 1, and a handler decides.
        - name: fraud
          label: Check for fraud
          reads: [claim]
          tool: { name: score_fraud, args: { policy: claim.policy } }
          writes: { risk: result.risk }
          next: assess
          on_error: assess

        - name: assess
          label: Work out what is due
          reads: [claim, cover, peril, risk]
          writes:
            payable: "cover.active && peril in cover.perils ? math.greatest(claim.amount - cover.excess, 0.0) : 0.0"
          routes:
            - { when: payable == 0, to: decline, label: nothing is due }
            - { when: payable > 2000 || risk > 0.5, to: review, label: "over 2,000, or suspect" }
          next: pay

        - name: review
          label: A handler reviews it
          reads: [claim, peril, risk, payable]
          approval: { question: "Pay this claim?", approvers: claims, timeout_seconds: 259200, on_reject: decline }
          next: pay

        - name: pay
          label: Pay the claimant
          reads: [claim, payable]
          tool: { name: pay_claim, args: { policy: claim.policy, amount: payable } }
          writes: { outcome: "'paid'" }

        - name: decline
          label: Decline the claim
          writes: { outcome: "'declined'", payable: 0 }

      output: { outcome: outcome, peril: peril, paid: payable }
