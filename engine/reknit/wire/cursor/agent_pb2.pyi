from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ClientMessage(_message.Message):
    __slots__ = ("run_request", "exec_result", "kv_result", "action", "exec_control", "query_response", "heartbeat")
    RUN_REQUEST_FIELD_NUMBER: _ClassVar[int]
    EXEC_RESULT_FIELD_NUMBER: _ClassVar[int]
    KV_RESULT_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    EXEC_CONTROL_FIELD_NUMBER: _ClassVar[int]
    QUERY_RESPONSE_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    run_request: RunRequest
    exec_result: ExecResult
    kv_result: KvResult
    action: Action
    exec_control: ExecControl
    query_response: QueryResponse
    heartbeat: Empty
    def __init__(self, run_request: _Optional[_Union[RunRequest, _Mapping]] = ..., exec_result: _Optional[_Union[ExecResult, _Mapping]] = ..., kv_result: _Optional[_Union[KvResult, _Mapping]] = ..., action: _Optional[_Union[Action, _Mapping]] = ..., exec_control: _Optional[_Union[ExecControl, _Mapping]] = ..., query_response: _Optional[_Union[QueryResponse, _Mapping]] = ..., heartbeat: _Optional[_Union[Empty, _Mapping]] = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ("state", "action", "model_details", "tools", "conversation_id", "requested_model", "run_id")
    STATE_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    MODEL_DETAILS_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_ID_FIELD_NUMBER: _ClassVar[int]
    REQUESTED_MODEL_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    state: bytes
    action: Action
    model_details: ModelDetails
    tools: ToolList
    conversation_id: str
    requested_model: RequestedModel
    run_id: str
    def __init__(self, state: _Optional[bytes] = ..., action: _Optional[_Union[Action, _Mapping]] = ..., model_details: _Optional[_Union[ModelDetails, _Mapping]] = ..., tools: _Optional[_Union[ToolList, _Mapping]] = ..., conversation_id: _Optional[str] = ..., requested_model: _Optional[_Union[RequestedModel, _Mapping]] = ..., run_id: _Optional[str] = ...) -> None: ...

class Action(_message.Message):
    __slots__ = ("send", "resume", "cancel", "inject")
    class Send(_message.Message):
        __slots__ = ("message", "context")
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        CONTEXT_FIELD_NUMBER: _ClassVar[int]
        message: UserMessage
        context: RequestContext
        def __init__(self, message: _Optional[_Union[UserMessage, _Mapping]] = ..., context: _Optional[_Union[RequestContext, _Mapping]] = ...) -> None: ...
    class Resume(_message.Message):
        __slots__ = ("context",)
        CONTEXT_FIELD_NUMBER: _ClassVar[int]
        context: RequestContext
        def __init__(self, context: _Optional[_Union[RequestContext, _Mapping]] = ...) -> None: ...
    class Inject(_message.Message):
        __slots__ = ("injection_id", "expected_run_id", "user_context")
        INJECTION_ID_FIELD_NUMBER: _ClassVar[int]
        EXPECTED_RUN_ID_FIELD_NUMBER: _ClassVar[int]
        USER_CONTEXT_FIELD_NUMBER: _ClassVar[int]
        injection_id: str
        expected_run_id: str
        user_context: Action.Send
        def __init__(self, injection_id: _Optional[str] = ..., expected_run_id: _Optional[str] = ..., user_context: _Optional[_Union[Action.Send, _Mapping]] = ...) -> None: ...
    SEND_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    INJECT_FIELD_NUMBER: _ClassVar[int]
    send: Action.Send
    resume: Action.Resume
    cancel: Empty
    inject: Action.Inject
    def __init__(self, send: _Optional[_Union[Action.Send, _Mapping]] = ..., resume: _Optional[_Union[Action.Resume, _Mapping]] = ..., cancel: _Optional[_Union[Empty, _Mapping]] = ..., inject: _Optional[_Union[Action.Inject, _Mapping]] = ...) -> None: ...

class UserMessage(_message.Message):
    __slots__ = ("text", "message_id", "selection", "mode")
    class Selection(_message.Message):
        __slots__ = ("images",)
        IMAGES_FIELD_NUMBER: _ClassVar[int]
        images: _containers.RepeatedCompositeFieldContainer[SelectedImage]
        def __init__(self, images: _Optional[_Iterable[_Union[SelectedImage, _Mapping]]] = ...) -> None: ...
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    text: str
    message_id: str
    selection: UserMessage.Selection
    mode: int
    def __init__(self, text: _Optional[str] = ..., message_id: _Optional[str] = ..., selection: _Optional[_Union[UserMessage.Selection, _Mapping]] = ..., mode: _Optional[int] = ...) -> None: ...

class SelectedImage(_message.Message):
    __slots__ = ("uuid", "mime_type", "data", "blob")
    UUID_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    BLOB_FIELD_NUMBER: _ClassVar[int]
    uuid: str
    mime_type: str
    data: bytes
    blob: Blob
    def __init__(self, uuid: _Optional[str] = ..., mime_type: _Optional[str] = ..., data: _Optional[bytes] = ..., blob: _Optional[_Union[Blob, _Mapping]] = ...) -> None: ...

class ModelDetails(_message.Message):
    __slots__ = ("model_id", "display_model_id", "display_name")
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    display_model_id: str
    display_name: str
    def __init__(self, model_id: _Optional[str] = ..., display_model_id: _Optional[str] = ..., display_name: _Optional[str] = ...) -> None: ...

class ModelList(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelDetails]
    def __init__(self, models: _Optional[_Iterable[_Union[ModelDetails, _Mapping]]] = ...) -> None: ...

class RequestedModel(_message.Message):
    __slots__ = ("model_id",)
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    model_id: str
    def __init__(self, model_id: _Optional[str] = ...) -> None: ...

class ToolList(_message.Message):
    __slots__ = ("tools",)
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    tools: _containers.RepeatedCompositeFieldContainer[ToolDefinition]
    def __init__(self, tools: _Optional[_Iterable[_Union[ToolDefinition, _Mapping]]] = ...) -> None: ...

class ToolDefinition(_message.Message):
    __slots__ = ("name", "description", "input_schema", "provider", "tool_name")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    TOOL_NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    input_schema: bytes
    provider: str
    tool_name: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., input_schema: _Optional[bytes] = ..., provider: _Optional[str] = ..., tool_name: _Optional[str] = ...) -> None: ...

