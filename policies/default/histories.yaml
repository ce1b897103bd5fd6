# Histories that a provider refuses: some are mended before they are sent, and the rest once it has refused them.

wording:           # what the model reads where history has to become text
  stray_result: "[Output of an earlier tool call]\n{text}"
  image: "[An image was removed here, because the provider refused it.]"
  broken_arguments: unparsed_arguments
  withheld_answer: "[cut off]"
  call: "[Tool Call {id}] {name} {arguments}"
  result: "[Tool Result] {id}\n{text}"
  failed_result: "[Tool Error] {id}\n{text}"
  merged_message: "[{role}]\n{text}"
  linked_attachment: "[attachment: {url}]"
  lost_attachment: "[an attachment that cannot be shown here]"

placeholders:
  - id: unknown-outcome
    why: Providers refuse a call with no result, and would refuse every later request too.
    when: {upstream: sse}
    text: "[no result was recorded for this call; whether it ran is unknown]"
    is_error: true
  - id: unpaired-call
    when: {upstream: cursor, model: [{glob: "composer-*"}, default, auto]}
    text: "[missing tool_result for this tool_use in history]"
    is_error: true

repairs:           # only what is sure to be refused; the rest waits for the refusal, and `amend`
  - {id: keep-stray-result-as-text, when: {defect: stray_result}, do: as_text}
  - {id: move-result-to-its-call, when: {defect: misplaced_result}, do: move}
  - {id: rename-colliding-ids, when: {defect: duplicate_id, upstream.name: anthropic}, do: rename}
  - {id: drop-unfinished-reasoning, when: {defect: unsigned_thinking, upstream.name: anthropic}, do: drop}

classify:
  - id: doubtful-refusal
    why: A server that is failing may blame anything, so it must say so twice before a part is taken out.
    when:
      upstream: sse
      error.repeats: 1
      not: {error.retryable: false}
      all:
        - any:
            - {error.status: [408, {at_least: 500}]}
            - {error.status: {exists: false}, not: {error.names: {pattern: '(?i)^invalid|^image_|rate_limit'}}}
        - any:
            - &stale-reasoning
              error.text:
                - pattern: '(?i)invalid .?(signature|data).? in .?(redacted_)?thinking|thinking.? blocks .{0,40}cannot be modified'
                - pattern: '(?i)invalid_encrypted_content|encrypted.content.{0,80}could not be|could not decrypt .{0,20}encrypted'
                - pattern: 'Item with id ''rs_|without its required (''reasoning''|following) item|Corrupted thought signature'
            - &bad-image
              error.text:
                - pattern: '(?i)image (dimensions )?exceeds?\b|could not process image|unsupported image|image\.source\.'
                - pattern: '(?i)image does not match the provided media type|image_url is only supported|unknown variant .image_url'
                - pattern: '(?m)^(invalid_(base64_)?image|image_(too|file|parse)_)'
    class: server_error
    http_status: 503
  - id: refused-history
    why: Gateways pass these on under any status, and the same history will never be taken.
    when:
      upstream: sse
      not: {any: [{error.status: [401, 403, 429]}, {error.names: [rate_limit_error, rate_limit_exceeded]}]}
      any:
        - *stale-reasoning
        - &blank-text
          error.text: {pattern: '(?i)text content blocks must|text field in the ContentBlock .{0,60}is blank|must have non-empty content'}
        - &broken-unicode
          error.text: {pattern: '(?i)no (low|high) surrogate|(lone|unpaired|invalid)( \w+)? surrogate|surrogates not allowed'}
        - *bad-image
        - &foreign-id
          error.text: {pattern: '(?i)tool_use(\.|_)id: String should|(call_id|tool_calls\[\d+\]\.id)'': string too long'}
        - &short-id
          error.text: {pattern: 'Tool call id was .* with a length of 9'}
        - &broken-arguments
          error.text: {pattern: '(?i)invalid function arguments json|arguments.{0,40} must be (in JSON|(a )?valid JSON)'}
        - &missing-reasoning
          error.text: {pattern: '(?i)reasoning_content.{0,40}(must be passed back|is missing)|missing .?reasoning_content'}
        - &missing-signature
          error.text: {pattern: '(?i)missing a thought_signature'}
    class: refused
    http_status: 400

