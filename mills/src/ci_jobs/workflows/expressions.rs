//! Evaluates the `${{ … }}` expressions of workflows, as far as that can be done outside CI.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeMap};

use github_actions_expressions::{
    Evaluation, Expr, Origin, SpannedExpr,
    call::{Call, Function},
    literal::Literal,
    op::{BinExpr, BinOp},
};
use serde_json::{Value, json};

use crate::ci_jobs::{
    placeholder::{self, quoted},
    step::Env,
    yaml,
};

/// What expressions can read. A value that is not known yet is a string with a placeholder.
#[derive(Clone, Default)]
pub struct Scope {
    pub github: Value,
    pub inputs: Value,
    pub matrix: Value,
    pub env: Env,
    pub steps: BTreeMap<String, StepResult>,
}

/// What an earlier step with an `id` has left.
#[derive(Clone)]
pub enum StepResult {
    /// It runs here, and variables whose names start so will hold its results.
    InVariables(String),
    Known {
        outcome: &'static str,
        outputs: Value,
    },
}

/// What an `if` comes to.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Known(bool),
    /// This shell test tells, once earlier steps have run.
    Test(String),
    Unknown,
}

impl Scope {
    /// `text` with its expressions evaluated.
    pub fn interpolate(&self, text: &str) -> String {
        let mut result = String::new();
        let mut rest = text;
        while let Some((before, expression, after)) = split_at_expression(rest) {
            result += before;
            result += &yaml::text(&self.evaluate_text(expression));
            rest = after;
        }
        result + rest
    }

    /// A value of the file, as text.
    pub fn text(&self, value: &Value) -> String {
        self.interpolate(&yaml::text(value))
    }

