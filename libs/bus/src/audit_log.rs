//! Questions to the audit service, and its answers.

use std::time::Duration;

use async_nats::Request;
use futures_util::StreamExt;
use prost::Message;
use remit_domain::TenantId;
use remit_platform::Checkup;
use remit_wire::{
    id,
    proto::{self, AuditAnswer, AuditQuestion, audit_answer::Says},
};

use crate::{Bus, Error};

const PATIENCE: Duration = Duration::from_secs(10);
/// Of each kind of question.
const AT_ONCE: usize = 4;

/// A message that the audit service answers.
pub trait Question: Message + Default {
    const SUBJECT: &str;
    type Answer: Message + Default;
}

macro_rules! questions {
    ($($name:literal: $question:ident -> $answer:ident;)+) => {$(
        impl Question for proto::$question {
            const SUBJECT: &str = concat!("remit.audit.ask.", $name);
            type Answer = proto::$answer;
        }
    )+};
}

questions! {
    "page": AuditQuery -> AuditPage;
    "count": AuditCount -> AuditCounts;
    "prove": AuditProve -> AuditProof;
    "attest": AuditAttest -> AuditAttestation;
    "inspect": AuditInspect -> AuditInspection;
    "lacks": AuditIds -> AuditIds;
}

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error("the audit service does not answer: {0}")]
    Unavailable(String),
    #[error("the audit log is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    OutOfRange(String),
}

impl Unanswered {
    pub fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl Bus {
    pub async fn ask_audit<Q: Question>(&self, tenant: TenantId, question: &Q) -> Result<Q::Answer, Unanswered> {
        if !self.is_up() {
            return Err(Unanswered::unavailable("NATS is not connected"));
        }
        let question = AuditQuestion { tenant: tenant.uuid().into(), question: question.encode_to_vec() };
        let request = Request::new().payload(question.encode_to_vec().into()).timeout(Some(PATIENCE));
        let reply = self.client.send_request(Q::SUBJECT, request).await.map_err(Unanswered::unavailable)?;
        match AuditAnswer::decode(reply.payload).map_err(Unanswered::unavailable)?.says {
            Some(Says::Answer(answer)) => Q::Answer::decode(answer.as_slice()).map_err(Unanswered::unavailable),
            Some(Says::Damaged(cause)) => Err(Unanswered::Damaged(cause)),
            Some(Says::OutOfRange(cause)) => Err(Unanswered::OutOfRange(cause)),
            Some(Says::Unavailable(cause)) => Err(Unanswered::Unavailable(cause)),
            None => Err(Unanswered::unavailable("its answer is empty")),
        }
    }

    pub async fn audit_answers(&self) -> bool {
        self.ask_audit(uuid::Uuid::nil().into(), &proto::AuditQuery::default()).await.is_ok()
    }

    /// For `remit doctor`, which has only just begun to connect.
    pub async fn examine_audit(&self, checkup: &mut Checkup) {
        drop(tokio::time::timeout(PATIENCE, self.client.flush()).await);
        let fault =
            "The audit service does not answer. Start `remit audit` on the same NATS, and run `remit doctor audit`";
        checkup.require("The audit service answers", (!self.audit_answers().await).then_some(fault));
    }

    /// Answers one kind of question, until the connection closes.
    pub async fn answer_audit<Q: Question, E: Into<Unanswered>>(
        &self,
        answer: impl AsyncFn(TenantId, Q) -> Result<Q::Answer, E>,
    ) -> Result<(), Error> {
        let answer = async |asked: AuditQuestion| {
            let question = Q::decode(asked.question.as_slice()).map_err(Unanswered::unavailable)?;
            answer(id(&asked.tenant).map_err(Unanswered::unavailable)?, question).await.map_err(Into::into)
        };
        let questions = self.listen::<AuditQuestion>(Q::SUBJECT.into(), Some("audit")).await?;
        let answering = questions.for_each_concurrent(AT_ONCE, async |(asked, reply_to)| {
            // An asker could otherwise have this service publish where only it may, as on the subject of receipts.
            let Some(reply_to) = reply_to.filter(|subject| subject.starts_with("_INBOX")) else { return };
            let says = match answer(asked).await {
                Ok(answer) => Says::Answer(answer.encode_to_vec()),
                Err(Unanswered::Unavailable(cause)) => Says::Unavailable(cause),
                Err(Unanswered::Damaged(cause)) => Says::Damaged(cause),
                Err(Unanswered::OutOfRange(cause)) => Says::OutOfRange(cause),
            };
            self.hint(reply_to, &AuditAnswer { says: Some(says) });
        });
        answering.await;
        Err(Error::of("the connection has closed"))
    }
}
