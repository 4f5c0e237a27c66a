//! Counts work before it is done. Written out, a few references can fill any memory.

use serde_json::Value;

use crate::limits;

/// For one tool.
#[derive(Default)]
pub(crate) struct Budget {
    pub(crate) spent: usize,
}

impl Budget {
    pub(crate) fn spend(&mut self, values: usize, bytes: usize) -> Result<(), String> {
        self.spent += values + bytes / limits::BYTES_PER_UNIT;
        if self.spent > limits::TOOL_WORK { Err(too_large()) } else { Ok(()) }
    }
}

pub(crate) fn too_large() -> String {
    format!("with its references written out, the input is too large (the limit is {} values)", limits::INPUT_VALUES)
}

#[derive(Default)]
pub(crate) struct Size {
    pub(crate) values: usize,
    pub(crate) bytes: usize,
    pub(crate) levels: usize,
}

impl Size {
    pub(crate) fn of(value: &Value) -> Self {
        let (mut size, mut pending) = (Self::default(), vec![(value, 1)]);
        while let Some((value, level)) = pending.pop() {
            size.values += 1;
            size.levels = size.levels.max(level);
            match value {
                Value::String(text) => size.bytes += text.len(),
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, level + 1))),
                Value::Object(members) => {
                    size.bytes += members.keys().map(String::len).sum::<usize>();
                    pending.extend(members.values().map(|member| (member, level + 1)));
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        size
    }
}
