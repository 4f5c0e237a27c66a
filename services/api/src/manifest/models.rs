//! Refuses the settings of a model that its provider would refuse at every call, or that would never be sent.

use remit_domain::{Effort, ModelApi, ModelSpec, ReasoningSpec, is_plain_name};

use super::check::{Checked, ensure};
use crate::http::KeyPath;

const LEAST_BUDGET_TOKENS: u32 = 1024;

pub(super) fn fits_its_api(model: &ModelSpec, path: &KeyPath) -> Checked {
    let (api, route) = (model.api, model.api.route());
    let has_route = model.base_url.url().path().trim_end_matches('/').ends_with(route);
    ensure(!has_route, path.key("base_url"), format!("leave out `{route}`, which Remit adds"))?;
    let converses = api != ModelApi::OpenAiEmbeddings;
    for (key, is_set, fits) in [
        ("api_version", model.api_version.is_some(), api == ModelApi::Anthropic),
        ("reasoning", model.reasoning.is_some(), converses),
        ("max_output_tokens", model.max_output_tokens.is_some(), converses),
        ("vision", model.vision, converses),
    ] {
        ensure(fits || !is_set, path.key(key), format!("the api `{api}` has no `{key}`"))?;
    }
    let is_version = model.api_version.as_deref().is_none_or(is_plain_name);
    ensure(is_version, path.key("api_version"), "expected a version such as 2023-06-01")?;
    model.reasoning.map_or(Ok(()), |spec| reasoning(model, spec, &path.key("reasoning")))
}

fn reasoning(model: &ModelSpec, spec: ReasoningSpec, path: &KeyPath) -> Checked {
    let is_anthropic = model.api == ModelApi::Anthropic;
    match (spec.effort, spec.budget_tokens) {
        (Some(effort), None) => ensure(
            !is_anthropic || effort >= Effort::Low,
            path.key("effort"),
            format!("the api `anthropic` has no effort `{effort}`"),
        ),
        (None, Some(budget)) => {
            let path = path.key("budget_tokens");
            ensure(
                is_anthropic,
                path.clone(),
                format!("the api `{}` has no `budget_tokens`; set `effort`", model.api),
            )?;
            ensure(
                (LEAST_BUDGET_TOKENS..model.max_output_tokens.unwrap_or(0)).contains(&budget),
                path,
                format!("expected at least {LEAST_BUDGET_TOKENS}, and a `max_output_tokens` that is larger"),
            )
        }
        _ => Err(path.clone().fault("expected either `effort` or `budget_tokens`")),
    }
}
