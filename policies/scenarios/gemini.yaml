# `default` in front of Google's Gemini API. Run with `reknit test`.
schema: reknit-scenarios/v1
profile: default
scenarios:
  - name: a call that a reset follows is not shown to Gemini CLI, which would run it twice
    host: gemini-cli
    attempts:
      - [&call {raw: "data: {\"candidates\": [{\"content\": {\"parts\": [{\"functionCall\": {\"name\": \"run_command\"}}]}}]}\n\n"}, reset]
      - [*call, finish]
      - &answer [{text: Done.}, finish]
    expect: {status: completed, attempts: 3, rule: [gemini-cli, resend-unseen], text: Done.}

  - name: Gemini CLI's opening note is not what tells its threads apart
    host: gemini-cli
    turns: [{say: "<session_context>\nToday is Monday.\n</session_context>"}]
    attempts: [*answer]
    expect: {status: completed, rule: gemini-cli-context}

  - name: after shown text, Gemini CLI is asked to retry by an error in the stream
    host: gemini-cli
    attempts: [[{text: Let me}, reset], *answer]
    expect: {status: completed, attempts: 2, rule: gemini-cli-retry, text: Done.}

  - name: with a Google login it reads no such error, so its connection is cut
    host: gemini-cli
    envelope: login
    turns: [{fields: {login: {user_prompt_id: one}}}]
    attempts: [[{text: Let me}, eof], *answer]
    expect: {status: completed, attempts: 2, rule: cut-google-login, text: Done.}

  - name: a model that goes on making malformed calls is told so
    host: gemini-cli
    attempts:
      - &malformed [{raw: "data: {\"candidates\": [{\"finishReason\": \"MALFORMED_FUNCTION_CALL\"}]}\n\n"}]
      - *malformed
      - *malformed
      - *malformed
      - *answer
    expect: {status: completed, attempts: 5, rule: [malformed-call, redo-malformed-call], text: Done.}

  - name: malformed calls that never end are a failure, and no empty success
    host: gemini-cli
    attempts: [*malformed]
    expect: {status: failed, attempts: 9, http_status: 400, rule: gemini-cli-final}

  - name: a plain program gets Gemini's own word for a malformed call
    dialect: gemini
    attempts: [*malformed]
    expect: {attempts: 3, http_status: 200, rule: pass-bad-sample}

  - name: a blocked prompt is not sent again
    dialect: gemini
    attempts: [[{raw: "data: {\"promptFeedback\": {\"blockReason\": \"OTHER\"}}\n\n"}]]
    expect: {status: incomplete, attempts: 1}

  - name: a daily quota is passed on at once, though it states a short wait
    host: gemini-cli
    attempts:
      - - error:
            status: 429
            body:
              error:
                code: 429
                message: You exceeded your current quota. Please retry in 20s.
                details:
                  - violations: [{quotaId: GenerateRequestsPerMinutePerProject}, {quotaId: GenerateRequestsPerDayPerProject}]
                  - retryDelay: 20s
    expect: {status: failed, attempts: 1, http_status: 429, rule: [google-quota, relay-spent-limit]}

  - name: throttling that never ends lets Gemini CLI offer another model
    host: gemini-cli
    turns: [{retries: 9}]
    attempts: [[{error: {status: 429}}]]
    expect: {status: failed, attempts: 13, http_status: 429, rule: [leave-throttling-to-gemini-cli, gemini-cli-throttled]}

  - name: a final error in a Gemini stream has a status that nobody retries
    dialect: gemini
    attempts: [[{text: Let me}, eof]]
    turns: [{retries: 20}]
    expect: {status: failed, attempts: 13, rule: final-in-gemini-stream}

  - name: an image that Google refuses without saying so does not end the thread
    host: gemini-cli
    turns: [{history: [{role: user, parts: [{inlineData: {mimeType: image/bmp, data: Qk0=}}]}]}]
    attempts: [[{error: {status: 400, message: Request contains an invalid argument.}}], *answer]
    expect: {status: completed, attempts: 2, rule: try-without-new-images}

  - name: a file of a type that Google refuses is left out of the rest of the thread
    host: gemini-cli
    turns: [{history: [{role: user, parts: [{inlineData: {mimeType: application/zip, data: UEs=}}]}]}, {say: Go on}]
    refuses: [{if: application/zip, error: {status: 400, message: "Unsupported MIME type: application/zip"}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 1, text: Done.}

  - name: a schema that says more than Google's own notation can is sent as JSON Schema
    dialect: gemini
    turns: [{tools: [], fields: {tools: [{functionDeclarations: [{name: put, parameters: {type: object, properties: {cell: {}}}}]}]}}]
    refuses: [{if: '"parameters"', error: {status: 400, message: "`put` functionDeclaration `parameters.cell` schema didn't specify the schema type field."}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 2, rule: send-whole-json-schemas}

  - name: a file that makes Google fail is left out, and an earlier one stays
    host: gemini-cli
    turns:
      - history:
          - {role: user, parts: [{inlineData: {mimeType: application/pdf, data: JVBERg==}}]}
          - {role: model, parts: [{text: I have read it.}]}
          - &clip {role: user, parts: [{inlineData: {mimeType: video/mp2t, data: R0A=}}]}
        expect: {status: completed, attempts: 7, rule: try-without-new-attachments}
      - say: Go on
    refuses: [{if: video/, error: &internal {status: 500, message: Internal error encountered.}}]
    attempts: [*answer]
    expect: {status: completed, attempts: 1, sent: {contents.0.parts.0.inlineData.mimeType: application/pdf}}

  - name: an outage costs no file
    host: gemini-cli
    turns: [{history: [*clip]}]
    attempts: [&down [{error: *internal}], *down, *down, *down, *down, *down, [{error: {status: 503}}], *answer]
    expect: {status: completed, attempts: 8, rule: try-without-new-attachments, sent: {contents.0.parts.0.inlineData.mimeType: video/mp2t}}
