//! Expressions, in CEL. One can name only the variables that it is given, and the functions that are listed here.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, DeclarationError, Env, ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
        types::{CelDouble, CelList, DYN_TYPE},
        value::{CowVal, Val},
    },
    context::VariableResolver,
    extensions,
};
use remit_domain::{did_you_mean, limits};
use serde_json::{Map, Value};

use super::{
    Flaw,
    datum::{self, Datum},
    fuel::{self, Fuel},
    step,
};

/// None of them makes much more than it is given.
const FUNCTIONS: &[&str] = &[
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "int",
    "double",
    "string",
    "type",
    "lowerAscii",
    "upperAscii",
    "trim",
    "split",
    "substring",
    "sum",
    "abs",
    "ceil",
    "floor",
    "round",
];
const TYPES: &[&str] = &["int", "double", "string", "bool", "list", "map", "null_type", "math"];
const PATTERN_BYTES: usize = 64 << 10;
/// A pattern is compiled at each use.
const PATTERN_PRICE: usize = 2000;

static ENV: LazyLock<Result<Arc<Env>, DeclarationError>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(false);
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::math)?;
    env.add_overload("sum", "sum", vec![DYN_TYPE], sum)?;
    fuel::declare(&mut env).map(|()| Arc::new(env))
});

fn env() -> Result<&'static Arc<Env>, String> {
    ENV.as_ref().map_err(ToString::to_string)
}

/// A double, if any of the list's numbers is one.
fn sum<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let total = || {
        let list = arguments.first().and_then(|list| list.downcast_ref::<CelList>()).ok_or("expected a list")?.inner();
        let total =
            list.iter().try_fold(0.into(), |total, item| datum::add(&total, &datum::to_json(item.as_ref(), 0)?))?;
        let is_double = list.iter().any(|item| item.downcast_ref::<CelDouble>().is_some());
        Ok(Datum::typed(total, &serde_json::json!({"type": if is_double { "number" } else { "integer" }})).cel)
    };
    let total: Box<dyn Val + 'v> =
        total().map_err(|message: String| ExecutionError::FunctionError { function: "sum".into(), message })?;
    Ok(total.into())
}

/// Of two with one name, the later counts.
#[derive(Default)]
pub(super) struct Variables<'a>(pub(super) Vec<(&'a str, &'a Datum)>);

impl VariableResolver for Variables<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        self.0.iter().rfind(|(name, _)| *name == variable).map(|(_, datum)| CowVal::Borrowed(datum.cel.as_ref()))
    }
}

pub(super) struct Expression {
    tree: IdedExpr,
    pub(super) variables: BTreeSet<String>,
    price: usize,
}

impl Expression {
    pub(super) fn compile(text: &str, given: &[&str]) -> Result<Self, String> {
        if text.len() > limits::EXPRESSION_BYTES {
            return Err(format!("an expression has up to {} bytes", limits::EXPRESSION_BYTES));
        }
        let mut tree = env()?.parser().parse(text).map_err(|errors| {
            let at = errors.errors.first().map(|error| format!(" at character {}", error.pos.1.max(1)));
            format!("the expression cannot be read{}. It is CEL, where a text is in quotes", at.unwrap_or_default())
        })?;
        let mut rewriter = Rewriter { given, bound: Vec::new(), variables: BTreeSet::new() };
        let price = rewriter.rewrite(&mut tree, 0)?;
        Ok(Self { tree, variables: rewriter.variables, price })
    }

    pub(super) fn evaluate(&self, variables: &Variables<'_>, fuel: &mut Fuel) -> Result<Value, String> {
        self.evaluate_as(variables, fuel, |value| datum::to_json(value, 0))
    }

    /// Each keeps the types that it has in the list.
    pub(super) fn items(&self, variables: &Variables<'_>, fuel: &mut Fuel) -> Result<Vec<Datum>, String> {
        self.evaluate_as(variables, fuel, |value| {
            let items = value.downcast_ref::<CelList>().ok_or("`each` is not a list")?.inner();
            items.iter().map(|item| Datum::of(item.as_ref())).collect()
        })
    }

