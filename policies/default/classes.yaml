# What each class of fault means. The debuggers and `reknit replay` show it where the class appears.

classes:
  auth: The upstream did not accept the key, or the account may not do this.
  bad_sample: The model wrote something that cannot be used. Asking again usually works.
  barred: The upstream cannot be reached until someone mends a certificate, an address or a proxy setting.
  broken_call: The arguments of a tool call are not valid JSON.
  broken_state: Cursor no longer knows the conversation as Reknit has it.
  call_too_long: The token limit cut a tool call short.
  connection: The connection could not be made, broke, or brought no response in time.
  context_overflow: The request is larger than the model takes.
  empty: The answer finished with nothing in it.
  eof: The stream ended before the answer had finished.
  given_up: You told Reknit to give up.
  incomplete_tool: The answer stopped in the middle of a tool call.
  invalid_argument: Cursor refused the request as not valid.
  loop: The model kept repeating itself.
  malformed: What the upstream sent could not be read, or did not fit what came before.
  overdue: The step took longer than it may, retries included.
  oversize: The upstream sent more than Reknit may hold.
  poisoned: Cursor keeps refusing this conversation id, though the same history works under a new one.
  quota: The account's credit or allowance is spent, and a short wait will not help.
  rate_limit: The upstream wants fewer requests for a while.
  refused: The upstream objects to the request itself, so sending the same again cannot help.
  result_overdue: A tool call was waited for longer than it may be.
  run_lost: The open exchange with Cursor ended before it had what it was waiting for.
  server_error: The upstream reported a fault of its own, which usually passes.
  shutdown: Reknit was stopped while the request was under way.
  stall: The upstream went silent for too long.
  unclassified: No `classify` rule matched this fault.