recover:
  # Other providers accept these histories, and some need them as they are.
  - id: drop-refused-reasoning
    when: {class: refused, error.text: {pattern: '(?i)thinking|signature|reasoning'}}
    do: amend
    edits: [{drop: unsigned_thinking}, {drop: dangling_reasoning}]
    budget: mend
  - id: rename-refused-ids
    when: {class: refused, error.message: {pattern: '(?i)duplicate|unique|repeated|more than once|already (been )?used'}}
    do: amend
    edits: [{rename: duplicate_id}]
    budget: mend

  # An edit that changes nothing is vetoed, so each of these falls through to a broader one.
  - id: drop-reasoning-from-the-refused
    why: The provider names the first block that it cannot verify. Those before it are sound.
    when: {all: [*stale-reasoning], not: &passing {class: [server_error, rate_limit]}}
    do: amend
    edits: [{drop: reasoning, from: &named-part '((?:messages|input)[.\[]\d+[\w.\[\]]*)'}]
    budget: mend
  - id: drop-stale-reasoning
    when: {all: [*stale-reasoning], not: *passing}
    do: amend
    edits: [{drop: reasoning}, {drop: item_id}]   # an item's id ties it to its reasoning
    budget: mend
  - id: finish-turn-without-thinking
    why: A round of tools that has lost its thinking block can only go on with thinking off.
    when: {class: refused, error.text: {pattern: 'Expected .thinking. or .redacted_thinking., but found'}}
    do: amend
    edits: [{remove: thinking}]
    lasts: turn
    budget: mend
  - {id: drop-blank-text, when: {all: [*blank-text], not: *passing}, do: amend, edits: [{drop: blank_text}], budget: mend}
  - {id: mend-broken-unicode, when: *broken-unicode, do: amend, edits: [{mend: broken_unicode}], budget: mend}
  - id: replace-named-image
    why: A host that names its thread keeps its history as an agent does, and the model has dealt with this image.
    when: {all: [*bad-image], spent.mend: {below: 3}, request.names_thread: true, request.tools: {at_least: 1}, not: *passing}
    do: amend
    edits: [{as_text: answered_image, at: *named-part}]
    budget: mend
  - id: replace-agents-image
    why: An agent keeps the image in its history, even one that has just come. A program is told, and can send another.
    when: {all: [*bad-image], spent.mend: {below: 3}, not: &program-or-passing {any: [{host: unknown}, *passing]}}
    do: amend
    edits: [{as_text: image, at: *named-part}]
    budget: mend
  - id: replace-new-images
    why: The error names none, or there are too many to find one by one. Those that have had no answer are likeliest.
    when: {all: [*bad-image], not: *program-or-passing}
    do: amend
    edits: [{as_text: new_image}]
    budget: mend
  - id: replace-earlier-images
    when: {all: [*bad-image], not: *program-or-passing}
    do: amend
    edits: [{as_text: answered_image}]
    budget: mend
  - id: rename-foreign-ids
    when: *foreign-id
    do: amend
    edits: [{rename: call_id, fit: '^[a-zA-Z0-9_-]+$', length: 40}]
    budget: mend
  - id: drop-foreign-item-ids
    when: {class: refused, error.text: {pattern: 'input\[\d+\]\.id.*Expected an ID that begins with'}}
    do: amend
    edits: [{drop: item_id}]
    budget: mend
  - id: shorten-ids
    when: *short-id
    do: amend
    edits: [{rename: call_id, fit: '^[a-zA-Z0-9]{9}$', length: 9}]
    budget: mend
  - id: wrap-broken-arguments
    why: llama.cpp says the same of a past call and of a new sample, so the history is tried first.
    when: {any: [*broken-arguments, {error.message: {pattern: '(?i)failed to parse tool call arguments'}}]}
    do: amend
    edits: [{mend: broken_arguments}]
    budget: mend
  - id: fill-missing-reasoning
    when: *missing-reasoning
    do: amend
    edits: [{fill: {"messages[role=assistant].reasoning_content": " "}}]   # some refuse an empty one
    budget: mend
  - id: fill-missing-signature
    why: Gemini documents this value for calls that another model made.
    when: *missing-signature
    do: amend
    edits: [{fill: {messages.*.tool_calls.0.extra_content: {google: {thought_signature: skip_thought_signature_validator}}}}]
    budget: mend
  - id: unpack-the-body
    why: The host compressed it for the provider that it knows, and this one shows no sign of having read it.
    when:
      header.content-encoding: {exists: true}
      spent.mend: 0
      any:
        - {http.status: 415}
        - {http.status: [400, 422, 500], error.text: {pattern: '(?i)json|utf-?8|[de][en]cod|pars(e|ing)|compress'}}
        - {end: [reset, eof], http.status: {exists: false}, connection.stale: false}
    do: amend
    edits: [{remove: header.content-encoding}]
    lasts: turn
    budget: mend
