# KYC onboarding. `remit example` serves its tools and a scripted model on port 9000.

scopes:
  - name: compliance
    members:
      - { who: user:alice, roles: [member] }
      - { who: user:fran, roles: [member, approver] }

models:
  - { name: default, base_url: "http://127.0.0.1:9000/v1", model: scripted }

tools:
  - name: check_identity
    http: { url: "http://127.0.0.1:9000/tools/check_identity" }
    effect: read
    source: compliance
  - name: check_sanctions
    http: { url: "http://127.0.0.1:9000/tools/check_sanctions" }
    effect: read
    source: compliance
  # Anyone can write the news.
  - name: search_news
    http: { url: "http://127.0.0.1:9000/tools/search_news" }
    effect: read
    source: compliance
    untrusted: true
  - name: open_account
    http: { url: "http://127.0.0.1:9000/tools/open_account" }
    effect: write
    source: compliance

policies:
  - name: kyc
    cedar: |
      permit (principal in Members::"compliance", action == Action::"tool:open_account", resource)
      when { context.agent == "kyc" };

agents:
  - name: kyc
    scope: compliance
    engine: graph
    graph:
      state:
        company: { type: string }
        owners: { type: array, items: { type: string }, minItems: 1 }
        passport: { type: string }
        is_valid: { type: boolean }
        flags: { type: array, reducer: append }
        account: { type: string }

      nodes:
        - name: intake
          label: Take in the application
          context: input
          writes: { company: result.company, owners: result.owners, passport: result.passport }
          next: identity

        - name: identity
          label: Check the passport
          reads: [passport]
          tool: { name: check_identity, args: { passport: passport } }
          writes: { is_valid: result.valid }
          routes:
            - { when: is_valid, to: screen, label: valid }
          next: ask_again

        - name: ask_again
          label: Ask for another passport
          tool: { name: ask_user, args: { question: "'That passport is not valid. What is the number of another?'" } }
          writes: { passport: text }
          max_visits: 2
          on_limit: end
          next: identity

        - name: screen
          label: Screen each owner
          reads: [owners]
          each: owners
          graph:
            state:
              item: { type: string }
              articles: { type: array }
              found: { type: array, reducer: append }
            start: [sanctions, news]
            nodes:
              - name: sanctions
                label: Search the sanctions lists
                reads: [item]
                tool: { name: check_sanctions, args: { name: item } }
                writes: { found: "result.listed ? [item + ' is sanctioned'] : []" }
              - name: news
                label: Search the news
                reads: [item]
                tool: { name: search_news, args: { name: item } }
                writes: { articles: result }
                routes:
                  - { when: size(articles) > 0, to: read, label: there is news }
              - name: read
                label: Read the news
                reads: [item, articles]
                agent:
                  instructions: Say whether these articles link this person to a financial crime.
                  output: { type: object, properties: { adverse: { type: boolean } }, required: [adverse] }
                writes: { found: "result.adverse ? [item + ' is in the news'] : []" }
            output: found
          writes: { flags: result }
          routes:
            - { when: size(flags) > 0, to: review, label: something was found }
          next: open

        - name: review
          label: Compliance reviews it
          reads: [company, flags]
          approval: { question: "Open an account despite these findings?", approvers: compliance, on_reject: end }
          next: open

        # It reads nothing from the news, so untrusted content does not hold it back.
        - name: open
          label: Open the account
          reads: [company]
          tool: { name: open_account, args: { company: company } }
          writes: { account: result.account }

      output: { account: account, flags: flags }