    fn evaluate_as<T>(
        &self,
        variables: &Variables<'_>,
        fuel: &mut Fuel,
        read: impl Fn(&dyn Val) -> Result<T, String>,
    ) -> Result<T, String> {
        fuel.pay(self.price)?;
        let mut context = Context::with_env(env()?.clone());
        context.set_variable_resolver(variables);
        let value = fuel.lend(|| cel::Value::resolve_val(&self.tree, &context));
        fuel.pay(value.as_ref().map_or(0, |value| fuel::weight(value.as_ref())))?;
        read(value.map_err(explain)?.as_ref())
    }
}

/// With types in place of values, which may be large.
fn explain(error: ExecutionError) -> String {
    let mismatch = |what: &str, one: cel::Value, other: cel::Value| {
        format!("{what} does not take a {} and a {}", one.type_of(), other.type_of())
    };
    match error {
        ExecutionError::NoSuchKey(key) => format!("there is no field `{key:.80}`; has() asks whether there is"),
        ExecutionError::UnsupportedBinaryOperator(name, one, other) => mismatch(&format!("`{name}`"), one, other),
        ExecutionError::ValuesNotComparable(one, other) => mismatch("a comparison", one, other),
        ExecutionError::UnsupportedIndex(one, other) => mismatch("an index", one, other),
        other => format!("{:.200}", other.to_string()),
    }
}

struct Rewriter<'a> {
    given: &'a [&'a str],
    /// By the loops around.
    bound: Vec<String>,
    variables: BTreeSet<String>,
}

impl Rewriter<'_> {
    /// Checks it, and makes it pay for its values. Returns the price of evaluating it once, without those.
    fn rewrite(&mut self, tree: &mut IdedExpr, depth: usize) -> Result<usize, String> {
        if depth > limits::SCHEMA_DEPTH {
            return Err(format!("an expression has up to {} levels", limits::SCHEMA_DEPTH));
        }
        let inside = match &mut tree.expr {
            Expr::Literal(LiteralValue::String(text)) => text.inner().len() / 8,
            Expr::Literal(_) => 0,
            Expr::Ident(name) => self.name(name).map(|()| 0)?,
            Expr::Select(select) => self.rewrite(&mut select.operand, depth + 1)?,
            Expr::List(list) => self.operands(&mut list.elements, Some(fuel::WEIGH), depth)?,
            Expr::Map(map) => {
                let entries = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                    EntryExpr::StructField(_) => None,
                });
                self.operands(entries.flatten(), Some(fuel::WEIGH), depth)?
            }
            Expr::Call(call) => {
                let (own, toll) = (price_of(call)?, toll_of(&call.func_name));
                own + self.operands(call.target.as_deref_mut().into_iter().chain(&mut call.args), toll, depth)?
            }
            Expr::Comprehension(each) => {
                let once = self.operands([&mut each.iter_range, &mut each.accu_init], None, depth)?;
                self.bound.extend([each.iter_var.clone(), each.accu_var.clone()]);
                let turn = self.operands([&mut each.loop_cond, &mut each.loop_step, &mut each.result], None, depth)?;
                self.bound.truncate(self.bound.len() - 2);
                wrap(&mut each.iter_range, fuel::RANGE, Some(turn));
                once
            }
            Expr::Struct(_) | Expr::Unspecified => return Err("an object is written as {'key': value}".into()),
        };
        Ok(inside + 1)
    }

    fn operands<'t>(
        &mut self,
        operands: impl IntoIterator<Item = &'t mut IdedExpr>,
        toll: Option<&str>,
        depth: usize,
    ) -> Result<usize, String> {
        let mut price = 0;
        for operand in operands {
            price += self.rewrite(operand, depth + 1)?;
            // What is written out has paid for its parts. A loop's own list is built in place.
            let is_free = matches!(&operand.expr, Expr::Literal(_) | Expr::List(_) | Expr::Map(_))
                || matches!(&operand.expr, Expr::Ident(name) if name.starts_with('@') || name == "math");
            toll.filter(|_| !is_free).inspect(|toll| wrap(operand, toll, None));
        }
        Ok(price)
    }

    fn name(&mut self, name: &str) -> Result<(), String> {
        if self.bound.iter().any(|bound| bound == name) || TYPES.contains(&name) {
            return Ok(());
        }
        if !self.given.contains(&name) {
            let hint = did_you_mean(name, self.given);
            let advice = if hint.is_empty() { ". A state key must be in `reads`, and a text in quotes" } else { &hint };
            return Err(format!("`{name}` is not known here{advice}"));
        }
        self.variables.insert(name.into());
        Ok(())
    }
}

