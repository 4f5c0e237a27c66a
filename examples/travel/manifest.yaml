# A travel assistant. `remit example` serves its airline, its expense system and a scripted model on port 9000.

models:
  - { name: default, base_url: "http://127.0.0.1:9000/v1", model: scripted, context_tokens: 128000 }

tools:
  - name: search_flights
    description: List the flights to a city, with their prices.
    http: { url: "http://127.0.0.1:9000/tools/search_flights" }
    effect: read
    source: org
    input:
      type: object
      properties: { to: { type: string } }
      required: [to]

  - name: flight_status
    description: Show how many minutes a flight is late.
    http: { url: "http://127.0.0.1:9000/tools/flight_status" }
    effect: read
    source: org
    input:
      type: object
      properties: { flight: { type: string } }
      required: [flight]

  # No policy permits these two writes, so each asks, unless a standing approval covers it.
  - name: book_flight
    description: Book a flight, and charge the company's card.
    http: { url: "http://127.0.0.1:9000/tools/book_flight" }
    effect: write
    source: org
    input:
      type: object
      properties:
        flight: { type: string }
        price: { type: integer }
        seat: { type: string, enum: [aisle, window, any] }
      required: [flight, price, seat]

  - name: file_expenses
    description: File an expense report with finance.
    http: { url: "http://127.0.0.1:9000/tools/file_expenses" }
    effect: write
    source: org
    input:
      type: object
      properties: { total: { type: string } }
      required: [total]

agents:
  - name: travel
    description: Finds and books flights, watches them, and files the expenses.
    instructions: |
      You arrange business travel. Recall the traveller's preferences before you book.
      To watch a flight, schedule a check every quarter of an hour, and wait for the events of `airline`, whose topic
      is the flight's number. Notify of a delay, with the flight and the minutes as the key.
    tools:
      [search_flights, flight_status, book_flight, file_expenses, remember, recall, schedule, list_schedules,
       cancel_schedule, notify, load_skill, shell, share_file]

policies:
  - name: travel-scripts
    cedar: |
      // With no network, a skill's script can change only its own workspace.
      permit (principal, action == Action::"tool:shell", resource)
      when { context.agent == "travel" && ["python3"].containsAll(context.command.programs) && !context.command.network };
