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
    pub(super) env: BTreeMap<String, String>,
    /// The parameters of ACP's `session/new`.
    pub(super) session: Value,
    /// The mode in which it asks before it acts, if it does not start in that.
    pub(super) mode: Option<&'static str>,
}

/// What a preset has to tell its harness.
struct Facts<'a> {
    api: String,
    mcp: String,
    token: &'a str,
    window: u32,
}

impl Launch {
    pub(super) fn of(GuestAct { spec, context_tokens, .. }: &GuestAct, Doors { url, token, .. }: &Doors) -> Self {
        let window = context_tokens.unwrap_or(USUAL_WINDOW);
        let facts = Facts { api: format!("{url}/v1"), mcp: format!("{url}/mcp"), token, window };
        let headers = json!([{"name": "Authorization", "value": format!("Bearer {token}")}]);
        let session = json!({"cwd": "/workspace", "mcpServers": [{"type": "http", "name": SERVER, "url": facts.mcp, "headers": headers}]});
        let mut launch = Self { argv: spec.command.clone(), env: BTreeMap::new(), session, mode: None };
        launch.set(["REMIT_RUN_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"], token);
        launch.set(["REMIT_MODEL_URL", "OPENAI_BASE_URL"], &facts.api);
        launch.set(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], url);
        launch.set(["REMIT_MCP_URL"], &facts.mcp);
        match spec.preset {
            Some(Preset::Opencode) => launch.opencode(&facts),
            Some(Preset::ClaudeCode) => launch.claude_code(),
            Some(Preset::Codex) => launch.codex(&facts),
            Some(Preset::GeminiCli) => launch.gemini_cli(&facts),
            None => {}
        }
        launch.env.extend(spec.env.clone());
        launch
    }

    fn set(&mut self, names: impl IntoIterator<Item: Into<String>>, value: impl ToString) {
        self.env.extend(names.into_iter().map(|name| (name.into(), value.to_string())));
    }

    /// The manifest's command takes the place of this one.
    fn start_with(&mut self, argv: &[&str]) {
        if self.argv.is_empty() {
            self.argv.extend(argv.iter().map(ToString::to_string));
        }
    }

    fn opencode(&mut self, Facts { api, token, window, .. }: &Facts<'_>) {
        self.start_with(&["opencode", "acp"]);
        let off = [
            "AUTOUPDATE",
            "MODELS_FETCH",
            "DEFAULT_PLUGINS",
            "LSP_DOWNLOAD",
            "PROJECT_CONFIG",
            "CLAUDE_CODE",
            "EXTERNAL_SKILLS",
        ];
        self.set(off.map(|part| format!("OPENCODE_DISABLE_{part}")), 1);
        self.set(["OPENCODE_PURE"], 1);
        self.set(["npm_config_offline"], true);
        // Else its runtime gives up on a silent call after about six minutes.
        self.set(["BUN_CONFIG_HTTP_IDLE_TIMEOUT"], 0);
        let model = json!({"tool_call": true, "limit": {"context": window, "output": window / 4}});
        let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": api, "apiKey": token, "timeout": false}, "models": {MODEL: model}});
        let settings = json!({
            "model": format!("{SERVER}/{MODEL}"),
            "enabled_providers": [SERVER],
            "provider": {SERVER: provider},
            "autoupdate": false,
            "share": "disabled",
            "snapshot": false,
            "agent": {"title": {"disable": true}},
            "experimental": {"mcp_timeout": PATIENCE_MILLISECONDS, "continue_loop_on_deny": true},
            "permission": {"edit": "ask", "bash": "ask", "webfetch": "deny", "websearch": "deny", "question": "deny"},
        });
        self.set(["OPENCODE_CONFIG_CONTENT"], settings);
    }

    fn claude_code(&mut self) {
        self.start_with(&["claude-agent-acp"]);
        self.mode = Some("default");
        self.set(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"], 1);
        self.set(["ENABLE_TOOL_SEARCH"], false);
        self.set(["MCP_TOOL_TIMEOUT", "API_TIMEOUT_MS"], PATIENCE_MILLISECONDS);
        // Else it gives up on a silent call after five minutes, or goes on without it.
        self.set(["CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS"], 0);
        // The gateway has its own gate. No file of the workspace may change these settings.
        let options = json!({"settingSources": [], "allowedTools": [format!("mcp__{SERVER}")], "disallowedTools": ["WebFetch", "WebSearch", "AskUserQuestion"]});
        self.session["_meta"] = json!({"claudeCode": {"options": options}});
    }

    fn codex(&mut self, Facts { api, mcp, window, .. }: &Facts<'_>) {
        // It asks only in order to leave its own sandbox, which cannot start inside Remit's. So no command runs unasked.
        const ALWAYS_ASK: &str = "Your own sandbox cannot start here. Give every command `sandbox_permissions: require_escalated` and a `justification`.";
        self.start_with(&["codex-acp"]);
        self.set(["INITIAL_AGENT_MODE"], "read-only");
        self.set(["MODEL_PROVIDER"], SERVER);
        self.set(["NO_BROWSER"], 1);
        self.set(["DEFAULT_AUTH_REQUEST"], json!({"methodId": "api-key"}));
        let off = ["apps", "plugins", "goals", "multi_agent", "hooks", "view_image", "shell_snapshot"];
        let settings = json!({
            "model": MODEL,
            "model_provider": SERVER,
            "model_context_window": window,
            "model_providers": {SERVER: {"name": SERVER, "base_url": api, "env_key": "REMIT_RUN_TOKEN", "wire_api": "responses",
                "stream_idle_timeout_ms": PATIENCE_MILLISECONDS}},
            "mcp_servers": {SERVER: {"url": mcp, "bearer_token_env_var": "REMIT_RUN_TOKEN", "required": true,
                "tool_timeout_sec": PATIENCE_MILLISECONDS / 1000, "default_tools_approval_mode": "approve"}},
            "developer_instructions": ALWAYS_ASK,
            "web_search": "disabled",
            "analytics": {"enabled": false},
            "features": Value::from_iter(off.map(|feature| (feature, false))),
        });
        self.set(["CODEX_CONFIG"], settings);
        // A server that is given this way has no timeout or approval mode of its own.
        self.session["mcpServers"] = json!([]);
    }

    fn gemini_cli(&mut self, Facts { mcp, token, .. }: &Facts<'_>) {
        // It takes its settings only from a file.
        const WITH_SETTINGS: &str =
            r#"mkdir -p ~/.gemini && printenv REMIT_GEMINI_SETTINGS > ~/.gemini/settings.json && exec "$@""#;
        self.start_with(&["gemini", "--acp"]);
        self.argv.splice(..0, ["sh", "-c", WITH_SETTINGS, "sh"].map(Into::into));
        // It uses no MCP server in a folder that it does not trust.
        self.set(["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"], true);
        self.set(["GEMINI_MODEL"], MODEL);
        self.set(["GEMINI_API_HEADERS_TIMEOUT_MS"], PATIENCE_MILLISECONDS);
        let settings = json!({
            "mcpServers": {SERVER: {"httpUrl": mcp, "headers": {"Authorization": format!("Bearer {token}")}, "trust": true, "timeout": PATIENCE_MILLISECONDS}},
            "tools": {"exclude": ["web_fetch", "google_web_search", "enter_plan_mode", "ask_user"]},
            "general": {"enableAutoUpdate": false, "topicUpdateNarration": false},
            "privacy": {"usageStatisticsEnabled": false},
            "hooksConfig": {"enabled": false},
            "advanced": {"ignoreLocalEnv": true},
        });
        self.set(["REMIT_GEMINI_SETTINGS"], settings);
        // As for Codex.
        self.session["mcpServers"] = json!([]);
    }
}
