# Trade reconciliation. `remit example` serves its tools and a scripted model on port 9000. It needs a sandbox with Python 3.

scopes:
  - name: trading
    members:
      - { who: user:alice, roles: [member] }
      - { who: user:fran, roles: [member, approver] }

models:
  - { name: default, base_url: "http://127.0.0.1:9000/v1", model: scripted }

tools:
  - name: list_trades
    http: { url: "http://127.0.0.1:9000/tools/list_trades" }
    effect: read
    source: trading
  - name: post_adjustment
    http: { url: "http://127.0.0.1:9000/tools/post_adjustment" }
    effect: write
    retry: keyed
    source: trading

policies:
  - name: reconciliation
    cedar: |
      permit (principal in Members::"trading", action == Action::"tool:post_adjustment", resource)
      when { context.agent == "reconciliation" };

agents:
  - name: reconciliation
    scope: trading
    engine: graph
    graph:
      state:
        day: { type: string, pattern: "^\\d{4}-\\d\\d-\\d\\d$" }
        ours: { type: array }
        theirs: { type: array }
        breaks: { type: array }
        notes: { type: array }
        causes: { type: object, reducer: merge }
        posted: { type: integer, reducer: sum }

      nodes:
        - name: intake
          label: Take the day
          context: input
          writes: { day: text }
          next: [ledger, custodian, notes]

        - name: ledger
          label: Load our trades
          reads: [day]
          tool: { name: list_trades, args: { day: day, book: "'ledger'" } }
          writes: { ours: result }
          next: match

        - name: custodian
          label: Load the custodian's
          reads: [day]
          tool: { name: list_trades, args: { day: day, book: "'custodian'" } }
          retry: 2
          writes: { theirs: result }
          next: match

        - name: notes
          label: Recall earlier breaks
          memory: { recall: "'break'" }
          writes: { notes: "result.map(memory, memory.text)" }
          next: match

        - name: match
          label: Match them
          reads: [ours, theirs]
          script: |
            python3 -c '
            import json, sys
            state = json.load(sys.stdin)
            ours, theirs = ({t["id"]: t["cents"] for t in state[book]} for book in ("ours", "theirs"))
            gaps = {id: theirs.get(id, 0) - ours.get(id, 0) for id in sorted(ours | theirs)}
            print(json.dumps([{"id": id, "cents": gap} for id, gap in gaps.items() if gap]))'
          writes: { breaks: result }
          routes:
            - { when: size(breaks) > 0, to: explain, label: there are breaks }

        - name: explain
          label: Find the cause
          reads: [breaks, notes]
          each: breaks
          agent:
            instructions: Name the likeliest cause of the break that is `item`. The notes are from earlier days.
            output: { type: object, properties: { cause: { enum: [fee, missing, other] } }, required: [cause] }
          writes: { causes: "{item.id: result.cause}" }
          routes:
            - { when: "sum(breaks.map(it, math.abs(it.cents))) > 10000", to: sign_off, label: over 100 in all }
          next: adjust

        - name: sign_off
          label: A controller signs off
          reads: [breaks, causes]
          approval: { question: "Post these adjustments?", approvers: trading, on_reject: end }
          next: adjust

        - name: adjust
          label: Post an adjustment
          reads: [breaks, causes]
          each: breaks
          tool: { name: post_adjustment, args: { trade: item.id, cents: item.cents, cause: "causes[item.id]" } }
          writes: { posted: 1 }
          next: note

        - name: note
          label: Note it for next time
          reads: [day, posted]
          memory: { remember: "'Breaks adjusted on ' + day + ': ' + string(posted)", kind: episodic }

      output: { breaks: size(breaks), posted: posted, causes: causes }
