# Requests that a provider refuses for their form. A few flaws are mended before sending, and the rest once the
# provider has refused them. mending.yaml says how an error is read, and what each field is worth.

wording:           # what the model reads where history has to become text
  stray_result: "[Output of an earlier tool call]\n{text}"
  image: "[An image was removed here, because the provider refused it.]"
  broken_arguments: unparsed_arguments
  withheld_answer: "[cut off]"
  unknown_part: "[{type}]\n{text}"
  bridge: Noted.
  missing_question: Continue.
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
        - &sealed-part   # of reasoning and images, errors seldom name a place
          any:
            - &stale-reasoning
              error.text:
                - pattern: '(?i)invalid .?(signature|data).? in .?(redacted_)?thinking|thinking.? blocks .{0,40}cannot be modified'
                - pattern: '(?i)invalid_encrypted_content|encrypted.content.{0,80}could not be|could not decrypt .{0,20}encrypted'
                - pattern: 'Item with id ''rs_|without its required (''reasoning''|following) item|(?i:(corrupted|invalid) thought.signature|thought.signature.{0,20}(valid|corrupt))'
            - &bad-image
              error.text:
                - pattern: '(?i)image (dimensions )?exceeds?\b|could not process image|unsupported image|image\.source\.'
                - pattern: '(?i)image does not match the provided media type|(not|only) support\w* (image|vision|multi.?modal)|(image|vision)\w*( \w+)? (is|are) (not|only) support|support image input'
                - pattern: '(?i)unable to process input image|image is not valid|unsupported mime type: image/|image input modality is not'
                - pattern: '(?m)^(invalid_(base64_)?image|image_(too|file|parse)_)'
    class: server_error
    http_status: 503
  - id: refused-history
    why: Gateways pass these on under any status, and the same history will never be taken.
    when:
      upstream: sse
      all: [*sealed-part]
      not: {any: [{error.status: [401, 403, 429]}, {error.names: [rate_limit_error, rate_limit_exceeded]}]}
    class: refused
    http_status: 400
  - id: wrapped-refusal
    why: A gateway gives a status of its own to the provider's 400. It may have other accounts to try, so it must say so twice.
    when:
      upstream: sse
      error.status: [429, {at_least: 500}, {exists: false}]
      error.repeats: {at_least: 2}
      error.text: {pattern: '(?i)\b400 Bad Request|\b(code|status|HTTP)\W{1,4}400\b|\b400\W{0,3}\{'}
    class: refused
    http_status: 400

