//! Labels. GitLab tells them apart by case, so each is sent as the project spells it.

use pacts::{
    failure::Result,
    forge::{Label, Subject, WriteResult},
};
use serde_json::{Value, json};

use super::{Gitlab, wire};
use crate::forge::http::{Request, Written};

fn looks(label: &Label) -> Value {
    json!({ "color": format!("#{}", label.color), "description": label.description })
}

impl Gitlab {
    /// The project's own, and those of the groups above it.
    pub(super) async fn read_labels(&self) -> Result<Vec<wire::Label>> {
        self.list(self.url("labels")).await
    }

    async fn label_named(&self, name: &str) -> Result<Option<wire::Label>> {
        Ok(self.read_labels().await?.into_iter().find(|it| Label::same_name(&it.name, name)))
    }

    async fn labels_of(&self, subject: Subject) -> Result<Vec<String>> {
        Ok(self.get::<wire::Issuable<u64>>(self.subject_url(subject)).await?.labels)
    }

    async fn create_label(&self, label: &Label) -> Result<Written<wire::Label>> {
        let mut fields = looks(label);
        fields["name"] = label.name.as_str().into();
        let request = Request::post(self.url("labels"), fields);
        self.http.write(&request, || self.label_named(&label.name)).await
    }

    /// A group's label is shared with other projects, and keeps its looks.
    pub(super) async fn define_label(&self, label: &Label) -> Result<WriteResult> {
        let written = self.create_label(label).await?;
        let Written::Before(old) = written else { return written.change() };
        let find = || async {
            let own = self.label_named(&label.name).await?.filter(|it| it.is_project_label);
            Ok(own.is_none_or(|own| Label::from(&own).looks_like(label)).then_some(()))
        };
        let request = Request::put(self.url(&format!("labels/{}", old.id)), looks(label));
        self.http.write(&request, find).await?.change()
    }

    pub(super) async fn attach_labels(
        &self,
        subject: Subject,
        labels: &[Label],
    ) -> Result<WriteResult> {
        let mut names = Vec::new();
        for label in labels {
            names.push(match self.create_label(label).await? {
                Written::Before(found) | Written::Found(found) => found.name,
                Written::Answered(reply) => reply.json::<wire::Label>()?.name,
            });
        }
        let find = || async {
            let has = self.labels_of(subject).await?;
            Ok(names.iter().all(|name| Label::is_among(name, &has)).then_some(()))
        };
        let fields = json!({ "add_labels": names.join(",") });
        self.http.write(&Request::put(self.subject_url(subject), fields), find).await?.change()
    }

    pub(super) async fn detach_label(&self, subject: Subject, name: &str) -> Result<WriteResult> {
        let mut spellings = self.labels_of(subject).await?;
        spellings.retain(|each| Label::same_name(each, name));
        let find = || async {
            Ok((!Label::is_among(name, &self.labels_of(subject).await?)).then_some(()))
        };
        let fields = json!({ "remove_labels": spellings.join(",") });
        self.http.write(&Request::put(self.subject_url(subject), fields), find).await?.change()
    }
}