class RequestContext(_message.Message):
    __slots__ = ("rules", "tools")
    class Rule(_message.Message):
        __slots__ = ("path", "content", "scope")
        class Scope(_message.Message):
            __slots__ = ("everywhere",)
            EVERYWHERE_FIELD_NUMBER: _ClassVar[int]
            everywhere: Empty
            def __init__(self, everywhere: _Optional[_Union[Empty, _Mapping]] = ...) -> None: ...
        PATH_FIELD_NUMBER: _ClassVar[int]
        CONTENT_FIELD_NUMBER: _ClassVar[int]
        SCOPE_FIELD_NUMBER: _ClassVar[int]
        path: str
        content: str
        scope: RequestContext.Rule.Scope
        def __init__(self, path: _Optional[str] = ..., content: _Optional[str] = ..., scope: _Optional[_Union[RequestContext.Rule.Scope, _Mapping]] = ...) -> None: ...
    RULES_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    rules: _containers.RepeatedCompositeFieldContainer[RequestContext.Rule]
    tools: _containers.RepeatedCompositeFieldContainer[ToolDefinition]
    def __init__(self, rules: _Optional[_Iterable[_Union[RequestContext.Rule, _Mapping]]] = ..., tools: _Optional[_Iterable[_Union[ToolDefinition, _Mapping]]] = ...) -> None: ...

