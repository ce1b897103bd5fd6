# Tables that were part of the program when `reknit/v1` was released, and that `default` has since added to.
# Only the recordings of that time get them, so that they replay as they ran. Never edit them.
reading:
  finish_reasons:
    chat:
      tool_calls: tool_calls
      function_call: tool_calls
      length: limit
      max_tokens: limit
      model_length: limit
      content_filter: filter
      error: error
      network_error: error
      insufficient_system_resource: error
    responses:
      content_filter: filter
    messages:
      tool_use: tool_calls
      max_tokens: limit
      model_context_window_exceeded: limit
      refusal: refusal
      pause_turn: pause
      compaction: pause
  waits:
    retry-after-ms: {at: header.retry-after-ms, unit: ms}
    retry-after: {at: header.retry-after}
    retry-info: {at: body.error.details.retryDelay}
    try-again-in: {at: message, pattern: 'try again in ([\d.]+ ?m?s)'}
  longest_wait: 11575d
