//! A task's push notification configs. Each is a webhook for one run, and belongs to whoever made it.

use std::collections::BTreeMap;

use remit_a2a::{Version, field};
use remit_domain::{Endpoint, Invalid, RunId, WebhookDialect, WebhookEvent, WebhookId, limits};
use remit_platform::clock;
use remit_store::{TenantTx, Webhook};
use serde_json::{Value, json};

use super::{Desk, error, invalid, required, text};
use crate::{
    http::{Problem, Result},
    webhooks,
};

pub(super) struct Config {
    id: Option<String>,
    url: Endpoint,
    headers: BTreeMap<&'static str, String>,
}

impl Config {
    fn read(config: &Value) -> Result<Self> {
        let authentication = &config["authentication"];
        let scheme = text(authentication, "scheme")?.or(authentication["schemes"][0].as_str());
        let authorization = scheme
            .zip(text(authentication, "credentials")?)
            .map(|(scheme, credentials)| format!("{scheme} {credentials}"));
        let headers =
            [("Authorization", authorization), ("X-A2A-Notification-Token", text(config, "token")?.map(Into::into))];
        let headers: BTreeMap<_, String> =
            headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let id = text(config, "id")?.map(str::to_owned);
        let is_line =
            |text: &String, most| text.len() <= most && text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if !headers.values().all(|value| is_line(value, limits::SECRET_BYTES))
            || !id.iter().all(|id| is_line(id, limits::DETAIL_BYTES))
        {
            return Err(invalid(Invalid(
                "a config's `id`, `token` and `authentication` are each one short line of ASCII".into(),
            )));
        }
        Ok(Self { id, url: required(config, "url")?.parse().map_err(invalid)?, headers })
    }
}

impl Desk {
    /// In a message's `configuration`.
    pub(super) fn push_config_in(&self, configuration: &Value) -> Result<Option<Config>> {
        let given = field(
            configuration,
            if self.version == Version::V1 { "taskPushNotificationConfig" } else { "pushNotificationConfig" },
        );
        (!given.is_null()).then(|| Config::read(given)).transpose()
    }

    /// One with the same id is replaced.
    pub(super) async fn add_push(
        &self,
        tx: &mut TenantTx,
        run: RunId,
        Config { id: name, url, headers }: Config,
    ) -> Result<Webhook> {
        tx.hold_name(&run.to_string()).await?;
        let (id, mut present) = (clock::new_id::<WebhookId>(), tx.webhooks(Some(run)).await?);
        let name = name.unwrap_or_else(|| id.to_string());
        for replaced in present.extract_if(.., |one| self.is_own(one, Some(&name))).collect::<Vec<_>>() {
            tx.delete_webhook(replaced.id, self.caller.actor()).await?;
        }
        if present.len() >= limits::OWN_WEBHOOKS {
            return Err(Problem::conflict(
                "too_many_webhooks",
                format!("A task has up to {} push notification configs.", limits::OWN_WEBHOOKS),
            ));
        }
        let dialect = if self.version == Version::V1 { WebhookDialect::A2a } else { WebhookDialect::OldA2a };
        let webhook = Webhook {
            id,
            owner: self.caller.actor(),
            dialect,
            url,
            events: WebhookEvent::USUAL.into(),
            agent: None,
            task: Some((run, name)),
            created_at: clock::now(),
        };
        webhooks::add(&self.api, tx, &self.caller, &webhook, json!(headers).to_string()).await.map(|()| webhook)
    }

    pub(super) async fn create_push(&self, mut tx: TenantTx, params: &Value) -> Result<Value> {
        let (run, _) = self.find(&mut tx, required(params, "taskId")?).await?;
        let config =
            Config::read(if self.version == Version::V1 { params } else { &params["pushNotificationConfig"] })?;
        let webhook = self.add_push(&mut tx, run.id, config).await?;
        tx.commit().await?;
        Ok(self.show_push(&webhook))
    }

    pub(super) async fn get_push(&self, tx: &mut TenantTx, params: &Value) -> Result<Value> {
        self.own_push(tx, params, true).await?.first().map(|one| self.show_push(one)).ok_or_else(error::no_task)
    }

    pub(super) async fn list_push(&self, tx: &mut TenantTx, params: &Value) -> Result<Value> {
        let configs: Value = self.own_push(tx, params, false).await?.iter().map(|one| self.show_push(one)).collect();
        Ok(if self.version == Version::V1 { json!({"configs": configs, "nextPageToken": ""}) } else { configs })
    }

    /// One that is gone already is no error.
    pub(super) async fn delete_push(&self, mut tx: TenantTx, params: &Value) -> Result<Value> {
        required(params, self.push_keys()[1])?;
        for webhook in self.own_push(&mut tx, params, true).await? {
            tx.delete_webhook(webhook.id, self.caller.actor()).await?;
        }
        tx.commit().await?;
        Ok(if self.version == Version::V1 { json!({}) } else { Value::Null })
    }

    /// The parameters that name the task and the config.
    fn push_keys(&self) -> [&'static str; 2] {
        if self.version == Version::V1 { ["taskId", "id"] } else { ["id", "pushNotificationConfigId"] }
    }

    async fn own_push(&self, tx: &mut TenantTx, params: &Value, by_id: bool) -> Result<Vec<Webhook>> {
        let [task, config] = self.push_keys();
        let ((run, _), name) = (self.find(tx, required(params, task)?).await?, text(params, config)?.filter(|_| by_id));
        Ok(tx.webhooks(Some(run.id)).await?.into_iter().filter(|one| self.is_own(one, name)).collect())
    }

    fn is_own(&self, webhook: &Webhook, name: Option<&str>) -> bool {
        webhook.owner == self.caller.actor()
            && webhook.task.as_ref().is_some_and(|(_, own)| name.is_none_or(|name| own == name))
    }

    /// Its token and credentials are never shown again.
    fn show_push(&self, Webhook { task, url, .. }: &Webhook) -> Value {
        let (run, id) = task.clone().unzip();
        match self.version {
            Version::V1 => json!({"id": id, "taskId": run, "url": url}),
            Version::V03 => json!({"taskId": run, "pushNotificationConfig": {"id": id, "url": url}}),
        }
    }
}
