//! Every write, broken in every way.

use futures_util::future::join_all;
use pacts::{
    failure::Result,
    forge::{Forge, IssueNumber, Label, Lack, Link, Marker, Pull, Subject, Thread, WriteResult},
};

use super::{new_issue, new_pull, new_review, open, post, read};
use crate::forge::{
    Fixture, User, connect,
    relay::{Mishap, Relay},
};

#[derive(Clone, Copy, Debug)]
pub enum Write {
    Review,
    Reply,
    Comment,
    EditComment,
    CreateLabel,
    EditLabel,
    AddLabel,
    RemoveLabel,
    Issue,
    Part,
    Blocker,
    Pull,
    Resolve,
}

impl Write {
    /// The writes in one row depend on each other. The rows are independent.
    pub const ROWS: [&[Self]; 7] = [
        &[Self::Review, Self::Reply],
        &[Self::Comment, Self::EditComment],
        &[Self::CreateLabel, Self::EditLabel],
        &[Self::RemoveLabel, Self::AddLabel],
        &[Self::Issue, Self::Part],
        &[Self::Pull, Self::Blocker],
        &[Self::Resolve],
    ];
}

/// A pull request with a thread and a label, three issues and a spare branch, to write to.
pub struct Stage {
    name: String,
    pull: Pull,
    thread: Thread,
    issues: [IssueNumber; 3],
}

impl Stage {
    pub async fn set(fixture: &dyn Fixture, name: &str) -> Self {
        let (number, _) = open(fixture, name);
        fixture.label(name, &format!("{name}-old"));
        fixture.review(name, User::Reviewer, "", &[("change.txt", 1, "Why?")]);
        fixture.commit(&format!("{name}-spare"), &[("a", "")]);
        fixture.publish(&format!("{name}-spare"));
        let discussion = connect(fixture).await.discussion(number).await.unwrap();
        Self {
            name: name.to_owned(),
            pull: read(fixture, number).await,
            thread: discussion.threads().remove(0),
            issues: [(); 3].map(|()| IssueNumber(fixture.file(User::Author, name, ""))),
        }
    }

    pub async fn write(&self, forge: &dyn Forge, write: Write) -> Result<WriteResult> {
        let Self { name, pull, thread, issues: [issue, part, blocker] } = self;
        let number = pull.number;
        let subject = Subject::Pull(pull.number);
        let label = |end, color| Label::new(&format!("{name}-{end}"), color, "");
        Ok(match write {
            Write::Review => {
                forge
                    .submit_review(pull, &new_review(name, &[("change.txt", 1, "Hm.")]))
                    .await?
                    .change
            }
            Write::Reply => forge.reply(number, thread, &post("Done.")).await?.change,
            Write::Comment => forge.comment(number, &Marker::Guide, &post("One.")).await?.change,
            Write::EditComment => {
                forge.comment(number, &Marker::Guide, &post("Two.")).await?.change
            }
            Write::CreateLabel => forge.put_label(&label("new", "111111")).await?,
            Write::EditLabel => forge.put_label(&label("new", "222222")).await?,
            Write::RemoveLabel => forge.remove_label(subject, &label("old", "").name).await?,
            Write::AddLabel => forge.add_labels(subject, &[label("old", "333333")]).await?,
            Write::Issue => forge.open_issue(&new_issue(name)).await?.change,
            Write::Part => forge.link(*issue, Link::Part, *part).await?,
            Write::Blocker => forge.link(*issue, Link::Blocker, *blocker).await?,
            Write::Pull => forge.open_pull(&new_pull(&format!("{name}-spare"))).await?.change,
            Write::Resolve => forge.resolve(number, thread).await?,
        })
    }

    async fn check_written_once(&self, fixture: &dyn Fixture, write: Write, mishap: Mishap) {
        let relay = Relay::to(fixture);
        let cast = async || self.write(&*relay.setup(fixture).connect().await?, write).await;
        let (before, after) =
            if matches!(write, Write::Review) { fixture.writes_around_a_review() } else { (0, 0) };
        relay.plan(before, mishap);

        let first = tokio::select! {
            change = cast() => Some(change.unwrap()),
            () = relay.hangs() => None,
        };
        relay.reset();
        let second = cast().await.unwrap();

        let what = format!("{write:?}, {mishap:?}: {first:?}, then {second:?}");
        if second == WriteResult::Lacking(Lack::Resolving) {
            return assert_eq!(relay.writes().len(), 0, "{what}");
        }
        let made = |change: WriteResult| change != WriteResult::Needless;
        let expected = match mishap {
            Mishap::RequestLost | Mishap::RequestLate | Mishap::ReplyLost | Mishap::RateLimited => {
                (Some(true), false)
            }
            Mishap::CrashBefore => (None, true),
            Mishap::CrashAfter => (None, false),
        };
        assert_eq!((first.map(made), made(second)), expected, "{what}");
        assert_eq!(relay.writes().len(), before + 1 + after, "{what}");
    }
}

pub async fn every_write_arrives_once_whatever_goes_wrong(fixture: &dyn Fixture) {
    for mishap in Mishap::ALL {
        let stage = Stage::set(fixture, &format!("{mishap:?}")).await;
        join_all(Write::ROWS.map(async |row| {
            for &write in row {
                stage.check_written_once(fixture, write, mishap).await;
            }
        }))
        .await;

        let discussion = connect(fixture).await.discussion(stage.pull.number).await.unwrap();
        let inline = discussion.inline.iter().flat_map(|thread| &thread.comments);
        let mut said: Vec<_> = inline.chain(&discussion.comments).map(|it| it.text()).collect();
        said.sort();
        assert_eq!(said, ["Done.", "Hm.", "Two.", "Why?"], "{mishap:?}");
    }
}

pub async fn a_write_that_arrives_late_is_not_repeated(fixture: &dyn Fixture) {
    let stage = Stage::set(fixture, "late").await;
    let writes = [Write::Review, Write::Comment, Write::Issue];
    join_all(writes.map(|write| stage.check_written_once(fixture, write, Mishap::RequestLate)))
        .await;
}
