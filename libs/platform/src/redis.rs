//! Where Redis is, and whether the API can use it.

use std::path::PathBuf;

use redis::{Client, ConnectionAddr, ErrorKind, RedisError, Script, TlsCertificates};
use secrecy::ExposeSecret;

use crate::{Checkup, Unfit, in_time, rate_limit::ADMIT, secret::read_certificates};

crate::secret! {
    /// Redis, which counts requests for the rate limits
    struct RedisUrl(redis_url = "REMIT_REDIS_URL");
}

#[derive(Debug, clap::Args)]
pub struct Redis {
    #[command(flatten)]
    url: RedisUrl,
    /// PEM certificates to verify Redis by, for a rediss:// URL
    #[arg(long, env = "REMIT_REDIS_CA_FILE")]
    redis_ca_file: Option<PathBuf>,
}

impl Redis {
    pub(crate) fn client(&self) -> Result<Client, Unfit> {
        let url = self.url.read()?;
        let client = match &self.redis_ca_file {
            None => Client::open(url.expose_secret()),
            Some(file) => {
                let root_cert = Some(read_certificates("REMIT_REDIS_CA_FILE", file)?);
                Client::build_with_tls(url.expose_secret(), TlsCertificates { client_tls: None, root_cert })
            }
        };
        client.map_err(|error| Unfit::wrong("REMIT_REDIS_URL", error))
    }

    /// The script is run too, since a user may be allowed in and not allowed that.
    pub async fn check(&self) -> Result<(), Unfit> {
        let client = self.client()?;
        let talk = async {
            let mut connection = client.get_multiplexed_async_connection().await?;
            Script::new(ADMIT).key("remit:rate:{:check}").arg(1000).invoke_async::<(u8, u64)>(&mut connection).await
        };
        let unfit = |error: RedisError| match error.code() {
            _ if error.to_string().contains("certificate") => {
                Unfit::wrong("REMIT_REDIS_URL or REMIT_REDIS_CA_FILE", format!("TLS failed: {error}"))
            }
            _ if error.to_string().contains("max number of clients") => Unfit::away("Redis", error),
            Some("NOAUTH" | "WRONGPASS" | "NOPERM" | "ERR") => Unfit::wrong("REMIT_REDIS_URL", error),
            _ if error.kind() == ErrorKind::AuthenticationFailed => Unfit::wrong("REMIT_REDIS_URL", error),
            _ => Unfit::away("Redis", error),
        };
        in_time("Redis", async { talk.await.map(drop).map_err(unfit) }).await
    }

    pub async fn examine(&self, checkup: &mut Checkup) {
        let Some(client) = checkup.pass("Redis takes the login", self.check().await.and_then(|()| self.client()))
        else {
            return;
        };
        let is_plain = matches!(client.get_connection_info().addr(), ConnectionAddr::Tcp(..));
        let advice = "Redis is reached without TLS. Use a rediss:// URL, and REMIT_REDIS_CA_FILE";
        checkup.advise("Redis is reached over TLS", is_plain.then_some(advice));
    }
}
