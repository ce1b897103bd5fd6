# Responses over WebSocket.
schema: reknit-scenarios/v1
scenarios:
  - name: socket-drops
    host: codex
    socket: true
    attempts: [[opening, reset], [opening, {close: 1011}], &answer [{text: Done}, finish]]
    expect: {status: completed, attempts: 3, class: connection, text: Done}

  - name: socket-drops-in-text
    host: codex
    socket: true
    attempts: [[{text: "Let me "}, {close: 1000}], *answer]
    expect: {status: completed, attempts: 2, class: connection}

  - name: socket-loses-the-previous-response
    host: codex
    socket: true
    attempts:
      - [call, finish]
      - [{error: {status: 400, code: previous_response_not_found, message: Previous response not found.}}]
      - *answer
    expect: {status: completed, attempts: 3, class: connection, rule: reconnect, text: Done}

  - name: socket-expires
    host: codex
    socket: true
    attempts:
      - [{error: {status: 400, code: websocket_connection_limit_reached, message: The connection is 60 minutes old.}}]
      - *answer
    expect: {status: completed, attempts: 2, rule: reconnect, text: Done}

  - name: socket-is-throttled
    host: codex
    socket: true
    attempts: [[{error: {status: 429, message: Slow down, retry_after: 1s}}], *answer]
    expect: {status: completed, attempts: 2, class: rate_limit, text: Done}

  - name: socket-is-refused
    host: codex
    socket: true
    upgrade: 426
    attempts: [[{error: {status: 503}}], *answer]
    expect: {status: completed, attempts: 2, class: server_error, text: Done}
