//! Which of all that is said on a pull request may ask for something.

use pacts::forge::{Author, Comment, Discussion, Place, Review, Thread, Verdict};

use crate::fence::as_seen;

/// A comment of nothing but these words asks for nothing.
const COURTESIES: &str = "+1 a addressing again all amazing and appreciate appreciated approved awesome \
    cheers contribution cool doing excellent fine fixing for good great i is it job lgtm looks lot love many \
    me much nice now ok okay perfect pr quick really ship so sgtm thank thanks that the this thx \
    to ty very work you your";

/// The discussion's threads and other people's plain comments, without overviews and thanks.
pub fn threads(discussion: &Discussion, bots: &[String]) -> Vec<Thread> {
    let overviews = overviews(discussion, bots);
    let mut threads = discussion.threads();
    threads.retain(|thread| match (&thread.place, thread.comments.as_slice()) {
        (Place::Summary, [only]) => !overviews.contains(&only) && !is_courtesy(only),
        _ => true,
    });
    // What the user has since written by hand is taken for the answer to all that is above it.
    let is_by_hand = |comment: &Comment| comment.author.is_me && comment.markers().is_empty();
    let since_user = discussion.comments.rsplit(is_by_hand).next().unwrap_or_default();
    let requests = since_user.iter().filter(|comment| {
        !comment.author.is_me && !is_bot(&comment.author, bots) && !is_courtesy(comment)
    });
    threads.extend(requests.map(|comment| discussion.thread_of(comment, false)));
    threads
}

/// The summaries of bots' reviews that ask for no change, oldest first.
pub fn overviews<'a>(discussion: &'a Discussion, bots: &[String]) -> Vec<&'a Comment> {
    let is_overview = |review: &&Review| {
        review.verdict != Verdict::ChangesRequested && is_bot(&review.summary.author, bots)
    };
    discussion.reviews.iter().filter(is_overview).map(|review| &review.summary).collect()
}

pub fn is_bot(author: &Author, bots: &[String]) -> bool {
    !author.is_me && (author.is_bot || author.is_among(bots))
}

pub fn ends_with_a_bot(thread: &Thread, bots: &[String]) -> bool {
    thread.comments.last().is_some_and(|comment| is_bot(&comment.author, bots))
}

/// Also true of a command to a bot, such as `/retest`, and of a comment with nothing to see.
fn is_courtesy(comment: &Comment) -> bool {
    let text = as_seen(&comment.text()).replace("for the fix", "");
    let is_prose = |line: &&str| !line.trim_start().starts_with(['>', '/']);
    let words = text.lines().filter(is_prose).flat_map(str::split_whitespace);
    let others: Vec<_> = words.filter(|word| !is_a_courtesy_word(word)).collect();
    match others[..] {
        [] => true,
        // Thanks may name the person.
        [name] => {
            let is_name = name.starts_with(char::is_uppercase) && !name.contains('?');
            let before = text.split(name).next().unwrap_or_default();
            is_name && before.to_lowercase().contains("thank") && !before.contains(['.', '!'])
        }
        _ => false,
    }
}

fn is_a_courtesy_word(word: &str) -> bool {
    let is_emoji = word.len() > 2 && word.starts_with(':') && word.ends_with(':');
    let bare = word.trim_matches(|c: char| !c.is_alphanumeric() && c != '+').to_lowercase();
    let is_known = bare.is_empty() || COURTESIES.split(' ').any(|known| known == bare);
    !word.contains('?') && (is_known || is_emoji || word.starts_with('@'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::examples::own_comment;

    fn by(login: &str, body: &str) -> Comment {
        let author = Author { login: login.into(), is_bot: login == "app", ..Author::default() };
        Comment { author, ..own_comment(body) }
    }

    fn openers(discussion: &Discussion) -> Vec<String> {
        let threads = threads(discussion, &["listed".into()]);
        threads.into_iter().map(|mut thread| thread.comments.remove(0).body).collect()
    }

    #[test]
    fn a_plain_comment_is_a_thread_unless_it_only_thanks_or_commands_a_bot() {
        for (body, is_thread) in [
            ("Please spell it color.", true),
            ("Thanks! Could you add a test?", true),
            ("Fix this.", true),
            ("Is this ok?", true),
            ("これを直してください", true),
            ("Thanks a lot, @ada! :tada: 🎉", false),
            ("LGTM, nice work", false),
            ("LGTM, thanks for fixing this", false),
            ("Thank you so much, Alice", false),
            ("Thanks! Revert this.", true),
            ("> Could you add a test?\n\n+1", false),
            ("/retest", false),
            ("<!-- hidden -->", false),
        ] {
            let comments = vec![by("reviewer", body)];
            let discussion = Discussion { comments, ..Discussion::default() };
            assert_eq!(openers(&discussion).len(), usize::from(is_thread), "{body}");
        }
    }

    #[test]
    fn bots_overviews_and_what_the_user_has_answered_by_hand_are_no_threads() {
        let review = |login, body, verdict| Review { summary: by(login, body), verdict };
        let discussion = Discussion {
            reviews: vec![
                review("app", "It generated no comments.", Verdict::Commented),
                review("listed", "An overview.", Verdict::Commented),
                review("app", "Split this.", Verdict::ChangesRequested),
            ],
            comments: vec![
                by("reviewer", "Why here?"),
                own_comment("Because."),
                by("listed", "Coverage fell."),
                by("reviewer", "Rename it."),
            ],
            ..Discussion::default()
        };
        assert_eq!(openers(&discussion), ["Split this.", "Rename it."]);
    }
}
