//! The model that the environment names, in the variables that the providers' own clients read.

use anyhow::Result;
use serde_json::json;

use crate::client::Api;

struct Provider {
    api: &'static str,
    key: Option<String>,
    base_url: String,
    model: String,
}

/// Switches to that model, if there is one, and says which is in use.
pub(super) async fn choose(admin: &Api) -> Result<String> {
    let Some(Provider { api, key, base_url, model }) = openai().or_else(anthropic) else {
        return Ok(
            "The model is scripted. For a real one, set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL.".into()
        );
    };
    if let Some(key) = &key {
        // Anthropic takes a key in either header, and older gateways only in this one.
        let header = if api == "anthropic" { "x-api-key" } else { "authorization" };
        admin.put("/v1/credentials/provider", &json!({"secret": key, "header": header})).await?;
    }
    let credential = key.map(|_| "provider");
    let definition =
        json!({"name": "default", "api": api, "base_url": base_url, "model": model, "credential": credential});
    admin.post("/v1/apply", &json!({"models": [definition]})).await?;
    Ok(format!("The model is {model}, at {base_url}, as the environment says. It chooses its own calls."))
}

fn openai() -> Option<Provider> {
    let (key, base_url) = (setting("OPENAI_API_KEY"), setting("OPENAI_BASE_URL"));
    (key.is_some() || base_url.is_some()).then(|| Provider {
        api: "openai-chat",
        key,
        base_url: base_url.unwrap_or("https://api.openai.com/v1".into()),
        model: setting("OPENAI_MODEL").unwrap_or("gpt-4.1-mini".into()),
    })
}

fn anthropic() -> Option<Provider> {
    let root = setting("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com".into());
    Some(Provider {
        api: "anthropic",
        key: Some(setting("ANTHROPIC_API_KEY")?),
        // Anthropic's clients add the `/v1` themselves.
        base_url: format!("{}/v1", root.trim_end_matches('/').trim_end_matches("/v1")),
        model: setting("ANTHROPIC_MODEL").unwrap_or("claude-haiku-5-5".into()),
    })
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
