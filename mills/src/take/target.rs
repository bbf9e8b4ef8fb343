//! What the user has named: a pull request, by its number or its address, or the base.

use pacts::{
    failure::Result,
    forge::{ForgeKind, PullNumber, Subject},
    heal::PullName,
    services::Services,
};

/// `None` for the base.
pub async fn number_of(
    services: &dyn Services,
    forge: Option<ForgeKind>,
    target: &PullName,
) -> Result<Option<PullNumber>> {
    match target {
        PullName::Base => Ok(None),
        // A number needs no forge, so it works offline too.
        PullName::Number(number) => Ok(Some(*number)),
        PullName::Url { url, number } => {
            // The same number in another repository is another pull request.
            Subject::at(url, &services.forge(forge).await?.name())?;
            Ok(Some(*number))
        }
    }
}

pub fn describe(number: Option<PullNumber>) -> String {
    number.map_or("the base".to_owned(), |number| number.to_string())
}
