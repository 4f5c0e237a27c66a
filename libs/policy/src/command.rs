//! What a call of `shell` would do, as the gate and policy see it.

use std::collections::BTreeSet;

use cedar_policy::RestrictedExpression as Expression;
use remit_domain::Permission;
use remit_shell::Class;
use serde_json::{Map, Value, json};

use crate::context::Fault;

pub(crate) const CLASSES: [&str; 5] = ["reads", "writes", "destroys", "network", "unknown"];

#[derive(Debug)]
pub struct Command {
    class: Class,
    classes: BTreeSet<Class>,
    programs: BTreeSet<String>,
    /// It is given the proxy. Whatever it runs, no other command can reach anything.
    pub has_network: bool,
}

impl Command {
    pub fn of(arguments: &Map<String, Value>) -> Self {
        let text = arguments.get("command").and_then(Value::as_str).unwrap_or_default();
        let remit_shell::Command { class, mut classes, programs } = remit_shell::classify(text);
        let flag = |name| arguments.get(name).and_then(Value::as_bool);
        let has_network =
            flag("network").unwrap_or(classes.contains(&Class::Network)) && flag("background") != Some(true);
        classes.extend(has_network.then_some(Class::Network));
        Self { class: classes.last().copied().unwrap_or(class), classes, programs, has_network }
    }

    pub fn class(&self) -> &'static str {
        self.class.as_str()
    }

    pub fn needs(&self) -> Permission {
        match self.class {
            Class::Reads => Permission::Read,
            Class::Writes | Class::Destroys => Permission::Workspace,
            Class::Network | Class::Unknown => Permission::Full,
        }
    }

    pub(crate) fn cedar_type() -> Value {
        let names = json!({"type": "Set", "element": {"type": "String"}});
        json!({"type": "Record", "attributes": {
            "class": {"type": "String"}, "classes": names, "programs": names, "network": {"type": "Boolean"},
        }})
    }

    pub(crate) fn cedar_value(self) -> Result<Expression, Fault> {
        let class = |class: Class| Expression::new_string(class.as_str().into());
        Ok(Expression::new_record([
            ("class".into(), class(self.class)),
            ("classes".into(), Expression::new_set(self.classes.into_iter().map(class))),
            ("programs".into(), Expression::new_set(self.programs.into_iter().map(Expression::new_string))),
            ("network".into(), Expression::new_bool(self.has_network)),
        ])?)
    }
}
