//! Names that admins choose.

use std::{
    borrow::{Borrow, Cow},
    fmt,
    str::FromStr,
    sync::Arc,
};

use crate::{Invalid, limits};

/// The alphabet that every model provider accepts in a tool's name. It is also safe in a URL and a header.
pub fn is_plain_name(text: &str) -> bool {
    (1..=limits::NAME_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

/// An identity provider chooses these, so nearly anything goes.
fn is_foreign_name(text: &str) -> bool {
    (1..=limits::FOREIGN_NAME_BYTES).contains(&text.len()) && text.trim() == text && !text.contains(char::is_control)
}

/// An MCP server's tool goes by the server's name, a dot, and whatever the server calls it.
fn is_tool_name(text: &str) -> bool {
    text.split_once('.')
        .map_or_else(|| is_plain_name(text), |(server, own)| is_plain_name(server) && is_foreign_name(own))
}

const TOOL: &str = "a name: 1 to 64 letters, digits, `_` or `-`; or an MCP server's name, a dot, and its tool's or `*`";
const PLAIN: &str = "a name: 1 to 64 letters, digits, `_` or `-`";
const FOREIGN: &str = "a name: 1 to 255 bytes, with no control character and no space at either end";

macro_rules! names {
    ($($(#[$meta:meta])* $name:ident: $accepts:ident, $rule:ident, $example:literal;)+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                if $accepts(text) { Ok(Self(text.into())) } else { Err(Invalid::expected(text, $rule)) }
            }
        }

        spelled!($name, $example);
    )+};
}

names! {
    TenantName: is_plain_name, PLAIN, "acme";
    ScopeName: is_plain_name, PLAIN, "finance";
    AgentName: is_plain_name, PLAIN, "clerk";
    ModelName: is_plain_name, PLAIN, "default";
    ToolName: is_tool_name, TOOL, "pay_invoice";
    ServerName: is_plain_name, PLAIN, "wiki";
    PolicyName: is_plain_name, PLAIN, "payments";
    HookName: is_plain_name, PLAIN, "dlp";
    BudgetName: is_plain_name, PLAIN, "monthly";
    SinkName: is_plain_name, PLAIN, "siem";
    EventSourceName: is_plain_name, PLAIN, "airline";
    CheckName: is_plain_name, PLAIN, "tests";
    NodeName: is_plain_name, PLAIN, "assess";
    CredentialName: is_plain_name, PLAIN, "openai";
    /// A group at the tenant's identity provider, without the `group:` prefix.
    GroupName: is_foreign_name, FOREIGN, "controllers";
    /// The part of a principal's name after its kind.
    Alias: is_foreign_name, FOREIGN, "alice";
}

impl ScopeName {
    /// The root of the tree, which holds every user and app.
    pub fn org() -> Self {
        Self("org".into())
    }

    pub fn is_org(&self) -> bool {
        self.as_str() == "org"
    }
}

impl ToolName {
    /// The MCP server, and its own name for the tool.
    pub fn on_server(&self) -> Option<(&str, &str)> {
        self.0.split_once('.')
    }

    /// Whether it is `other`, or stands for all the tools of `other`'s server.
    pub fn covers(&self, other: &Self) -> bool {
        self == other
            || matches!((self.on_server(), other.on_server()), (Some((all, "*")), Some((server, _))) if all == server)
    }

    /// `wiki.*` for `wiki.search`.
    pub fn whole_server(&self) -> Option<Self> {
        self.on_server().map(|(server, _)| Self(format!("{server}.*").into()))
    }

    /// A plain name that follows from this one alone. Where joining the parts could make two alike, a hash parts them.
    pub fn for_model(&self) -> Cow<'_, str> {
        let Some((server, own)) = self.on_server() else { return self.as_str().into() };
        let joined = format!("{server}__{own}");
        if is_plain_name(&joined) && joined.find("__") == Some(server.len()) {
            return joined.into();
        }
        let fnv = self
            .0
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        let plain = joined.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
        format!("{}_{:012x}", plain.take(limits::NAME_BYTES - 13).collect::<String>(), fnv % (1 << 48)).into()
    }
}

impl Default for ModelName {
    fn default() -> Self {
        Self("default".into())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn models_get_plain_and_distinct_names() {
        let long = |end| format!("a.{}{end}", "x".repeat(89));
        let names = [
            "a.crm.find",
            "a.crm_find",
            "a.crm/find",
            &long(1),
            &long(2),
            "a.search",
            "b.search",
            "a__b.c",
            "a.b__c",
            "a_._c",
            "a.__c",
        ];
        let shown = names.map(|name| name.parse::<ToolName>().unwrap().for_model().into_owned());
        assert!(shown.iter().all(|name| is_plain_name(name)), "{shown:?}");
        assert_eq!(BTreeSet::from_iter(&shown).len(), names.len());
        assert_eq!(shown[5], "a__search");
    }
}
