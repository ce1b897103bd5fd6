# Refusals for test_refusals.py. `asked` has the request's fields, with its `history` and `headers`.
# `sent` has paths into the mended request, and what they hold.

for_any_host:
  content that has to be a string, with no path to it:
    dialect: messages
    asked:
      system: [{type: text, text: Be brief., cache_control: {type: ephemeral}}]
      history: [{role: user, content: Go}, {role: assistant, content: [{type: text, text: One}, {type: text, text: Two}]}]
    error: The content of a message should be a `str`.
    sent: {system: Be brief., messages.1.content: "One\nTwo"}
  an array with no items, in Google's own schema:
    dialect: gemini
    asked: {tools: [{function_declarations: [{name: stop}, {name: add, parameters: {type: OBJECT, properties: {rows: {type: ARRAY}}}}]}]}
    error: "* GenerateContentRequest.tools[0].function_declarations[1].parameters.properties[rows].items: missing field.\n"
    sent:
      tools.0.function_declarations: [{name: stop}, {name: add, parameters: {type: OBJECT, properties: {rows: {type: ARRAY, items: {}}}}}]
  a reference in a schema for Google:
    dialect: gemini
    asked: {tools: [{functionDeclarations: [{name: add, parameters: {type: object, properties: {row: {$ref: "#/$defs/Row"}}, $defs: {Row: {type: string}}}}]}]}
    error: |-
      Invalid JSON payload received. Unknown name "$defs" at 'tools[0].function_declarations[0].parameters': Cannot find field.
      Invalid JSON payload received. Unknown name "$ref" at 'tools[0].function_declarations[0].parameters.properties[0].value': Cannot find field.
    sent: {tools.0.functionDeclarations.0.parameters: {type: object, properties: {row: {type: string}}}}
  a choice of types for Google:
    dialect: gemini
    asked: {tools: [{functionDeclarations: [{name: add, parameters: &either {type: object, properties: {row: {type: [string, "null"]}}}}]}]}
    error: "Invalid JSON payload received. Unknown name \"type\" at 'tools[0].function_declarations[0].parameters.properties[0].value': Proto field is not repeating, cannot start list."
    sent: {tools.0.functionDeclarations: [{name: add, parametersJsonSchema: *either}]}
  an argument of any type at Vertex, beside a schema in Google's own notation:
    dialect: gemini
    asked:
      tools:
        - function_declarations:
            - {name: put, parameters: &untyped {type: object, properties: {cell: {description: Anything}}}}
            - &in-capitals {name: get, parameters: {type: OBJECT, properties: {row: {type: INTEGER}}}}
    error: The `put` functionDeclaration `parameters.cell` schema didn't specify the schema type field.
    sent: {tools.0.function_declarations: [{name: put, parametersJsonSchema: *untyped}, *in-capitals]}
  a function's name for Google:
    dialect: gemini
    asked: {tools: [{function_declarations: [{name: files/read}]}]}
    error: "* GenerateContentRequest.tools[0].function_declarations[0].name: Invalid function name. Must start with a letter or an underscore. Must be alphameric (a-z, A-Z, 0-9), underscores (_), dots (.) or dashes (-), with a maximum length of 64.\n"
    sent: {tools.0.function_declarations.0.name: files_read_2b733164}
  an empty part beside a call:
    dialect: gemini
    asked:
      history:
        - &google-asked {role: user, parts: [{text: Fix it}]}
        - {role: model, parts: [{}, &google-code {executableCode: {code: "1"}}, &google-call {functionCall: {name: run, args: {}}}]}
        - &google-told {role: user, parts: [&google-result {functionResponse: {name: run, response: {output: ok}}}]}
    error: "* GenerateContentRequest.contents[1].parts[0].data: required oneof field 'data' must have one initialized field\n"
    sent: {contents.1.parts: [*google-code, *google-call], contents.2.parts.0: *google-result}
  an empty text at Vertex:
    dialect: gemini
    asked: {history: [*google-asked, {role: model, parts: [{text: ""}, *google-call]}, *google-told]}
    error: Unable to submit request because it must have a text parameter. Add a text parameter and try again.
    sent: {contents.1.parts: [*google-call]}
  a message with no parts:
    dialect: gemini
    asked: {history: [*google-asked, {role: model, parts: []}]}
    error: "* GenerateContentRequest.contents[1].parts: contents.parts must not be empty.\n"
    sent: {"contents[role=model]": (gone), contents.0.parts.0.text: Fix it}
  a call's id at Vertex:
    dialect: gemini
    asked:
      history:
        - *google-asked
        - {role: model, parts: [{functionCall: {id: c1, name: run, args: {}}}]}
        - {role: user, parts: [{functionResponse: {id: c1, name: run, response: {output: ok}}}]}
    error: |-
      Invalid JSON payload received. Unknown name "id" at 'contents[1].parts[0].function_call': Cannot find field.
      Invalid JSON payload received. Unknown name "id" at 'contents[2].parts[0].function_response': Cannot find field.
    sent: {contents.1.parts: [*google-call], contents.2.parts.0: *google-result}
  a call that follows the model's own turn:
    dialect: gemini
    asked: {history: [*google-asked, {role: model, parts: [{text: On it}]}, {role: model, parts: [*google-call]}, *google-told]}
    error: &google-order Please ensure that function call turn comes immediately after a user turn or after a function response turn.
    sent: {contents.1.parts: [{text: On it}, *google-call]}
  the results of one round in two turns:
    dialect: gemini
    asked: {history: [*google-asked, {role: model, parts: [*google-call, *google-call]}, *google-told, *google-told]}
    error: Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.
    sent: {contents.2.parts: [*google-result, *google-result, {text: Hello}]}
  a signature that Google cannot verify:
    dialect: gemini
    asked: {history: [*google-asked, {role: model, parts: [{text: Hm, thought: true}, {text: Done, thought_signature: c3RhbGU=}]}]}
    error: Corrupted thought signature.
    sent: {contents.1.parts: [{text: Done}]}
  a call that Google did not sign:
    dialect: gemini
    asked: {history: [*google-asked, {role: model, parts: [*google-call]}, *google-told]}
    error: Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly.
    sent: {contents.1.parts.0.thoughtSignature: skip_thought_signature_validator}
  arguments that are no object for Google:
    dialect: gemini
    asked: {history: [*google-asked, {role: model, parts: [{function_call: {name: run, args: ls}}]}, *google-told]}
    error: "Invalid value at 'contents[1].parts[0].function_call.args' (type.googleapis.com/google.protobuf.Struct), \"ls\""
    sent: {contents.1.parts.0.function_call.args: {unparsed_arguments: ls}}
  a call's id at a path that leads nowhere:
    dialect: responses
    asked:
      history:
        - {role: user, content: Fix it}
        - {type: function_call, call_id: run-98765432109876543210987654321098765432109876543210, name: run, arguments: '{}'}
        - {type: function_call_output, call_id: run-98765432109876543210987654321098765432109876543210, output: ok}
    error: "messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
    sent: {"input[call_id=run-98765432109876543210987654321098765432109876543210]": (gone), input.2.output: ok}
  a call's id in the words of Responses, for Chat:
    dialect: chat
    asked:
      history:
        - {role: user, content: Fix it}
        - {role: assistant, content: On it, tool_calls: [{id: &long-id run-01234567890123456789012345678901234567890123456789, type: function, function: {name: run, arguments: '{}'}}]}
        - {role: tool, tool_call_id: *long-id, content: ok}
    error: &too-long "Invalid 'input[3].call_id': string too long."
    sent: {"messages[tool_call_id=run-01234567890123456789012345678901234567890123456789]": (gone), messages.2.content: ok}
  a call's id in the words of Responses, for Messages:
    dialect: messages
    asked:
      history:
        - {role: user, content: Fix it}
        - {role: assistant, content: [{type: tool_use, id: *long-id, name: run, input: {}}]}
        - {role: user, content: [{type: tool_result, tool_use_id: *long-id, content: ok}]}
    error: *too-long
    sent: {"messages.1.content[id=run-01234567890123456789012345678901234567890123456789]": (gone), messages.2.content.0.content: ok}
  a stated successor:
    dialect: chat
    asked: {max_tokens: 900}
    error: "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    sent: {max_tokens: (gone), max_completion_tokens: 900}
  a nested successor:
    dialect: responses
    asked: {reasoning_effort: low}
    error: "Unsupported parameter: 'reasoning_effort'. In the Responses API, this parameter has moved to 'reasoning.effort'."
    sent: {reasoning_effort: (gone), reasoning.effort: low}
  a property of one role:
    dialect: chat
    asked: {history: [{role: user, content: Fix it}, {role: assistant, content: Done, reasoning_content: Hm}]}
    error: "'messages.1' : for 'role:assistant' the following must be satisfied[('messages.1' : property 'reasoning_content' is unsupported)]"
    sent: {messages.1: {role: assistant, content: Done}}
  a tagged path:
    dialect: messages
    asked: {history: [{role: user, content: [{type: text, text: Look, cache_control: {type: ephemeral}}]}]}
    error: 'messages.0.content.0.text.cache_control: Extra inputs are not permitted'
    sent: {messages.0.content.0: {type: text, text: Look}}
  a location as a list:
    dialect: chat
    asked:
      history:
        - {role: user, content: Fix it}
        - {role: assistant, content: On it, tool_calls: [{id: call_1, type: function, function: {name: run, arguments: '{}'}, index: 0}]}
        - {role: tool, tool_call_id: call_1, content: ok}
        - {role: assistant, content: Done}
    error: {detail: [{type: extra_forbidden, loc: [body, messages, 1, assistant, tool_calls, 0, index], msg: Extra inputs are not permitted, input: 0}]}
    sent: {messages.1.tool_calls.0: {id: call_1, type: function, function: {name: run, arguments: '{}'}}}
  a location as Python prints it:
    dialect: chat
    asked: {prompt_cache_key: k}
    error: "[{'type': 'extra_forbidden', 'loc': ('body', 'prompt_cache_key'), 'msg': 'Extra inputs are not permitted', 'input': 'k'}]"
    sent: {prompt_cache_key: (gone)}
  several names:
    dialect: chat
    asked: {user: u1, metadata: {a: b}, seed: 1}
    error: 'Unrecognized request arguments supplied: metadata, user'
    sent: {user: (gone), metadata: (gone), seed: 1}
  an empty list:
    dialect: chat
    asked: {history: [{role: user, content: Fix it}, {role: assistant, content: Done, tool_calls: []}]}
    error: "Invalid 'messages[1].tool_calls': empty array. Expected an array with minimum length 1, but got an empty array instead."
    sent: {messages.1: {role: assistant, content: Done}}
  no tools:
    dialect: chat
    asked: {tools: []}
    error: "[] is too short - 'tools'"
    sent: {tools: (gone)}
  a default:
    dialect: chat
    asked: {tool_choice: auto}
    error: '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
    sent: {tool_choice: (gone)}
  a part's type for its role:
    dialect: responses
    asked: {history: [{role: user, content: Fix it}, {role: assistant, content: [{type: input_text, text: Done}]}]}
    error: {error: {message: "Invalid value: 'input_text'. Supported values are: 'output_text' and 'refusal'.", param: 'input[1].content[0]'}}
    sent: {input.1.content.0.type: output_text, input.2.content.0.type: input_text}
  a missing summary:
    dialect: responses
    asked:
      history:
        - {role: user, content: Fix it}
        - {type: reasoning, encrypted_content: x}
        - {role: assistant, content: Done}
    error: "Missing required parameter: 'input[1].summary'."
    sent: {input.1: {type: reasoning, encrypted_content: x, summary: []}}
  content of a reasoning item:
    dialect: responses
    asked:
      history:
        - {role: user, content: Fix it}
        - {type: reasoning, summary: [], content: [{type: reasoning_text, text: Hm}]}
        - {role: assistant, content: Done}
    error: "Invalid 'input[1].content': array too long. Expected an array with maximum length 0, but got an array with length 1 instead."
    sent: {input.1.content: (gone), input.2: {role: assistant, content: Done}}
  a stored item that is gone:
    dialect: responses
    asked: {history: [{role: user, content: Fix it}, {role: assistant, content: Done, type: message, id: msg_9z}]}
    error: Item with id 'msg_9z' not found.
    sent: {input.1.id: (gone), input.1.content: Done}
  null content:
    dialect: chat
    asked:
      history:
        - {role: user, content: Fix it}
        - {role: assistant, content: null, tool_calls: [{id: call_1, type: function, function: {name: run, arguments: '{}'}}]}
        - {role: tool, tool_call_id: call_1, content: ok}
        - {role: assistant, content: Done}
    error: {error: {message: "Invalid value for 'content': expected a string, got null.", param: 'messages.[1].content'}}
    sent: {messages.1.content: ''}
  an empty result:
    dialect: chat
    asked:
      history:
        - {role: user, content: Fix it}
        - {role: assistant, content: On it, tool_calls: [{id: call_1, type: function, function: {name: run, arguments: '{}'}}]}
        - {role: tool, tool_call_id: call_1, content: ''}
        - {role: assistant, content: Done}
    error: 'messages[2]: content must not be empty'
    sent: {messages.2.content: (no output)}
  parts where text is due:
    dialect: chat
    asked:
      history:
        - {role: user, content: [{type: text, text: Look}, {type: text, text: Look}]}
        - {role: assistant, content: Done}
    error: 'json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string'
    sent: {messages.0.content: "Look\nLook"}
  a long call id:
    dialect: chat
    asked:
      history:
        - {role: user, content: Fix it}
        - {role: assistant, content: On it, tool_calls: [{id: cccccccccccccccccccccccccccccccccccccccccccccccccc, type: function, function: {name: run, arguments: '{}'}}]}
        - {role: tool, tool_call_id: cccccccccccccccccccccccccccccccccccccccccccccccccc, content: ok}
        - {role: assistant, content: Done}
    error: "Invalid 'messages[1].tool_calls[0].id': string too long. Expected a string with maximum length 40, but got a string with length 50 instead."
    sent: {messages.1.tool_calls.0.id: 5de6bf7f73e34ca05016906d, messages.2.tool_call_id: 5de6bf7f73e34ca05016906d}
  a path in the form that a gateway made:
    dialect: chat
    asked:
      history:
        - {role: system, content: Hi}
        - {role: user, content: Fix it}
        - {role: assistant, content: On it, tool_calls: [{id: a:1, type: function, function: {name: run, arguments: '{}'}}]}
        - {role: tool, tool_call_id: a:1, content: ok}
        - {role: assistant, content: Done}
    error: "messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
    sent: {messages.2.tool_calls.0.id: 2b2c40a6706d9e5f320d5536}
  an array with no items:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {format: {type: string}, paths: {type: array}}}}}
    error: "Invalid schema for function 'find': In context=('properties', 'paths'), array schema missing items."
    sent: {tools.0.function.parameters.properties.paths.items: {}}
  a null keyword:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {format: {type: string}}, required: null}}}
    error: "Invalid schema for function 'find': None is not of type 'array'."
    sent: {tools.0.function.parameters.required: (gone)}
  references:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {at: {$ref: '#/$defs/Place'}}, $defs: {Place: {type: string}}}}}
    error: "Invalid JSON payload received. Unknown name \"$ref\" at 'tools[0].function_declarations[0].parameters.properties[0].value': Cannot find field."
    sent: {tools.0.function.parameters.properties.at: {type: string}}
  neighbours of one role:
    dialect: chat
    asked:
      history:
        - {role: user, content: Fix it}
        - {role: assistant, content: Done}
        - {role: assistant, content: Done}
    error: 'deepseek-reasoner does not support successive user or assistant messages (messages[1] and messages[2] in your input).'
    sent: {messages.1.content: "Done\n\nDone"}
  no streams:
    dialect: chat
    asked: {}
    error: {error: {message: Your organization must be verified to stream this model., param: stream}}
    sent: {stream: false}
  a part outside a list:
    dialect: chat
    asked: {history: [{role: user, content: {type: text, text: Fix it}}, {role: assistant, content: Done}]}
    error: "Invalid type for 'messages[0].content': expected a string or an array, but got an object."
    sent: {messages.0.content: Fix it}
  a text part with no text:
    dialect: messages
    asked: {history: [{role: user, content: Fix it}, {role: assistant, content: [{type: text}, {type: text, text: Done}]}]}
    error: '***.***.text: Field required'
    sent: {messages.1.content: [{type: text, text: Done}]}
  words between a call and its result:
    dialect: responses
    asked:
      history:
        - {role: user, content: Fix it}
        - {type: function_call, call_id: call_1, name: run, arguments: '{}'}
        - {type: function_call, call_id: call_2, name: run, arguments: '{}'}
        - {role: assistant, content: Running both}
        - {type: function_call_output, call_id: call_1, output: ok}
        - {type: function_call_output, call_id: call_2, output: ok}
        - {role: assistant, content: Done}
    error: A message with calls has to be followed by their results.
    sent: {input.1.content: Running both, input.2.call_id: call_1, input.4.output: ok, input.6.content: Done}
  the action of a hosted tool:
    dialect: responses
    asked: {history: [{role: user, content: Draw it}, {type: image_generation_call, id: ig_1, action: generate}]}
    error: "Unknown parameter: 'input[1].action'."
    sent: {input.1: {type: image_generation_call, id: ig_1}}

