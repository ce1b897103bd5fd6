# Requests that are mended from what the error points at, or from a flaw that is really there.
schema: reknit-scenarios/v1
scenarios:
  - name: a-stated-successor
    turns: [{fields: {max_tokens: 900}}]
    refuses: [{if: '"max_tokens"', error: {status: 400, message: "'max_tokens' is retired. Use 'max_completion_tokens' instead."}}]
    attempts: &answer [[{text: Done}, finish]]
    expect: {status: completed, attempts: 2, rule: follow-the-advice, sent: {max_completion_tokens: 900}}

  - name: content-that-must-be-one-text
    turns: [{history: &in-parts [{role: user, content: [{type: text, text: One}]}, &said {role: assistant, content: First}]}]
    refuses: [{if: '"content":\[', error: {status: 400, message: "messages[0].content: expected a string"}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: join-text-parts, sent: {messages.0.content: One}}

  - name: a-result-with-no-id
    turns:
      - history:
          - &asked {role: user, content: One}
          - {role: assistant, content: On it, tool_calls: [{id: call_1, type: function, function: {name: run, arguments: "{}"}}]}
          - {role: tool, content: ok}
          - *said
    refuses: [{unless: tool_call_id, error: {status: 400, message: A tool message needs a tool_call_id}}]
    attempts: *answer
    expect: {status: completed, rule: supply-result-ids, sent: {messages.2.tool_call_id: call_1}}

  - name: speakers-must-take-turns
    turns: [{history: [*asked]}]
    refuses: [{if: '"One"', error: {status: 400, message: Roles must alternate}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: alternate-turns, sent: {messages.1: null}}

  - name: a-schema-with-references
    turns:
      - fields:
          tools:
            - type: function
              function:
                name: find
                parameters: {type: object, properties: {path: {$ref: "#/$defs/Path"}}, $defs: {Path: {type: string}}}
    refuses: [{if: '\$ref', error: {status: 400, message: Schemas with $ref cannot be used}}]
    attempts: *answer
    expect: {status: completed, rule: inline-schema-references, sent: {tools.0.function.parameters.properties.path: {type: string}}}

  - name: a-schema-with-no-properties
    turns: [{fields: {tools: [{type: function, function: {name: now, parameters: {type: object}}}]}}]
    refuses: [{unless: properties, error: {status: 400, message: The schema of an object needs its properties}}]
    attempts: *answer
    expect: {status: completed, rule: spell-out-schemas, sent: {tools.0.function.parameters.properties: {}}}

  - name: a-chat-model-that-only-streams
    stream: false
    refuses: &only-streams [{unless: '"stream":true', error: {status: 400, message: This model can only stream}}]
    attempts: *answer
    expect: {status: completed, text: Done, rule: ask-for-a-chat-stream, sent: {stream_options.include_usage: true}}

  - name: a-responses-model-that-only-streams
    dialect: responses
    stream: false
    refuses: *only-streams
    attempts: *answer
    expect: {status: completed, text: Done, rule: ask-for-a-stream}

  - name: a-model-that-cannot-stream
    refuses: [{if: '"stream":true', error: {status: 400, message: This model does not support streaming}}]
    attempts: *answer
    expect: {status: completed, text: Done, rule: ask-for-no-stream}

  - name: a-token-limit-that-leaves-no-room
    host: claude-code
    turns: [{fields: {max_tokens: 32000}}]
    refuses: [{if: "32000", error: {status: 400, message: "input length and `max_tokens` exceed context limit: 180000 + 32000 > 200000"}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: make-room-for-the-prompt}

  - name: instructions-in-mid-conversation
    host: opencode
    turns: [{history: [*asked, *said, {role: system, content: Be brief}]}]
    refuses: [{if: '"system","content":"Be brief', error: {status: 400, message: A system message must come first}}]
    attempts: *answer
    expect: {status: completed, rule: give-late-instructions-to-the-user}

  - name: a-history-that-ends-on-the-model
    host: opencode
    turns: [{fields: {messages: [*asked, *said]}}]
    refuses: [{unless: Continue, error: {status: 400, message: This model takes no prefill}}]
    attempts: *answer
    expect: {status: completed, rule: end-on-the-user, sent: {messages.2.role: user}}

  - name: a-schema-that-strict-mode-cannot-take
    host: opencode
    turns: [{fields: {tools: [{type: function, function: {name: now, strict: true, parameters: {type: object, properties: {}}}}]}}]
    refuses: [{if: '"strict":true', error: {status: 400, message: Invalid schema for function 'now'}}]
    attempts: *answer
    expect: {status: completed, rule: loosen-strict-schemas, sent: {tools.0.function.strict: false}}

  - name: a-stated-bound
    host: opencode
    turns: [{fields: {max_tokens: 32000}}]
    refuses: &too-many [{if: "32000", error: {status: 400, message: max_tokens must be at most 8192}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: use-a-stated-value, sent: {max_tokens: 8192}}

  - name: a-program-is-told-of-its-own-setting
    turns: [{fields: {max_tokens: 32000}}]
    refuses: *too-many
    attempts: *answer
    expect: {status: failed, attempts: 1, http_status: 400}

  - name: an-item-of-an-unknown-type
    host: codex
    turns: [{history: [*asked, {type: web_search_call, action: {query: lexers}}, *said]}]
    refuses: [{if: '"type":"web_search_call', error: {status: 400, message: "input[1]: unknown item type 'web_search_call'"}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: turn-unknown-part-into-text}

  - name: a-type-of-part-that-the-error-does-not-name
    host: claude-code
    turns:
      - history:
          - {role: user, content: Find a tool}
          - {role: assistant, content: [{type: tool_use, id: a, name: find, input: {}}]}
          - {role: user, content: [{type: tool_result, tool_use_id: a, content: [{type: tool_reference, tool_name: grep}]}]}
          - {role: assistant, content: Found}
    refuses: [{if: '"type":"tool_reference"', error: {status: 400, message: The value of messages.content.type is invalid.}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: turn-newer-parts-into-text}

  - name: content-that-has-to-be-a-string
    turns: [{history: *in-parts}]
    refuses: [{if: '"content":\[', error: {status: 400, message: The content of a message should be a `str`.}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: send-content-as-text}

  - name: a-setting-that-the-model-lacks
    host: opencode
    turns: [{fields: {temperature: 0.2}}]
    refuses: [{if: temperature, error: {status: 400, message: "Unsupported parameter: 'temperature'"}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: drop-refused-setting, sent: {temperature: null}}

  - name: a-beta-flag-that-the-error-does-not-name
    host: claude-code
    turns: [{headers: {anthropic-beta: new-2026-01-01}}]
    attempts: [[{error: {status: 400, message: One of the betas cannot be used here}}], [{text: Done}, finish]]
    expect: {status: completed, attempts: 2, rule: drop-beta-flags}

  - name: an-unexplained-refusal-of-a-null-field
    turns: [{history: [*asked, {role: assistant, content: First, refusal: null}]}]
    refuses: [{if: '"refusal"', error: &unexplained {status: 400, message: Bad request}}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: try-plain-content}

  - name: an-unexplained-refusal-of-text-parts
    turns: [{history: *in-parts}]
    refuses: [{if: '"content":\[', error: *unexplained}]
    attempts: *answer
    expect: {status: completed, attempts: 2, rule: try-plain-turns}

  - name: an-unexplained-refusal-of-a-history-with-no-question
    host: opencode
    turns: [{fields: {messages: [*said]}}]
    refuses: [{unless: '"user"', error: *unexplained}]
    attempts: *answer
    expect: {status: completed, rule: try-with-a-question}

  - name: an-unexplained-refusal-of-a-sound-request
    refuses: [{if: Hello, error: *unexplained}]
    attempts: *answer
    expect: {status: failed, attempts: 1, http_status: 400}