class ExecResult(_message.Message):
    __slots__ = ("id", "exec_id", "shell", "write", "delete", "grep", "read", "ls", "diagnostics", "request_context", "host_tool", "shell_stream", "background_shell", "list_resources", "read_resource", "fetch", "write_stdin", "subagent", "mcp_state")
    class Context(_message.Message):
        __slots__ = ("success",)
        class Success(_message.Message):
            __slots__ = ("context",)
            CONTEXT_FIELD_NUMBER: _ClassVar[int]
            context: RequestContext
            def __init__(self, context: _Optional[_Union[RequestContext, _Mapping]] = ...) -> None: ...
        SUCCESS_FIELD_NUMBER: _ClassVar[int]
        success: ExecResult.Context.Success
        def __init__(self, success: _Optional[_Union[ExecResult.Context.Success, _Mapping]] = ...) -> None: ...
    class ToolState(_message.Message):
        __slots__ = ("success",)
        class Server(_message.Message):
            __slots__ = ("name", "identifier", "tools")
            NAME_FIELD_NUMBER: _ClassVar[int]
            IDENTIFIER_FIELD_NUMBER: _ClassVar[int]
            TOOLS_FIELD_NUMBER: _ClassVar[int]
            name: str
            identifier: str
            tools: _containers.RepeatedCompositeFieldContainer[ToolDefinition]
            def __init__(self, name: _Optional[str] = ..., identifier: _Optional[str] = ..., tools: _Optional[_Iterable[_Union[ToolDefinition, _Mapping]]] = ...) -> None: ...
        class Success(_message.Message):
            __slots__ = ("servers",)
            SERVERS_FIELD_NUMBER: _ClassVar[int]
            servers: _containers.RepeatedCompositeFieldContainer[ExecResult.ToolState.Server]
            def __init__(self, servers: _Optional[_Iterable[_Union[ExecResult.ToolState.Server, _Mapping]]] = ...) -> None: ...
        SUCCESS_FIELD_NUMBER: _ClassVar[int]
        success: ExecResult.ToolState.Success
        def __init__(self, success: _Optional[_Union[ExecResult.ToolState.Success, _Mapping]] = ...) -> None: ...
    class CommandRejection(_message.Message):
        __slots__ = ("command", "working_directory", "reason")
        COMMAND_FIELD_NUMBER: _ClassVar[int]
        WORKING_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
        REASON_FIELD_NUMBER: _ClassVar[int]
        command: str
        working_directory: str
        reason: str
        def __init__(self, command: _Optional[str] = ..., working_directory: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
    class Shell(_message.Message):
        __slots__ = ("rejected",)
        REJECTED_FIELD_NUMBER: _ClassVar[int]
        rejected: ExecResult.CommandRejection
        def __init__(self, rejected: _Optional[_Union[ExecResult.CommandRejection, _Mapping]] = ...) -> None: ...
    class BackgroundShell(_message.Message):
        __slots__ = ("rejected",)
        REJECTED_FIELD_NUMBER: _ClassVar[int]
        rejected: ExecResult.CommandRejection
        def __init__(self, rejected: _Optional[_Union[ExecResult.CommandRejection, _Mapping]] = ...) -> None: ...
    class ShellStream(_message.Message):
        __slots__ = ("stderr", "exit", "start")
        class Exit(_message.Message):
            __slots__ = ("code",)
            CODE_FIELD_NUMBER: _ClassVar[int]
            code: int
            def __init__(self, code: _Optional[int] = ...) -> None: ...
        STDERR_FIELD_NUMBER: _ClassVar[int]
        EXIT_FIELD_NUMBER: _ClassVar[int]
        START_FIELD_NUMBER: _ClassVar[int]
        stderr: Text
        exit: ExecResult.ShellStream.Exit
        start: Empty
        def __init__(self, stderr: _Optional[_Union[Text, _Mapping]] = ..., exit: _Optional[_Union[ExecResult.ShellStream.Exit, _Mapping]] = ..., start: _Optional[_Union[Empty, _Mapping]] = ...) -> None: ...
    class TargetError(_message.Message):
        __slots__ = ("target", "error")
        TARGET_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        target: str
        error: str
        def __init__(self, target: _Optional[str] = ..., error: _Optional[str] = ...) -> None: ...
    class Targeted(_message.Message):
        __slots__ = ("error",)
        ERROR_FIELD_NUMBER: _ClassVar[int]
        error: ExecResult.TargetError
        def __init__(self, error: _Optional[_Union[ExecResult.TargetError, _Mapping]] = ...) -> None: ...
    class Write(_message.Message):
        __slots__ = ("error",)
        ERROR_FIELD_NUMBER: _ClassVar[int]
        error: ExecResult.TargetError
        def __init__(self, error: _Optional[_Union[ExecResult.TargetError, _Mapping]] = ...) -> None: ...
    class Delete(_message.Message):
        __slots__ = ("error",)
        ERROR_FIELD_NUMBER: _ClassVar[int]
        error: ExecResult.TargetError
        def __init__(self, error: _Optional[_Union[ExecResult.TargetError, _Mapping]] = ...) -> None: ...
    class Plain(_message.Message):
        __slots__ = ("error",)
        ERROR_FIELD_NUMBER: _ClassVar[int]
        error: Text
        def __init__(self, error: _Optional[_Union[Text, _Mapping]] = ...) -> None: ...
    class Resources(_message.Message):
        __slots__ = ("success",)
        SUCCESS_FIELD_NUMBER: _ClassVar[int]
        success: Empty
        def __init__(self, success: _Optional[_Union[Empty, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    EXEC_ID_FIELD_NUMBER: _ClassVar[int]
    SHELL_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    GREP_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    LS_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    HOST_TOOL_FIELD_NUMBER: _ClassVar[int]
    SHELL_STREAM_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_SHELL_FIELD_NUMBER: _ClassVar[int]
    LIST_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    READ_RESOURCE_FIELD_NUMBER: _ClassVar[int]
    FETCH_FIELD_NUMBER: _ClassVar[int]
    WRITE_STDIN_FIELD_NUMBER: _ClassVar[int]
    SUBAGENT_FIELD_NUMBER: _ClassVar[int]
    MCP_STATE_FIELD_NUMBER: _ClassVar[int]
    id: int
    exec_id: str
    shell: ExecResult.Shell
    write: ExecResult.Write
    delete: ExecResult.Delete
    grep: ExecResult.Plain
    read: ExecResult.Targeted
    ls: ExecResult.Targeted
    diagnostics: ExecResult.Targeted
    request_context: ExecResult.Context
    host_tool: ToolResult
    shell_stream: ExecResult.ShellStream
    background_shell: ExecResult.BackgroundShell
    list_resources: ExecResult.Resources
    read_resource: ExecResult.Targeted
    fetch: ExecResult.Targeted
    write_stdin: ExecResult.Plain
    subagent: ExecResult.Targeted
    mcp_state: ExecResult.ToolState
    def __init__(self, id: _Optional[int] = ..., exec_id: _Optional[str] = ..., shell: _Optional[_Union[ExecResult.Shell, _Mapping]] = ..., write: _Optional[_Union[ExecResult.Write, _Mapping]] = ..., delete: _Optional[_Union[ExecResult.Delete, _Mapping]] = ..., grep: _Optional[_Union[ExecResult.Plain, _Mapping]] = ..., read: _Optional[_Union[ExecResult.Targeted, _Mapping]] = ..., ls: _Optional[_Union[ExecResult.Targeted, _Mapping]] = ..., diagnostics: _Optional[_Union[ExecResult.Targeted, _Mapping]] = ..., request_context: _Optional[_Union[ExecResult.Context, _Mapping]] = ..., host_tool: _Optional[_Union[ToolResult, _Mapping]] = ..., shell_stream: _Optional[_Union[ExecResult.ShellStream, _Mapping]] = ..., background_shell: _Optional[_Union[ExecResult.BackgroundShell, _Mapping]] = ..., list_resources: _Optional[_Union[ExecResult.Resources, _Mapping]] = ..., read_resource: _Optional[_Union[ExecResult.Targeted, _Mapping]] = ..., fetch: _Optional[_Union[ExecResult.Targeted, _Mapping]] = ..., write_stdin: _Optional[_Union[ExecResult.Plain, _Mapping]] = ..., subagent: _Optional[_Union[ExecResult.Targeted, _Mapping]] = ..., mcp_state: _Optional[_Union[ExecResult.ToolState, _Mapping]] = ...) -> None: ...

class ToolResult(_message.Message):
    __slots__ = ("success", "error")
    class Image(_message.Message):
        __slots__ = ("data", "mime_type")
        DATA_FIELD_NUMBER: _ClassVar[int]
        MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
        data: bytes
        mime_type: str
        def __init__(self, data: _Optional[bytes] = ..., mime_type: _Optional[str] = ...) -> None: ...
    class Content(_message.Message):
        __slots__ = ("text", "image")
        TEXT_FIELD_NUMBER: _ClassVar[int]
        IMAGE_FIELD_NUMBER: _ClassVar[int]
        text: Text
        image: ToolResult.Image
        def __init__(self, text: _Optional[_Union[Text, _Mapping]] = ..., image: _Optional[_Union[ToolResult.Image, _Mapping]] = ...) -> None: ...
    class Success(_message.Message):
        __slots__ = ("content", "is_error")
        CONTENT_FIELD_NUMBER: _ClassVar[int]
        IS_ERROR_FIELD_NUMBER: _ClassVar[int]
        content: _containers.RepeatedCompositeFieldContainer[ToolResult.Content]
        is_error: bool
        def __init__(self, content: _Optional[_Iterable[_Union[ToolResult.Content, _Mapping]]] = ..., is_error: _Optional[bool] = ...) -> None: ...
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    success: ToolResult.Success
    error: Text
    def __init__(self, success: _Optional[_Union[ToolResult.Success, _Mapping]] = ..., error: _Optional[_Union[Text, _Mapping]] = ...) -> None: ...

class ExecControl(_message.Message):
    __slots__ = ("close", "throw", "heartbeat")
    class Throw(_message.Message):
        __slots__ = ("id", "error")
        ID_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        id: int
        error: str
        def __init__(self, id: _Optional[int] = ..., error: _Optional[str] = ...) -> None: ...
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    THROW_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    close: Id
    throw: ExecControl.Throw
    heartbeat: Id
    def __init__(self, close: _Optional[_Union[Id, _Mapping]] = ..., throw: _Optional[_Union[ExecControl.Throw, _Mapping]] = ..., heartbeat: _Optional[_Union[Id, _Mapping]] = ...) -> None: ...

class KvResult(_message.Message):
    __slots__ = ("id", "get", "set")
    class Found(_message.Message):
        __slots__ = ("data",)
        DATA_FIELD_NUMBER: _ClassVar[int]
        data: bytes
        def __init__(self, data: _Optional[bytes] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    GET_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    id: int
    get: KvResult.Found
    set: Empty
    def __init__(self, id: _Optional[int] = ..., get: _Optional[_Union[KvResult.Found, _Mapping]] = ..., set: _Optional[_Union[Empty, _Mapping]] = ...) -> None: ...

class QueryResponse(_message.Message):
    __slots__ = ("id", "web_search", "ask_question", "switch_mode", "exa_search", "exa_fetch", "create_plan", "web_fetch", "pr_management", "mcp_auth", "generate_image", "replace_env", "connect_scm")
    class AtTwo(_message.Message):
        __slots__ = ("refusal",)
        REFUSAL_FIELD_NUMBER: _ClassVar[int]
        refusal: Text
        def __init__(self, refusal: _Optional[_Union[Text, _Mapping]] = ...) -> None: ...
    class AtThree(_message.Message):
        __slots__ = ("refusal",)
        REFUSAL_FIELD_NUMBER: _ClassVar[int]
        refusal: Text
        def __init__(self, refusal: _Optional[_Union[Text, _Mapping]] = ...) -> None: ...
    class Question(_message.Message):
        __slots__ = ("result",)
        RESULT_FIELD_NUMBER: _ClassVar[int]
        result: QueryResponse.AtThree
        def __init__(self, result: _Optional[_Union[QueryResponse.AtThree, _Mapping]] = ...) -> None: ...
    class Plan(_message.Message):
        __slots__ = ("result",)
        RESULT_FIELD_NUMBER: _ClassVar[int]
        result: QueryResponse.AtTwo
        def __init__(self, result: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    WEB_SEARCH_FIELD_NUMBER: _ClassVar[int]
    ASK_QUESTION_FIELD_NUMBER: _ClassVar[int]
    SWITCH_MODE_FIELD_NUMBER: _ClassVar[int]
    EXA_SEARCH_FIELD_NUMBER: _ClassVar[int]
    EXA_FETCH_FIELD_NUMBER: _ClassVar[int]
    CREATE_PLAN_FIELD_NUMBER: _ClassVar[int]
    WEB_FETCH_FIELD_NUMBER: _ClassVar[int]
    PR_MANAGEMENT_FIELD_NUMBER: _ClassVar[int]
    MCP_AUTH_FIELD_NUMBER: _ClassVar[int]
    GENERATE_IMAGE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_ENV_FIELD_NUMBER: _ClassVar[int]
    CONNECT_SCM_FIELD_NUMBER: _ClassVar[int]
    id: int
    web_search: QueryResponse.AtTwo
    ask_question: QueryResponse.Question
    switch_mode: QueryResponse.AtTwo
    exa_search: QueryResponse.AtTwo
    exa_fetch: QueryResponse.AtTwo
    create_plan: QueryResponse.Plan
    web_fetch: QueryResponse.AtTwo
    pr_management: QueryResponse.AtThree
    mcp_auth: QueryResponse.AtTwo
    generate_image: QueryResponse.AtTwo
    replace_env: QueryResponse.AtTwo
    connect_scm: QueryResponse.AtTwo
    def __init__(self, id: _Optional[int] = ..., web_search: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., ask_question: _Optional[_Union[QueryResponse.Question, _Mapping]] = ..., switch_mode: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., exa_search: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., exa_fetch: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., create_plan: _Optional[_Union[QueryResponse.Plan, _Mapping]] = ..., web_fetch: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., pr_management: _Optional[_Union[QueryResponse.AtThree, _Mapping]] = ..., mcp_auth: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., generate_image: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., replace_env: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ..., connect_scm: _Optional[_Union[QueryResponse.AtTwo, _Mapping]] = ...) -> None: ...

class ServerMessage(_message.Message):
    __slots__ = ("update", "exec", "checkpoint", "kv", "exec_control", "query", "timings")
    class Control(_message.Message):
        __slots__ = ("abort",)
        ABORT_FIELD_NUMBER: _ClassVar[int]
        abort: Id
        def __init__(self, abort: _Optional[_Union[Id, _Mapping]] = ...) -> None: ...
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    EXEC_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    KV_FIELD_NUMBER: _ClassVar[int]
    EXEC_CONTROL_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    TIMINGS_FIELD_NUMBER: _ClassVar[int]
    update: Update
    exec: Exec
    checkpoint: bytes
    kv: Kv
    exec_control: ServerMessage.Control
    query: Query
    timings: bytes
    def __init__(self, update: _Optional[_Union[Update, _Mapping]] = ..., exec: _Optional[_Union[Exec, _Mapping]] = ..., checkpoint: _Optional[bytes] = ..., kv: _Optional[_Union[Kv, _Mapping]] = ..., exec_control: _Optional[_Union[ServerMessage.Control, _Mapping]] = ..., query: _Optional[_Union[Query, _Mapping]] = ..., timings: _Optional[bytes] = ...) -> None: ...

class Update(_message.Message):
    __slots__ = ("text", "tool_started", "tool_completed", "thinking", "thinking_completed", "user_message_appended", "partial_tool", "token_count", "summary", "summary_started", "summary_completed", "shell_output", "heartbeat", "turn_ended", "tool_output", "step_started", "step_completed", "feedback_request", "injection", "routed_model", "calls_listed", "model_call_completed")
    class PartialRow(_message.Message):
        __slots__ = ("call_id", "call", "arguments_delta")
        CALL_ID_FIELD_NUMBER: _ClassVar[int]
        CALL_FIELD_NUMBER: _ClassVar[int]
        ARGUMENTS_DELTA_FIELD_NUMBER: _ClassVar[int]
        call_id: str
        call: ToolCall
        arguments_delta: str
        def __init__(self, call_id: _Optional[str] = ..., call: _Optional[_Union[ToolCall, _Mapping]] = ..., arguments_delta: _Optional[str] = ...) -> None: ...
    class Row(_message.Message):
        __slots__ = ("call_id", "call")
        CALL_ID_FIELD_NUMBER: _ClassVar[int]
        CALL_FIELD_NUMBER: _ClassVar[int]
        call_id: str
        call: ToolCall
        def __init__(self, call_id: _Optional[str] = ..., call: _Optional[_Union[ToolCall, _Mapping]] = ...) -> None: ...
    class TurnEnded(_message.Message):
        __slots__ = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
        INPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
        OUTPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
        CACHE_READ_TOKENS_FIELD_NUMBER: _ClassVar[int]
        CACHE_WRITE_TOKENS_FIELD_NUMBER: _ClassVar[int]
        REASONING_TOKENS_FIELD_NUMBER: _ClassVar[int]
        input_tokens: int
        output_tokens: int
        cache_read_tokens: int
        cache_write_tokens: int
        reasoning_tokens: int
        def __init__(self, input_tokens: _Optional[int] = ..., output_tokens: _Optional[int] = ..., cache_read_tokens: _Optional[int] = ..., cache_write_tokens: _Optional[int] = ..., reasoning_tokens: _Optional[int] = ...) -> None: ...
    class Injection(_message.Message):
        __slots__ = ("injection_id", "state")
        class State(_message.Message):
            __slots__ = ("queued", "delivered", "queued_for_next_turn", "cancelled", "rejected")
            QUEUED_FIELD_NUMBER: _ClassVar[int]
            DELIVERED_FIELD_NUMBER: _ClassVar[int]
            QUEUED_FOR_NEXT_TURN_FIELD_NUMBER: _ClassVar[int]
            CANCELLED_FIELD_NUMBER: _ClassVar[int]
            REJECTED_FIELD_NUMBER: _ClassVar[int]
            queued: bytes
            delivered: bytes
            queued_for_next_turn: bytes
            cancelled: bytes
            rejected: bytes
            def __init__(self, queued: _Optional[bytes] = ..., delivered: _Optional[bytes] = ..., queued_for_next_turn: _Optional[bytes] = ..., cancelled: _Optional[bytes] = ..., rejected: _Optional[bytes] = ...) -> None: ...
        INJECTION_ID_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        injection_id: str
        state: Update.Injection.State
        def __init__(self, injection_id: _Optional[str] = ..., state: _Optional[_Union[Update.Injection.State, _Mapping]] = ...) -> None: ...
    class CallCount(_message.Message):
        __slots__ = ("calls",)
        CALLS_FIELD_NUMBER: _ClassVar[int]
        calls: int
        def __init__(self, calls: _Optional[int] = ...) -> None: ...
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOOL_STARTED_FIELD_NUMBER: _ClassVar[int]
    TOOL_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    THINKING_FIELD_NUMBER: _ClassVar[int]
    THINKING_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    USER_MESSAGE_APPENDED_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_TOOL_FIELD_NUMBER: _ClassVar[int]
    TOKEN_COUNT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_STARTED_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    SHELL_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    TURN_ENDED_FIELD_NUMBER: _ClassVar[int]
    TOOL_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    STEP_STARTED_FIELD_NUMBER: _ClassVar[int]
    STEP_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_REQUEST_FIELD_NUMBER: _ClassVar[int]
    INJECTION_FIELD_NUMBER: _ClassVar[int]
    ROUTED_MODEL_FIELD_NUMBER: _ClassVar[int]
    CALLS_LISTED_FIELD_NUMBER: _ClassVar[int]
    MODEL_CALL_COMPLETED_FIELD_NUMBER: _ClassVar[int]
    text: Text
    tool_started: Update.Row
    tool_completed: Update.Row
    thinking: Text
    thinking_completed: bytes
    user_message_appended: bytes
    partial_tool: Update.PartialRow
    token_count: bytes
    summary: bytes
    summary_started: bytes
    summary_completed: bytes
    shell_output: bytes
    heartbeat: bytes
    turn_ended: Update.TurnEnded
    tool_output: bytes
    step_started: bytes
    step_completed: bytes
    feedback_request: bytes
    injection: Update.Injection
    routed_model: bytes
    calls_listed: Update.CallCount
    model_call_completed: bytes
    def __init__(self, text: _Optional[_Union[Text, _Mapping]] = ..., tool_started: _Optional[_Union[Update.Row, _Mapping]] = ..., tool_completed: _Optional[_Union[Update.Row, _Mapping]] = ..., thinking: _Optional[_Union[Text, _Mapping]] = ..., thinking_completed: _Optional[bytes] = ..., user_message_appended: _Optional[bytes] = ..., partial_tool: _Optional[_Union[Update.PartialRow, _Mapping]] = ..., token_count: _Optional[bytes] = ..., summary: _Optional[bytes] = ..., summary_started: _Optional[bytes] = ..., summary_completed: _Optional[bytes] = ..., shell_output: _Optional[bytes] = ..., heartbeat: _Optional[bytes] = ..., turn_ended: _Optional[_Union[Update.TurnEnded, _Mapping]] = ..., tool_output: _Optional[bytes] = ..., step_started: _Optional[bytes] = ..., step_completed: _Optional[bytes] = ..., feedback_request: _Optional[bytes] = ..., injection: _Optional[_Union[Update.Injection, _Mapping]] = ..., routed_model: _Optional[bytes] = ..., calls_listed: _Optional[_Union[Update.CallCount, _Mapping]] = ..., model_call_completed: _Optional[bytes] = ...) -> None: ...

class ToolCall(_message.Message):
    __slots__ = ("shell", "delete", "glob", "grep", "read", "update_todos", "edit", "ls", "host", "web_search", "task", "call_id")
    class Host(_message.Message):
        __slots__ = ("arguments", "result")
        ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
        RESULT_FIELD_NUMBER: _ClassVar[int]
        arguments: ToolArguments
        result: ToolResult
        def __init__(self, arguments: _Optional[_Union[ToolArguments, _Mapping]] = ..., result: _Optional[_Union[ToolResult, _Mapping]] = ...) -> None: ...
    SHELL_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    GLOB_FIELD_NUMBER: _ClassVar[int]
    GREP_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TODOS_FIELD_NUMBER: _ClassVar[int]
    EDIT_FIELD_NUMBER: _ClassVar[int]
    LS_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    WEB_SEARCH_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    shell: bytes
    delete: bytes
    glob: bytes
    grep: bytes
    read: bytes
    update_todos: bytes
    edit: bytes
    ls: bytes
    host: ToolCall.Host
    web_search: bytes
    task: bytes
    call_id: str
    def __init__(self, shell: _Optional[bytes] = ..., delete: _Optional[bytes] = ..., glob: _Optional[bytes] = ..., grep: _Optional[bytes] = ..., read: _Optional[bytes] = ..., update_todos: _Optional[bytes] = ..., edit: _Optional[bytes] = ..., ls: _Optional[bytes] = ..., host: _Optional[_Union[ToolCall.Host, _Mapping]] = ..., web_search: _Optional[bytes] = ..., task: _Optional[bytes] = ..., call_id: _Optional[str] = ...) -> None: ...

class ToolArguments(_message.Message):
    __slots__ = ("name", "entries", "call_id", "provider", "tool_name")
    class Entry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    TOOL_NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    entries: _containers.RepeatedCompositeFieldContainer[ToolArguments.Entry]
    call_id: str
    provider: str
    tool_name: str
    def __init__(self, name: _Optional[str] = ..., entries: _Optional[_Iterable[_Union[ToolArguments.Entry, _Mapping]]] = ..., call_id: _Optional[str] = ..., provider: _Optional[str] = ..., tool_name: _Optional[str] = ...) -> None: ...

class Exec(_message.Message):
    __slots__ = ("id", "exec_id", "span_context", "shell", "write", "delete", "grep", "read", "ls", "diagnostics", "request_context", "host_tool", "shell_stream", "background_shell", "list_resources", "read_resource", "fetch", "write_stdin", "subagent", "mcp_state")
    class Command(_message.Message):
        __slots__ = ("command", "working_directory")
        COMMAND_FIELD_NUMBER: _ClassVar[int]
        WORKING_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
        command: str
        working_directory: str
        def __init__(self, command: _Optional[str] = ..., working_directory: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    EXEC_ID_FIELD_NUMBER: _ClassVar[int]
    SPAN_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SHELL_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    GREP_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    LS_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    HOST_TOOL_FIELD_NUMBER: _ClassVar[int]
    SHELL_STREAM_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_SHELL_FIELD_NUMBER: _ClassVar[int]
    LIST_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    READ_RESOURCE_FIELD_NUMBER: _ClassVar[int]
    FETCH_FIELD_NUMBER: _ClassVar[int]
    WRITE_STDIN_FIELD_NUMBER: _ClassVar[int]
    SUBAGENT_FIELD_NUMBER: _ClassVar[int]
    MCP_STATE_FIELD_NUMBER: _ClassVar[int]
    id: int
    exec_id: str
    span_context: bytes
    shell: Exec.Command
    write: Text
    delete: Text
    grep: bytes
    read: Text
    ls: Text
    diagnostics: Text
    request_context: bytes
    host_tool: ToolArguments
    shell_stream: Exec.Command
    background_shell: Exec.Command
    list_resources: bytes
    read_resource: Text
    fetch: Text
    write_stdin: bytes
    subagent: bytes
    mcp_state: bytes
    def __init__(self, id: _Optional[int] = ..., exec_id: _Optional[str] = ..., span_context: _Optional[bytes] = ..., shell: _Optional[_Union[Exec.Command, _Mapping]] = ..., write: _Optional[_Union[Text, _Mapping]] = ..., delete: _Optional[_Union[Text, _Mapping]] = ..., grep: _Optional[bytes] = ..., read: _Optional[_Union[Text, _Mapping]] = ..., ls: _Optional[_Union[Text, _Mapping]] = ..., diagnostics: _Optional[_Union[Text, _Mapping]] = ..., request_context: _Optional[bytes] = ..., host_tool: _Optional[_Union[ToolArguments, _Mapping]] = ..., shell_stream: _Optional[_Union[Exec.Command, _Mapping]] = ..., background_shell: _Optional[_Union[Exec.Command, _Mapping]] = ..., list_resources: _Optional[bytes] = ..., read_resource: _Optional[_Union[Text, _Mapping]] = ..., fetch: _Optional[_Union[Text, _Mapping]] = ..., write_stdin: _Optional[bytes] = ..., subagent: _Optional[bytes] = ..., mcp_state: _Optional[bytes] = ...) -> None: ...

class Kv(_message.Message):
    __slots__ = ("id", "get", "set")
    ID_FIELD_NUMBER: _ClassVar[int]
    GET_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    id: int
    get: Blob
    set: Blob
    def __init__(self, id: _Optional[int] = ..., get: _Optional[_Union[Blob, _Mapping]] = ..., set: _Optional[_Union[Blob, _Mapping]] = ...) -> None: ...

class Query(_message.Message):
    __slots__ = ("id", "web_search", "ask_question", "switch_mode", "exa_search", "exa_fetch", "create_plan", "setup_vm", "web_fetch", "pr_management", "mcp_auth", "generate_image", "replace_env", "connect_scm")
    ID_FIELD_NUMBER: _ClassVar[int]
    WEB_SEARCH_FIELD_NUMBER: _ClassVar[int]
    ASK_QUESTION_FIELD_NUMBER: _ClassVar[int]
    SWITCH_MODE_FIELD_NUMBER: _ClassVar[int]
    EXA_SEARCH_FIELD_NUMBER: _ClassVar[int]
    EXA_FETCH_FIELD_NUMBER: _ClassVar[int]
    CREATE_PLAN_FIELD_NUMBER: _ClassVar[int]
    SETUP_VM_FIELD_NUMBER: _ClassVar[int]
    WEB_FETCH_FIELD_NUMBER: _ClassVar[int]
    PR_MANAGEMENT_FIELD_NUMBER: _ClassVar[int]
    MCP_AUTH_FIELD_NUMBER: _ClassVar[int]
    GENERATE_IMAGE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_ENV_FIELD_NUMBER: _ClassVar[int]
    CONNECT_SCM_FIELD_NUMBER: _ClassVar[int]
    id: int
    web_search: bytes
    ask_question: bytes
    switch_mode: bytes
    exa_search: bytes
    exa_fetch: bytes
    create_plan: bytes
    setup_vm: bytes
    web_fetch: bytes
    pr_management: bytes
    mcp_auth: bytes
    generate_image: bytes
    replace_env: bytes
    connect_scm: bytes
    def __init__(self, id: _Optional[int] = ..., web_search: _Optional[bytes] = ..., ask_question: _Optional[bytes] = ..., switch_mode: _Optional[bytes] = ..., exa_search: _Optional[bytes] = ..., exa_fetch: _Optional[bytes] = ..., create_plan: _Optional[bytes] = ..., setup_vm: _Optional[bytes] = ..., web_fetch: _Optional[bytes] = ..., pr_management: _Optional[bytes] = ..., mcp_auth: _Optional[bytes] = ..., generate_image: _Optional[bytes] = ..., replace_env: _Optional[bytes] = ..., connect_scm: _Optional[bytes] = ...) -> None: ...

class ConversationState(_message.Message):
    __slots__ = ("roots", "turns")
    ROOTS_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    roots: _containers.RepeatedScalarFieldContainer[bytes]
    turns: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, roots: _Optional[_Iterable[bytes]] = ..., turns: _Optional[_Iterable[bytes]] = ...) -> None: ...

class TurnBlob(_message.Message):
    __slots__ = ("turn",)
    class Turn(_message.Message):
        __slots__ = ("user_message", "steps")
        USER_MESSAGE_FIELD_NUMBER: _ClassVar[int]
        STEPS_FIELD_NUMBER: _ClassVar[int]
        user_message: bytes
        steps: _containers.RepeatedScalarFieldContainer[bytes]
        def __init__(self, user_message: _Optional[bytes] = ..., steps: _Optional[_Iterable[bytes]] = ...) -> None: ...
    TURN_FIELD_NUMBER: _ClassVar[int]
    turn: TurnBlob.Turn
    def __init__(self, turn: _Optional[_Union[TurnBlob.Turn, _Mapping]] = ...) -> None: ...

class StepBlob(_message.Message):
    __slots__ = ("assistant", "tool")
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    assistant: Text
    tool: ToolCall
    def __init__(self, assistant: _Optional[_Union[Text, _Mapping]] = ..., tool: _Optional[_Union[ToolCall, _Mapping]] = ...) -> None: ...

class ErrorDetails(_message.Message):
    __slots__ = ("error", "details")
    class Details(_message.Message):
        __slots__ = ("title", "detail", "is_retryable")
        TITLE_FIELD_NUMBER: _ClassVar[int]
        DETAIL_FIELD_NUMBER: _ClassVar[int]
        IS_RETRYABLE_FIELD_NUMBER: _ClassVar[int]
        title: str
        detail: str
        is_retryable: bool
        def __init__(self, title: _Optional[str] = ..., detail: _Optional[str] = ..., is_retryable: _Optional[bool] = ...) -> None: ...
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    error: int
    details: ErrorDetails.Details
    def __init__(self, error: _Optional[int] = ..., details: _Optional[_Union[ErrorDetails.Details, _Mapping]] = ...) -> None: ...

class RetryInfo(_message.Message):
    __slots__ = ("delay",)
    class Delay(_message.Message):
        __slots__ = ("seconds", "nanos")
        SECONDS_FIELD_NUMBER: _ClassVar[int]
        NANOS_FIELD_NUMBER: _ClassVar[int]
        seconds: int
        nanos: int
        def __init__(self, seconds: _Optional[int] = ..., nanos: _Optional[int] = ...) -> None: ...
    DELAY_FIELD_NUMBER: _ClassVar[int]
    delay: RetryInfo.Delay
    def __init__(self, delay: _Optional[_Union[RetryInfo.Delay, _Mapping]] = ...) -> None: ...

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Id(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class Text(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ("id", "data")
    ID_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    id: bytes
    data: bytes
    def __init__(self, id: _Optional[bytes] = ..., data: _Optional[bytes] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ("null", "number", "text", "flag", "object", "list")
    class Field(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    class Object(_message.Message):
        __slots__ = ("fields",)
        FIELDS_FIELD_NUMBER: _ClassVar[int]
        fields: _containers.RepeatedCompositeFieldContainer[Value.Field]
        def __init__(self, fields: _Optional[_Iterable[_Union[Value.Field, _Mapping]]] = ...) -> None: ...
    class List(_message.Message):
        __slots__ = ("values",)
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedCompositeFieldContainer[Value]
        def __init__(self, values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...
    NULL_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FLAG_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    null: int
    number: float
    text: str
    flag: bool
    object: Value.Object
    list: Value.List
    def __init__(self, null: _Optional[int] = ..., number: _Optional[float] = ..., text: _Optional[str] = ..., flag: _Optional[bool] = ..., object: _Optional[_Union[Value.Object, _Mapping]] = ..., list: _Optional[_Union[Value.List, _Mapping]] = ...) -> None: ...