    /// A value of the file with all its expressions evaluated. One that stands alone keeps its type.
    pub fn resolve(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => match split_at_expression(text.trim()) {
                Some(("", expression, "")) => self.evaluate_text(expression),
                _ => self.interpolate(text).into(),
            },
            Value::Array(items) => items.iter().map(|item| self.resolve(item)).collect(),
            Value::Object(entries) => {
                entries.iter().map(|(key, value)| (key.clone(), self.resolve(value))).collect()
            }
            other => other.clone(),
        }
    }

    /// The variables of an `env` key.
    pub fn variables(&self, env: &Value) -> Env {
        let env = self.resolve(env);
        yaml::entries(&env).map(|(name, value)| (name.clone(), yaml::text(value))).collect()
    }

    /// The value of an `if` key, while nothing has failed.
    pub fn condition(&self, value: &Value) -> Condition {
        let text = match value {
            Value::Null => return Condition::Known(true),
            other => yaml::text(other),
        };
        let expression = match split_at_expression(text.trim()) {
            Some(("", expression, "")) => expression,
            // Text around an expression makes a string, which is true.
            Some(_) => return Condition::Known(true),
            None => &text,
        };
        Expr::parse(expression).map_or(Condition::Unknown, |parsed| self.test(&parsed))
    }

    fn test(&self, expression: &SpannedExpr<'_>) -> Condition {
        use Condition::{Known, Test, Unknown};
        match &expression.inner {
            Expr::BinExpr(BinExpr { lhs, op: op @ (BinOp::And | BinOp::Or), rhs }) => {
                let (decisive, sign) = if *op == BinOp::Or { (true, "||") } else { (false, "&&") };
                match (self.test(lhs), self.test(rhs)) {
                    (Known(known), _) | (_, Known(known)) if known == decisive => Known(known),
                    (Known(_), other) | (other, Known(_)) => other,
                    (Test(left), Test(right)) => Test(format!("{{ {left} {sign} {right}; }}")),
                    (Test(test), Unknown) | (Unknown, Test(test)) if !decisive => Test(test),
                    _ => Unknown,
                }
            }
            Expr::UnExpr { expr, .. } => match self.test(expr) {
                Known(known) => Known(!known),
                Test(test) => Test(format!("! {{ {test}; }}")),
                Unknown => Unknown,
            },
            Expr::BinExpr(BinExpr { lhs, op: op @ (BinOp::Eq | BinOp::Neq), rhs }) => {
                let [left, right] = [lhs, rhs].map(|side| yaml::text(&self.evaluate(side)));
                let both = format!("{left}{right}");
                if placeholder::is_settled(&both) || placeholder::obstacle(&both).is_some() {
                    return truth(&self.evaluate(expression));
                }
                let sign = if *op == BinOp::Eq { "=" } else { "!=" };
                Test(format!("[ {} {sign} {} ]", quoted(&left), quoted(&right)))
            }
            _ => truth(&self.evaluate(expression)),
        }
    }

    fn evaluate_text(&self, expression: &str) -> Value {
        match Expr::parse(expression) {
            Ok(parsed) => self.evaluate(&parsed),
            Err(_) => placeholder::unknown(expression.trim()).into(),
        }
    }

    fn evaluate(&self, expression: &SpannedExpr<'_>) -> Value {
        let value = match &expression.inner {
            Expr::Literal(_) => expression.consteval().and_then(to_json),
            Expr::Context(context) => self.read(&context.parts),
            Expr::Identifier(_) => self.read(std::slice::from_ref(expression)),
            Expr::Call(call) => self.call(call),
            Expr::BinExpr(binary) => self.binary(binary),
            Expr::UnExpr { expr, .. } => match self.test(expr) {
                Condition::Known(known) => Some((!known).into()),
                _ => None,
            },
            Expr::Star | Expr::Index(_) => None,
        };
        value.unwrap_or_else(|| placeholder::unknown(expression.origin.raw).into())
    }

    fn binary(&self, BinExpr { lhs, op, rhs }: &BinExpr<'_>) -> Option<Value> {
        let left = self.evaluate(lhs);
        match (op, truth(&left)) {
            (BinOp::And, Condition::Known(false)) | (BinOp::Or, Condition::Known(true)) => {
                return Some(left);
            }
            // Where only CI knows a value, the default that the workflow gives for it is taken.
            (BinOp::And, Condition::Known(true))
            | (BinOp::Or, Condition::Known(false) | Condition::Unknown) => {
                return Some(self.evaluate(rhs));
            }
            (BinOp::Or, Condition::Test(_)) => return Some(left),
            (BinOp::And, _) => return None,
            _ => {}
        }
        let left = settled(left)?;
        let right = settled(self.evaluate(rhs))?;
        let order = left.sema().partial_cmp(&right.sema());
        let holds = match op {
            BinOp::Eq => left.sema() == right.sema(),
            BinOp::Neq => left.sema() != right.sema(),
            BinOp::Lt => order.is_some_and(Ordering::is_lt),
            BinOp::Le => order.is_some_and(Ordering::is_le),
            BinOp::Gt => order.is_some_and(Ordering::is_gt),
            _ => order.is_some_and(Ordering::is_ge),
        };
        Some(holds.into())
    }

    fn call(&self, call: &Call<'_>) -> Option<Value> {
        let arguments: Vec<_> = call.args.iter().map(|argument| self.evaluate(argument)).collect();
        match call.func {
            Function::Success | Function::Always => return Some(true.into()),
            Function::Failure | Function::Cancelled => return Some(false.into()),
            // The library would lose the order of the keys, which the names of matrix jobs follow.
            Function::FromJSON => {
                return serde_json::from_str(&yaml::text(arguments.first()?)).ok();
            }
            // These only copy their arguments, so placeholders pass through them.
            Function::Format | Function::Join => {}
            _ if arguments.iter().all(|it| placeholder::is_settled(&it.to_string())) => {}
            _ => return None,
        }
        let args = arguments.iter().map(as_expression).collect();
        Expr::Call(Call { func: call.func, args }).consteval().and_then(to_json)
    }

    /// The value at a path such as `matrix.os`. `None` if only CI knows it.
    fn read(&self, parts: &[SpannedExpr<'_>]) -> Option<Value> {
        let (first, rest) = parts.split_first()?;
        let keys: Vec<String> = rest.iter().map(|part| self.key(part)).collect::<Option<_>>()?;
        let Expr::Identifier(root) = &first.inner else {
            return descend(&self.evaluate(first), &keys, Some(Value::Null));
        };
        let text = |text: String| Some(Value::String(text));
        match (root.as_str().to_ascii_lowercase().as_str(), &keys[..]) {
            ("github" | "gitea" | "forge" | "forgejo", _) => descend(&self.github, &keys, None),
            ("inputs", _) => descend(&self.inputs, &keys, Some(Value::Null)),
            ("matrix", _) => descend(&self.matrix, &keys, Some(Value::Null)),
            ("runner", _) => descend(&runner(), &keys, None),
            ("job", _) => descend(&json!({ "status": "success" }), &keys, None),
            ("env", [name]) => text(self.env.get(name).cloned().unwrap_or_default()),
            ("secrets", _) => text(placeholder::secret(keys.first().map_or("*", String::as_str))),
            ("steps", [id, keys @ ..]) => step_result(self.steps.get(id)?, keys),
            _ => None,
        }
    }

    fn key(&self, part: &SpannedExpr<'_>) -> Option<String> {
        match &part.inner {
            Expr::Identifier(name) => Some(name.as_str().to_owned()),
            Expr::Star => Some("*".to_owned()),
            Expr::Index(index) if index.inner == Expr::Star => Some("*".to_owned()),
            Expr::Index(index) => Some(settled(self.evaluate(index))?.sema().to_string()),
            _ => None,
        }
    }
}

