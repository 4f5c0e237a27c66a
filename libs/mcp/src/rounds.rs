//! Calls in revision 2026-07-28. A server that needs input ends the request, and the next one brings it the answers.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use rmcp::model::CallToolRequestParams;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{Client, Error, Object, Outcome, Question, Resume, Step, call::Deadline, form};

/// A server may also ask for nothing but another request. This often in a row, with a growing pause.
const EMPTY_ROUNDS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(50);

/// What one request needs besides the call itself. It is stored, so its fields keep their names.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Round {
    request_state: Option<String>,
    unanswered: VecDeque<(String, Question)>,
    answers: BTreeMap<String, Value>,
}

impl Round {
    pub fn answered(state: &str, answer: Option<Object>) -> Result<Self, Error> {
        let unreadable = || Error::Unsent("the stored state of the call could not be read".into());
        let mut round: Self = serde_json::from_str(state).map_err(|_| unreadable())?;
        let (key, _) = round.unanswered.pop_front().ok_or_else(unreadable)?;
        round.answers.insert(key, form::reply(answer));
        Ok(round)
    }

    fn asked_for(result: &Value) -> Result<Self, Error> {
        let requests = result["inputRequests"].as_object().into_iter().flatten();
        let questions = requests.map(|(key, request)| Some((key.clone(), Question::from_request(request)?)));
        let unanswered = questions
            .collect::<Option<_>>()
            .ok_or_else(|| Error::Refused("the server asked for input other than a form".into()))?;
        let request_state = result["requestState"].as_str().map(str::to_owned);
        let round = Self { request_state, unanswered, answers: BTreeMap::new() };
        // With neither, the next request would be the same call over again.
        if round.unanswered.is_empty() && round.request_state.is_none() { Err(Error::unreadable()) } else { Ok(round) }
    }

    fn question(&self) -> Option<Step> {
        let (_, question) = self.unanswered.front()?;
        Some(Step::Asks(question.clone(), Resume::State(json!(self).to_string())))
    }

    fn add_to(self, mut params: CallToolRequestParams) -> CallToolRequestParams {
        params.request_state = self.request_state;
        params.input_responses = Some(self.answers).filter(|answers| !answers.is_empty());
        params
    }
}

impl Client {
    pub(crate) async fn call_in_rounds(
        self: &Arc<Self>,
        params: CallToolRequestParams,
        round: Round,
        deadline: Deadline,
    ) -> Result<Step, Error> {
        if let Some(step) = round.question() {
            return Ok(step);
        }
        deadline.to_send(self.learn_header_parameters()).await?;
        deadline.to_answer(self.rounds(params, round)).await
    }

    async fn rounds(self: &Arc<Self>, params: CallToolRequestParams, mut round: Round) -> Result<Step, Error> {
        for earlier in 0..EMPTY_ROUNDS {
            let result = match self.exchange(round.add_to(params.clone())).await {
                Err(error) if earlier > 0 => return Err(error.within_the_call()),
                result => result?,
            };
            if result["resultType"] != "input_required" {
                return Outcome::read(result).map(Step::Done);
            }
            round = Round::asked_for(&result)?;
            if let Some(step) = round.question() {
                return Ok(step);
            }
            sleep(PAUSE * earlier).await;
        }
        Err(Error::Lost(format!("the server put off its answer {EMPTY_ROUNDS} times")))
    }

    async fn exchange(self: &Arc<Self>, params: CallToolRequestParams) -> Result<Value, Error> {
        self.send_call(params).await?.holding(self.clone()).result().await
    }
}
