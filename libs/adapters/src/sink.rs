//! Posts part of a tenant's audit log to one of its sinks. That is no agent's effect and holds no content, so it takes
//! a claimed [`Sink`] and no ticket.

use std::time::Duration;

use remit_platform::egress::{Connection, read_some, root_cause};
use remit_store::{Sink, Toolkit};
use reqwest::header::CONTENT_TYPE;

use crate::Adapters;

/// Well within the minute for which a sink is claimed.
const PATIENCE: Duration = Duration::from_secs(20);
const ANSWER_BYTES: usize = 64 * 1024;

impl Adapters {
    /// The answer's status and text, or why there is none.
    pub async fn post_to_sink(
        &self,
        sink: &Sink,
        toolkit: &Toolkit,
        media_type: &str,
        body: String,
    ) -> Result<(u16, String), String> {
        let auth = self
            .credentials
            .open(sink.tenant, toolkit, sink.spec.credential.as_ref(), sink.spec.url.url(), &[])
            .await?;
        let unreached = |cause: String| format!("It could not be reached: {cause}.");
        let request = self
            .egress
            .post(sink.spec.url.url().clone(), Connection::Pooled)
            .map_err(|error| unreached(error.to_string()))?;
        let request = auth.add_to(request).header(CONTENT_TYPE, media_type).timeout(PATIENCE).body(body);
        let mut response = request.send().await.map_err(|error| unreached(root_cause(error)))?;
        let (answer, broke) = read_some(&mut response, ANSWER_BYTES).await;
        let (text, _) = auth.mask.and_cut(&String::from_utf8_lossy(&answer), broke.is_some(), ANSWER_BYTES);
        Ok((response.status().as_u16(), text))
    }
}
