//! The `decide` medium: a question for the operator.
#![warn(missing_docs)]

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{cast::Cast, failure::Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Question {
    pub text: String,
    pub form: Form,
    /// The answer when the cast is unattended, or when the operator just presses Enter.
    pub default: Option<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Form {
    YesNo,
    OneOf(Vec<String>),
    /// Any text, with suggestions that a number picks.
    Free(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[doc(hidden)]
pub enum Answer {
    YesNo(bool),
    Text(String),
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        Self::YesNo(yes)
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

#[doc(hidden)]
/// What a question takes, for somebody who has typed something else.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[doc(hidden)]
pub enum Expected {
    #[error("answer yes or no")]
    YesOrNo,
    #[error("answer one of: {}", .0.join(", "))]
    OneOf(Vec<String>),
    #[error("type an answer")]
    AnyText,
}

impl Question {
    /// Reads a typed line as an answer, or says what is expected.
    pub fn read(&self, line: &str) -> Result<Answer, Expected> {
        let line = line.trim();
        if line.is_empty()
            && let Some(default) = &self.default
        {
            return Ok(default.clone());
        }
        let pick = |options: &[String]| {
            let exact = options.iter().find(|option| *option == line);
            let by_name = || options.iter().find(|option| option.eq_ignore_ascii_case(line));
            let by_number = || options.get(line.parse::<usize>().ok()?.checked_sub(1)?);
            exact.or_else(by_name).or_else(by_number).cloned().map(Answer::Text)
        };
        match &self.form {
            Form::YesNo => match line.to_lowercase().as_str() {
                "y" | "yes" => Ok(true.into()),
                "n" | "no" => Ok(false.into()),
                _ => Err(Expected::YesOrNo),
            },
            Form::OneOf(options) => pick(options).ok_or_else(|| Expected::OneOf(options.clone())),
            Form::Free(_) if line.is_empty() => Err(Expected::AnyText),
            Form::Free(options) => Ok(pick(options).unwrap_or_else(|| line.to_owned().into())),
        }
    }
}

/// A question that is asked when awaited. `T` is the type of its answer.
#[must_use = "a call does nothing until it is awaited"]
pub struct Decide<'a, T> {
    cast: &'a Cast,
    text: String,
    form: Form,
    default: Option<T>,
}

impl<'a> Decide<'a, bool> {
    pub(crate) fn new(cast: &'a Cast, text: String) -> Self {
        Self { cast, text, form: Form::YesNo, default: None }
    }

    /// Asks for one of `options`.
    pub fn options(self, options: impl IntoIterator<Item: Into<String>>) -> Decide<'a, String> {
        let form = Form::OneOf(options.into_iter().map(Into::into).collect());
        Decide { cast: self.cast, text: self.text, form, default: None }
    }

    /// Asks for a line of text.
    pub fn free(self) -> Decide<'a, String> {
        Decide { cast: self.cast, text: self.text, form: Form::Free(Vec::new()), default: None }
    }
}

impl<T> Decide<'_, T> {
    /// The answer when nobody attends. Without one, an unattended cast fails here.
    pub fn default(mut self, answer: impl Into<T>) -> Self {
        self.default = Some(answer.into());
        self
    }
}

impl<'a, T: Into<Answer> + DeserializeOwned + 'a> IntoFuture for Decide<'a, T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { cast, text, form, default } = self;
        let asked = cast.port().decide(Question { text, form, default: default.map(Into::into) });
        Box::pin(async { Ok(crate::json::from_value(&serde_json::to_value(asked.await?)?)?) })
    }
}

/// One way to answer a question. The journal's row is what counts, whoever fills it.
#[async_trait]
#[doc(hidden)]
pub trait Operator: Send + Sync {
    /// `asker` is the label of the child cast that asks. Safe to cancel.
    async fn ask(&self, asker: Option<&str>, question: &Question) -> Result<Answer>;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(form: Form, default: Option<Answer>, line: &str) -> Result<Answer, Expected> {
        Question { text: "?".into(), form, default }.read(line)
    }

    #[test]
    fn a_line_is_read_by_the_form_of_its_question() {
        let options = || vec!["fix".to_owned(), "file".to_owned()];
        let text = |text: &str| Ok(Answer::Text(text.into()));
        assert_eq!(read(Form::YesNo, None, " Yes\r\n"), Ok(true.into()));
        assert_eq!(read(Form::YesNo, Some(false.into()), ""), Ok(false.into()));
        assert_eq!(read(Form::YesNo, None, ""), Err(Expected::YesOrNo));
        assert_eq!(read(Form::OneOf(options()), None, "2"), text("file"));
        assert_eq!(read(Form::OneOf(options()), None, "0"), Err(Expected::OneOf(options())));
        assert_eq!(read(Form::Free(options()), None, "1"), text("fix"));
        assert_eq!(read(Form::Free(options()), None, "neither"), text("neither"));
    }

    #[test]
    fn options_that_differ_only_in_case_can_each_be_picked() {
        for option in ["fix", "Fix"] {
            let form = Form::OneOf(vec!["fix".into(), "Fix".into()]);
            assert_eq!(read(form, None, option), Ok(Answer::Text(option.into())));
        }
    }
}
