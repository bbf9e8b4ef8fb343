//! Labels. They are attached by id, since Gitea silently ignores a name that other does not know.

use pacts::{
    failure::{Cause, Result},
    forge::{Label, Subject, WriteResult},
};
use serde_json::{Value, json};
use url::Url;

use super::{Gitea, paging::Listing, wire};
use crate::forge::{
    address::below,
    http::{Request, Written},
};

fn named(labels: Vec<wire::Label>, name: &str) -> Option<wire::Label> {
    labels.into_iter().find(|label| Label::same_name(&label.name, name))
}

fn appearance(label: &Label) -> Value {
    json!({ "color": format!("#{}", label.color), "description": label.description })
}

impl Gitea {
    /// The repository's labels, then those of its organisation if the token may read them.
    pub(super) async fn read_labels(&self) -> Result<Vec<wire::Label>> {
        let mut labels = self.own_labels().await?;
        let owner = self.site.repository.split('/').next().unwrap_or_default();
        match Listing::of(below(&self.site.api, ["orgs", owner, "labels"])).read(&self.http).await {
            Err(failure)
                if matches!(failure.cause, Some(Cause::AccessDenied | Cause::Unauthenticated)) => {}
            shared => labels.extend(shared?.into_iter().flatten()),
        }
        Ok(labels)
    }

    async fn own_labels(&self) -> Result<Vec<wire::Label>> {
        self.list(self.site.url(["labels"])).await
    }

    async fn labels_of(&self, subject: Subject) -> Result<Vec<wire::Label>> {
        self.unpaged(self.labels_url(subject)).await
    }

    fn labels_url(&self, subject: Subject) -> Url {
        self.site.url(["issues", &subject.number().to_string(), "labels"])
    }

    async fn create_label(&self, label: &Label) -> Result<Written<wire::Label>> {
        let mut fields = appearance(label);
        fields["name"] = label.name.as_str().into();
        let find = || async { Ok(named(self.read_labels().await?, &label.name)) };
        self.http.write(&Request::post(self.site.url(["labels"]), fields), find).await
    }

    /// An organisation's label is shared with other repositories, and is not changed.
    pub(super) async fn define_label(&self, label: &Label) -> Result<WriteResult> {
        let written = self.create_label(label).await?;
        let Written::Before(old) = written else { return written.change() };
        let url = self.site.url(["labels", &old.id.to_string()]);
        let is_done = || async {
            let own = named(self.own_labels().await?, &label.name);
            Ok(own.is_none_or(|own| Label::from(&own).looks_like(label)))
        };
        self.http.write_unless(&Request::patch(url, appearance(label)), is_done).await?.change()
    }

    pub(super) async fn attach_labels(
        &self,
        subject: Subject,
        labels: &[Label],
    ) -> Result<WriteResult> {
        let mut ids = Vec::new();
        for label in labels {
            ids.push(match self.create_label(label).await? {
                Written::Before(found) | Written::Found(found) => found.id,
                Written::Answered(reply) => reply.json::<wire::Label>()?.id,
            });
        }
        let is_done = || async {
            let has: Vec<_> =
                self.labels_of(subject).await?.into_iter().map(|other| other.name).collect();
            Ok(labels.iter().all(|label| Label::is_among(&label.name, &has)))
        };
        let request = Request::post(self.labels_url(subject), json!({ "labels": ids }));
        self.http.write_unless(&request, is_done).await?.change()
    }

    pub(super) async fn detach_label(&self, subject: Subject, name: &str) -> Result<WriteResult> {
        let mut change = WriteResult::Needless;
        // Two labels may have the same name.
        for label in self.labels_of(subject).await? {
            if Label::same_name(&label.name, name) {
                let url = below(&self.labels_url(subject), [&*label.id.to_string()]);
                let is_done = || async {
                    Ok(self.labels_of(subject).await?.iter().all(|other| other.id != label.id))
                };
                change = self.http.write_unless(&Request::delete(url), is_done).await?.change()?;
            }
        }
        Ok(change)
    }
}