for_agents:
  thinking, called by a shorter name than its field has:
    dialect: gemini
    asked: {generationConfig: {temperature: 0, thinkingConfig: {includeThoughts: true}}}
    error: Unable to submit request because thinking is not supported by this model.
    sent: {generationConfig: {temperature: 0}}
  a setting within a group, named by a plain word:
    dialect: responses
    asked: {reasoning: {effort: high, summary: auto}}
    error: This model has no use for a summary, which is unsupported.
    sent: {reasoning: {effort: high}}
  a type of part that the error does not name:
    dialect: messages
    asked:
      history: &tool-found
        - {role: user, content: Find a tool}
        - {role: assistant, content: [{type: tool_use, id: a, name: find, input: {}}]}
        - {role: user, content: [{type: tool_result, tool_use_id: a, content: [{type: tool_reference, tool_name: grep}]}]}
    error: The value of messages.content.type is invalid.
    sent: &tool-told {messages.2.content.0.content: [{type: text, text: "[tool_reference]\n{\"tool_name\":\"grep\"}"}]}
  a reference to a tool, in a result:
    dialect: messages
    asked: {history: *tool-found}
    error: Unknown variant `tool_reference`, expected `text` or `image`.
    sent: *tool-told
  keywords that Google's schemas lack:
    dialect: gemini
    asked:
      tools:
        - functionDeclarations:
            - {name: add, parameters: {$schema: draft-07, type: object, properties: {const: {type: string}, mode: {anyOf: [{type: string, const: a}]}}}}
    error:
      error:
        message: |-
          Invalid JSON payload received. Unknown name "$schema" at 'tools[0].function_declarations[0].parameters': Cannot find field.
          Invalid JSON payload received. Unknown name "const" at 'tools[0].function_declarations[0].parameters.properties[1].value.any_of[0]': Cannot find field.
        details:
          - fieldViolations:
              - field: tools[0].function_declarations[0].parameters.properties[1].value.any_of[0]
                description: "Invalid JSON payload received. Unknown name \"const\" at 'tools[0].function_declarations[0].parameters.properties[1].value.any_of[0]': Cannot find field."
    sent: {tools.0.functionDeclarations.0.parameters: {type: object, properties: {const: {type: string}, mode: {anyOf: [{type: string}]}}}}
  a format that Google lacks:
    dialect: gemini
    asked: {tools: [{functionDeclarations: [{name: get, parameters: {type: object, properties: {url: {type: string, format: uri}}}}]}]}
    error: "* GenerateContentRequest.tools[0].function_declarations[0].parameters.properties[url].format: only 'enum' and 'date-time' are supported for STRING type\n"
    sent: {tools.0.functionDeclarations.0.parameters.properties.url: {type: string}}
  an image that Google cannot read, beside a document:
    dialect: gemini
    asked: {history: [{role: user, parts: [&google-image {inlineData: {mime_type: image/bmp, data: Qk0=}}, &google-pdf {inlineData: {mimeType: application/pdf, data: JQ==}}]}]}
    error: Unable to process input image. Please retry or report in https://developers.generativeai.google/guide/troubleshooting
    sent: {contents.0.parts.0: &google-note {text: "[An image was removed here, because the provider refused it.]"}, contents.0.parts.1: *google-pdf}
  an image that Google names:
    dialect: gemini
    asked: {history: [{role: user, parts: [&google-file {fileData: {mimeType: image/png, fileUri: files/a}}, *google-image]}]}
    error: "* GenerateContentRequest.contents[0].parts[1].inline_data.mime_type: MIME type must be image/png, image/jpeg, image/webp, image/heic, or image/heif.\n"
    sent: {contents.0.parts.0: *google-file, contents.0.parts.1: *google-note}
  an image in a function's response, which can hold no text:
    dialect: gemini
    asked:
      history:
        - *google-asked
        - {role: model, parts: [*google-call]}
        - {role: user, parts: [{functionResponse: {name: run, response: {output: ok}, parts: [*google-image]}}]}
        - {role: model, parts: [{text: Seen}]}
    error: Provided image is not valid.
    sent: {contents.2.parts: [{functionResponse: {name: run, response: {output: ok}, parts: []}}, *google-note]}
  a type of file that Google does not take, beside others:
    dialect: gemini
    asked: {history: [{role: user, parts: [&google-zip {inlineData: {mimeType: application/zip, data: UEs=}}, *google-pdf, *google-image]}]}
    error: "Unsupported MIME type: application/zip"
    sent: {contents.0.parts: [&google-lost {text: "[an attachment that cannot be shown here]"}, *google-pdf, *google-image, {text: Hello}]}
  such a file in a function's response:
    dialect: gemini
    asked:
      history:
        - *google-asked
        - {role: model, parts: [*google-call]}
        - {role: user, parts: [{functionResponse: {name: run, response: {output: ok}, parts: [*google-zip]}}]}
        - {role: model, parts: [{text: Seen}]}
    error: "MIME type 'application/zip' is not supported. Supported types: application/pdf, image/png."
    sent: {contents.2.parts: [{functionResponse: {name: run, response: {output: ok}, parts: []}}, *google-lost]}
  a type of image that Vertex does not take, beside another:
    dialect: gemini
    asked: {history: [{role: user, parts: [*google-image, *google-file]}]}
    error: The request has a mimeType parameter with value image/bmp, which is not supported.
    sent: {contents.0.parts: [*google-note, *google-file, {text: Hello}]}
  a token limit that is named in words:
    dialect: messages
    asked: {max_tokens: 32000}
    error: The maximum tokens you asked for exceed this model's limit of 8192.
    sent: {max_tokens: 8192}
  a beta flag in the body:
    dialect: messages
    asked: {anthropic_beta: [old-2025-01-01, new-2026-01-01]}
    error: Unexpected value(s) `new-2026-01-01` for the `anthropic-beta` header.
    sent: {anthropic_beta: [old-2025-01-01]}
  beta flags in the body, of which none is named:
    dialect: messages
    asked: {anthropic_beta: [new-2026-01-01]}
    error: invalid beta flag
    sent: {anthropic_beta: (gone)}
  a thinking level:
    dialect: gemini
    asked: {generationConfig: {thinkingConfig: {thinkingLevel: HIGH, includeThoughts: true}}}
    error: Thinking level is not supported for this model.
    sent: {generationConfig.thinkingConfig: {includeThoughts: true}}
  a token limit at Vertex:
    dialect: gemini
    asked: {generationConfig: {maxOutputTokens: 100000}}
    error: Unable to submit request because it has a maxOutputTokens value of 100000 but the supported range is from 1 (inclusive) to 65537 (exclusive). Update the value and try again.
    sent: {generationConfig.maxOutputTokens: 65536}
  a history that opens with a call:
    dialect: gemini
    asked: {history: [{role: model, parts: [*google-call]}, *google-told, {role: model, parts: [{text: Done}]}]}
    error: *google-order
    sent: {contents.0.parts: [{text: Continue.}]}
  a field that is only spelt like another:
    dialect: chat
    asked: {min_p: 0.05}
    error: "property 'min_p' is unsupported, did you mean 'top_p'?"
    sent: {min_p: (gone), top_p: (gone)}
  a hosted tool that is not named:
    dialect: responses
    asked: {tools: [{type: function, name: run, parameters: {}}, {type: image_generation}]}
    error: {error: {message: The payload is not valid., param: tools}}
    sent: {tools.0.name: run, tools.1: (gone)}
  a hosted tool's record with no id:
    dialect: responses
    asked: {history: [{role: user, content: Find it}, {type: web_search_call, status: completed}]}
    error: "Missing required parameter: 'input[1].id'."
    sent: {input.1.role: user, input.1.status: (gone)}
  a gateway's name for the effort:
    dialect: responses
    asked: {reasoning: {effort: low, summary: auto}}
    error: 'Unsupported parameter: reasoning_effort'
    sent: {reasoning: {summary: auto}}
  a respelt name:
    dialect: chat
    asked: {presence_penalty: 1, top_p: 0.5}
    error: Model grok-4 does not support parameter presencePenalty.
    sent: {presence_penalty: (gone), top_p: 0.5}
  a name after a colon:
    dialect: chat
    asked: {stop: [END]}
    error: 'Argument not supported on this model: stop'
    sent: {stop: (gone)}
  a gateway's advice:
    dialect: chat
    asked: {reasoning_effort: low, seed: 1}
    error: "litellm.UnsupportedParamsError: openai does not support parameters: ['reasoning_effort'], for model=gpt-4o. To drop these, set `litellm.drop_params=True`. If you want to use these params dynamically send allowed_openai_params=['reasoning_effort'] in your request."
    sent: {reasoning_effort: (gone), seed: 1}
  two that exclude each other:
    dialect: messages
    asked: {temperature: 0.5, top_p: 0.9}
    error: '`temperature` and `top_p` cannot both be specified for this model. Please use only one.'
    sent: {temperature: 0.5, top_p: (gone)}
  a value that depends on another:
    dialect: messages
    asked: {temperature: 0, thinking: {type: adaptive}}
    error: '`temperature` may only be set to 1 when thinking is enabled.'
    sent: {temperature: 1, thinking.type: adaptive}
  a word of the sentence:
    dialect: chat
    asked: {thinking: {type: enabled}}
    error: llama3.1:8b does not support thinking
    sent: {thinking: (gone)}
  a ceiling:
    dialect: messages
    asked: {max_tokens: 64000}
    error: 'max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens for claude-opus-4-1-20250805'
    sent: {max_tokens: 32000}
  a ceiling in a sentence:
    dialect: chat
    asked: {max_tokens: 32000}
    error: 'max_tokens is too large: 32000. This model supports at most 16384 completion tokens, whereas you provided 32000.'
    sent: {max_tokens: 16384}
  a ceiling that is not allowed itself:
    dialect: chat
    asked: {max_tokens: 32000}
    error: Unable to submit request because it has a maxOutputTokens value of 32000 but the supported range is from 1 (inclusive) to 8193 (exclusive).
    sent: {max_tokens: 8192}
  a floor:
    dialect: responses
    asked: {max_output_tokens: 1}
    error: "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 1 instead."
    sent: {max_output_tokens: 16}
  a range of fractions:
    dialect: chat
    asked: {temperature: 1.5}
    error: temperature must be between 0 and 1.0
    sent: {temperature: 1.0}
  one number above another:
    dialect: messages
    asked: {max_tokens: 8000, thinking: {type: enabled, budget_tokens: 9000}}
    error: '`max_tokens` must be greater than `thinking.budget_tokens`.'
    sent: {max_tokens: 8000, thinking.budget_tokens: 6000}
  the room beside a prompt:
    dialect: messages
    asked: {max_tokens: 64000}
    error: 'input length and `max_tokens` exceed context limit: 178959 + 64000 > 200000, decrease input length or `max_tokens` and try again'
    sent: {max_tokens: 21041}
  the room in a total:
    dialect: chat
    asked: {max_tokens: 32000}
    error: "This endpoint's maximum context length is 131072 tokens. However, you requested about 140000 tokens (100000 of text input, 8000 of tool input, 32000 in the output)."
    sent: {max_tokens: 23072}
  the nearest effort:
    dialect: chat
    asked: {reasoning_effort: xhigh}
    error: "reasoning_effort: Input should be 'low', 'medium' or 'high'"
    sent: {reasoning_effort: high}
  a flag:
    dialect: chat
    asked: {enable_thinking: true}
    error: parameter.enable_thinking must be set to false for this model
    sent: {enable_thinking: false}
  a new type:
    dialect: messages
    asked: {thinking: {type: enabled, budget_tokens: 2048}}
    error: '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" to control thinking behavior.'
    sent: {thinking: {type: adaptive}}
  an unknown type:
    dialect: messages
    asked: {thinking: {type: adaptive}}
    error: "thinking: Input tag 'adaptive' found using 'type' does not match any of the expected tags: 'disabled', 'enabled'"
    sent: {thinking: (gone)}
  a role:
    dialect: chat
    asked: {history: [{role: developer, content: Be terse}]}
    error: "developer is not one of ['system', 'assistant', 'user', 'tool', 'function'] - 'messages.['0].role'"
    sent: {messages.0.role: system}
  late instructions:
    dialect: chat
    asked:
      history:
        - {role: system, content: Be terse}
        - {role: user, content: Fix it}
        - {role: assistant, content: Done}
        - {role: system, content: Now verbose}
    error: System message must be at the beginning.
    sent: {messages.0.role: system, messages.3.role: user}
  a keyword, and not its namesake:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {format: {type: string}, url: {type: string, format: uri}}}}}
    error: "Invalid schema for function 'find': In context=('properties', 'url'), 'uri' is not a valid format."
    sent: {tools.0.function.parameters.properties.url: {type: string}, tools.0.function.parameters.properties.format: {type: string}}
  a keyword in another form's path:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {format: {type: string}, n: {type: integer, exclusiveMinimum: 0}}}}}
    error: "Invalid JSON payload received. Unknown name \"exclusiveMinimum\" at 'tools[0].function_declarations[3].parameters.properties[1].value': Cannot find field."
    sent: {tools.0.function.parameters.properties.n: {type: integer}}
  a keyword at the top only:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {a: {anyOf: [{type: string}]}}, anyOf: [{required: [a]}]}}}
    error: "Invalid schema for function 'find': schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
    sent: {tools.0.function.parameters.anyOf: (gone), tools.0.function.parameters.properties.a.anyOf: [{type: string}]}
  a hosted tool:
    dialect: responses
    asked: {tools: [{type: function, name: run}, {type: image_generation}]}
    error: Hosted tool 'image_generation' is not supported with this model.
    sent: {tools.0.name: run, tools.1: (gone)}
  a hosted tool's tag:
    dialect: messages
    asked: {tools: [{name: run, input_schema: {}}, {type: web_search_20250305, name: web_search}]}
    error: "tools.1: Input tag 'web_search_20250305' found using 'type' does not match any of the expected tags: 'custom'"
    sent: {tools.0.name: run, tools.1: (gone)}
  a past search:
    dialect: responses
    asked:
      history:
        - {role: user, content: Fix it}
        - {type: web_search_call, action: {query: lexers}}
        - {role: assistant, content: Done}
    error: "input[1]: unknown item type 'web_search_call'"
    sent: {input.1.content.0.text: "[web_search_call]\n{\"action\":{\"query\":\"lexers\"}}"}
  any beta flag:
    dialect: messages
    asked: {headers: {anthropic-beta: 'oauth-2025-04-20,new-2026-01-01'}}
    error: invalid beta flag
    sent: {header.anthropic-beta: oauth-2025-04-20}

