# An agent that fills an expense report in its sandbox. `remit example` serves a scripted model for it on port 9000.

models:
  - { name: default, base_url: "http://127.0.0.1:9000/v1", model: scripted }

agents:
  - name: expenses
    instructions: Fill the attached template from the attached receipts with a Python script, and share the report.
    tools: [list, read, write, edit, shell, share_file]

policies:
  - name: python
    cedar: |
      // Nobody can say what a script does, so it would ask. With no network, it can change only its own workspace.
      permit (principal, action == Action::"tool:shell", resource)
      when { context.agent == "expenses" && ["python3"].containsAll(context.command.programs) && !context.command.network };
