//! How a guest is started: its command, and the settings that lead it to the doors.

use std::collections::BTreeMap;

use remit_domain::Preset;
use remit_kernel::GuestAct;
use serde_json::{Value, json};

use super::doors::{Doors, MODEL};

/// What a guest calls the gateway.
const SERVER: &str = "remit";
/// A call may wait for a person. The run's own timeout bounds that.
const PATIENCE_MILLISECONDS: u32 = 86_400_000;
const USUAL_WINDOW: u32 = 128_000;

pub(super) struct Launch {
    pub(super) argv: Vec<String>,
    pub(super) env: Vec<(String, String)>,
    /// The parameters of ACP's `session/new`.
    pub(super) session: Value,
    /// The mode in which it asks before it acts, if it does not start in that.
    pub(super) mode: Option<&'static str>,
}

impl Launch {
    pub(super) fn of(GuestAct { spec, context_tokens, .. }: &GuestAct, Doors { url, token, .. }: &Doors) -> Self {
        let (api, mcp) = (format!("{url}/v1"), format!("{url}/mcp"));
        let doors = [
            ("REMIT_RUN_TOKEN", &**token),
            ("REMIT_MODEL_URL", &api),
            ("REMIT_MCP_URL", &mcp),
            ("OPENAI_BASE_URL", &api),
            ("OPENAI_API_KEY", token),
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", token),
        ];
        let mut env = BTreeMap::from(doors.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let headers = json!([{"name": "Authorization", "value": format!("Bearer {token}")}]);
        let mut session = json!({"cwd": "/workspace", "mcpServers": [{"type": "http", "name": SERVER, "url": mcp, "headers": headers}]});
        let (argv, mode): (&[&str], _) = match spec.preset {
            Some(Preset::Opencode) => {
                let off = [
                    "AUTOUPDATE",
                    "MODELS_FETCH",
                    "DEFAULT_PLUGINS",
                    "LSP_DOWNLOAD",
                    "PROJECT_CONFIG",
                    "CLAUDE_CODE",
                    "EXTERNAL_SKILLS",
                ];
                env.extend(off.map(|part| (format!("OPENCODE_DISABLE_{part}"), "1".into())));
                let settings = opencode(&api, token, context_tokens.unwrap_or(USUAL_WINDOW)).to_string();
                env.extend(
                    [("OPENCODE_PURE", "1"), ("npm_config_offline", "true"), ("OPENCODE_CONFIG_CONTENT", &settings)]
                        .map(owned),
                );
                // Else its runtime gives up on a silent call after about six minutes.
                env.extend([owned(("BUN_CONFIG_HTTP_IDLE_TIMEOUT", "0"))]);
                (&["opencode", "acp"], None)
            }
            Some(Preset::ClaudeCode) => {
                let patience = PATIENCE_MILLISECONDS.to_string();
                env.extend(
                    ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"]
                        .map(|name| owned((name, "1"))),
                );
                env.extend(
                    [("ENABLE_TOOL_SEARCH", "false"), ("MCP_TOOL_TIMEOUT", &patience), ("API_TIMEOUT_MS", &patience)]
                        .map(owned),
                );
                // Else it gives up on a silent call after five minutes, or goes on without it.
                env.extend(
                    ["CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS"]
                        .map(|name| owned((name, "0"))),
                );
                // The gateway has its own gate. No file of the workspace may change these settings.
                let options = json!({"settingSources": [], "allowedTools": [format!("mcp__{SERVER}")], "disallowedTools": ["WebFetch", "WebSearch", "AskUserQuestion"]});
                session["_meta"] = json!({"claudeCode": {"options": options}});
                (&["claude-agent-acp"], Some("default"))
            }
            None => (&[], None),
        };
        env.extend(spec.env.clone());
        let argv =
            if spec.command.is_empty() { argv.iter().map(ToString::to_string).collect() } else { spec.command.clone() };
        Self { argv, env: env.into_iter().collect(), session, mode }
    }
}

fn owned((name, value): (&str, &str)) -> (String, String) {
    (name.into(), value.into())
}

fn opencode(api: &str, token: &str, window: u32) -> Value {
    let model = json!({"tool_call": true, "limit": {"context": window, "output": window / 4}});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": api, "apiKey": token, "timeout": false}, "models": {MODEL: model}});
    json!({
        "model": format!("{SERVER}/{MODEL}"),
        "enabled_providers": [SERVER],
        "provider": {SERVER: provider},
        "autoupdate": false,
        "share": "disabled",
        "snapshot": false,
        "agent": {"title": {"disable": true}},
        "experimental": {"mcp_timeout": PATIENCE_MILLISECONDS, "continue_loop_on_deny": true},
        "permission": {"edit": "ask", "bash": "ask", "webfetch": "deny", "websearch": "deny", "question": "deny"},
    })
}
