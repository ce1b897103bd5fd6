# How a refusal is read, and what each field of a request is worth. histories.yaml has the rules that act on it.

mending:
  pointers: [param, loc, path, field, property, instancePath, location]
  common_words: [model, input, messages, contents, user, text, include, n, system, stream, agent, type, id, version, key, encoding, length, count, state, request, metadata]

  cues:
    advice: '(?i)\b(use\b.{0,80}\binstead|use ["''`]|did you mean|renamed to|replaced (by|with)|moved to|in favou?r of|(supported|allowed|valid|accepted|possible|permitted)( \w+)? (values?|types?|options?|range|parameters?|levels?|are|is|for \S+:)|(supported|allowed):|expected|must\b|should\b|one of|only\b|please\b|to (drop|disable|fix)|if you)'
    noise: '(?i)line \d+,? column \d+|\(char \d+\)|\(\d{4}\)|(error code|status( code)?|http|code)\W{0,3}\d{3}\b|<\d{3}>|^\d{3}\b|\d+ validation errors?|(request|trace).?id\W+\S+|(https?://|[\w.-]+\.com/)\S+|\n\s+at \S[^\n]*|\[type=[^\n]*|at index \d+|model group\S*.*|found \d+\.?$'
    successor: '(?i)\binstead\b|\buse ["''`]|renamed to|replaced (by|with)|moved to|in favou?r of|deprecated.{0,40}\buse\b'
    values: '(?i)one of|values?\b|supported|allowed|expected|must be|should be|only'
    bound: '(?i)\b(max|min)(imum)?\b|at (most|least)|(greater|less|larger|smaller|more|higher|lower) than|between|range|up to|exceed|limit|too (large|big|high|small|low)|only|must be|should be|[<>≤≥]'
    above: '(?i)(greater|larger|more|higher) than|exceed'
    exclusive: '(?i)\d \(exclusive\)|\[[\d.]+, ?[\d.]+\)|(must|should) be (less|greater) than \W?\d'
    window: '(?i)(?:context (?:length|window|size)(?: is| of|:| \()? ?|context limit\D[\d +]*> |model token limit: |max_model_len\W+|must be <= )(\d[\d,]{2,})'
    total: '(?i)requested|total'
    exact_length: '(?i)length of \d|exactly \d'
    unknown_field: '(?i)unknown|unrecogni|unexpected|extra (input|field)|extra_forbidden|additional propert|not (permitted|allowed|supported)|unsupported'
    missing: '(?i)missing|required|must (be (passed|provided|present|set|specified)|have|contain|include)|is empty'
    wants_text: '(?i)string|\bstr\b|sequence|array|\blist\b'
    top_level: '(?i)top.level|at (the |path .)?root'
    conflict: '(?i)\bboth\b|together|mutually|at the same time|simultaneous'
    thread_header: '^x-[\w-]*(session|thread|conversation)[\w-]*$'

  least_output: 4096
  aliases:         # a gateway may have translated the request
    tool_use: tool_calls
    tool_use_id: tool_call_id
    call_id: tool_call_id
    input_schema: parameters
    max_output_tokens: max_tokens
    max_new_tokens: max_tokens
    maximum_tokens: max_tokens
    stop_sequences: stop
    reasoning_effort: effort
    thinking: thinking_config
  synonyms: {max_completion_tokens: max_tokens}
  stand_ins:       # the nearest first
    developer: [system, user]
    system: [user]
    max: [xhigh, high, medium]
    xhigh: [high, medium]
    high: [medium]
    medium: [high, low]
    low: [medium, minimal, high]
    minimal: [low, none, medium]
    none: [minimal, low, medium]
    input_text: [output_text, text]
    output_text: [input_text, text]
    text: [input_text, output_text]

  empty_forms:     # by the word that the error uses
    content: {messages.*.content: ""}
    reasoning_content: {"messages[role=assistant].reasoning_content": " "}   # some refuse an empty one
    thought_signature:   # Gemini documents this value for calls that another model made
      messages.*.tool_calls.0.extra_content: {google: {thought_signature: skip_thought_signature_validator}}
      "contents[role=model].parts.*.thoughtSignature": skip_thought_signature_validator
    summary: {"input[type=reasoning].summary": []}
    annotations: {"input.*.content[type=output_text].annotations": []}
    status: {"input[role=assistant].status": completed}
    type: {"input[role=user|assistant|system|developer].type": message, messages.*.tool_calls.*.type: function}
    arguments: {messages.*.tool_calls.*.function.arguments: "{}", "input[type=function_call].arguments": "{}"}
    output: {"input[type=function_call_output].output": ""}
    instructions: {instructions: ""}
    description: {tools.*.function.description: ""}

  # Each field that an edit would change is matched as PATH=VALUE, against these four in order. A field that matches
  # none is a setting, and a header that matches none is protected.
  defaults:        # leaving it out asks for the same
    blank: '=(null|\[\]|\{\}|)$'
    usual: '^(tool_choice(\.type)?=auto|(response_format|text\.format)\.type=text|n=1|top_p=1(\.0)?|(frequency|presence)_penalty=0(\.0)?|logprobs=false|parallel_tool_calls=true|truncation=disabled|tools\S*\.strict=false)$'
  protected:
    request: '^(models?|messages|input|contents|system|instructions|prompt|functions|mcp_servers|container|conversation|previous_response_id|background|n)[=.]'
    whole_tools: '^tools(\.\*)?='
    gemini_request: '^(systemInstruction|cachedContent|login|generationConfig\.candidate_?[cC]ount)\b'
    gemini_parts: '(?i)^contents\S*\.(role|parts|text|thought|function_?(call|response)(\.(name|args|response)\S*)?|(inline|file)_?data\S*)='
    gemini_tools: '(?i)^tools\.\*\.(function_?declarations(\S*\.parameters_?json_?schema)?|(google|url|code|file|enterprise|retrieval|computer|mcp)\S*)='
    forced_tool: '^(tool_choice|function_call|allowed_tools|toolConfig)\b'
    output_format: '(?i)^[\w.]*(format|schema|grammar|guided_|structured_|modalities|mime|audio)'
    holders: '^(text|output_config|extra_body|generationConfig)='
    privacy: '(?i)^[\w.]*(stor(e|age)|retention|retain|zdr|privacy|private|train|collect|no.?log|opt.?out|anonym|encrypt|ttl)'
    routing: '(?i)^[\w.]*(provider|rout(e|ing)|fallback|region|geo|residency|location|tier|deployment|api_base)'
    safety: '(?i)^[\w.]*(safe|moderat|guard|filter|policy)'
    sealed: '^(messages|input)\S*(\.(signature|encrypted_content|data|thinking|call_id|tool_call_id|tool_use_id|arguments|input)|(shell|computer)\w*\]\.action\S*|(tool_calls\S*|tool_use\]|function)\.(id|name)|call\]\.name|type=(compaction|item_reference)\S*|type=image_generation_call\])='
    arguments: '^tools\S*\.(name|type|function|parameters|input_schema|properties|items|required|\$ref|\$defs|definitions|require_approval|allowed_\w+|blocked_\w+|filters)='
    login: '^header\.anthropic-beta=(oauth|claude-code)-'
  settings:
    history: '^(messages|input)\S*(\.(role|prefix|partial|detail|citations)|role=(user|assistant|system)\]\.name)='
    flags: '^header\.[\w-]*beta'
  bookkeeping:
    history: '^(messages|input|system)[.\[]'
    signatures: '(?i)^contents\S*\.(thought_?signature|function_?(call|response)\.id)='
    caching: '(?i)cache'
    labels: '(?i)^(user|metadata|client_metadata|[\w.]*(session|thread|conversation|request|trace)_?id|usage)\b'
    transport: '^(stream|stream_options\S*|header\.content-encoding)='