fn runner() -> Value {
    let temp = placeholder::variable("RUNNER_TEMP");
    json!({
        "os": if cfg!(target_os = "macos") { "macOS" } else { "Linux" },
        "arch": if cfg!(target_arch = "aarch64") { "ARM64" } else { "X64" },
        "temp": temp,
        "tool_cache": temp,
        // In CI this is the folder above the checkout, where jobs put their builds.
        "workspace": temp,
        "debug": null,
    })
}

fn step_result(result: &StepResult, keys: &[String]) -> Option<Value> {
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    match (result, &keys[..]) {
        (StepResult::InVariables(start), ["outputs", name]) => {
            let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            Some(placeholder::variable(&format!("{start}OUTPUT_{name}")).into())
        }
        (StepResult::InVariables(start), ["outcome"]) => {
            Some(placeholder::variable(&format!("{start}OUTCOME")).into())
        }
        (StepResult::InVariables(_), ["conclusion"]) => Some("success".into()),
        (StepResult::Known { outputs, .. }, ["outputs", name]) => {
            descend(outputs, &[(*name).to_owned()], Some(Value::Null))
        }
        (StepResult::Known { outcome, .. }, ["outcome" | "conclusion"]) => Some((*outcome).into()),
        _ => None,
    }
}

/// `missing` is the value of a key that an object lacks.
fn descend(value: &Value, keys: &[String], missing: Option<Value>) -> Option<Value> {
    let Some((key, rest)) = keys.split_first() else { return Some(value.clone()) };
    let inner = match value {
        Value::Array(items) if key == "*" => {
            return items.iter().map(|item| descend(item, rest, missing.clone())).collect();
        }
        Value::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
        Value::Object(entries) => {
            entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
        }
        Value::String(text) if !placeholder::is_settled(text) => return None,
        _ => return Some(Value::Null),
    };
    match inner {
        Some(inner) => descend(inner, rest, missing),
        None => missing,
    }
}

fn truth(value: &Value) -> Condition {
    match value {
        Value::String(text) if placeholder::obstacle(text).is_some() => Condition::Unknown,
        Value::String(text) if !placeholder::is_settled(text) => {
            Condition::Test(format!("[ -n {} ]", quoted(text)))
        }
        Value::Array(_) | Value::Object(_) => Condition::Known(true),
        other => settled(other.clone())
            .map_or(Condition::Unknown, |it| Condition::Known(it.as_boolean())),
    }
}

fn settled(value: Value) -> Option<Evaluation> {
    if !placeholder::is_settled(&value.to_string()) {
        return None;
    }
    Evaluation::try_from(value).ok()
}

fn to_json(evaluation: Evaluation) -> Option<Value> {
    evaluation.try_into().ok()
}

/// The library evaluates only constant expressions, so a value is handed to it as `fromJSON('…')`.
fn as_expression(value: &Value) -> SpannedExpr<'static> {
    let spanned = |inner| SpannedExpr { origin: Origin::new(0..0, ""), inner };
    let json = spanned(Expr::Literal(Literal::String(Cow::Owned(value.to_string()))));
    spanned(Expr::Call(Call { func: Function::FromJSON, args: vec![json] }))
}

/// The text before the first expression, the expression, and the text after it.
fn split_at_expression(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${{")?;
    let mut is_quoted = false;
    for (at, c) in rest.char_indices() {
        is_quoted ^= c == '\'';
        if !is_quoted && rest[at..].starts_with("}}") {
            return Some((before, &rest[..at], &rest[at + 2..]));
        }
    }
    Some((before, rest, ""))
}
