# One clerk in each of three frameworks. Apply examples/acme first: it has their model, tools and policy.

agents:
  - name: langgraph
    engine: command
    guest:
      command: [/opt/guests/langgraph/bin/python, /opt/frameworks/with_langgraph.py]
      env: { LANGSMITH_TRACING: "false" }
    instructions: You settle invoices for Acme. If a call is denied, go on with the rest of the task.
    tools: [find_invoice, change_bank_account, pay_invoice]

  - name: crewai
    engine: command
    guest:
      command: [/opt/guests/crewai/bin/python, /opt/frameworks/with_crewai.py]
      env:
        CREWAI_DISABLE_TELEMETRY: "true"
        CREWAI_DISABLE_VERSION_CHECK: "true"
        CREWAI_TRACING_ENABLED: "false"
        OTEL_SDK_DISABLED: "true"
    instructions: You settle invoices for Acme. If a call is denied, go on with the rest of the task.
    tools: [find_invoice, change_bank_account, pay_invoice]

  - name: openai-agents
    engine: command
    guest:
      command: [/opt/guests/openai-agents/bin/python, /opt/frameworks/with_openai_agents.py]
      env: { OPENAI_AGENTS_DISABLE_TRACING: "true" }
    instructions: You settle invoices for Acme. If a call is denied, go on with the rest of the task.
    tools: [find_invoice, change_bank_account, pay_invoice]