# An edit that changes nothing, loses more than its rule allows, or leads back to a request that was refused, is vetoed.
# So each rule falls through to the next, and those that lose least come first.
recover:
  - id: drop-refused-reasoning
    why: Other providers accept these histories, and some need them as they are.
    when: {class: refused, error.text: {pattern: '(?i)thinking|signature|reasoning'}}
    do: amend
    edits: [{drop: unsigned_thinking}, {drop: dangling_reasoning}]
    may_lose: nothing
    budget: mend
  - id: rename-refused-ids
    when: {class: refused, error.message: {pattern: '(?i)duplicate|unique|repeated|more than once|already (been )?used'}}
    do: amend
    edits: [{rename: duplicate_id}]
    may_lose: nothing
    budget: mend

  # What the error points at, for any host.
  - id: follow-the-advice
    when: &refused-for-its-form
      upstream: sse
      any:
        - class: refused
          not:
            any:
              - {error.status: [{below: 400}, 405, 410, 413, 451]}
              - {error.status: 404, not: {error.text: {pattern: '(?i)\bsupport'}}}   # a router may find nobody who takes a field
              - {error.names: {pattern: '(?i)policy|filter|moderat|safety|inspection|blocked|refusal|invalid_prompt'}}
              - {error.message: {pattern: '(?i)\b(polic(y|ies)|moderation|flagged|blocked|inappropriate|unsafe|sensitive)\b'}}
        - class: server_error   # it has been sent twice as it was, and the words are those of a refusal
          error.repeats: {at_least: 2}
          error.text: {pattern: '(?i)\b(invalid|unsupported|not (support|allow|implement|permit)|must|should|expected|unrecogni|required|missing|extra inputs|jinja|template)'}
    do: amend
    edits: [{mend: as_stated}]
    may_lose: nothing
    budget: mend
  - id: fill-what-is-missing
    formerly: [fill-missing-reasoning, fill-missing-signature]
    when: *refused-for-its-form
    do: amend
    edits: [{mend: missing}]
    may_lose: nothing
    budget: mend
  - id: recode-names
    formerly: [rename-foreign-ids, shorten-ids]
    when: *refused-for-its-form
    do: amend
    edits: [{rename: named}]
    may_lose: nothing
    budget: mend
  - {id: join-text-parts, when: *refused-for-its-form, do: amend, edits: [{as_text: named}], may_lose: nothing, budget: mend}
  - id: send-content-as-text
    why: The error asks for a string, and gives no path.
    when: {all: [*refused-for-its-form], error.text: {pattern: '(?i)\bcontent\b.{0,40}\b(must|should|only)\b.{0,20}\bstr(ing)?\b'}}
    do: amend
    edits: [{flatten: messages.*.content}, {flatten: system}]
    may_lose: nothing
    budget: mend
  - id: drop-blank-text
    when: {all: [*refused-for-its-form], error.text: {pattern: '(?i)empty|blank|whitespace'}}
    do: amend
    edits: [{drop: blank_text}, {set: {"messages[role=tool].content": "(no output)"}, was: ["", [], null]}]
    may_lose: nothing
    budget: mend
  - id: drop-needless-field
    formerly: [drop-foreign-item-ids]
    when: {all: [*refused-for-its-form], not: *sealed-part}
    do: amend
    edits: [{drop: named}]
    may_lose: nothing
    budget: mend

  # Kinds of flaw that an error describes.
  - id: drop-reasoning-from-the-refused
    why: The provider names the first block that it cannot verify. Those before it are sound.
    when: &refused-reasoning {class: refused, any: [*stale-reasoning, {error.about: reasoning}]}
    do: amend
    edits: [{drop: reasoning, from: &named-part '((?:messages|input|contents)\.?[.\[]\d+[\w.\[\]]*)'}]
    may_lose: nothing
    budget: mend
  - id: drop-stale-reasoning
    when: *refused-reasoning
    do: amend
    edits: [{drop: reasoning}, {drop: item_id}]   # an item's id ties it to its reasoning
    may_lose: nothing
    budget: mend
  - id: finish-turn-without-thinking
    why: A round of tools that has lost its thinking block can only go on with thinking off.
    when: {class: refused, error.text: {pattern: 'Expected .thinking. or .redacted_thinking., but found'}, not: {host: unknown}}
    do: amend
    edits: [{remove: thinking}]
    lasts: turn
    may_lose: settings
    budget: mend
  - id: mend-broken-unicode
    when: {error.text: {pattern: '(?i)surrogate|hex escape|unicode'}}
    do: amend
    edits: [{mend: broken_unicode}]
    may_lose: nothing
    budget: mend
  - id: wrap-broken-arguments
    why: llama.cpp says the same of a past call and of a new sample, so the history is tried first.
    when: {error.text: {pattern: '(?i)arguments|tool_use\.input'}}
    do: amend
    edits: [{mend: broken_arguments}]
    may_lose: nothing
    budget: mend
  - id: supply-result-ids
    when: {all: [*refused-for-its-form], error.text: {pattern: '(?i)call.?id'}}
    do: amend
    edits: [{mend: result_id}]
    may_lose: nothing
    budget: mend
  - id: alternate-turns
    when: {all: [*refused-for-its-form], error.text: {pattern: '(?i)alternat|consecutive|successive|after role|followed by|turn comes immediately|number of function response parts|order|(one|single|multiple) system'}}
    do: amend
    edits: [{mend: turn_order}]
    may_lose: nothing
    budget: mend
  - id: inline-schema-references
    when: {all: [*refused-for-its-form], error.text: {pattern: '\$(ref|defs)|definitions'}}
    do: amend
    edits: [{mend: schema_references}]
    may_lose: nothing
    budget: mend
  - id: spell-out-schemas
    when:
      all: [*refused-for-its-form]
      error.text: {pattern: '(?i)schema|parameters|properties|tools\W+\d'}
      not: {any: [{error.points_at: tools.*.type}, {error.text: {pattern: '(?i)unknown|unsupported|not (supported|allowed|permitted)'}}]}
    do: amend
    edits: [{mend: tool_schemas}]
    may_lose: nothing
    budget: mend
  - id: ask-for-a-chat-stream
    why: The host still gets one whole answer. A Chat stream has its usage only if that is asked for.
    when:
      dialect: chat
      all:
        - &may-only-stream
          all: [*refused-for-its-form]
          request.stream: false
          any: [{error.text: {pattern: '(?i)\bstream|non-stream|not implemented'}}, {error.status: 501}]
      spent.mend: 0
    do: amend
    edits: [{set: {stream: true, stream_options.include_usage: true}}]
    lasts: turn
    may_lose: nothing
    budget: mend
  - id: ask-for-a-stream
    when: *may-only-stream
    do: amend
    edits: [{set: {stream: true}}]
    lasts: turn
    may_lose: nothing
    budget: mend
  - id: ask-for-no-stream
    why: The host still gets a stream, all at once.
    when: {all: [*refused-for-its-form], request.stream: true, any: [{error.points_at: stream}, {error.text: {pattern: '(?i)streaming\b.{0,40} not |not support\w* streaming'}}]}
    do: amend
    edits: [{set: {stream: false}}, {remove: stream_options}]
    may_lose: nothing
    budget: mend
  - id: unpack-the-body
    why: The host compressed it for the provider that it knows, and this one shows no sign of having read it.
    when:
      header.content-encoding: {exists: true}
      spent.mend: 0
      any:
        - {http.status: 415}
        - {http.status: [400, 422, 500], error.points_at: {exists: false}, error.text: {pattern: '(?i)json|utf-?8|[de][en]cod|pars(e|ing)|compress'}}
        - {end: [reset, eof], http.status: {exists: false}, connection.stale: false}
    do: amend
    edits: [{remove: header.content-encoding}]
    lasts: turn
    may_lose: nothing
    budget: mend

  # Changes to what was asked. An agent's user cannot edit the request, and would lose the thread. A program is told.
  - id: replace-named-image
    why: A host that names its thread keeps its history as an agent does, and the model has dealt with this image.
    when:
      all: [&refused-image {class: refused, any: [*bad-image, {error.about: image}]}]
      spent.mend: {below: 3}
      request.names_thread: true
      request.tools: {at_least: 1}
    do: amend
    edits: [{as_text: answered_image, at: *named-part}]
    may_lose: settings
    budget: mend
  - id: replace-refused-media-type
    why: A tool has read a file of a type that the model does not take, and the agent would send it with every request.
    when:
      all: [&agent {not: {host: unknown}}]
      class: refused
      error.text: {pattern: '(?i)unsupported|not supported'}
    do: amend
    edits:
      - {as_text: image, at: &media-type '(?i)(?:unsupported mime.?type\W+|mime.?type (?:parameter with value )?\W?)(\w+/[\w.+-]*\w)'}
      - {as_text: file, at: *media-type}
    may_lose: settings
    budget: mend
  - id: replace-agents-image
    why: An agent keeps the image in its history, even one that has just come.
    when: {all: [*refused-image, *agent], spent.mend: {below: 3}}
    do: amend
    edits: [{as_text: image, at: *named-part}]
    may_lose: settings
    budget: mend
  - id: replace-new-images
    why: The error names none, or there are too many to find one by one. Those that have had no answer are likeliest.
    when: {all: [*refused-image, *agent]}
    do: amend
    edits: [{as_text: new_image}]
    may_lose: settings
    budget: mend
  - {id: replace-earlier-images, when: {all: [*refused-image, *agent]}, do: amend, edits: [{as_text: answered_image}], may_lose: settings, budget: mend}
  - id: make-room-for-the-prompt
    why: The history fits, and only the token limit beside it does not. The room shrinks as the thread grows.
    when: {all: [*agent], class: context_overflow, error.points_at: {exists: true}}
    do: amend
    edits: [{mend: as_stated}]
    lasts: turn
    may_lose: settings
    budget: mend
  - id: ask-for-what-the-credit-covers
    why: The provider reserves the price of the whole token limit, and says how much it would grant. A scrap is no use.
    when:
      all: [&short-of-credit {all: [*agent], class: quota, error.text: {pattern: &affordable 'can only afford ([4-9]\d{3}|\d{5,})'}}]
      dialect: [chat, messages]
    do: amend
    edits: [{remove: max_completion_tokens}, {take: {max_tokens: *affordable}}]
    lasts: turn
    may_lose: settings
    budget: mend
  - id: ask-for-a-response-that-the-credit-covers
    when: {all: [*short-of-credit], dialect: responses}
    do: amend
    edits: [{take: {max_output_tokens: *affordable}}]
    lasts: turn
    may_lose: settings
    budget: mend
  - id: reserve-less-of-the-minute
    why: The token limit counts against the minute's allowance, and may exceed it alone. No compaction would help then.
    when: {all: [*agent], class: context_overflow, error.message: {pattern: '(?i)tokens per min'}}
    do: amend
    edits: [{set: {max_tokens: 4096, max_completion_tokens: 4096, max_output_tokens: 4096}, was: [{above: 4096}]}]
    lasts: turn
    may_lose: settings
    budget: mend
  - id: drop-long-context-flag
    why: The flag alone is refused, however short the history. A long one is then refused as an overflow.
    when: {all: [*agent], class: [quota, context_overflow], error.message: {pattern: '(?i)\b(long|1M) context'}}
    do: amend
    edits: [{remove: header.anthropic-beta, was: [{pattern: '^context-1m'}]}]
    lasts: turn
    may_lose: settings
    budget: mend
  - id: give-late-instructions-to-the-user
    when: {all: [*refused-for-its-form, *agent], error.text: {pattern: '(?i)\bsystem\b'}, not: {error.text: {pattern: '(?i)\bdeveloper\b.*\bsystem\b'}}}
    do: amend
    edits: [{mend: late_system}]
    may_lose: settings
    budget: mend
  - id: use-the-older-role
    why: The error does not say which role, and this is the one that many servers do not know.
    when: {all: [*refused-for-its-form, *agent], error.text: {pattern: '(?i)(unexpected|unknown|invalid|unsupported)( \w+)? role'}}
    do: amend
    edits: [{set: {messages.*.role: system, input.*.role: system}, was: [developer]}]
    may_lose: settings
    budget: mend
  - id: end-on-the-user
    when: {all: [*refused-for-its-form, *agent], error.text: {pattern: '(?i)prefill|(last|final)\b.{0,20}\b(message|role|turn)|end with'}}
    do: amend
    edits: [{mend: prefill}]
    may_lose: settings
    budget: mend
  - id: loosen-strict-schemas
    why: Strict mode takes only part of JSON Schema. Without it the tools keep the whole of theirs.
    when: {all: [*refused-for-its-form, *agent], error.text: {pattern: '(?i)\bstrict\b|required to be supplied|invalid schema'}}
    do: amend
    edits: [{set: {tools.*.strict: false, tools.*.function.strict: false}, was: [true]}]
    may_lose: settings
    budget: mend
  - {id: use-a-stated-value, when: &refused-agent {all: [*refused-for-its-form, *agent]}, do: amend, edits: [{mend: as_stated}], may_lose: settings, budget: mend}
  - {id: turn-unknown-part-into-text, when: *refused-agent, do: amend, edits: [{as_text: named}], may_lose: settings, budget: mend}
  - id: turn-newer-parts-into-text
    why: The error does not say which type of part it means, and these are the ones that other providers seldom know.
    when: {all: [*refused-agent], dialect: messages, error.points_at: {pattern: '^messages\..*\.type$'}}
    do: amend
    edits:
      - {flatten: "messages.*.content[type=server_tool_use|web_search_tool_result|web_fetch_tool_result]"}
      - {flatten: "messages.*.content.*.content[type=tool_reference]"}
    may_lose: settings
    budget: mend
  - {id: drop-refused-setting, when: {all: [*refused-agent], not: *sealed-part}, do: amend, edits: [{drop: named}], may_lose: settings, budget: mend}
  - id: drop-beta-flags
    why: The error does not say which. The flags that a login needs stay.
    when: {all: [*refused-agent], error.text: {pattern: '(?i)\bbetas?\b'}}
    do: amend
    edits:
      - {remove: header.anthropic-beta, was: [{unlike: '^(oauth|claude-code)-'}]}
      - {remove: anthropic_beta}   # Bedrock and Vertex take them in the body
    may_lose: settings
    budget: mend
  - id: send-whole-json-schemas
    why: Gemini's `parameters` takes only a part of JSON Schema. A schema in Google's own notation stays there.
    when: {all: [*refused-for-its-form], dialect: gemini, error.text: {pattern: '(?i)function_?declaration.*parameters'}}
    do: amend
    edits:
      - {rename: {tools.*.functionDeclarations.*.parameters: parametersJsonSchema}, was: &json-schema [{unlike: '"type":"[A-Z]+"'}]}
      - {rename: {tools.*.function_declarations.*.parameters: parametersJsonSchema}, was: *json-schema}
    may_lose: nothing
    budget: mend

  # The error points at no setting, and nothing above has helped. Try the flaws that are really there.
  - id: try-plain-content
    when: &unexplained
      all: [*refused-for-its-form]
      error.status: [400, 422, 500, {exists: false}]
      not: {any: [*sealed-part, {error.about: [setting, header, image]}]}
    do: amend
    edits:
      - {drop: blank_text}
      - {remove: messages.*.*, was: [null]}
      - {remove: messages.*.tool_calls, was: [[]]}
      - {fill: {messages.*.content: ""}}
      - {mend: broken_arguments}
      - {mend: broken_unicode}
      - {mend: result_id}
      - {rename: call_id, fit: '^[a-zA-Z0-9_-]+$', length: 40}
      - {mend: tool_schemas}
    may_lose: nothing
    budget: mend
  - id: try-plain-turns
    why: Many servers that speak Chat take only text, from speakers who take turns.
    when: {all: [*unexplained], dialect: chat}
    do: amend
    edits: [{flatten: messages.*.content}, {mend: turn_order}]
    may_lose: nothing
    budget: mend
  - {id: try-with-a-question, when: {all: [*unexplained, *agent], request.field.previous_response_id: {exists: false}}, do: amend, edits: [{mend: missing_question}], may_lose: settings, budget: mend}
  - id: try-without-sealed-reasoning
    why: Only the account that sealed it can read it, and a gateway may have moved the thread to another.
    when: {all: [*unexplained, *agent], error.points_at: {exists: false}, dialect: responses}
    do: amend
    edits: [{drop: reasoning}]
    may_lose: nothing
    budget: mend
  - id: try-without-new-images
    why: Google often says no more than this of an image that it cannot read, and the agent's thread would be stuck on it.
    when: {all: [*unexplained, *agent], error.message: {pattern: '^Request contains an invalid argument'}}
    do: amend
    edits: [{as_text: new_image}]
    may_lose: settings
    budget: mend
  - id: try-without-new-attachments
    why: >-
      Google answers a file that it cannot read with a bare 500. After half a minute of those, one attempt goes at once
      without it. In an outage that fails too, and the file is put back.
    when: {all: [*agent], dialect: gemini, class: server_error, error.status: 500, error.repeats: 6}
    do: amend
    edits: [{as_text: new_image}, {as_text: new_file}]
    may_lose: settings
    budget: mend
