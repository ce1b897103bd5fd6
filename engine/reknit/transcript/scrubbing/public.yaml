# What a scrubbed recording may keep. Anything that a provider adds is replaced until it is listed here.
ids: id call_id tool_call_id tool_use_id item_id previous_response_id callId
tags: type role object status finish_reason stop_reason execution effort reasoning_effort service_tier
numbers: >-
  index output_index content_index summary_index sequence_number created created_at expires_at n temperature top_p
  max_tokens max_completion_tokens max_output_tokens budget_tokens prompt_tokens completion_tokens total_tokens
  input_tokens output_tokens cached_tokens reasoning_tokens cache_read_input_tokens cache_creation_input_tokens
# Their keys are chosen by users and models. `HOLDER.NAME` is a tool's result, of which rules may read plain texts.
free_form: input args arguments action operation parameters input_schema schema metadata
other_keys: >-
  annotations async audio background_options cache_control choices content content_block conversation custom data
  delta description encrypted_content environment error executed_tools extra_content function function_call google
  image_url images incomplete_details instructions is_error item logprobs message messages model name namespace output
  parallel_tool_calls part partial_json prompt reason reasoning reasoning_content reasoning_details refusal response
  result resumption signature source stop stop_sequence store stream stream_options strict summary system text thinking
  thinking_blocks thought_signature thread toolCall tool_calls tool_choice tools transcript update url usage
  prompt_tokens_details completion_tokens_details input_tokens_details output_tokens_details
holds_tools: function custom function_call tools
# Under these, a text may be a fragment that later frames go on with.
holds_fragments: delta
answer_roles: assistant
error_sentences: message msg error detail title
error_names: type code status reason error_type error_code param
other_error_keys: details errors metadata sequence_number debug isRetryable additionalInfo providerStatusCode
# A name keeps these pieces, and an error's message these words, with their regular endings.
words: >-
  ai anthropic azure bedrock cerebras claude coder codestral codex cohere composer cursor deepinfra deepseek devstral
  distill fast fireworks flash free gemini gemma gguf glm google gpt grok groq haiku instant instruct kimi large latest
  lite litellm llama magistral meta mini minimax ministral mistral mixtral moonshot moonshotai nano nova o1 o3 o4 ollama
  openai opencode openrouter opus oss phi plus preview pro qwen qwen2 qwen3 qwq reasoner small sonnet stand together
  turbo ultra versatile vertex vision vllm x xai z

  a aborted about above absent accept access account active actual add additional adjust admin advisor after again agent
  alive all allocate allowed alone along already also alternate always am amount an and annotation another answer any
  api apparent appear application apply approval are args argument array as ask assistant associate at attach attempt
  attribute audio auth authenticate authentication authorization authorize auto available avoid await back backend
  backoff bad balance base base64 bash batch be because been before begin beginning behind belong below best beta
  between big billing binary blank blob block body boolean both bound broke broken browser budget buffer build busy but
  by byte cache calculate call can can't cancel cancelled cannot capabilities capability capacity case cause certain
  certificate change character chat check choice choose chunk citations clear click client clock close cloud cluster
  code combination come command comment commit compaction complete completion compute computer concurrency concurrent
  condition config configuration configure conflict connect connection connector consecutive consider console constraint
  consume contact contain content context continue control conversation convert copy correct correspond corrupt cost
  could count country crash create credential credit current custom cut daily dashboard data date day deadline decode
  decrease decrypt default define delay delete delta demand denied deny depend deploy deployment deprecate describe
  description detail detect developer diagnostics dict dictionary did diff differ different dimension direct directory
  disable disallow disconnect dns do docs document documentation done down download drop due duplicate duration during
  each early edit effort either element else email empty enable encode encounter encrypt end endpoint engine enough
  ensure entities entity entries entry enum environment eof ephemeral equal error establish estimate even event every
  exact example exceed exception exec execute execution exhaust exist exit expect experience experimental expiration
  expire extend extra fail failure fallback false fatal fault feature fetch few fewer field file filter final find
  finish first fit fix flag flagged float folder follow for forbidden format forward found frame from full function fund
  further gateway gave general generate generation get git give given glob go goaway gone got greater grep group guard
  guardrail had half handle handler handshake happen hard harmful has have header health healthy heavy help here high
  higher history hit host hour how however http i id identifier idle if ignore illegal image immediate implement in
  include incompatible incomplete inconsistent incorrect increase index inference info information initial inner input
  inside instance instead instruction insufficient integer interaction internal interpreter interrupt into invalid
  invoke io ip is issue it item job json just keep keepalive key kind know known lack last later layer least leave left
  length less let level like limit line link list load local location lock log login long longer look loop lost low
  lower ls made maintenance make malformed manage management mandatory many match max maximum may mcp me mean media
  medium member memory message metadata method might millisecond min minimum minute misconfigured mismatch missing mode
  model moderation modified modify moment month more most move much multi multiple must name namespace near need
  negative neither nested network never new next no node non none nor normal not note notebook nothing now null number
  object occur occurred of off offer offline ok old omit on once one open operation option optional or order org
  organization origin original other otherwise our out outage output outside over overdue overflow overload own page
  paid pair parallel param parameter parse parser part partial pass past patch path pattern pause pay payload payment
  peer pending per percent perform period permission permit permitted persist ping pipe pixel place plan platform please
  pm point policies policy pool port position positive possible post precede precondition prefill prefix premature
  present prevent previous problem proceed process produce progress project prompt proper properties property protocol
  provide provider proxy pull purchase push put queries query question queue quota raise range rate rather raw reach
  read ready reason receive recent recognize record redacted redirect reduce refer reference refresh refusal refuse
  regain region reject relate remain remote remove rename repeat replace replies reply report request require reset
  resolve resource respond response rest restart restrict result resume retried retries retrieve retry return review
  revoke role root route router rpc rpd rpm rule run running runtime safe safety same sample save say schema scope
  screenshot search second section see seem select send sent sequence serve server service session set setting several
  shall share shell short shorten shorter shot should show shut shutdown side sign signature since single site size
  skill skip slow smaller so socket some something soon sorry source space specific specified specify spend spent ssl
  start state status stay stdin step still stop stopped store stream strict string structure subagent subscription
  succeed success successful such summary supplied supply support sure surrogate suspend switch sync syntax system table
  tag take target task tcp team temperature temporarily temporary terminal terminate test text than that the their them
  then there these they thinking this those thought thread threshold throttle through throughput tier time timeout tls
  to todo token too tool top total tpd tpm traffic transfer transient transport tried trigger true truncate try turn two
  type unable unauthenticated unauthorized unavailable undefined under unexpected unhandled unhealthy unicode unique
  unit unknown unless unprocessable unreachable unrecognized unsupported unterminated until up update upgrade upload
  upstream url us usage use user utc utf valid validate validation validator value variable verification verified verify
  version via view violate violation visit volume wait want warning was watch way we weather web week went were what
  when where whether which while whitespace who whole why will window with within without won't work worker workspace
  would write wrong yet you your zero
