# Anthropic's models at Vertex and Bedrock.
schema: reknit-scenarios/v1
scenarios:
  - name: vertex-out-of-capacity
    host: claude-code
    envelope: vertex
    attempts:
      - [{error: {status: 429, body: [{error: {code: 429, status: RESOURCE_EXHAUSTED, message: Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model}}]}}]
      - &answer [{text: Done}, finish]
    expect: {status: completed, attempts: 2, class: rate_limit, text: Done}

  - name: bedrock-throttles-in-a-frame
    host: claude-code
    envelope: bedrock
    attempts: [[opening, {error: {type: throttlingException, message: "Too many requests, please wait before trying again."}}], *answer]
    expect: {status: completed, attempts: 2, class: rate_limit, rule: wait-out-rate-limit, text: Done}

  - name: bedrock-refuses-in-a-frame
    host: claude-code
    envelope: bedrock
    attempts: [[{error: {type: validationException, message: The provided request is not valid}}]]
    expect: {status: failed, attempts: 1, class: refused}

  - name: bedrock-overflows-in-a-frame
    host: claude-code
    envelope: bedrock
    attempts: [[{error: {type: validationException, message: Input is too long for requested model.}}]]
    expect: {status: failed, attempts: 1, http_status: 400, rule: [context-overflow, ask-to-compact]}

  - name: bedrock-breaks-after-text
    host: claude-code
    envelope: bedrock
    attempts: [[{text: Half}, {error: {type: modelStreamErrorException, message: Try your request again.}}], *answer]
    expect: {status: completed, attempts: 2, class: server_error, rule: host-retries-server}

  - name: bedrock-names-a-fault-in-a-header
    host: claude-code
    envelope: bedrock
    attempts:
      - [{error: {status: 424, headers: {x-amzn-errortype: "ModelErrorException:http://internal.amazon.com/coral/com.amazon.bedrock/"}, body: {message: The system encountered an unexpected error during processing.}}}]
      - *answer
    expect: {status: completed, attempts: 2, rule: model-failed}

  - name: signed-request-is-resent-until-its-signature-is-old
    host: claude-code
    envelope: bedrock
    signed: true
    attempts: [&throttled [{error: {status: 429, retry_after: 55s}}], *throttled, *throttled, *throttled, *throttled, *answer]
    expect: {status: completed, attempts: 6, rule: [wait-out-rate-limit, host-retries-rate-limit]}

  - name: signature-runs-out-early
    host: claude-code
    envelope: bedrock
    signed: true
    attempts:
      - [{error: {status: 503}}]
      - [{error: {status: 403, headers: {x-amzn-errortype: InvalidSignatureException}, body: {message: Signature expired}}}]
      - *answer
    expect: {status: completed, attempts: 3, rule: host-signs-again}

  - name: claude-code-tries-a-model
    host: claude-code
    envelope: vertex
    stream: false
    turns: [{tools: [], fields: {max_tokens: 1}, retries: 0}]
    attempts: [[{error: {status: 429}}], *answer]
    expect: {status: incomplete, attempts: 1, http_status: 429, rule: [pass-probes-error, probe-refused]}

  - name: bedrock-stops-claude-code-after-text
    host: claude-code
    envelope: bedrock
    attempts: [[{text: Half}, {error: {type: validationException, message: The provided request is not valid}}], *answer]
    expect: {status: failed, attempts: 1, rule: claude-code-final}
