//! OpenAI's embeddings.

use remit_domain::{ModelSpec, Scope};
use remit_platform::egress::{read_some, root_cause};
use remit_store::{Ticket, Toolkit};
use serde::Deserialize;
use serde_json::json;

use super::{transport, trouble::Trouble};
use crate::Adapters;

/// Room for 8,192 dimensions, each on an indented line of its own.
const VECTOR_BYTES: usize = 8192 * 40;

#[derive(Deserialize)]
struct List {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    /// Gemini leaves out an index of 0.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Adapters {
    /// One attempt. There is a vector for each text, in their order.
    pub(crate) async fn embed(
        &self,
        ticket: &Ticket,
        toolkit: &Toolkit,
        model: &ModelSpec,
        holders: &[Scope],
        texts: &[&str],
    ) -> Result<Vec<Vec<f32>>, String> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let (name, url) = (model.credential.as_ref(), model.base_url.url());
        let auth = self.credentials.open(ticket.tenant(), toolkit, name, url, holders).await?;
        let attempt = async {
            let body = json!({"model": model.model, "input": texts, "encoding_format": "float"});
            let mut response = transport::send(&self.egress, ticket, model, &auth, body).await?;
            let most = texts.len() * VECTOR_BYTES;
            match read_some(&mut response, most).await {
                (_, Some(error)) => Err(Trouble::passing(root_cause(error))),
                (body, None) if body.len() > most => Err(Trouble::lasting(format!("its answer is over {most} bytes"))),
                (body, None) => vectors(&body, texts.len()).map_err(Trouble::lasting),
            }
        };
        transport::in_time(model, attempt).await.map_err(|trouble| trouble.message(model, &auth.mask))
    }
}

fn vectors(body: &[u8], count: usize) -> Result<Vec<Vec<f32>>, String> {
    let List { mut data } =
        serde_json::from_slice(body).map_err(|error| format!("it sent what is not a list of embeddings: {error}"))?;
    data.sort_by_key(|one| one.index);
    if !data.iter().map(|one| one.index).eq(0..count) {
        return Err(format!("it did not send one embedding for each of {count} texts"));
    }
    let vectors: Vec<Vec<f32>> = data.into_iter().map(|one| one.embedding).collect();
    let dimensions = vectors.first().map_or(0, Vec::len);
    let is_sound = |vector: &Vec<f32>| vector.len() == dimensions && vector.iter().all(|number| number.is_finite());
    if dimensions == 0 || !vectors.iter().all(is_sound) {
        return Err("its embeddings are not lists of finite numbers, all of one length".into());
    }
    Ok(vectors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_are_put_in_order_and_an_unsound_list_is_refused() {
        let two = |index: u8, embedding| {
            let data = json!([{"index": index, "embedding": embedding}, {"index": 0, "embedding": [1, 2]}]);
            vectors(json!({"data": data}).to_string().as_bytes(), 2)
        };
        assert_eq!(two(1, json!([3, 4.5])), Ok(vec![vec![1.0, 2.0], vec![3.0, 4.5]]));
        for (index, embedding) in
            [(0, json!([3, 4])), (2, json!([3, 4])), (1, json!([3])), (1, json!([3, 1e99])), (1, json!("AAAA"))]
        {
            assert!(two(index, embedding.clone()).is_err(), "{index} {embedding}");
        }
        assert!(vectors(br#"{"data": [{"index": 0, "embedding": []}]}"#, 1).is_err());
        assert!(vectors(br#"{"data": []}"#, 1).is_err());
    }
}
