//! The status says what the tool did. The body is only text, so nothing in it can lose the result of a call that ran.

use encoding_rs::{Encoding, UTF_8};
use remit_domain::{ToolReport, as_text, limits};
use remit_kernel::ToolAct;
use remit_platform::egress::{read_some, root_cause};
use reqwest::{
    Response, StatusCode,
    header::{CONTENT_TYPE, HeaderName},
};
use serde_json::Value;

use crate::{credential::Auth, results};

pub(super) async fn answer(mut response: Response, act: &ToolAct, auth: &Auth) -> ToolReport {
    let status = response.status();
    let most = if status.is_success() { limits::STORED_RESULT_BYTES } else { limits::RESULT_BYTES };
    let (body, broke) = read_some(&mut response, most).await;
    let (text, is_partial) = (charset(&response).decode(&body).0, broke.is_some() || body.len() > most);
    let laden = match status {
        _ if remit_domain::is_unanswered(status.as_u16()) => {
            return ToolReport::Lost(format!("The tool's gateway answered {status}.").into());
        }
        _ if !status.is_success() => {
            let advice = if status == StatusCode::UNAUTHORIZED { auth.was_refused().await } else { "" };
            return ToolReport::Failed(
                format!("The tool answered {status}: {}{advice}", auth.mask.and_cut(&text, is_partial, most).0).into(),
            );
        }
        _ if act.tool.labelled => results::labelled(serde_json::from_str(&text).ok().as_ref(), act, &auth.mask),
        _ if !is_partial && header(&response, CONTENT_TYPE).starts_with("image/") && str::from_utf8(&body).is_err() => {
            let mut laden = Default::default();
            results::add_media(&mut laden, header(&response, CONTENT_TYPE), &body, &auth.mask);
            laden
        }
        _ => match broke {
            Some(error) => {
                let start = auth.mask.and_cut(&text, true, most).0;
                results::whole(
                    &format!("{start}\n[The rest of the answer was lost: {}.]", root_cause(error)),
                    false,
                    &auth.mask,
                )
            }
            None => results::whole(&text, is_partial, &auth.mask),
        },
    };
    results::report(laden)
}

/// A probe's answer. Anything but a clear yes or no leaves the outcome unknown.
pub(super) async fn finding(mut response: Response, act: &ToolAct, auth: &Auth) -> ToolReport {
    let status = response.status();
    let answer: Value =
        serde_json::from_slice(&read_some(&mut response, limits::STORED_RESULT_BYTES).await.0).unwrap_or_default();
    match (answer["happened"].as_bool().filter(|_| status.is_success()), answer.get("result")) {
        (Some(true), Some(result)) if act.tool.labelled => {
            results::report(results::labelled(Some(result), act, &auth.mask))
        }
        (Some(true), Some(result)) => results::report(results::whole(&as_text(result), false, &auth.mask)),
        (Some(true), None) => {
            ToolReport::Succeeded("The call's answer was lost, and the tool has since said that it took effect.".into())
        }
        (Some(false), _) => ToolReport::NeverHappened,
        (None, _) => ToolReport::Lost(
            format!("The call got no answer, and its probe answered {status} without `happened`.").into(),
        ),
    }
}

pub(crate) fn header(response: &Response, name: HeaderName) -> &str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(crate) fn charset(response: &Response) -> &'static Encoding {
    let mut parameters = header(response, CONTENT_TYPE).split(';').filter_map(|parameter| parameter.split_once('='));
    let label = parameters
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
        .map(|(_, label)| label.trim_matches([' ', '"']));
    label.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8)
}
