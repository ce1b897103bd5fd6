# What a scrubbed recording may keep. Anything that a provider adds is replaced until it is listed here.
ids: id call_id tool_call_id tool_use_id item_id previous_response_id callId
tags: type role object status finish_reason stop_reason execution effort reasoning_effort service_tier
numbers: >-
  index output_index content_index summary_index sequence_number created created_at expires_at n temperature top_p
  max_tokens max_completion_tokens max_output_tokens budget_tokens prompt_tokens completion_tokens total_tokens
  input_tokens output_tokens cached_tokens reasoning_tokens cache_read_input_tokens cache_creation_input_tokens
# Their keys are chosen by users and models.
free_form: input args arguments action operation parameters input_schema schema metadata
keys: >-
  annotations async audio background_options cache_control choices content content_block conversation custom data
  delta description encrypted_content environment error executed_tools extra_content function function_call google
  image_url images incomplete_details instructions is_error item logprobs message messages model name namespace output
  parallel_tool_calls part partial_json prompt reason reasoning reasoning_content reasoning_details refusal response
  result resumption signature source stop stop_sequence store stream stream_options strict summary system text thinking
  thinking_blocks thought_signature thread toolCall tool_calls tool_choice tools transcript update url usage
  prompt_tokens_details completion_tokens_details input_tokens_details output_tokens_details
error_sentences: message msg error detail title
error_names: type code status reason error_type error_code param
error_keys: details errors metadata sequence_number debug isRetryable additionalInfo providerStatusCode
# A name keeps these pieces, and an error's message these words.
words: >-
  added annotation apply approval args assistant audio auto bash block call calls chat chunk citations clock code
  command compaction completed completion computer content created custom delta developer document done edit end exec
  fetch file filter finished function generation glob grep high image incomplete input interaction interpreter item json
  list local low ls max mcp medium message namespace output partial patch pause ping plan progress queued read reasoning
  redacted reference refusal response result run runtime exit search sequence shell signature start started stdin stop
  success summary system task text thinking todo tool tools turn update use user web write arguments part keepalive
  url base64 ephemeral none
  agent claude codex composer deepseek default flash gemini glm gpt grok haiku kimi latest llama mini mistral nano opus
  preview pro qwen sonnet stand turbo
  a about aborted access account after again all allowed already an and another any api are argument as at
  authentication available bad balance be because been before being billing blocked body broke broken busy but by can
  can't cancelled cannot capacity check closed connect connection contact context could credit credits current currently
  cut daily deadline denied details did disconnected do does down during empty encountered ended entity error errors
  exceed exceeded exceeds exhausted expected expired failed failure field for forbidden format found frame from gateway
  had has have header headers history host hour if in incorrect insufficient internal invalid is it its key large later
  length limit limited limits long longer lost malformed many maximum messages minute missing model more must network no
  not now object occurred of on one only or our out overloaded parameter parse payload peer per permission please
  processing prompt provided provider quota rate reached received reduce refused rejected request requested requests
  required reset resource retry schema server servers service should side size slow sorry stream supported temporarily
  than that the there this time timed timeout to token tokens too try type unable unauthorized unavailable unexpected
  unknown unprocessable unreachable unsupported upstream usage valid validate validation value wait was we went were
  while window with without wrong you your
