//! Every fixed limit. `docs/limits.md` shows them, and a test keeps the two alike.

const KIB: usize = 1024;

/// Bytes in a request's body.
pub const BODY_BYTES: usize = 2048 * KIB;
/// Bytes in one input.
pub const INPUT_BYTES: usize = 256 * KIB;
/// Bytes in a name that an admin chooses.
pub const NAME_BYTES: usize = 64;
/// Bytes in a name that an identity provider chooses.
pub const FOREIGN_NAME_BYTES: usize = 255;
/// Bytes in an `Idempotency-Key`.
pub const IDEMPOTENCY_KEY_BYTES: usize = 255;
/// Hours for which an `Idempotency-Key` is remembered.
pub const IDEMPOTENCY_HOURS: u32 = 24;
/// Bytes in a credential's secret.
pub const SECRET_BYTES: usize = 8 * KIB;
/// Items on one page of a list.
pub const PAGE_ITEMS: usize = 500;
/// Seconds that a request may wait for a run.
pub const WAIT_SECONDS: u32 = 300;
/// Parties listed in one audience.
pub const AUDIENCE_PARTIES: usize = 5000;
/// Hours for which a token's groups are believed.
pub const GROUPS_HOURS: u32 = 24;
/// Issuers of one tenant.
pub const ISSUERS: usize = 64;
/// Seconds for which a token that Remit issues is good.
pub const TOKEN_SECONDS: u32 = 3600;
/// Live secrets of one app.
pub const CLIENT_SECRETS: usize = 8;
/// Operations in one SCIM PATCH.
pub const SCIM_OPERATIONS: usize = 1000;
/// Bytes in a SCIM filter.
pub const SCIM_FILTER_BYTES: usize = 4 * KIB;
/// Levels of brackets in a SCIM filter.
pub const SCIM_FILTER_DEPTH: usize = 16;
/// Bytes in the kept attributes of a SCIM user or group, without its members.
pub const SCIM_ATTRIBUTE_BYTES: usize = 16 * KIB;
/// Bytes in a title, or in one value of a session's metadata.
pub const DETAIL_BYTES: usize = 512;
/// Keys in a session's metadata.
pub const METADATA_KEYS: usize = 16;
/// Ancestors of a forked session.
pub const FORK_DEPTH: usize = 8;
/// Bytes at the start of an input or an answer that a search looks in.
pub const SEARCHED_BYTES: usize = 32 * KIB;
/// Seconds after which an issuer's keys are fetched again.
pub const KEYS_FRESH_SECONDS: u32 = 600;
/// Hours for which an issuer's keys are used while they cannot be fetched.
pub const KEYS_STALE_HOURS: u32 = 12;
/// Bytes in a document's text.
pub const DOCUMENT_BYTES: usize = 512 * KIB;
/// Bytes of a document that a model gets at once.
pub const DOCUMENT_PART_BYTES: usize = 32 * KIB;
/// Documents attached to one input.
pub const ATTACHMENTS: usize = 8;
/// Bytes in a search.
pub const QUERY_BYTES: usize = 512;
/// Unfinished runs in one session.
pub const OPEN_RUNS: usize = 32;
/// Entries in a session, after which it takes no new input.
pub const SESSION_ENTRIES: usize = 50_000;
/// The highest `max_steps`.
pub const STEPS: u32 = 10_000;
/// The longest timeout, in seconds.
pub const TIMEOUT_SECONDS: u32 = 86_400;
/// Tools of one agent.
pub const AGENT_TOOLS: usize = 128;
/// Values in a tool's schema, with each `$ref` written out.
pub const SCHEMA_PARTS: usize = 10_000;
/// Levels in a tool's schema, with each `$ref` written out.
pub const SCHEMA_DEPTH: usize = 64;
/// Levels of brackets and operators in one policy rule.
pub const POLICY_DEPTH: usize = 200;
/// Bytes in one model reply: its text, and its calls' names and arguments.
pub const REPLY_BYTES: usize = 1024 * KIB;
/// Tool calls in one model reply.
pub const REPLY_CALLS: usize = 128;
/// Tool calls of one run that are in flight at once.
pub const PARALLEL_CALLS: usize = 16;
/// Bytes in a result that a model gets whole.
pub const RESULT_BYTES: usize = 64 * KIB;
/// Attempts at one model call.
pub const MODEL_ATTEMPTS: u32 = 4;
/// Attempts at one `safe` or `keyed` tool call.
pub const TOOL_ATTEMPTS: u32 = 3;
/// The longest `Retry-After`, in seconds, that a model call waits for.
pub const RETRY_AFTER_SECONDS: u32 = 120;
/// Plans that the `plan` engine writes in one run.
pub const PLANS: u32 = 3;
/// Hours for which an approval or a question stays open, unless a rule says otherwise.
pub const ASK_HOURS: u32 = 168;
/// The most days that `@expires`, or a standing approval, may last.
pub const GRANT_DAYS: u32 = 31;
/// Live standing approvals that one person has given.
pub const GRANTS: usize = 100;
/// The highest `@quorum`.
pub const QUORUM: u32 = 10;
/// Bytes in a comment, in a stop's or a hook's reason, or in a standing approval's condition.
pub const COMMENT_BYTES: usize = 2 * KIB;
/// Examples in one policy.
pub const EXAMPLES: usize = 100;
/// Hooks of one tenant.
pub const HOOKS: usize = 16;
/// The `max_output_tokens` of a model that has none, under a budget of tokens or money.
pub const RESERVED_OUTPUT_TOKENS: u32 = 4096;
/// Seconds that a model call waits for other calls' reservations to be settled.
pub const BUDGET_WAIT_SECONDS: u32 = 120;
/// Replays, checks of the log and exports of a tenant that one API process runs at once.
pub const REPLAYS: usize = 4;
/// Parties of an audience that one audit record lists.
pub const AUDITED_PARTIES: usize = 16;
/// Bytes in an audit record.
pub const RECORD_BYTES: usize = 384 * KIB;
/// Faults that one check of the log lists. It counts the rest.
pub const LISTED_FAULTS: u64 = 1000;
/// Audit sinks of one tenant.
pub const SINKS: usize = 8;
/// Legal holds of one tenant that are in force.
pub const HOLDS: usize = 1000;
/// The highest `retention_days`.
pub const RETENTION_DAYS: u32 = 36_500;
/// Webhooks of one tenant, without tasks' push notifications.
pub const WEBHOOKS: usize = 200;
/// Webhooks of one principal, and push notification configs of one task.
pub const OWN_WEBHOOKS: usize = 10;
/// Days for which a webhook's deliveries are listed.
pub const NOTICE_DAYS: u32 = 30;
/// Bytes in the JSON Schema that a run's output must fit.
pub const OUTPUT_SCHEMA_BYTES: usize = 32 * KIB;
/// Regular expressions in it.
pub const OUTPUT_PATTERNS: usize = 16;
/// How often the model is asked again for an output that fits it.
pub const OUTPUT_REPAIRS: u32 = 2;
/// Apps and agents in one chain of delegation.
pub const DELEGATION_DEPTH: usize = 4;
/// Bytes in a file that is attached to an input, or shared from a workspace.
pub const FILE_BYTES: usize = 16_384 * KIB;
/// Hours for which an uploaded file waits to be attached.
pub const UPLOAD_HOURS: u32 = 24;
/// Bytes read from a tool's answer.
pub const STORED_RESULT_BYTES: usize = 8192 * KIB;
/// Bytes of a stored result that a model gets at once.
pub const RESULT_PAGE_BYTES: usize = 16 * KIB;
/// Images and other files kept of one result.
pub const RESULT_FILES: usize = 8;
/// Tools whose schemas a model gets. With more, it searches for them.
pub const SHOWN_TOOLS: usize = 40;
/// Tools of one MCP server.
pub const SERVER_TOOLS: usize = 1000;
/// Seconds for which an MCP server's question stays open, if the server holds its call open meanwhile.
pub const HELD_QUESTION_SECONDS: u32 = 600;
/// Hosts in one allow-list.
pub const HOSTS: usize = 256;
/// Files, folders and links in one workspace.
pub const WORKSPACE_FILES: u32 = 20_000;
/// Bytes of one command's output.
pub const OUTPUT_BYTES: usize = 4096 * KIB;
/// Background commands and MCP servers in one workspace.
pub const JOBS: usize = 8;
/// Connections of one command.
pub const CONNECTIONS: usize = 256;
/// Seconds that one command may run.
pub const COMMAND_SECONDS: u32 = 1800;
/// Uploaded files of one principal that wait to be attached.
pub const LOOSE_FILES: usize = 64;
/// Files of tools' results that one session keeps.
pub const SESSION_FILES: usize = 512;
/// Images in one prompt.
pub const PROMPT_PICTURES: usize = 20;
/// Bytes of an `AGENTS.md` or `CLAUDE.md` that a model gets.
pub const GUIDANCE_BYTES: usize = 32 * KIB;
/// Times in a row that a context is compacted because its provider has refused it.
pub const OVERFLOWS: u32 = 3;
/// Items in a todo list.
pub const TODOS: usize = 50;
/// Characters in a memory, a decision, a notification or a schedule's message.
pub const NOTE_CHARACTERS: usize = 2000;
/// Replies in a row whose calls only repeat earlier ones, with the same results.
pub const REPEATS: u32 = 10;
/// Replies in a row whose calls all fail.
pub const FAILED_ROUNDS: u32 = 20;
/// Checks of one agent, and the highest `check_retries`.
pub const CHECKS: u32 = 16;
/// Memories in one scope, or one session.
pub const MEMORIES: usize = 10_000;
/// Skills of one scope, with those that are proposed to it.
pub const SKILLS: usize = 100;
/// Levels of sub-agents.
pub const SUBAGENT_DEPTH: usize = 3;
/// Sub-agents that one run starts.
pub const SUBAGENTS: u32 = 32;
/// Schedules of one session.
pub const SCHEDULES: usize = 16;
/// Runs of a schedule that fail in a row before it is paused.
pub const SCHEDULE_FAILURES: u32 = 3;
/// Schedules that are each set by the run of the one before. The next is paused.
pub const SCHEDULE_CHAIN: u32 = 100;
/// Event sources of one tenant.
pub const EVENT_SOURCES: usize = 64;
/// Bytes in an event.
pub const EVENT_BYTES: usize = 64 * KIB;
/// Seconds by which an event's timestamp may differ from the clock.
pub const EVENT_SKEW_SECONDS: u32 = 300;
/// Nodes of a graph, with those of its sub-graphs.
pub const GRAPH_NODES: usize = 200;
/// Edges of one graph or sub-graph.
pub const GRAPH_EDGES: usize = 1000;
/// State keys of one graph or sub-graph.
pub const GRAPH_KEYS: usize = 200;
/// Levels of graphs in graphs.
pub const GRAPH_DEPTH: usize = 4;
/// Times that nodes run in one run. Each item of a fan-out counts.
pub const GRAPH_TASKS: usize = 10_000;
/// Work that the expressions of one run may do, in values or in words of text.
pub const GRAPH_WORK: i64 = 10_000_000;
/// Bytes in one expression.
pub const EXPRESSION_BYTES: usize = 2 * KIB;
/// Bytes of JSON in one state key, in a node's call, or in a graph's output.
pub const STATE_BYTES: usize = 1024 * KIB;
/// The highest `retry` of a node.
pub const NODE_RETRIES: u32 = 5;
/// Calls, requests for permission and reports of one run's guest.
pub const GUEST_REQUESTS: u32 = 5000;
/// Bytes in one request or message of a guest.
pub const GUEST_MESSAGE_BYTES: usize = 8192 * KIB;
/// Bytes of new prompts and of arguments from one run's guest.
pub const GUEST_BYTES: usize = 65_536 * KIB;
