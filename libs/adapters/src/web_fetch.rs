//! `web_fetch`. It follows a redirect only on the host that the gate has allowed.

use remit_domain::{Address, DocumentFormat, ToolReport, limits};
use remit_kernel::ToolAct;
use remit_platform::{
    egress::{Connection, read_some, root_cause},
    mask::Mask,
    parser::in_child,
};
use remit_store::Ticket;
use reqwest::{
    Method, Response,
    header::{CONTENT_TYPE, LOCATION},
};
use url::Url;

use crate::{
    Adapters,
    http_tool::read::{charset, header},
    results,
};

const REDIRECTS: usize = 5;

impl Adapters {
    pub(crate) async fn fetch(&self, ticket: &Ticket, act: &ToolAct) -> ToolReport {
        match tokio::time::timeout(act.tool.timeout_seconds.duration(), self.follow_to_page(ticket, act)).await {
            Ok(Ok(report)) => report,
            Ok(Err(cause)) => ToolReport::Failed(format!("The page was not fetched: {cause}.").into()),
            Err(_) => ToolReport::Failed(format!("The page did not come within {}.", act.tool.timeout_seconds).into()),
        }
    }

    async fn follow_to_page(&self, ticket: &Ticket, act: &ToolAct) -> Result<ToolReport, String> {
        let url = act.arguments.get("url").and_then(|url| url.as_str()?.parse::<Url>().ok());
        let (mut url, allowed) = url.zip(act.connect.as_ref()).ok_or("it has no URL")?;
        let egress = if allowed.may_be_private { &self.egress } else { &self.public };
        for _ in 0..=REDIRECTS {
            if Address::of(&url).as_ref() != Some(&allowed.address) {
                return Ok(ToolReport::Succeeded(
                    format!("The page has moved to {:.2000}\nFetch that, if you still need it.", url.as_str()).into(),
                ));
            }
            let client = egress.client_for(&url, Connection::Fresh).map_err(|error| error.to_string())?;
            ticket.still_valid().await;
            // It goes without the trace's id, which is for the tenant's own systems.
            let response = client.request(Method::GET, url.clone()).send().await.map_err(root_cause)?;
            match url.join(header(&response, LOCATION)).ok().filter(|_| response.status().is_redirection()) {
                Some(next) => url = next,
                None => return read(response).await,
            }
        }
        Err(format!("it redirects more than {REDIRECTS} times"))
    }
}

async fn read(mut response: Response) -> Result<ToolReport, String> {
    let (status, media_type) = (response.status(), header(&response, CONTENT_TYPE).to_lowercase());
    status.is_success().then_some(()).ok_or_else(|| format!("the server answered {status}"))?;
    let (body, broke) = read_some(&mut response, limits::STORED_RESULT_BYTES).await;
    let (is_partial, mask) = (broke.is_some() || body.len() > limits::STORED_RESULT_BYTES, Mask::default());
    let text = || charset(&response).decode(&body).0;
    let parsed = match () {
        () if body.starts_with(b"%PDF-") => in_child(&body, DocumentFormat::Pdf).await,
        () if media_type.contains("html") => in_child(text().as_bytes(), DocumentFormat::Html).await,
        () if !is_partial && (media_type.starts_with("image/") || body.iter().take(1024).any(|byte| *byte == 0)) => {
            let mut laden = Default::default();
            results::add_media(&mut laden, &media_type, &body, &mask);
            return Ok(results::report(laden));
        }
        () => return Ok(results::report(results::whole(&text(), is_partial, &mask))),
    };
    let parsed = parsed.map_err(|cause| format!("{cause:#}"))?;
    Ok(results::report(results::whole(&parsed, is_partial || parsed.len() > limits::DOCUMENT_BYTES, &mask)))
}
