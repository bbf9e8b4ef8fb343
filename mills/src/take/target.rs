//! What the user has named: a pull request, by its number or its address, or the base.

use pacts::{
    failure::{Failure, Result},
    forge::{ForgeKind, PullNumber, Subject},
    services::Services,
};

/// `None` for the base.
pub async fn number_of(
    services: &dyn Services,
    forge: Option<ForgeKind>,
    typed: &str,
) -> Result<Option<PullNumber>> {
    if typed == "base" {
        return Ok(None);
    }
    let names_no_pull = Failure::setup(format!("`{typed}` names no pull request"))
        .hint("give a pull request's number or address, or `base`");
    // A number needs no forge, so it works offline too.
    if let Ok(number) = typed.trim_start_matches('#').parse() {
        if number == 0 {
            return Err(names_no_pull);
        }
        return Ok(Some(PullNumber(number)));
    }
    if !typed.contains('/') {
        return Err(names_no_pull);
    }
    match Subject::at(typed, &services.forge(forge).await?.name())? {
        Subject::Pull(number) => Ok(Some(number)),
        Subject::Issue(_) => Err(names_no_pull),
    }
}

pub fn describe(number: Option<PullNumber>) -> String {
    number.map_or("the base".to_owned(), |number| number.to_string())
}
