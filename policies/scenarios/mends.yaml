# Histories that a provider refuses until they change.
schema: reknit-scenarios/v1
scenarios:
  - name: stale-signature-keeps-sound-thinking
    dialect: messages
    turns:
      - history:
          - {role: user, content: One}
          - {role: assistant, content: [{type: thinking, thinking: a, signature: sound}, {type: text, text: First}]}
          - {role: user, content: Two}
          - {role: assistant, content: [{type: thinking, thinking: b, signature: stale}, {type: text, text: Second}]}
        expect: {attempts: 2, rule: [refused-history, drop-reasoning-from-the-refused]}
      - history:
          - {role: user, content: Three}
          - {role: assistant, content: [{type: thinking, thinking: c, signature: fresh}, {type: text, text: Third}]}
    refuses: [{if: stale, error: {status: 400, message: "messages.3.content.0: Invalid `signature` in `thinking` block"}}]
    attempts: &answer [[{text: Done}, finish]]
    expect:
      attempts: 1
      sent: {messages.1.content.0.signature: sound, messages.3.content.0.text: Second, messages.7.content.0.signature: fresh}

  - name: encrypted-for-another-account
    host: codex
    turns:
      - history:
          - {role: user, content: One}
          - {type: reasoning, id: rs_1, summary: [], encrypted_content: stale}
          - {type: message, id: msg_1, role: assistant, content: [{type: output_text, text: First}]}
    refuses: [{if: stale|msg_1, error: {status: 400, code: invalid_encrypted_content, message: It could not be verified.}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: drop-stale-reasoning, sent: {input.1.role: assistant, input.1.id: null}}

  - name: wrapped-by-a-gateway-as-a-502
    turns: [{history: [{role: user, content: One}, {role: assistant, content: First, reasoning_details: [{signature: stale}]}]}]
    refuses:
      - if: stale
        error:
          status: 502
          body: {error: {message: Provider returned error, metadata: {raw: '{"message":"messages.7.content.2: Invalid signature in thinking block"}'}}}
    attempts: *answer
    expect: {status: completed, attempts: 3, rule: doubtful-refusal, sent: {messages.1: {role: assistant, content: First}}}

  - name: a-mend-that-does-not-help
    turns: [{history: [{role: user, content: One}, {role: assistant, content: First, reasoning: Hm}], retries: 0}]
    attempts:
      - [{error: {status: 400, message: Invalid signature in thinking block}}]
      - [{error: {status: 422, message: Something else}}]
    expect: {status: failed, attempts: 2, http_status: 400}

  - name: thinking-is-off-only-for-the-turn
    host: claude-code
    turns:
      - fields: &thinking {thinking: {type: enabled, budget_tokens: 1024}}
        expect: {attempts: 3, rule: finish-turn-without-thinking, sent: {thinking: null}}
      - fields: *thinking
    attempts:
      - [{error: {status: 400, message: "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `text`."}}]
      - [call, finish]
      - [{text: Done}, finish]
    expect: {attempts: 1, sent: {thinking.type: enabled}}

  - name: blank-text
    dialect: messages
    turns: [{history: [{role: user, content: One}, {role: assistant, content: [{type: text, text: " "}]}]}]
    refuses: [{if: '"text":" "', error: {status: 400, message: "messages: text content blocks must contain non-whitespace text"}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: drop-blank-text, sent: {messages.1.role: user}}

  - name: half-a-surrogate-pair
    dialect: messages
    turns: [{history: ['{"role": "user", "content": "41 passed \ud83c"}']}]
    refuses: [{if: ud83c, error: {status: 400, message: "The request body is not valid JSON: no low surrogate in string"}}]
    attempts: *answer
    expect: {status: completed, rule: mend-broken-unicode, sent: {messages.0.content: "41 passed \ufffd"}}

  - name: oversized-image
    dialect: messages
    turns:
      - history:
          - &pictures
            role: user
            content: [{type: image, source: {type: url, url: small}}, {type: image, source: {type: url, url: tall}}]
          - {role: assistant, content: Looking}
    refuses: &too-tall
      - if: tall
        error: {status: 400, message: "messages.0.content.1.image.source.base64.data: At least one of the image dimensions exceed max allowed size"}
    attempts: *answer
    expect: {status: completed, rule: replace-named-image, sent: {messages.0.content.0.type: image, messages.0.content.1.type: text}}

  - name: a-program-is-told-of-the-image-that-it-just-sent
    dialect: messages
    turns: [{fields: {messages: [*pictures]}}]
    refuses: *too-tall
    attempts: *answer
    expect: {status: failed, attempts: 1, http_status: 400}

  - name: an-agent-would-send-that-image-for-ever
    host: claude-code
    turns: [{fields: {messages: [*pictures]}}]
    refuses: *too-tall
    attempts: *answer
    expect: {status: completed, rule: replace-agents-image, sent: {messages.0.content.0.type: image}}

  - name: an-agents-image-that-the-error-does-not-name
    host: codex
    turns:
      - history:
          - {role: user, content: [{type: input_image, image_url: sound}]}
          - {role: assistant, content: Seen}
          - {role: user, content: [{type: input_image, image_url: torn}]}
    refuses: [{if: torn, error: {status: 400, code: invalid_image}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: replace-new-images, sent: {input.0.content.0.image_url: sound}}

  - name: a-model-that-takes-no-images
    host: opencode
    turns: [{history: [{role: user, content: [{type: image_url, image_url: {url: shot}}]}, {role: assistant, content: Seen}]}]
    refuses: [{if: image_url, error: {status: 400, message: Invalid content type. image_url is only supported by certain models.}}]
    attempts: *answer
    expect: {status: completed, rule: replace-earlier-images, sent: {messages.0.content.0.type: text}}

  - name: foreign-call-id
    turns:
      - history: &past-call
          - {role: user, content: One}
          - {role: assistant, tool_calls: [{id: "functions.run:3", type: function, function: {name: run, arguments: '{"a": "'}}]}
          - {role: tool, tool_call_id: "functions.run:3", content: Bad arguments}
    refuses: [{if: "run:3", error: {status: 400, message: "messages.1.content.0.tool_use.id: String should match pattern"}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: recode-names}

  - name: call-ids-of-nine-characters
    turns: [{history: *past-call}]
    refuses:
      - unless: '"id":"\w{9}".*"tool_call_id":"\w{9}"'
        error: {status: 400, message: "Tool call id was functions.run:3 but must be a-z, A-Z, 0-9, with a length of 9."}
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: recode-names}

  - name: foreign-item-id
    host: codex
    turns: [{history: [{role: user, content: One}, {type: message, id: x_0, role: assistant, content: First}]}]
    refuses: [{if: x_0, error: {status: 400, message: "Invalid 'input[1].id': 'x_0'. Expected an ID that begins with 'msg'."}}]
    attempts: *answer
    expect: {status: completed, rule: drop-needless-field, sent: {input.1.content: First}}

  - name: past-arguments-that-do-not-parse
    turns: [{history: *past-call}]
    refuses: [{unless: unparsed, error: {status: 500, message: Failed to parse tool call arguments as JSON}}]
    attempts: *answer
    expect:
      attempts: 2
      rule: wrap-broken-arguments
      sent: {messages.1.tool_calls.0.function.arguments: '{"unparsed_arguments":"{\"a\": \""}'}

  - name: missing-reasoning-content
    turns: [{history: *past-call}]
    refuses:
      - unless: reasoning_content
        error: {status: 400, message: The `reasoning_content` in the thinking mode must be passed back to the API.}
    attempts: *answer
    expect: {status: completed, rule: fill-what-is-missing, sent: {messages.0.reasoning_content: null, messages.1.reasoning_content: " "}}

  - name: missing-thought-signature
    turns: [{history: *past-call}]
    refuses:
      - unless: thought_signature
        error: {status: 400, body: [{error: {code: 400, message: Function call is missing a thought_signature in functionCall parts.}}]}
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: fill-what-is-missing}

  - name: a-400-inside-a-gateways-429
    turns: [{fields: {prompt_cache_key: mine}}]
    refuses: [{if: prompt_cache_key, error: {status: 429, message: "No account worked. The last said 400 Bad Request: unknown field 'prompt_cache_key'"}}]
    attempts: *answer
    expect: {status: completed, attempts: 3, rule: [wrapped-refusal, drop-needless-field]}

  - name: a-role-that-the-error-does-not-name
    host: codex
    turns: [{history: [{role: developer, content: Be brief}]}]
    refuses: [{if: developer, error: {status: 400, message: Unknown message role}}]
    attempts: [[{text: Done}, finish]]
    expect: {status: completed, attempts: 2, rule: use-the-older-role, sent: {input.0.role: system}}

  - name: a-router-finds-nobody-for-a-field
    turns: [{fields: {prompt_cache_key: mine}}]
    refuses: [{if: prompt_cache_key, error: {status: 404, message: No server supports prompt cache key}}]
    attempts: [[{text: Done}, finish]]
    expect: {status: completed, attempts: 2, rule: drop-needless-field}