for_nobody:
  a privacy setting within a group, named by a plain word:
    dialect: chat
    asked: {provider: {zdr: true}}
    error: Sorry, zdr is not supported here.
  an argument's type, in Google's own notation:
    dialect: gemini
    asked: {tools: [{functionDeclarations: [{name: add, parameters: {type: OBJECT, properties: {row: {type: [STRING, "NULL"]}}}}]}]}
    error: "Invalid JSON payload received. Unknown name \"type\" at 'tools[0].function_declarations[0].parameters.properties[0].value': Proto field is not repeating, cannot start list."
  a file of a type that the error recommends:
    dialect: gemini
    asked: {history: [{role: user, parts: [*google-pdf]}]}
    error: "This MIME type is not supported. Supported types: application/pdf."
  a router's list of models:
    dialect: chat
    asked: {models: [big-1, small-1]}
    error: "`small-1` is not supported"
  an output format beside functions for Google:
    dialect: gemini
    asked: {tools: [{functionDeclarations: [{name: add}]}], generationConfig: {responseMimeType: application/json}}
    error: "Function calling with a response mime type: 'application/json' is unsupported"
  a reference to a stored item:
    dialect: responses
    asked: {history: [{role: user, content: Fix it}, {type: item_reference, id: msg_1}]}
    error: "input[1]: unknown item type 'item_reference'"
  the command of a past call:
    dialect: responses
    asked:
      history:
        - {role: user, content: Fix it}
        - {type: local_shell_call, call_id: call_1, action: {type: exec, command: [ls]}}
        - {type: function_call_output, call_id: call_1, output: ok}
        - {role: assistant, content: Done}
    error: "Unknown parameter: 'input[1].action'."
  a forced tool:
    dialect: chat
    asked: {tool_choice: required}
    error: "tool_choice 'required' is not supported. Supported values are: 'auto'"
  the output format:
    dialect: responses
    asked: {text: {format: {type: json_schema}}}
    error: "Unknown parameter: 'text'."
  a successor for the format:
    dialect: responses
    asked: {response_format: {type: json_object}}
    error: "Unsupported parameter: 'response_format'. This parameter has moved to 'text.format'."
  storage:
    dialect: chat
    asked: {store: false}
    error: 'Invalid JSON payload received. Unknown name "store": Cannot find field.'
  storage with a stated value:
    dialect: responses
    asked: {store: true}
    error: Store must be set to false
  routing inside another field:
    dialect: chat
    asked: {extra_body: {provider: {zdr: true}}}
    error: 'Unrecognized request argument supplied: extra_body'
  safety:
    dialect: chat
    asked: {safety_settings: [{threshold: BLOCK_LOW}]}
    error: "Extra inputs are not permitted, field: 'safety_settings'"
  the model:
    dialect: chat
    asked: {model: big-1}
    error: The model `big-1` is deprecated. Use `big-2` instead.
  a function tool:
    dialect: responses
    asked: {tools: [{type: custom, name: patch}]}
    error: {error: {message: "Invalid value: 'custom'. Supported values are: 'function'.", param: 'tools[0].type'}}
  a tool's description:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {format: {type: string}}}}}
    error: "Invalid 'tools[0].function.description': string too long."
  arguments under a keyword:
    dialect: chat
    asked:
      tools:
        - {type: function, function: {name: find, description: Finds, parameters: {type: object, properties: {format: {type: string}}, oneOf: [{properties: {path: {type: string}}}]}}}
    error: input_schema does not support oneOf at the top level
  the user's words:
    dialect: messages
    asked: {history: [{role: user, content: Fix it}, {role: assistant, content: Done}]}
    error: 'messages.0.content: Value is not acceptable'
  a document:
    dialect: messages
    asked:
      history:
        - {role: user, content: [{type: document, source: {data: x}}]}
        - {role: assistant, content: Done}
    error: "messages.0.content.0: Input tag 'document' found using 'type' does not match any of the expected tags"
  a compacted history:
    dialect: responses
    asked: {history: [{type: compaction, encrypted_content: x}]}
    error: "input[0]: unknown item type 'compaction'"
  a name that the user typed:
    dialect: messages
    asked:
      history: [{role: user, content: Why is `top_k` not supported here?}, {role: assistant, content: Done}]
      top_k: 5
    error: "Could not handle the prompt: 'Why is `top_k` not supported here?'"
  a history that does not fit:
    dialect: messages
    asked: {max_tokens: 8000}
    error: 'input length and `max_tokens` exceed context limit: 205000 + 8000 > 200000'