fn price_of(call: &CallExpr) -> Result<usize, String> {
    let name = call.func_name.as_str();
    if name == "matches" {
        let Some(Expr::Literal(LiteralValue::String(pattern))) = call.args.last().map(|last| &last.expr) else {
            return Err("the pattern of `matches` must be written out".into());
        };
        let compiled = regex::RegexBuilder::new(pattern.inner()).size_limit(PATTERN_BYTES).build();
        return compiled.map(|_| PATTERN_PRICE).map_err(|error| format!("the pattern cannot be used: {error}"));
    }
    // Operators and the parts of macros have names that nobody can write.
    let is_written = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    match !is_written || FUNCTIONS.contains(&name) {
        true => Ok(0),
        false => Err(format!("there is no function `{name}`{}", did_you_mean(name, FUNCTIONS))),
    }
}

fn toll_of(function: &str) -> Option<&'static str> {
    match function {
        operators::CONDITIONAL | operators::LOGICAL_AND | operators::LOGICAL_OR | operators::NOT_STRICTLY_FALSE => None,
        operators::INDEX | "size" | "type" => Some(fuel::SKIM),
        _ => Some(fuel::WEIGH),
    }
}

fn wrap(tree: &mut IdedExpr, function: &str, price: Option<usize>) {
    let price = price.map(|price| IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int((price as i64).into())) });
    let args = [std::mem::take(tree)].into_iter().chain(price).collect();
    tree.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
}

/// JSON in which each text is an expression.
pub(super) enum Template {
    Fixed(Value),
    Expression(Expression),
    List(Vec<Template>),
    Object(Vec<(String, Template)>),
}

impl Template {
    pub(super) fn compile(written: &Value, given: &[&str]) -> Result<Self, Flaw> {
        Ok(match written {
            Value::String(text) => {
                Self::Expression(Expression::compile(text, given).map_err(|fault| Flaw::new("", fault))?)
            }
            Value::Array(items) => {
                let item = |(place, item)| Self::compile(item, given).map_err(|flaw| flaw.under(&format!("/{place}")));
                Self::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => Self::Object(Self::fields(fields, given)?),
            fixed => Self::Fixed(fixed.clone()),
        })
    }

    pub(super) fn fields(written: &Map<String, Value>, given: &[&str]) -> Result<Vec<(String, Self)>, Flaw> {
        let field = |(name, value): (&String, _)| {
            Ok((name.clone(), Self::compile(value, given).map_err(|flaw| flaw.under(&step(name)))?))
        };
        written.iter().map(field).collect()
    }

    pub(super) fn uses(&self, variable: &str) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Expression(expression) => expression.variables.contains(variable),
            Self::List(items) => items.iter().any(|item| item.uses(variable)),
            Self::Object(fields) => fields.iter().any(|(_, field)| field.uses(variable)),
        }
    }

    pub(super) fn fill(&self, variables: &Variables<'_>, fuel: &mut Fuel) -> Result<Value, String> {
        fuel.pay(1)?;
        match self {
            Self::Fixed(value) => fuel.pay(value.as_str().map_or(0, str::len) / 8).map(|()| value.clone()),
            Self::Expression(expression) => expression.evaluate(variables, fuel),
            Self::List(items) => items.iter().map(|item| item.fill(variables, fuel)).collect(),
            Self::Object(fields) => {
                let fields = fields.iter().map(|(name, field)| {
                    fuel.pay(name.len() / 8)?;
                    Ok((name.clone(), field.fill(variables, fuel)?))
                });
                fields.collect::<Result<Map<_, _>, String>>().map(Value::Object)
            }
        }
    }
}
